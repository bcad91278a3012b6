//! The JUnit XML reader that harness plugins share.
