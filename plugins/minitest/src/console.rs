//! Minitest's console: its own reporter, Rails' and those of minitest-reporters.

use std::borrow::Cow;

use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Totals, patterns, text};

pub const MARKERS: [&str; 3] = [" assertions, ", "# Running:", "rails test "];

/// The most line breaks that are looked for in a name.
const NAME_LINES: usize = 8;

patterns! {
    /// `4 runs, 1 assertions, 1 failures, 1 errors, 1 skips`
    SUMMARY = r"^\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, \d+ skips";
    /// `CartTest#test_adds = `, which `--verbose` prints before the test
    STARTED = r"^(\S.*?#test_.*?) = (?:\d+\.\d+ s = [.FES]$|$)|^(\S.*?#test_.*?) = ";
    /// `0.01 s = F`, which it prints after
    ENDED = r"\d+\.\d+ s = ([.FES])$";
    /// `  1) Failure:`; Rails has no number
    HEADING = r"^(?: *\d+\) )?(Failure|Error|Skipped):$";
    /// `CartTest#test_adds [test/cart_test.rb:10]:`
    TITLE = r"^(\S.*?#test_.*?)(?: \[([^\[\]]+):\d+\]:?|:)$";
    /// `test_adds(CartTest) [test/cart_test.rb:10]:`, before version 5
    OLD_TITLE = r"^(test_.*)\(([^()]+)\)(?: \[.+:\d+\])?:$";
    /// ` FAIL CartTest#test_adds (0.01s)`, from ProgressReporter
    PROGRESS = r"^ ?(?:FAIL|ERROR) (\S.*?#test_.*) \([\d.]+s\)$";
    /// ` test_adds#CartTest (0.01s)`, from an older ProgressReporter
    OLD_PROGRESS = r"^ (test_.*)#([^#]+) \([\d.]+s\)$";
    /// `  test_adds        PASS (0.01s)`, from SpecReporter, under a line with the class
    SPEC = r"^  (test_.*?) *(PASS|FAIL|ERROR|SKIP) \([\d.]+s\)$";
    /// `    test/cart_test.rb:21:in 'block'`
    FRAME = r"^\s+\S.*:\d+(?::in |$)";
}

pub fn detect(text: &str) -> bool {
    text::lines_with(text, " assertions, ").any(|line| SUMMARY.is_match(line))
        || text.contains("# Running:\n") && text.contains("Run options: ")
        || text.contains("rails test ") && text::lines_with(text, "#test_").any(|line| TITLE.is_match(line))
}

fn outcome(word: &str) -> Outcome {
    match word {
        "." | "PASS" => Outcome::Passed,
        "S" | "SKIP" | "Skipped" => Outcome::Skipped,
        _ => Outcome::Failed,
    }
}

/// One process's run. Parallel tests print their starts and ends out of step, so the closing list decides.
#[derive(Default)]
struct Run {
    results: Results,
    running: Vec<String>,
    /// Tests whose end could not be told from another's.
    overlapped: Vec<String>,
    begun: bool,
}

impl Run {
    fn note(&mut self, id: &str, attempt: impl Into<Attempt>) -> &mut flakehost_plugin::Test {
        self.results.record(id, attempt).named(id.find("#test_").map_or(id, |at| &id[at + 1..]))
    }

    fn progress(&mut self, line: &str) {
        let name = STARTED.captures(line).and_then(|found| found.get(1).or(found.get(2)));
        self.running.extend(name.map(|name| name.as_str().to_owned()));
        let Some(found) = ENDED.captures(line) else { return };
        match std::mem::take(&mut self.running) {
            one if one.len() == 1 && line.matches("#test_").count() < 2 => _ = self.note(&one[0], outcome(&found[1])),
            several => self.overlapped.extend(several),
        }
    }
}

pub fn parse(input: &Input) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    let (mut run, mut class) = (Run::default(), "");
    let text = with_names_joined(input.text);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let mut file = None;
        let (id, word) = if line.starts_with(|c: char| c.is_ascii_digit())
            && line.contains(" assertions, ")
            && SUMMARY.is_match(line)
        {
            summarize(line, std::mem::take(&mut run), &mut parsed);
            continue;
        } else if line.ends_with(':')
            && let Some((_, [word])) = HEADING.captures(line).map(|found| found.extract())
        {
            let title = lines.peek().copied().unwrap_or_default();
            let id = if let Some(found) = TITLE.captures(title) {
                file = found.get(2).map(|file| text::relative(file.as_str(), input.dir.as_deref()));
                found[1].to_owned()
            } else if let Some(found) = OLD_TITLE.captures(title) {
                format!("{}#{}", &found[2], &found[1])
            } else {
                continue;
            };
            lines.next();
            (id, word)
        } else if let Some((id, word)) = line.ends_with("s)").then(|| reported(line, class)).flatten() {
            (id, word)
        } else {
            if line.contains("#test_") || line.contains(" s = ") {
                run.progress(line);
            } else if line == "# Running:" {
                run.begun = true;
            } else if line.starts_with("Interrupted. Exiting") {
                parsed.ending = Ending::StoppedEarly;
            } else if line.starts_with("SimpleCov failed with exit") {
                parsed.errors.push(line.to_owned());
            } else if line.starts_with(char::is_uppercase) && !line.starts_with("Minitest::") {
                class = line;
            }
            continue;
        };
        let is_message = |line: &&str| !line.trim().is_empty() && !FRAME.is_match(line) && !SPEC.is_match(line);
        let failed = outcome(word).is_failure();
        let message = text::dedent(std::iter::from_fn(|| lines.next_if(|line| failed && is_message(line))));
        let test = run.note(&id, Attempt::new(outcome(word), &message));
        if let Some(file) = file.filter(|file| !file.starts_with('/') && !file.contains(':')) {
            test.in_file(&file);
        }
    }
    if let [id] = &run.running.clone()[..] {
        run.note(id, Attempt::new(Outcome::Crashed, "the test began and never ended"));
    }
    if run.begun || !run.results.tests().is_empty() || parsed.totals.is_none() {
        parsed.ending = Ending::CutOff;
    }
    parsed.tests.extend(run.results.finish(Ending::CutOff).tests);
    parsed
}

/// The log with each name that holds line breaks put on one line.
fn with_names_joined(log: &str) -> Cow<'_, str> {
    let (mut joined, mut copied, mut previous) = (String::new(), 0, "");
    for (at, line) in text::lines(log) {
        let above = std::mem::replace(&mut previous, line);
        if at < copied
            || !line.contains("#test_")
            || line.starts_with(' ')
            || line.contains(" = ")
            || TITLE.is_match(line)
        {
            continue;
        }
        let is_title = HEADING.is_match(above);
        let is_last =
            |line: &str| if is_title { line.ends_with(':') } else { line.contains(" = ") && ENDED.is_match(line) };
        let mut below =
            text::lines(&log[at..]).skip(1).take(NAME_LINES).take_while(|(_, line)| !line.contains("#test_"));
        if let Some((last, _)) = below.find(|(_, line)| is_last(line)) {
            joined = joined + &log[copied..at] + &log[at..at + last].replace('\n', " ");
            copied = at + last;
        }
    }
    if copied == 0 { log.into() } else { (joined + &log[copied..]).into() }
}

/// A result line of minitest-reporters.
fn reported<'a>(line: &'a str, class: &str) -> Option<(String, &'a str)> {
    if let Some((_, [name, word])) = SPEC.captures(line).map(|found| found.extract()) {
        return Some((format!("{class}#{name}"), word));
    }
    let old = || OLD_PROGRESS.captures(line).map(|found| format!("{}#{}", &found[2], &found[1]));
    PROGRESS.captures(line).map(|found| found[1].to_owned()).or_else(old).map(|id| (id, "FAIL"))
}

fn summarize(line: &str, mut run: Run, parsed: &mut Parsed) {
    let count = |word| text::count_before(line, word);
    let (failed, skipped) = (count("failures").saturating_add(count("errors")), count("skips"));
    let passed = count("runs").max(count("tests")).saturating_sub(failed).saturating_sub(skipped);
    *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, skipped);
    let named = |outcome| run.results.tests().iter().filter(|test| test.outcome() == outcome).count() as u64;
    if named(Outcome::Failed) == failed && named(Outcome::Skipped) == skipped {
        for id in std::mem::take(&mut run.overlapped) {
            if run.results.get(&id).is_none() {
                run.note(&id, Outcome::Passed);
            }
        }
    }
    parsed.tests.extend(run.results.finish(Ending::Finished).tests);
}
