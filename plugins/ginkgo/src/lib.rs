//! The ginkgo plugin of flakehost.
