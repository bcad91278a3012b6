//! Loads plugin libraries.
