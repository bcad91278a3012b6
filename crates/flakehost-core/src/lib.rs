//! Runs, history, verdicts and statistics for flakehost.
