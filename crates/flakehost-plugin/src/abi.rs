//! The C ABI between the host and a plugin library.
