//! The rspec plugin of flakehost.
