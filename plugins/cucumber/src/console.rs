//! The consoles of both Cucumbers. Each names only the scenarios that did not pass, and they share a summary.

use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, Totals, patterns, text};

use crate::{RUBY_FRAME, failure, scenario};

patterns! {
    /// `5 scenarios (3 failed, 2 passed)`
    SUMMARY = r"^(?:0 scenarios|\d+ scenarios? \((?:\d+ [a-z]+(?:, )?)+\))$";
    /// `0m0.087s`, under the summary. Behat and godog spell theirs in other ways
    DURATION = r"^\d+m ?\d+\.\d{1,3}s(?: \((?:executing|\d+m).*)?$";
    /// `1) Scenario: adds tax (attempt 1, retried) # features/cart.feature:6`, or since version 13
    /// `  1) adds tax, after 2 attempts # features/cart.feature:6`
    JS_HEADING = r"^ *\d+\) (?:Scenario: )?(?<name>.*?)(?: \(attempt \d+(?<retried>, retried)?\)|, after (?<attempts>\d+) attempts)? # (?<file>\S.*):(?<line>\d+)$";
    /// `   ✖ Given a price of 19 # features/steps/cart.js:5`
    JS_STEP = r"^ +([✖×✘?]) ";
    /// `cucumber -p ci features/cart.feature:20 # Scenario Outline: prices, Examples (#2)`
    RUBY_LISTED = r"^cucumber (?:-p \S+ )*(\S.*?):(\d+) # [^:]+: ?(.*?)(?:, [^,]* \(#\d+\))?$";
    /// `Randomized with seed 3`, `Random order using seed: 961270`
    SEED = r"(?m)^Random(?:ized with seed| order using seed:) (\d+)$";
}

pub fn detect(log: &str) -> bool {
    log.match_indices(" scenario").any(|(at, _)| {
        let start = log[..at].rfind('\n').map_or(0, |end| end + 1);
        let mut lines = log[start..].lines().map(str::trim_end).filter(|line| !line.is_empty());
        lines.next().is_some_and(|line| SUMMARY.is_match(line)) && lines.take(3).any(|line| DURATION.is_match(line))
    })
}

pub fn parse(input: &Input) -> Parsed {
    let (mut parsed, mut run) = (Parsed::default(), Vec::new());
    for line in input.text.lines().map(str::trim_end) {
        if !line.contains(" scenario") || !SUMMARY.is_match(line) {
            run.push(line);
            continue;
        }
        let is_ruby = !run.iter().any(|line| line.contains(") ") && JS_HEADING.is_match(line));
        let tests = if is_ruby { ruby(input, &run) } else { javascript(input, &run) };
        let count =
            |words: &[&str]| words.iter().map(|word| text::count_before(line, word)).fold(0, u64::saturating_add);
        let named = tests.iter().filter(|test| test.ended_failed()).count() as u64;
        let (passed, failed) = (count(&["passed", "flaky"]), count(&["failed", "ambiguous"]).max(named));
        let skipped = count(&["scenario"]).saturating_sub(passed).saturating_sub(failed);
        *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, skipped);
        parsed.tests.extend(tests);
        parsed.ending = Ending::Finished;
        run.clear();
    }
    parsed.with_seeds(input.text, &SEED)
}

fn javascript(input: &Input, run: &[&str]) -> Vec<Test> {
    // Each scenario by its place, with its retried attempts, and its last one unless that passed.
    let mut found: Vec<((&str, &str), Test, Option<Attempt>)> = Vec::new();
    let mut list = "";
    for (at, line) in run.iter().enumerate() {
        list = line.strip_suffix(" scenarios:").unwrap_or(list);
        let Some(heading) = line.contains(" # ").then(|| JS_HEADING.captures(line)).flatten() else { continue };
        let part = |name| heading.name(name).map_or("", |part| part.as_str());
        let is_detail = |line: &&str| (line.is_empty() || line.starts_with(' ')) && !JS_HEADING.is_match(line);
        // Under a list's heading, only the step that went wrong is shown.
        let is_other_step = |line: &&str| list.is_empty() && !JS_STEP.is_match(line);
        let mut block = run[at + 1..].iter().copied().take_while(is_detail).skip_while(is_other_step);
        let depth = block.next().map_or(0, text::indent);
        let below: Vec<&str> = block.take_while(|line| line.is_empty() || text::indent(line) > depth).collect();
        let attempt = match (list, below.first().map_or("", |line| line.trim())) {
            ("Pending", _) | (_, "Pending") => crate::pending(input),
            (_, first) if list == "Undefined" || first.starts_with("Undefined.") => failure(["Undefined"]),
            _ => failure(below),
        };
        let place = (part("file"), part("line"));
        let index = found.iter().rposition(|(known, ..)| *known == place).unwrap_or_else(|| {
            let mut test = scenario(input, place.0, part("name"), Outcome::Passed.into());
            let earlier = part("attempts").parse::<usize>().unwrap_or(1).clamp(1, js::RETRY_LIMIT) - 1;
            test.attempts = vec![Outcome::Failed.into(); earlier];
            found.push((place, test, None));
            found.len() - 1
        });
        let (_, test, last) = &mut found[index];
        if part("retried").is_empty() { *last = Some(attempt) } else { test.attempts.push(attempt) }
    }
    let finish = |(_, mut test, last): (_, Test, Option<Attempt>)| {
        test.attempts.push(last.unwrap_or(Outcome::Passed.into()));
        test
    };
    found.into_iter().map(finish).collect()
}

fn ruby(input: &Input, run: &[&str]) -> Vec<Test> {
    let (errors, mut list, mut tests) = (ruby_errors(run), "", Vec::new());
    let listed: Vec<(&str, [&str; 3])> = (run.iter())
        .filter_map(|line| {
            list = line.strip_suffix(" Scenarios:").unwrap_or(list);
            Some((list, line.starts_with("cucumber ").then(|| RUBY_LISTED.captures(line))??.extract().1))
        })
        .collect();
    for (list, [file, line, name]) in listed {
        let line: u64 = line.parse().unwrap_or(0);
        let in_file = || errors.iter().filter(|(known, ..)| *known == file);
        // The first error at or below the scenario's line is its own. One above every scenario is the background's.
        let own = in_file().filter(|(_, at, _)| *at >= line).min_by_key(|(_, at, _)| *at).or(in_file().next());
        let attempt = own.map_or_else(|| Outcome::Failed.into(), |(.., attempt)| attempt.clone());
        let mut test = scenario(input, file, name, attempt);
        test.attempts.extend((list == "Flaky").then_some(Outcome::Passed.into()));
        tests.push(test);
    }
    tests
}

/// Each error that was printed, after the place in a feature that its backtrace names first.
fn ruby_errors<'a>(run: &[&'a str]) -> Vec<(&'a str, u64, Attempt)> {
    let (mut errors, mut message) = (Vec::new(), None);
    for (at, line) in run.iter().enumerate().filter(|(_, line)| line.contains(":in ")) {
        let Some((_, [file, number])) = RUBY_FRAME.captures(line).map(|found| found.extract()) else { continue };
        if at > 0 && !RUBY_FRAME.is_match(run[at - 1]) {
            let depth = text::indent(line);
            // The pretty format indents a message under its step, and the progress format sets it off by blank lines.
            let is_message = |line: &&&str| {
                let is_inside = if line.is_empty() { depth > 0 } else { text::indent(line) >= depth };
                is_inside && !line.trim_start().starts_with("| ") && !RUBY_FRAME.is_match(line)
            };
            message = Some(at - run[..at].iter().rev().take(200).take_while(is_message).count()..at);
        }
        if let Some(lines) = message.take_if(|_| file.ends_with(".feature")) {
            errors.push((file, number.parse().unwrap_or(0), failure(run[lines].iter().copied())));
        }
    }
    errors
}
