//! The cause plugin of flakehost.
