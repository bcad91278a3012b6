//! The go-test plugin of flakehost.
