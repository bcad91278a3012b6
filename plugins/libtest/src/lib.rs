//! The libtest plugin of flakehost.
