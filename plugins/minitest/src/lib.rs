//! The minitest plugin of flakehost.
