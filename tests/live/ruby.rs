//! Tests of ruby.
