//! The bun plugin of flakehost.
