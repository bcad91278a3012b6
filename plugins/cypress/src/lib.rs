//! The cypress plugin of flakehost.
