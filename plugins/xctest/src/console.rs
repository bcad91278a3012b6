//! Reads xcodebuild and `swift test`, bare or through xcpretty or xcbeautify.

use std::collections::HashMap;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, patterns, text};

pub const MARKERS: [&str; 6] =
    ["Test Suite ", "Test Case '", "Test case '", "Test run with ", "Test run started", "** TEST "];

patterns! {
    /// `Test Case '-[Shop.CartTests testAdds]' passed (0.001 seconds).`, or `Test case 'CartTests.testAdds()' failed on 'My Mac'`
    CASE = r"Test [Cc]ase '(.+?)' (started|passed|failed|skipped)(.*)";
    /// `Cart.swift:9: error: -[Shop.CartTests testAdds] : XCTAssertTrue failed`
    ASSERTION = r": error: (?:-\[.+?\]|\S+) : (.*)";
    /// `    ✗ testAdds, XCTAssertTrue failed` or `    ✔ [CartTests] testAdds on 'My Mac' (0.001 seconds)`
    PRETTY = r"^([✓✔✗✖x.]) (?:\[(\S+)\] )?(test\w*)(?:\(\))?(?:, (.*)|(?: on '.*')? \([\d.]+ seconds\))$";
    /// `CartTests` or `Test Suite 'CartTests' started at …`, above a formatter's results
    CLASS = r"^(?:Test Suite '([\w.]+)' started.*|([A-Z][\w.]*))$";
    /// `✘ Test adds() failed after 0.001 seconds with 1 issue.` or `✘ Test adds() recorded an issue at Cart.swift:9:5: …`
    SWIFT_TESTING = r#"^\S+ +Test (\S+\)|".+?")(?: with \d+ test cases?)? (passed after|failed after|skipped|recorded an issue)(?:.*?\.swift:\d+:\d+: (.*))?"#;
    /// `Executed 3 tests, with 1 failure (0 unexpected)`, `** TEST FAILED **` or `✔ Test run with 2 tests passed after`
    END = r"^Executed \d+ tests?, with |^\*\* TEST (?:EXECUTE )?(?:FAILED|SUCCEEDED)|Test run with \d+ tests? .*after|^Test Succeeded";
    /// `CartTests.testAdds()`, `-[CartTests testAdds]` or `CartTests/adds()`, under `Failing tests:`
    LISTED = r"^(?:-\[\S+ \w+\]|[\w./]+[./]\w+\([\w:]*\))$";
}

pub fn detect(log: &str) -> bool {
    let lines = |marker| text::lines_with(log, marker).map(str::trim);
    lines("Test Case '").chain(lines("Test case '")).any(|line| CASE.is_match(line))
        || lines("Test Suite ").any(|line| line.contains(".xctest"))
        || lines("** TEST ").chain(lines("Test run with ")).any(|line| END.is_match(line))
}

/// Swift Testing's functions keep their parentheses, which its selectors need.
fn id(printed: &str) -> String {
    if printed.contains('/') {
        return printed.to_owned();
    }
    let mut parts = printed.trim_start_matches("-[").trim_end_matches(']').trim_end_matches("()").rsplit(['.', ' ']);
    let method = parts.next().unwrap_or(printed);
    parts.next().map_or_else(|| printed.to_owned(), |class| format!("{class}/{method}"))
}

#[derive(Default)]
struct Reader<'a> {
    results: Results,
    running: Option<String>,
    retrying: bool,
    assertions: Vec<&'a str>,
    /// Where each test last failed in a parallel run: only a result from the same process is a retry.
    failed_on: HashMap<String, &'a str>,
    class: &'a str,
    in_list: bool,
    ending: Ending,
    crashed: bool,
}

pub fn parse(log: &str) -> Parsed {
    let mut reader = Reader::default();
    log.lines().map(str::trim).filter(|line| !line.is_empty()).for_each(|line| reader.read(line));
    reader.crash();
    reader.results.finish(if reader.crashed { reader.ending.max(Ending::StoppedEarly) } else { reader.ending })
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: &'a str) {
        if self.in_list && LISTED.is_match(line) {
            // This list overrides earlier results. Swift Testing's own lines give no suite.
            let id = id(line);
            let leaf = line.rsplit(['.', '/']).next().unwrap_or(line);
            if ![leaf, &line.replace('.', "/")].iter().any(|id| self.results.get(id).is_some_and(|t| t.ended_failed()))
            {
                self.note(id, Outcome::Failed.into());
            }
            return;
        }
        self.in_list = line.ends_with("Failing tests:") || self.in_list && line.ends_with(':');
        if line.contains("ase '")
            && let Some((_, [name, event, rest])) = CASE.captures(line).map(|c| c.extract())
        {
            self.case(id(name), event, rest);
        } else if line.contains(": error: ")
            && let Some((_, [message])) = ASSERTION.captures(line).map(|c| c.extract())
        {
            self.assertions.push(message);
        } else if self.running.is_some() && line.contains("Fatal error: ") {
            self.assertions.extend(line.split_once("Fatal error: ").map(|(_, message)| message));
        } else if line.contains("** BUILD FAILED")
            || line.contains("cancelled because the build failed")
            || (line.starts_with("error: ") && line.contains(" unexpected signal") && self.running.is_none())
        {
            self.results.error(line);
        } else if line.ends_with("Test run started.") {
            // Swift Testing runs after XCTest's summary, and has a summary of its own.
            self.crash();
            self.ending = Ending::CutOff;
        } else if (line.starts_with(['E', '*', 'T']) || line.contains("Test run")) && END.is_match(line) {
            self.crash();
            self.ending = Ending::Finished;
        } else if line.contains(" Test ")
            && let Some(found) = SWIFT_TESTING.captures(line)
        {
            let outcome = outcome(&found[2]);
            self.note(
                found[1].trim_matches('"').to_owned(),
                Attempt::new(outcome, found.get(3).map_or("", |m| m.as_str())),
            );
        } else if line.contains(" test")
            && !self.class.is_empty()
            && let Some(found) = PRETTY.captures(line)
        {
            let id = id(&format!("{}.{}", found.get(2).map_or(self.class, |class| class.as_str()), &found[3]));
            let attempt = Attempt::new(outcome(&found[1]), found.get(4).map_or("", |m| m.as_str()));
            self.ending = Ending::CutOff;
            self.note(id, attempt);
        } else if line.starts_with(|c: char| c.is_ascii_uppercase())
            && let Some((_, [class])) = CLASS.captures(line).map(|c| c.extract())
        {
            self.class = class;
        }
    }

    fn case(&mut self, id: String, event: &str, rest: &'a str) {
        if event == "started" {
            self.crash();
            self.retrying = text::count_after(rest, "(Iteration") > 1;
            (self.running, self.ending) = (Some(id), Ending::CutOff);
            return;
        }
        if let Some(place) = rest.strip_prefix(" on '").and_then(|rest| rest.rsplit_once('\'')).map(|(place, _)| place)
        {
            self.retrying = self.failed_on.remove(&id) == Some(place);
            self.failed_on.extend((event == "failed").then(|| (id.clone(), place)));
        }
        self.running = None;
        let message = std::mem::take(&mut self.assertions).join("\n");
        self.note(id, Attempt::new(outcome(event), if event == "failed" { &message } else { "" }));
    }

    fn crash(&mut self) {
        let message = std::mem::take(&mut self.assertions).join("\n");
        if let Some(id) = self.running.take() {
            self.note(id, Attempt::new(Outcome::Crashed, &message));
            self.crashed = true;
        }
    }

    fn note(&mut self, id: String, attempt: Attempt) {
        let retry = std::mem::take(&mut self.retrying);
        let test = if retry { self.results.attempt(&id, attempt) } else { self.results.record(&id, attempt) };
        test.named(id.rsplit('/').next().unwrap_or(&id));
    }
}

fn outcome(word: &str) -> Outcome {
    match word {
        "passed" | "passed after" | "✓" | "✔" | "." => Outcome::Passed,
        "skipped" => Outcome::Skipped,
        _ => Outcome::Failed,
    }
}

#[test]
fn xctest_s_summary_does_not_end_swift_testing_s_run() {
    let log = "Executed 0 tests, with 0 failures\n◇ Test run started.\n✘ Test adds() failed after 0.1 seconds with 1 issue.\n";
    assert_eq!(parse(log).ending, Ending::CutOff);
    let ended = format!("{log}✘ Test run with 1 test failed after 0.1 seconds with 1 issue.\n");
    assert_eq!((parse(&ended).ending, parse(&ended).errors.len()), (Ending::Finished, 0));
    assert_eq!(parse(&format!("{ended}error: Exited with unexpected signal code 11\n")).errors.len(), 1);
}
