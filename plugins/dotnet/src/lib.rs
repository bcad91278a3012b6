//! The dotnet plugin of flakehost.
