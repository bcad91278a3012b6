//! Tests of jvm.
