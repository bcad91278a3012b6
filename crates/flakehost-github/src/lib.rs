//! The GitHub client, cache, issues and comments of flakehost.
