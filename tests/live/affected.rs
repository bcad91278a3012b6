//! Tests of affected.
