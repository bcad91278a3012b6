//! Test selection for flakehost, and its audit.
