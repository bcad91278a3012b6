//! The surefire plugin of flakehost.
