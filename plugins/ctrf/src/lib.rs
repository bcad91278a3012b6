//! The ctrf plugin of flakehost.
