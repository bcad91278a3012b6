//! The jest plugin of flakehost.
