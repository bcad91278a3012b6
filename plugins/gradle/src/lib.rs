//! The gradle plugin of flakehost.
