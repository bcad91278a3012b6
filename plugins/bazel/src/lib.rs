//! The bazel plugin of flakehost.
