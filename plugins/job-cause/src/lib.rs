//! The job-cause plugin of flakehost.
