//! Failures that many tests need.

use super::{Job, Run};

pub const TIMEOUT: &str = "TimeoutError: no reply after 5s";
pub const NETWORK_FAULT: &str = "curl: (6) Could not resolve host: downloads.example.com";
pub const BUILD_ERROR: &str = "src/cart.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.";

/// What pytest prints when these tests of `t.py` fail with these messages.
pub fn pytest(failures: &[(&str, &str)]) -> String {
    let failed: String = failures.iter().map(|(test, message)| format!("FAILED t.py::{test} - {message}\n")).collect();
    let (rule, count) = ("=".repeat(20), failures.len());
    format!(
        "{rule} test session starts {rule}\ncollected {} items\n\nt.py ...{} [100%]\n\n\
         {rule} short test summary info {rule}\n{failed}{rule} {count} failed, 3 passed in 0.52s {rule}\n",
        count + 3,
        "F".repeat(count),
    )
}

/// A job in which one test timed out.
pub fn failing(job: &str, test: &str) -> Job {
    Job::failed(job, &pytest(&[(test, TIMEOUT)]))
}

/// A run of `main` in which one test timed out, and passed on re-run.
pub fn flake(hours_ago: i64, test: &str) -> Run {
    Run::new(hours_ago, [failing("test", test), Job::passed("lint")]).rerun([Job::passed("test")])
}
