//! The ctest plugin of flakehost.
