//! The vitest plugin of flakehost.
