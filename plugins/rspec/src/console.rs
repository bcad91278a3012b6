//! RSpec's final summary, which every built-in formatter prints. It names only failures.

use std::collections::{HashMap, HashSet, VecDeque};

use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, Totals, patterns, text};

pub const MARKERS: [&str; 5] = [" examples, ", "1 example, ", "Failed examples:", "Failure/Error:", "(files took "];

patterns! {
    /// `7 examples, 2 failures, 1 pending, 1 error occurred outside of examples`
    SUMMARY = r"^(\d+) examples?, (\d+) failures?(?:, (\d+) pending)?(, \d+ errors? occurred outside of examples)?\s*$";
    /// `rspec ./spec/a_spec.rb:12 # Cart adds`, or `rspec './spec/a_spec.rb[1:2]' # Cart adds`
    RERUN = r#"^(?:\S*rspec|bundle exec rspec) ['"]?(.+?)(?::\d+|\\?\[[\d:,]+\\?\])['"]? #(?: (.*))?$"#;
    /// `  1) Cart adds`
    HEADING = r"^  \d+\) (.*)$";
    /// `Net::ReadTimeout:`
    EXCEPTION = r"^[A-Z][\w:]*:$";
}

pub fn detect(text: &str) -> bool {
    let has_summary =
        text.contains("Finished in ") && text::lines_with(text, " example").any(|line| SUMMARY.is_match(line));
    // Crystal's runner prints a like summary, with errors in it.
    has_summary
        || text::lines_with(text, "rspec ").any(|line| RERUN.is_match(line))
        || text.contains("\nFailures:\n") && text.contains("     Failure/Error:")
}

pub fn parse(input: &Input) -> Parsed {
    let mut parsed = Parsed::default();
    // The numbered failures that still wait for their line under `Failed examples:`, which alone names the file.
    let mut explained = HashMap::<&str, VecDeque<String>>::new();
    let (mut in_failures, mut timed, mut summaries) = (false, false, 0);
    // Runners that split a suite list a failure again at the end.
    let mut listed = HashSet::new();
    let mut lines = input.text.lines().peekable();
    while let Some(line) = lines.next() {
        if line == "Failures:" || line.starts_with("Pending:") {
            in_failures = line == "Failures:";
        } else if line.starts_with("Finished in ") {
            (in_failures, timed) = (false, true);
        } else if in_failures && let Some((_, [title])) = HEADING.captures(line).map(|found| found.extract()) {
            let body = std::iter::from_fn(|| lines.next_if(|line| line.is_empty() || line.starts_with("    ")));
            explained.entry(title.trim()).or_default().push_back(message(&body.collect::<Vec<_>>()));
        } else if timed && line.starts_with(|c: char| c.is_ascii_digit()) && SUMMARY.is_match(line) {
            // parallel_tests ends with the sum of its processes' summaries, with no time before it.
            (timed, summaries) = (false, summaries + 1);
            let (failed, pending) = (text::count_before(line, "failure"), text::count_before(line, "pending"));
            let passed = text::count_before(line, "example").saturating_sub(failed).saturating_sub(pending);
            *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, pending);
            if line.contains("outside of examples") && parsed.errors.is_empty() {
                parsed.errors.push("an error occurred outside of examples".into());
            }
        } else if line.starts_with("An error occurred ")
            && (line.contains("while loading") || line.contains(":suite)") || line.contains("after(:context)"))
            || line.starts_with("While loading ") && line.contains("occurred")
        {
            let body: Vec<_> = lines.clone().take(30).take_while(|line| !line.starts_with("Finished in ")).collect();
            parsed.errors.push(format!("{line} {}", message(&body).lines().next().unwrap_or("")).trim().to_owned());
        } else if line.starts_with("SimpleCov failed with exit") {
            parsed.errors.push(line.to_owned());
        } else if line.starts_with(['r', 'b'])
            && let Some(found) = RERUN.captures(line)
            && listed.insert(line.trim_end())
        {
            let title = found.get(2).map_or("", |title| title.as_str().trim());
            let why = explained.get_mut(title).and_then(VecDeque::pop_front).unwrap_or_default();
            let dir = input.dir.as_deref();
            let mut test = Test::new(crate::id(&found[1], title, dir), Attempt::new(Outcome::Failed, &why));
            test.named(title).in_file(&text::relative(&found[1], dir));
            parsed.tests.push(test);
        }
    }
    if parsed.tests.is_empty() {
        let mut unfiled: Vec<_> = explained.into_iter().collect();
        unfiled.sort();
        for (title, messages) in unfiled {
            parsed.tests.extend(messages.iter().map(|why| Test::new(title, Attempt::new(Outcome::Failed, why))));
        }
    }
    let interrupted = input.text.contains("RSpec is shutting down");
    let failed_fast = !parsed.tests.is_empty() && input.text.contains(" --fail-fast");
    parsed.ending = match summaries {
        0 => Ending::CutOff,
        _ if in_failures => Ending::CutOff,
        _ if interrupted || failed_fast => Ending::StoppedEarly,
        _ => Ending::Finished,
    };
    parsed
}

/// A failure's text without its echoed source and backtrace.
fn message(body: &[&str]) -> String {
    let mut kept = Vec::new();
    let mut lines = body.iter().map(|line| line.trim()).peekable();
    while let Some(line) = lines.next() {
        if line.ends_with("Failure/Error:") {
            while lines.next_if(|line| !line.is_empty()).is_some() {}
        } else if line.starts_with("# ") || line.starts_with("Shared Example Group:") {
            if !kept.first().is_some_and(|first: &&str| first.starts_with("Got ")) {
                break;
            }
        } else if !line.contains("Failure/Error: ") && !line.is_empty() {
            kept.push(line);
        }
    }
    let text = crate::message(kept.iter().copied());
    if kept.first().is_some_and(|first| EXCEPTION.is_match(first)) { text.replacen('\n', " ", 1) } else { text }
}
