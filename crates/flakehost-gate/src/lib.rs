//! The rules by which flakehost excuses a failure or accepts a fix.
