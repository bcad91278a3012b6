//! Reads a log of `go test`, line by line, and hands event lines and gotestsum's own lines to their readers.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use flakehost_plugin::{Outcome, Parsed, patterns, text};

use crate::events::{Event, Stream};
use crate::gotestsum;
use crate::package::{Package, Run, Status};

pub const MARKERS: [&str; 9] = [
    "--- FAIL: ",
    "--- PASS: ",
    "=== RUN ",
    "ok  \t",
    "FAIL\t",
    "[no test files]",
    "\nFAIL    ",
    "\nok      ",
    "[build failed]",
];

patterns! {
    /// `    --- FAIL: TestAdd/empty (0.00s)`, perhaps after output that had no line end
    RESULT = r"--- (PASS|FAIL|SKIP): (\S+) \(-?[\d.]+(?:s| seconds)\)\s*$";
    /// `=== RUN   TestAdd`
    PROGRESS = r"^=== (RUN|PAUSE|CONT|NAME) +(\S*)$";
    /// `ok  \texample.com/shop\t0.01s`, also with the tabs turned into spaces
    PACKAGE = r"^(ok|FAIL)(?: *\t| {2,})(\S+)\s+(?:\d+\.\d+s|\(cached\))(?:\s|$)";
    /// `FAIL\texample.com/shop [build failed]`
    UNBUILT = r"^FAIL\s+(\S+) \[((?:build|setup) failed)\]";
}

pub fn detect(text: &str) -> bool {
    let is_ours = |line: &str| {
        RESULT.is_match(line) || PACKAGE.is_match(line) || UNBUILT.is_match(line) || PROGRESS.is_match(line)
    };
    MARKERS.iter().any(|marker| text.contains(marker) && text::lines_with(text, marker.trim_start()).any(is_ours))
}

/// The result that a test's output ends with. Before Go 1.20, one that follows output with no line end makes no event.
pub fn unterminated_result(output: &str, name: &str) -> Option<Outcome> {
    let found = RESULT.captures(output.lines().next_back().filter(|line| line.ends_with("s)"))?)?;
    (&found[2] == name).then(|| outcome(&found[1]))
}

pub fn outcome(word: &str) -> Outcome {
    match word {
        "PASS" => Outcome::Passed,
        "SKIP" => Outcome::Skipped,
        _ => Outcome::Failed,
    }
}

#[derive(Default)]
struct Reader {
    run: Run,
    package: Package,
    stream: Stream,
    /// The package whose `# name` heading was the last line.
    heading: Option<String>,
    /// The compiler's first error in each package.
    compile_errors: HashMap<String, String>,
    unbuilt: HashSet<String>,
    started: Option<String>,
}

pub fn parse(text: &str) -> Parsed {
    let mut reader = Reader::default();
    let mut summary = gotestsum::detect(text).then(gotestsum::Summary::default);
    for (_, line) in text::lines(text) {
        if let Some(event) = Event::of(line) {
            reader.event(&event);
        } else if !summary.as_mut().is_some_and(|summary| summary.read(line)) {
            reader.line(line);
        } else if summary.as_ref().is_some_and(|summary| summary.names_tests()) {
            // The output that gotestsum shows before its own result line is repeated in its summary.
            reader.package = Package::default();
        }
    }
    let Reader { mut run, package, stream, started, .. } = reader;
    stream.finish(&mut run);
    if let Some(summary) = summary {
        summary.finish(text, &mut run);
    } else if !package.is_empty() {
        package.finish("", Status::Missing, &mut run);
    }
    // Nothing in the output shows `-failfast`, but a CI log or `make` echoes the command.
    let fails_fast = text::lines_with(text, " -failfast").any(|line| !line.contains("-failfast=false"));
    run.stopped_early |= fails_fast && run.results.tests().iter().any(|test| test.ever_failed());
    let mut parsed = run.finish();
    parsed.started = started;
    parsed
}

impl Reader {
    fn event(&mut self, event: &Event) {
        if self.started.is_none() && !event.time.is_empty() {
            self.started = Some(event.time.to_string());
        }
        match event.build_output() {
            Some(line) => self.line(line),
            None if self.unbuilt.contains(&*event.package) => {}
            None => self.stream.read(event, &mut self.run),
        }
    }

    fn line(&mut self, line: &str) {
        if let Some(package) = self.heading.take().filter(|_| !line.starts_with("# ")) {
            self.compile_errors.entry(package).or_insert_with(|| line.to_owned());
        }
        // This is the most common line, so it skips the regular expression.
        if let Some(name) = line.strip_prefix("=== RUN   ").filter(|name| !text::has_byte(name, |byte| byte <= b' ')) {
            return self.package.start(name);
        }
        if line.starts_with("=== ")
            && let Some(found) = PROGRESS.captures(line)
        {
            return match &found[1] {
                "RUN" => self.package.start(&found[2]),
                "PAUSE" => self.package.pause(&found[2]),
                "CONT" => self.package.resume(&found[2]),
                _ => self.package.switch_to(&found[2]),
            };
        }
        if line.ends_with("s)") && self.result(line) {
            return;
        }
        if line.starts_with("ok ") || line.starts_with("FAIL") {
            if let Some(found) = PACKAGE.captures(line) {
                let status = if &found[1] == "ok" { Status::Passed } else { Status::Failed };
                self.package.cached = found[0].contains("(cached)");
                return take(&mut self.package).finish(&found[2], status, &mut self.run);
            }
            if let Some(found) = UNBUILT.captures(line) {
                let why = self.compile_errors.get(&found[1]).map(|line| format!(": {line}")).unwrap_or_default();
                if self.unbuilt.insert(found[1].to_owned()) {
                    self.run.results.error(format!("{}: {}{why}", &found[1], &found[2]));
                }
                return;
            }
        }
        if let Some(heading) = line.strip_prefix("# ") {
            self.heading = heading.split(' ').next().map(|name| name.trim_end_matches("_test").to_owned());
        }
        // The `go` command ends with a `FAIL` of its own, which is not a test binary's verdict.
        if line != "FAIL" || !self.package.is_empty() {
            self.package.output(line);
        }
    }

    fn result(&mut self, line: &str) -> bool {
        let Some(found) = RESULT.captures(line) else { return false };
        let (before, name) = (&line[..line.len() - found[0].len()], &found[2]);
        let is_subtest =
            name.split_once('/').is_some_and(|(root, _)| self.package.knows(root) || self.package.is_empty());
        let is_real = match before.trim() {
            _ if before.is_empty() => true,
            "" => is_subtest,
            // A test can log such a line, but then it is indented.
            _ => !before.starts_with(' ') && (self.package.knows(name) || &found[1] == "FAIL"),
        };
        if is_real {
            self.package.end(name, outcome(&found[1]));
        }
        is_real
    }
}
