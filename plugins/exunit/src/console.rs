//! Reads what `mix test` prints, and the side report, which has the form of `--trace`.

use flakehost_plugin::text::{self, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Test, Totals, patterns};

pub const MARKERS: [&str; 6] = ["Finished in ", "Running ExUnit", "_test.exs", ".exs]", "Randomized with seed", "[L#"];

patterns! {
    /// `  1) test adds tax (Shop.CartTest)`
    HEADING = r"^ *\d+\) ([a-z]+ .*) \(([A-Z][\w.]*)\)$";
    /// `     test/cart_test.exs:8`
    LOCATION = r"^ +(\S+\.exs?):\d+$";
    /// `Shop.CartTest [test/cart_test.exs]`
    MODULE = r"^([A-Z][\w.]*) \[(\S+\.exs)\]$";
    /// `  * test adds (0.01ms) [L#5]`
    TRACED = r"^  \* ([a-z]+ .*) \(([\d.]+m?s|skipped|excluded)\)(?: \[L#\d+\])?$";
    /// `Finished in 0.05 seconds (0.00s async, 0.05s sync)`
    FINISHED = r"^Finished in [\d.]+ seconds(?: \([\d.]+s (?:async|on load)|$)";
    /// `1 doctest, 6 tests, 3 failures, 2 excluded`, or `4 tests, 3 failures (2 excluded)` where those are not counted
    COUNTS = r"^((?:\d+ (?:doctests?|tests?|propert(?:y|ies)|features?), )*)\d+ failures?(?:, \d+ (?:excluded|invalid|skipped))*(?: \(\d+ excluded\))?$";
}

pub fn detect(log: &str) -> bool {
    log.contains("Running ExUnit with seed")
        || log.contains("== Compilation error in file test/")
        || text::lines_with(log, "s async, ").any(|line| FINISHED.is_match(line))
        || text::lines_with(log, "[L#").any(|line| TRACED.is_match(last_drawn(line)))
        || log.contains("Randomized with seed") && text::lines_with(log, " failure").any(|line| COUNTS.is_match(line))
        || log.contains("     stacktrace:") && text::lines_with(log, ") test ").any(|line| HEADING.is_match(line))
}

/// `--trace` draws each line twice.
fn last_drawn(line: &str) -> &str {
    line.trim_end().rsplit('\r').next().unwrap_or(line)
}

pub fn id(name: &str, module: &str) -> String {
    // Tests are selected by their exact names, so an id must not lose a tab.
    format!("{} ({module})", name.replace('\t', r"\t"))
}

/// The exception and its values, from the lines below a heading.
pub fn failure<'a>(lines: impl Iterator<Item = &'a str>) -> Attempt {
    let body = lines.take(200).take_while(|line| line.is_empty() || line.starts_with("     "));
    let body = body.take_while(|line| !matches!(line.trim(), "stacktrace:" | "The following output was logged:"));
    let message = text::dedent(body.filter(|line| !line.trim().starts_with("code: ") && !LOCATION.is_match(line)));
    let timed_out = message.starts_with("** (ExUnit.TimeoutError)");
    Attempt::new(if timed_out { Outcome::TimedOut } else { Outcome::Failed }, &message)
}

pub fn parse(input: &Input) -> Parsed {
    let log = input.text;
    let mut results = Results::default();
    let (mut module, mut file) = ("", "");
    let (mut ending, mut open, mut timed) = (None, false, false);
    for (at, raw) in text::lines(log) {
        let line = last_drawn(raw);
        let below = || log[at..].lines().skip(1);
        if line.starts_with("  * ")
            && let Some((_, [name, how])) = TRACED.captures(line).map(|found| found.extract())
        {
            let outcome = if matches!(how, "skipped" | "excluded") { Outcome::Skipped } else { Outcome::Passed };
            if !module.is_empty() {
                note(&mut results, name, module, outcome.into()).in_file(file);
            }
            open = true;
        } else if line.ends_with(')')
            && let Some((_, [name, module])) = HEADING.captures(line).map(|found| found.extract())
        {
            // The location tells this heading from other runners' numbered lists. Parameters may come before it.
            if let Some(location) = below().take(3).find_map(|line| LOCATION.captures(line)) {
                note(&mut results, name, module, failure(below())).in_file(&location[1]);
                open = true;
            }
        } else if line.ends_with(".exs]")
            && let Some(found) = MODULE.captures(line)
        {
            (_, [module, file]) = found.extract();
        } else if line.contains(": failure on setup_all callback") && input.dir.is_some() {
            // In our own runs, the side report fails each test of the module.
            ending = ending.max(Some(Ending::StoppedEarly));
        } else if line.contains(": failure on setup_all callback") || line.starts_with("== Compilation error in file") {
            let heading = line.split_once(") ").map_or(line, |(_, heading)| heading);
            results.error(format!("{heading}\n{}", below().next().unwrap_or("").trim()));
        } else if line.starts_with("Coverage test failed")
            || line.starts_with("ERROR! Test suite aborted")
            || line.starts_with("FAILED: Expected minimum coverage")
        {
            results.error(line);
        } else if line.starts_with("Running ExUnit with seed") {
            ending = ending.max(open.then_some(Ending::CutOff));
            open = true;
        } else if line.contains("--max-failures reached") {
            ending = ending.max(Some(Ending::StoppedEarly));
        } else if line.starts_with("Finished in ") && FINISHED.is_match(line) {
            (ending, open, timed) = (ending.max(Some(Ending::Finished)), false, true);
        } else if timed
            && line.contains(" failure")
            && let Some(found) = COUNTS.captures(line)
        {
            results.count(totals(line, &found[1]));
            results.deselect(if module.is_empty() { count_before(line, "excluded") } else { 0 });
            timed = false;
        }
    }
    results.finish(ending.filter(|_| !open).unwrap_or(Ending::CutOff))
}

fn note<'r>(results: &'r mut Results, name: &str, module: &str, attempt: Attempt) -> &'r mut Test {
    results.record(id(name, module), attempt).named(name)
}

fn totals(line: &str, kinds: &str) -> Totals {
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    let all = sum(&mut kinds.split(' ').filter_map(|word| word.parse().ok()));
    let unrun =
        |text: &str| sum(&mut ["excluded", "invalid", "skipped"].into_iter().map(|word| count_before(text, word)));
    let (failed, counted) = (count_before(line, "failure"), line.split('(').next().unwrap_or(line));
    Totals::new(all.saturating_sub(failed).saturating_sub(unrun(counted)), failed, unrun(line))
}
