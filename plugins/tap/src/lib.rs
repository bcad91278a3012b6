//! The tap plugin of flakehost.
