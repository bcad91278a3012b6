//! The pytest plugin of flakehost.
