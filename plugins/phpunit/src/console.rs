//! Reads PHPUnit's numbered lists of defects and the summaries of every front end.

use flakehost_plugin::text::{self, count_after, count_before};
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, Totals, patterns};

use crate::{ids, titles};

pub const MARKERS: [&str; 5] = ["Sebastian Bergmann", ", Assertions: ", " assertion)", " assertions)", "  Tests:  "];

patterns! {
    /// `There were 2 failures:`
    SECTION = r"^There (?:was|were) \d+ ([\w ]+?)s?:$";
    /// `1) Shop\CartTest::testAdds`
    HEADING = r"^\d+\) ([\w\\]+::.+|[\w\\]+Test|Error|\S+\.phpt)$";
    /// `Tests: 8, Assertions: 5, Errors: 1.` or `OK (1 test, 1 assertion)`
    SUMMARY = r"^(?:Tests: \d+, Assertions: \d+|OK \(\d+ tests?, \d+ assertions?\))";
    /// Pest's `  Tests:    1 failed, 1 passed (2 assertions)`; Jest's ends in a total
    PEST_SUMMARY = r"^ +Tests: +(?:\d+ (?:failed|passed|skipped|risky|incomplete|pending|todos?|warnings?|deprecated|notices?),? ?)+(?:\(\d+ assertions?\))?$";
}

pub fn detect(log: &str) -> bool {
    log.contains(" by Sebastian Bergmann") && text::lines_with(log, " by Sebastian Bergmann").any(is_banner)
        || ["Assertions: ", "OK ("].iter().flat_map(|m| text::lines_with(log, m)).any(|l| SUMMARY.is_match(l.trim()))
        || text::lines_with(log, "  Tests:  ").any(|line| PEST_SUMMARY.is_match(line.trim_end()))
}

fn is_banner(line: &str) -> bool {
    line.trim_start().starts_with("PHPUnit ") && line.contains(" by Sebastian Bergmann")
}

pub fn parse(log: &str) -> Parsed {
    let mut results = Results::default();
    let (mut start, mut ending, mut open) = (0, None, false);
    for (at, raw) in text::lines(log) {
        let line = raw.trim();
        if is_banner(line) {
            (start, open) = (at, true);
        } else if line.starts_with(['T', 'O']) && (SUMMARY.is_match(line) || PEST_SUMMARY.is_match(raw.trim_end())) {
            let run = &log[start..at];
            // A run that stops at a defect never prints its last percentage.
            let listed = read_defects(run, &mut results);
            let stopped = listed && !run.contains("(100%)") && run.contains("\nTime: ") && !run.contains('✘')
                || line.contains("pending");
            if !listed {
                titles::read(run, &mut results);
            }
            results.count(totals(line));
            ending = ending.max(Some(if stopped { Ending::StoppedEarly } else { Ending::Finished }));
            (start, open) = (at, false);
        } else if open && line.starts_with("No tests executed!") {
            (ending, open) = (ending.max(Some(Ending::Finished)), false);
        } else if open && line.contains("Fatal error: ") || line.contains("Code coverage below expected") {
            results.error(line.trim_start_matches('.'));
        }
    }
    if open && !read_defects(&log[start..], &mut results) {
        titles::read(&log[start..], &mut results);
    }
    results.finish(ending.filter(|_| !open).unwrap_or(Ending::CutOff))
}

/// Returns whether the run lists a failure. The lists of warnings and risky tests have the same form.
fn read_defects(run: &str, results: &mut Results) -> bool {
    let (mut outcome, mut listed) = (None, false);
    for (at, line) in text::lines(run) {
        let line = line.trim();
        if line.starts_with("There w")
            && let Some(section) = SECTION.captures(line)
        {
            outcome = matches!(&section[1], "failure" | "error" | "PHPUnit error").then_some(Outcome::Failed);
        } else if line.contains(" triggered ") && line.ends_with(':') {
            outcome = None;
        } else if let Some(outcome) = outcome
            && let Some(heading) = HEADING.captures(line)
        {
            let below = run[at..].lines().skip(1).map(str::trim_end);
            let message = ids::message(
                below.take_while(|l| !HEADING.is_match(l) && !matches!(*l, "--" | "FAILURES!" | "ERRORS!")),
            );
            let id = ids::from_heading(&heading[1]);
            match id.split_once("::") {
                Some((_, name)) => _ = results.record(&id, Attempt::new(outcome, &message)).named(name),
                None if id.ends_with(".phpt") => _ = results.record(&id, Attempt::new(outcome, &message)),
                None => results.error(format!("{id}: {}", message.trim())),
            }
            listed = true;
        }
    }
    listed
}

fn totals(line: &str) -> Totals {
    let after = |labels: &[&str]| labels.iter().map(|label| count_after(line, label)).fold(0, u64::saturating_add);
    let before = |words: &[&str]| words.iter().map(|word| count_before(line, word)).fold(0, u64::saturating_add);
    if line.starts_with("OK") {
        Totals::new(before(&["test"]), 0, 0)
    } else if line.contains("Assertions:") {
        let (failed, skipped) = (after(&["Errors:", "Failures:"]), after(&["Skipped:", "Incomplete:", "Risky:"]));
        Totals::new(after(&["Tests:"]).saturating_sub(failed).saturating_sub(skipped), failed, skipped)
    } else {
        let skipped = before(&["skipped", "risky", "incomplete", "todo", "pending"]);
        Totals::new(before(&["passed", "warning", "deprecated", "notice"]), before(&["failed"]), skipped)
    }
}
