//! The exunit plugin of flakehost.
