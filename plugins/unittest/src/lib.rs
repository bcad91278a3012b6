//! The unittest plugin of flakehost.
