//! The testng plugin of flakehost.
