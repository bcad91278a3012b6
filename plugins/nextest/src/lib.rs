//! The nextest plugin of flakehost.
