//! Tests of diagnose.
