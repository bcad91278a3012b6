//! Reads what bats prints when its output is not a terminal. A test's id is its title, which `--filter` selects.

use flakehost_plugin::{Ending, Outcome, Parsed, Results, text};

flakehost_plugin::patterns! {
    /// `1..4`
    PLAN = r"^1\.\.(\d+)$";
    /// `ok 4 ships abroad in 9ms # skip no carrier`
    RESULT = r"^(?<not>not )?ok \d+ (?<title>.+?)(?<time> in \d+ms)?(?: # (?<note>skip|timeout after)\b.*)?$";
    /// `# (in test file test/cart.bats, line 5)`
    PLACE = r"^# .*\bin test file (.+), line \d+\)$";
    /// `setup_file failed`
    FAILED_HOOK = r"^(setup|teardown)_(file|suite)( failed)?$";
}

/// Whether the text has something that other TAP producers do not print.
pub fn is_bats(log: &str) -> bool {
    let timed = |line| RESULT.captures(line).is_some_and(|result| result.name("time").is_some());
    text::lines_with(log, "in test file ").any(|line| PLACE.is_match(line)) || text::lines_with(log, "ok ").any(timed)
}

pub fn parse(log: &str) -> Parsed {
    let (mut results, mut owned) = (Results::default(), Vec::new());
    let (mut planned, mut seen) = (None::<u64>, 0);
    let mut lines = text::lines(log).peekable();
    while let Some((start, line)) = lines.next() {
        let mut end = start + line.len();
        if let Some(plan) = PLAN.captures(line) {
            planned = Some(planned.unwrap_or(0).saturating_add(plan[1].parse().unwrap_or(u64::MAX)));
        } else if let Some(result) = RESULT.captures(line) {
            let mut comments = Vec::new();
            while let Some((at, comment)) = lines.next_if(|(_, next)| next.starts_with('#')) {
                comments.push(comment);
                end = at + comment.len();
            }
            let outcome = match (result.name("not"), result.name("note")) {
                (None, None) => Outcome::Passed,
                (None, Some(_)) => Outcome::Skipped,
                (Some(_), Some(note)) if note.as_str() != "skip" => Outcome::TimedOut,
                (Some(_), _) => Outcome::Failed,
            };
            if outcome.is_failure() && FAILED_HOOK.is_match(&result["title"]) {
                // No retry of a test can answer for this, so it is an error of the run.
                results.error(format!("{}: {}", &result["title"], message(&comments)));
            } else {
                seen += 1;
                let test = results.record(&result["title"], outcome).explain(&message(&comments));
                if let Some(place) = comments.iter().find_map(|comment| PLACE.captures(comment)) {
                    test.in_file(&place[1]);
                }
            }
        } else {
            continue;
        }
        owned.push(start..end);
    }
    // bats has no summary: a run is whole when it has as many results as it planned.
    let mut parsed = results.finish(if planned == Some(seen) { Ending::Finished } else { Ending::CutOff });
    parsed.owned = owned;
    parsed
}

/// The failed command and what it printed. The trace above them is left out: its line numbers change with any edit.
fn message(comments: &[&str]) -> String {
    let trace = comments.iter().position(|comment| PLACE.is_match(comment)).map_or(0, |at| at + 1);
    text::dedent(comments[trace..].iter().map(|comment| comment.trim_start_matches('#')))
}
