//! Gradle's console, with its own test logging or that of the test-logger plugin.

use std::collections::HashSet;

use flakehost_plugin::shared::junit;
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, patterns, text};

use crate::name::{CLASS, Tests};

/// What the init script prints for each task that a failed test could keep from running.
const PLANNED: &str = "flakehost: will run ";

pub const MARKERS: [&str; 6] = ["> Task :", " completed, ", "BUILD FAILED", "BUILD SUCCESSFUL", "() FAILED", PLANNED];

patterns! {
    /// `shop.CartTest > adds() FAILED`
    RESULT = r"^([^\s>].* > .+) (FAILED|PASSED|SKIPPED)$";
    /// `shop.CartTest.adds[js, node] FAILED`, from Kotlin's targets other than the JVM
    DOTTED = r"^((?:[a-z_]\w*\.)+[A-Z][\w$]*)\.(.+) (FAILED|PASSED|SKIPPED)$";
    /// `  Test adds() FAILED (1.2s)`, from test-logger, under a line with the class
    LOGGED = r"^ +Test (.+) (FAILED|PASSED|SKIPPED)(?: \([\d.ms ]+\))?$";
    /// `:app:test` or `:integrationTest`, but not `:compileUnitTest`
    TEST_TASK = r":(?:test(?:\w*Test)?|(?:unit|integ|integration|functional|jvm|js)Test)$";
    /// `4 tests completed, 2 failed, 1 skipped`
    COMPLETED = r"^\d+ tests? completed, \d+ failed";
}

pub fn detect(text: &str) -> bool {
    let is_result = |line: &str| RESULT.is_match(line.trim_end()) || LOGGED.is_match(line.trim_end());
    text.contains(PLANNED)
        || MARKERS.iter().any(|marker| text.contains(marker))
            && [" FAILED", " PASSED"].iter().any(|word| text::lines_with(text, word).any(is_result))
        || text::lines_with(text, " completed, ").any(|line| COMPLETED.is_match(line))
}

pub fn parse(input: &Input) -> Parsed {
    let text = input.text;
    let (mut parsed, mut tests) = (Parsed::default(), Tests::default());
    let (mut task, mut class, mut counted, mut named) = ("", "", 0_u64, 0);
    let mut waiting = HashSet::new();
    let (mut ended, mut stopped) = (false, false);
    let mut lines = text::lines(text).map(|(_, line)| line.trim_end()).peekable();
    while let Some(line) = lines.next() {
        if let Some(heading) = line.strip_prefix("> Task ").or(line.starts_with(':').then_some(line)) {
            task = heading.split(' ').next().unwrap_or(heading);
            waiting.remove(task);
            let is_replayed = heading.ends_with(" UP-TO-DATE") || heading.ends_with(" FROM-CACHE");
            parsed.cached |= is_replayed && TEST_TASK.is_match(task);
        } else if let Some(planned) = line.strip_prefix(PLANNED) {
            waiting.insert(planned);
        } else if line.starts_with("BUILD FAILED") || line.starts_with("BUILD SUCCESSFUL") {
            // A later build's tests are no retries of this one's.
            ended = true;
            parsed.tests.extend(std::mem::take(&mut tests).list);
        } else if line.starts_with("Execution failed for task ") {
            let why = lines.peek().map_or("", |why| why.trim_start_matches(['>', ' ']));
            if !why.starts_with("There were failing tests") && !why.is_empty() {
                stopped |= why.contains("Gradle Test Executor") || why.starts_with("Test process");
                parsed.errors.push(format!("{line} {why}"));
            }
        } else if line.starts_with(|c: char| c.is_ascii_digit()) && COMPLETED.is_match(line) {
            // Each round of test-retry prints the running count.
            counted = counted.max(text::count_before(line, "failed"));
        } else if let Some((path, word)) = result(line, class) {
            ended = false;
            let indent = text::indent(line);
            let is_detail = |line: &&str| {
                (line.is_empty() || line.starts_with([' ', '\t'])) && (indent == 0 || !LOGGED.is_match(line))
            };
            let attempt = match word {
                "PASSED" => Outcome::Passed.into(),
                "SKIPPED" => Outcome::Skipped.into(),
                _ => Attempt::new(
                    Outcome::Failed,
                    &junit::message("", &text::dedent(std::iter::from_fn(|| lines.next_if(is_detail)))),
                ),
            };
            named += u64::from(attempt.outcome.is_failure());
            if path.starts_with("Gradle Test Executor") && path.matches(" > ").count() == 1 {
                stopped = true;
                parsed.errors.push(format!("{path}: {}", attempt.message.unwrap_or_default()));
            } else {
                tests.add(task, &path, vec![attempt]);
            }
        } else if !line.contains(' ') && CLASS.is_match(line) {
            class = line;
        }
    }
    if counted > named {
        parsed.errors.push(format!("Gradle counts {counted} failed tests, but the log names {named}"));
    }
    parsed.tests.extend(tests.list);
    // A build that reuses its configuration cache does not run the init script, so what it meant to run is not known.
    // A saved log never has the script's lines, and is read as far as it goes.
    stopped |= named > 0 && input.dir.is_some() && !text.contains(PLANNED);
    // A cached task names no tests, so those that are named did run.
    parsed.cached &= parsed.tests.iter().all(|test| test.ever_failed());
    stopped |= !waiting.is_empty() || named > 0 && text.contains(" --fail-fast");
    parsed.ending = match (ended, stopped) {
        (false, _) => Ending::CutOff,
        (true, true) => Ending::StoppedEarly,
        (true, false) => Ending::Finished,
    };
    parsed
}

/// A test's path and verdict.
fn result<'a>(line: &'a str, class: &str) -> Option<(String, &'a str)> {
    if line.starts_with(' ') {
        let (_, [name, word]) =
            LOGGED.captures(Some(line).filter(|line| line.trim_start().starts_with("Test "))?)?.extract();
        return (!class.is_empty()).then(|| (format!("{class} > {name}"), word));
    }
    let line = Some(line).filter(|line| line.ends_with("ED"))?;
    if let Some((_, [path, word])) = RESULT.captures(line).map(|found| found.extract()) {
        return Some((path.to_owned(), word));
    }
    let (_, [class, name, word]) = DOTTED.captures(line)?.extract();
    Some((format!("{class} > {name}"), word))
}
