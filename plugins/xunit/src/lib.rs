//! The xunit plugin of flakehost.
