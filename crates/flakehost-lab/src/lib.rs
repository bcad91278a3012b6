//! The experiments by which flakehost proves what triggers a flaky test.
