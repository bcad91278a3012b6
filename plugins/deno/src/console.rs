//! The pretty and dot reporters, serial or parallel.

use flakehost_plugin::shared::js;
use flakehost_plugin::text::{self, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Totals, patterns};

patterns! {
    /// `running 4 tests from ./cart.test.js`
    RUNNING = r"^running ([0-9]+) tests? from (\S.*)$";
    /// `FAILED | 2 passed (1 step) | 3 failed (1 step) | 1 ignored (483ms)`
    SUMMARY = r"^(ok|FAILED) \| [0-9]+ passed.* \| [0-9]+ failed";
    /// `checkout ... FAILED (due to 1 failed step) (2ms)`
    RESULT = r"^( ?\S.*) \.\.\. (ok|FAILED|ignored|cancelled)( \(due to [^)]*\))? \([0-9][0-9a-zµ.]*\)$";
    /// `checkout ... pays => ./cart.test.js:8:11`
    FAILURE = r"^( ?\S.*) => (\S.*):[0-9]+:[0-9]+$";
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, " passed").any(|line| line.contains(" | ") && SUMMARY.is_match(line))
        || text::lines_with(log, "running ")
            .any(|line| RUNNING.is_match(line.trim_end()) && js::is_script(line.trim_end()))
}

/// An error without the line of source that Deno underlines.
pub fn message(lines: &[&str]) -> String {
    let end = lines.iter().position(|line| line.trim() == "^").map_or(lines.len(), |caret| caret.saturating_sub(1));
    let message = js::message(lines[..end].iter().copied());
    message.trim_start_matches("error: ").trim_start_matches("(in promise) ").to_owned()
}

pub fn parse(input: &Input) -> Parsed {
    let relative = |path: &str| text::relative(path, input.dir.as_deref());
    let mut lines = input.text.lines().map(str::trim_end).peekable();
    let (mut results, mut ending, mut file) = (Results::default(), None, None);
    let (mut announced, mut open, mut in_errors) = (0_u64, false, false);
    // The test that began and has not ended.
    let mut running = None;
    // Where a test failed, which in a helper library is not its own file.
    let mut failed = std::collections::HashMap::new();

    while let Some(line) = lines.next() {
        if line.ends_with("output -------") {
            while lines.next().is_some_and(|line| !line.ends_with("output end -----")) {}
        } else if let Some(found) = line.starts_with("running ").then(|| RUNNING.captures(line)).flatten() {
            announced = announced.saturating_add(found[1].parse().unwrap_or(0));
            (file, open, running) = (Some(relative(&found[2])), true, None);
        } else if matches!(line.trim_start(), "ERRORS" | "FAILURES") {
            (in_errors, running) = (line.ends_with("ERRORS"), None);
        } else if line.contains(" passed") && SUMMARY.is_match(line) {
            let count = |word| count_before(line, word);
            let (passed, failures, ignored) = (count("passed"), count("failed"), count("ignored"));
            results.count(Totals::new(passed, failures, ignored.saturating_add(count("filtered"))));
            results.deselect(count("filtered"));
            let stopped = Totals::new(passed, failures, ignored).all() < std::mem::take(&mut announced);
            ending = ending.max(Some(if stopped { Ending::StoppedEarly } else { Ending::Finished }));
            (file, open, in_errors, running) = (None, false, false, None);
        } else if in_errors {
            let is_heading =
                |line: &str| line.ends_with(" (uncaught error)") || (line.contains(" => ") && FAILURE.is_match(line));
            let inside = |line: &&str| !is_heading(line) && line.trim_start() != "FAILURES";
            let message = message(&Vec::from_iter(std::iter::from_fn(|| lines.next_if(inside))));
            if let Some(path) = line.strip_suffix(" (uncaught error)").map(relative) {
                results.error(format!("uncaught error in {path}: {}", message.lines().next().unwrap_or("")));
                results.record(&path, Attempt::new(Outcome::Errored, &message)).in_file(&path);
            } else if let Some(found) = FAILURE.captures(line) {
                let (name, step) = found[1].split_once(" ... ").unwrap_or((&found[1], ""));
                let mut path = relative(&found[2]);
                if results.get(&[&path, js::SEPARATOR, name].concat()).is_none() {
                    path = failed.get(name).cloned().unwrap_or(path);
                }
                let message = if step.is_empty() { message } else { format!("{message}\nin the step: {step}") };
                record(&mut results, &path, name, Attempt::new(Outcome::Failed, &message));
            }
        } else if let Some(found) = line.contains(" ... ").then(|| RESULT.captures(line)).flatten() {
            let in_parallel = found[1].split_once(" => ").filter(|(path, _)| file.is_none() && js::is_script(path));
            let named = in_parallel.map(|(path, name)| (relative(path), name));
            let Some((path, name)) = named.or_else(|| Some((file.clone()?, &found[1]))) else { continue };
            let outcome = match &found[2] {
                _ if in_parallel.is_some() && name.contains(" ... ") => continue,
                "ok" => Outcome::Passed,
                "FAILED" => Outcome::Failed,
                "cancelled" => Outcome::Errored,
                _ => Outcome::Skipped,
            };
            if outcome.is_failure() {
                failed.insert(name.to_owned(), path.clone());
            }
            record(&mut results, &path, name, outcome.into());
            (open, running) = (true, None);
        } else if let Some(name) = line.strip_suffix(" ...").filter(|name| !name.starts_with(' ')) {
            running = file.clone().zip(Some(name));
        }
    }
    if let Some((path, name)) = running {
        record(&mut results, &path, name, Outcome::Crashed.into());
    }
    results.finish(ending.filter(|_| !open).unwrap_or_default())
}

fn record(results: &mut Results, file: &str, name: &str, attempt: Attempt) {
    results.record([file, js::SEPARATOR, name].concat(), attempt).named(name).in_file(file);
}
