//! The nunit plugin of flakehost.
