//! Removes secrets from text.
