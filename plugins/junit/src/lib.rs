//! The junit plugin of flakehost.
