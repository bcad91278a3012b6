//! The node-test plugin of flakehost.
