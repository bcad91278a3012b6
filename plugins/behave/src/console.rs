//! behave's console: each scenario with its steps, then a list of those that failed, then the counts.

use std::collections::HashMap;

use flakehost_plugin::{Ending, Input, Outcome, Parsed, Totals, patterns, text};

patterns! {
    /// `2 scenarios passed, 2 failed, 1 error, 0 skipped`
    SUMMARY = r"^\d+ scenarios? passed, \d+ failed, ";
    /// `  Scenario: adds tax    # features/cart.feature:6`
    HEADING = r"^ +[^ :|][^:]*:.* # (\S.*\.feature:\d+)$";
    /// `    Given a price of 19 # features/steps/cart.py:8`
    STEP = r"^ +\S.* # (?:\S+:\d+|None)(?: [\d.]+s)?$";
    /// `  features/cart.feature:6  adds tax`
    LISTED = r"^  ((\S.*?):\d+)(?:  (.*))?$";
    /// `HOOK-ERROR in after_all: OSError: refused`. That of a scenario or a step fails the scenario
    RUN_ERROR = r"^(?:HOOK-ERROR in (?:before|after)_(?:all|feature|rule)|CLEANUP-ERROR|ABORTED: )";
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, " passed, ").any(|line| SUMMARY.is_match(line))
}

pub fn parse(input: &Input) -> Parsed {
    let (mut parsed, mut ending) = (Parsed::default(), None);
    // What was printed under the steps of each scenario, by its place.
    let mut details: HashMap<&str, Vec<&str>> = HashMap::new();
    let (mut current, mut depth, mut is_list) = (None, 0, false);
    for line in input.text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        if matches!(line, "Failing scenarios:" | "Errored scenarios:") {
            is_list = true;
        } else if line.contains(" passed, ") && SUMMARY.is_match(line) {
            let count =
                |words: &[&str]| words.iter().map(|word| text::count_before(line, word)).fold(0, u64::saturating_add);
            let failed = count(&["failed", "error", "hook_error", "cleanup_error"]);
            *parsed.totals.get_or_insert_default() +=
                Totals::new(count(&["scenario"]), failed, count(&["skipped", "untested"]));
            ending = ending.max(Some(if count(&["untested"]) > 0 { Ending::StoppedEarly } else { Ending::Finished }));
            (current, is_list) = (None, false);
            details.clear();
        } else if RUN_ERROR.is_match(line) {
            parsed.errors.push(line.to_owned());
        } else if let Some(listed) = is_list.then(|| LISTED.captures(line)).flatten() {
            let attempt = crate::attempt(Outcome::Failed, details.remove(&listed[1]).unwrap_or_default());
            parsed.tests.push(crate::scenario(
                input,
                &listed[2],
                listed.get(3).map_or("", |name| name.as_str()),
                attempt,
            ));
        } else if let Some((_, [place])) =
            HEADING.captures(line).filter(|_| text::indent(line) <= 4).map(|found| found.extract())
        {
            (current, depth) = (Some(place), text::indent(line) + 2);
        } else if let Some(place) = current.filter(|_| text::indent(line) > depth && !STEP.is_match(line)) {
            let known = details.entry(place).or_default();
            // A step's table or text comes before its error.
            if !known.is_empty()
                || ["ASSERT", "Assertion", "Traceback"].iter().any(|start| line.trim_start().starts_with(start))
            {
                known.push(line);
            }
        } else if current.is_some_and(|place| details.get(place).is_some_and(|known| !known.is_empty())) {
            current = None;
        }
    }
    parsed.ending = ending.unwrap_or_default();
    parsed
}
