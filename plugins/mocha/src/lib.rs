//! The mocha plugin of flakehost.
