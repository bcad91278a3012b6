//! The xctest plugin of flakehost.
