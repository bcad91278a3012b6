//! The googletest plugin of flakehost.
