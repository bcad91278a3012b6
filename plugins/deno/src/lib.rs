//! The deno plugin of flakehost.
