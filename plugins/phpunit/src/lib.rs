//! The phpunit plugin of flakehost.
