//! The step-marker plugin of flakehost.
