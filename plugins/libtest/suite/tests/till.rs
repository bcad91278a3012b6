//! A second test binary.

#[test]
fn opens() {}
