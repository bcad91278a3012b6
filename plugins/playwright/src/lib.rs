//! The playwright plugin of flakehost.
