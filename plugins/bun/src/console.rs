//! Bun's console, where an error comes before the line that names its test.

use std::collections::HashSet;

use flakehost_plugin::shared::js;
use flakehost_plugin::text::{self, count_before};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Totals, patterns};

use crate::{HOOK, id};

patterns! {
    /// `Ran 10 tests across 3 files. [212.00ms]`
    RAN = r"^Ran [0-9]+ tests? across [0-9]+ files?\.";
    /// `error: no connection`, `TypeError: card declined`
    ERROR = r"^(error|[A-Za-z]*(Error|Exception)): ";
    /// ` 3 pass`
    COUNT = r"^ ?[0-9]+ (pass|fail|skip|todo|filtered out|errors?)$";
}

const BANNER: &str = "bun test v";

const MARKS: [(&str, &str, Outcome); 4] = [
    ("(pass) ", "✓ ", Outcome::Passed),
    ("(fail) ", "✗ ", Outcome::Failed),
    ("(skip) ", "» ", Outcome::Skipped),
    ("(todo) ", "✎ ", Outcome::Skipped),
];

pub fn detect(log: &str) -> bool {
    text::lines_with(log, BANNER).any(|line| line.starts_with(BANNER))
        || text::lines_with(log, " across ").any(|line| RAN.is_match(line))
}

/// The outcome and the rest of `(pass) adds [0.1ms]`, also after output that left its line open.
fn result(line: &str) -> Option<(Outcome, &str)> {
    MARKS.iter().find_map(|&(word, glyph, outcome)| {
        let torn = || line.split_once(word).map(|(_, rest)| rest).filter(|rest| js::without_time(rest) != *rest);
        let rest = line.strip_prefix(word).or_else(|| line.strip_prefix(glyph));
        Some((outcome, rest.or_else(|| line.ends_with("s]").then(torn)?)?))
    })
}

/// The log with each title that holds line breaks put on one line. Only the time after it shows where it ends.
fn with_titles_joined(log: &str) -> String {
    let has_time = |line: &str| line.ends_with("s]") && js::without_time(line) != line;
    let mut joined = String::with_capacity(log.len());
    let mut breaks_left = 0;
    for (at, line) in text::lines(log) {
        if breaks_left == 0 && result(line).is_some() && !has_time(line) {
            let mut below =
                log[at..].lines().skip(1).take(8).take_while(|line| result(line).is_none() && !RAN.is_match(line));
            breaks_left = below.position(has_time).map_or(0, |index| index + 1);
        }
        joined.extend([line, if breaks_left > 0 { " " } else { "\n" }]);
        breaks_left = breaks_left.saturating_sub(1);
    }
    joined
}

/// The last error in these lines.
fn error(lines: &[&str]) -> String {
    let start = lines.iter().rposition(|line| ERROR.is_match(line)).unwrap_or(lines.len());
    js::message(lines[start..].iter().copied().take_while(|line| !line.starts_with("-----")))
}

pub fn parse(input: &Input) -> Parsed {
    let log = with_titles_joined(&js::repair(input.text));
    let mut lines = log.lines().map(str::trim_end).peekable();
    let (mut results, mut ending) = (Results::default(), None);
    let (mut file, mut output, mut failed) = (String::new(), Vec::new(), HashSet::new());
    // A log that was cut at the top starts in the middle of a run.
    let mut running = log
        .find(BANNER)
        .is_none_or(|banner| text::lines_with(&log[..banner], " across ").any(|line| RAN.is_match(line)));
    let (mut recap, mut totals) = (false, None::<Totals>);

    while let Some(line) = lines.next() {
        let ungrouped = line.trim_start_matches("::group::").trim_start_matches("##[group]");
        if line.starts_with(BANNER) {
            ending = ending.max((running && !file.is_empty()).then_some(Ending::CutOff));
            (running, recap, file) = (true, false, String::new());
        } else if line.starts_with("Bailed out after ") {
            ending = ending.max(Some(Ending::StoppedEarly));
            running = false;
        } else if !running {
            continue;
        } else if let Some(path) =
            ungrouped.strip_suffix(':').filter(|path| js::is_script(path) && !path.contains(": "))
        {
            file = text::relative(path, input.dir.as_deref());
            output.clear();
        } else if let Some((mut outcome, rest)) = result(line) {
            let titles = js::without_time(rest);
            let retried = titles.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (attempt "));
            let (titles, attempts) =
                retried.and_then(|(titles, n)| Some((titles, n.parse().ok()?))).unwrap_or((titles, 1));
            let mut message = if outcome.is_failure() { error(&output) } else { String::new() };
            output.clear();
            if let Some(note) = lines.next_if(|line| line.starts_with("  ^ ")) {
                message = note.trim_start_matches([' ', '^']).to_owned();
                outcome = if outcome.is_failure() && note.contains("timed out") { Outcome::TimedOut } else { outcome };
            }
            if titles.ends_with(HOOK) && outcome.is_failure() {
                // The rest of the hook's group does not run, and is not counted.
                (outcome, ending) = (Outcome::Errored, ending.max(Some(Ending::StoppedEarly)));
            }
            // The recap names no files, so it adds only the failures whose own lines were lost.
            let is_new_failure = outcome.is_failure() && failed.insert(titles);
            if recap && !is_new_failure || (file.is_empty() && !outcome.is_failure()) {
                continue;
            }
            let test = results.record(id(if recap { "" } else { &file }, titles), Attempt::new(outcome, &message));
            test.named(titles.rsplit(js::SEPARATOR).next().unwrap_or(titles));
            test.file = (!recap && !file.is_empty()).then(|| file.clone());
            test.attempts.splice(..0, vec![Outcome::Failed.into(); usize::clamp(attempts, 1, js::RETRY_LIMIT) - 1]);
        } else if line == "# Unhandled error between tests" {
            lines.next();
            let block: Vec<&str> = lines.by_ref().take(200).take_while(|line| !line.starts_with("-----")).collect();
            let message = error(&block);
            results.error(format!("unhandled error in {file}: {}", message.lines().next().unwrap_or("")));
            // Before its first test, the file could not be loaded.
            if !file.is_empty() && results.tests().last().is_none_or(|last| last.file.as_ref() != Some(&file)) {
                results.record(&file, Attempt::new(Outcome::Errored, &message)).in_file(&file);
            }
        } else if [" tests failed:", " tests skipped:", " tests todo:"].iter().any(|end| line.ends_with(end)) {
            recap = true;
        } else if line.len() < 30 && COUNT.is_match(line) {
            let count = |word| count_before(line, word);
            let skipped = count("skip") | count("todo") | count("filtered");
            // The counts begin with that of the passes.
            let sum =
                if line.ends_with("pass") { totals.insert(Totals::default()) } else { totals.get_or_insert_default() };
            *sum += Totals::new(count("pass"), count("fail"), skipped);
            results.deselect(count("filtered"));
        } else if line.starts_with("Ran ") && RAN.is_match(line) {
            totals.take().into_iter().for_each(|totals| results.count(totals));
            ending = ending.max(Some(Ending::Finished));
            running = false;
        } else {
            output.push(line);
        }
    }
    results.finish(ending.filter(|_| !running).unwrap_or_default())
}
