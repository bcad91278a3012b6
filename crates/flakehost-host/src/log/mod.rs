//! Cleans a CI log and finds its steps.
