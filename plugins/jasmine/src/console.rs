//! Jasmine's default console, which names only the specs that failed or are pending.

use flakehost_plugin::{Ending, Outcome, Parsed, Test, Totals, patterns, text};

pub const MARKERS: [&str; 3] = [" specs, ", "1 spec, ", "No specs found"];

patterns! {
    /// `4 specs, 2 failures, 1 pending spec`
    SUMMARY = r"^\d+ specs?, \d+ failures?(?:, \d+ pending specs?)?(?:, \d+ .*)?$";
    /// `1) cart adds tax`
    HEADING = r"^\d+\) (.*)$";
    /// `Ran 1 of 4 specs`
    FILTERED = r"^Ran (\d+) of (\d+) specs?$";
    /// `Randomized with seed 09502 (jasmine --random=true --seed=09502)`
    SEED = r"Randomized with seed (\d+) \(jasmine";
}

pub fn detect(log: &str) -> bool {
    // RSpec's summary counts examples, and Karma's has another form.
    text::lines_with(log, " spec").any(|line| SUMMARY.is_match(line.trim_end()))
        || log.contains("No specs found\n") && log.contains("Started\n")
}

pub fn parse(log: &str) -> Parsed {
    let (mut parsed, mut start, mut is_open) = (Parsed::default(), 0, true);
    for (at, line) in text::lines(log).map(|(at, line)| (at, line.trim_end())) {
        if line == "Started" {
            (start, is_open) = (at, true);
        } else if line == "No specs found" || line.contains(" spec") && SUMMARY.is_match(line) {
            read_run(&log[start..at], line, &mut parsed);
            (start, is_open) = (at, false);
        } else if let Some(reason) = line.strip_prefix("Incomplete: ").filter(|reason| *reason != "No specs found") {
            parsed.errors.push(reason.to_owned());
        }
    }
    parsed.ending = if is_open { Ending::CutOff } else { Ending::Finished };
    parsed.with_seeds(log, &SEED)
}

fn read_run(run: &str, summary: &str, parsed: &mut Parsed) {
    let (mut list, mut named, mut suite_errors) = ("", 0, 0);
    for (at, line) in text::lines(run).map(|(at, line)| (at, line.trim_end())) {
        let below = || run[at..].lines().skip(1).map(str::trim_end);
        if matches!(line, "Failures:" | "Pending:") {
            list = line;
        } else if let Some(suite) = line.strip_prefix("Suite error: ") {
            parsed.errors.push(format!("{suite}: {}", message(below())));
            suite_errors += 1;
        } else if let Some((_, [ran, all])) = FILTERED.captures(line).map(|found| found.extract()) {
            let left_out = all.parse::<u64>().unwrap_or(0).saturating_sub(ran.parse().unwrap_or(0));
            parsed.deselected = parsed.deselected.saturating_add(left_out);
            *parsed.totals.get_or_insert_default() += Totals::new(0, 0, left_out);
        } else if let Some(heading) = HEADING.captures(line).filter(|_| !list.is_empty()) {
            // A name with line breaks goes on until the indented details.
            let rest: Vec<&str> = below().take_while(|line| !line.starts_with("  ")).take(20).collect();
            let id = [&heading[1]].into_iter().chain(rest.iter().copied()).collect::<Vec<_>>().join(" ");
            parsed.tests.push(if list == "Pending:" {
                Test::new(id, Outcome::Skipped)
            } else {
                named += 1;
                Test::new(id, crate::failure(&message(below().skip(rest.len()))))
            });
        }
    }
    // The count of failures takes in those of suites.
    let failed = if suite_errors > 0 { named } else { text::count_before(summary, "failure") };
    let pending = text::count_before(summary, "pending");
    let passed = text::count_before(summary, "spec").saturating_sub(failed).saturating_sub(pending);
    *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, pending);
}

/// The text under each `Message:` of one failure.
fn message<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut is_message = false;
    text::dedent(lines.take_while(|line| line.is_empty() || line.starts_with(' ')).filter(|line| {
        let is_label = text::indent(line) == 2;
        if is_label {
            is_message = *line == "  Message:";
        }
        is_message && !is_label
    }))
}
