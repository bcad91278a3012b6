//! Reads the closing counts of each generation of `dotnet test`.

use flakehost_plugin::text::count_after;
use flakehost_plugin::{Totals, patterns};

patterns! {
    /// `Failed!  - Failed: 2, Passed: 151, …`, `Total tests: 3`, `Test run summary: Failed!` or `Test summary: total: 3, …`
    pub SUMMARY = r"^(?:(?:Passed|Failed|Skipped)! +- Failed: +\d+, |Total tests: \d+(?:$|\. Passed)|Test run summary: \w|Test summary: total: \d)";
    /// `     Passed: 2`, under a summary that takes several lines
    COUNT = r"(?i)^ *(?:total|error|passed|succeeded|failed|skipped): \d+";
}

/// The counts of the summary that `text` starts with: of tests, and of errors outside them.
pub fn counts(text: &str) -> (Totals, u64) {
    let mut lines = text.lines();
    let first = lines.next().unwrap_or("");
    let below = lines
        .take(if first.contains(", ") { 0 } else { 40 })
        .skip_while(|l| first.contains("summary") && !COUNT.is_match(l));
    let summary =
        below.take_while(|line| COUNT.is_match(line)).fold(first.to_owned(), |all, line| all + line).to_lowercase();
    let count = |label| count_after(&summary, label);
    (Totals::new(count("passed:").max(count("succeeded:")), count("failed:"), count("skipped:")), count("error:"))
}
