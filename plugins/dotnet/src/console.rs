//! Reads what `dotnet test` prints.

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, patterns, text};

use crate::summary::{self, SUMMARY};

pub const MARKERS: [&str; 9] = [
    "Starting test execution",
    "Test run for ",
    "!  - Failed:",
    "Total tests: ",
    "Test run summary: ",
    "Test summary: total",
    "Error Message:",
    "[xUnit.net ",
    "The active test run was aborted",
];

patterns! {
    /// `  Failed Shop.CartTests.Adds [21 ms]`, `  X Adds [2ms]`, `Failed   Adds`, `failed (try 1) Adds (1s 2ms)`,
    /// or the terminal logger's `  Adds (2ms): Error Message: Assert.Equal() Failure`
    RESULT = r"^ *(Passed|Failed|Skipped|[X√✓]) (.+) \[(?:< ?)?\d[\dhms ]*\]$|^(Passed|Failed|Skipped)  +(\S.*)$|^(passed|failed|skipped) (?:\((?:try \d+|canceled)\) )?(.+) \(\d[\dhms ]*s\)$|^(?:.*error TESTERROR:)?( *)(\S.*?) \((?:< ?)?\d[\dhms ]*s\): Error Message:";
    /// `[xUnit.net 00:00:00.52]     Shop.CartTests.Adds [FAIL]`
    XUNIT = r"^\[xUnit\.net [\d:.]+\] +(.+) \[FAIL\]$";
    /// `   at Shop.CartTests.Adds()`, `at Shop.CartTests.<Adds>d__3.MoveNext()` or `Test method Shop.CartTests.Adds threw`
    FRAME = r"^(?:at|Test method) ([\w.+`]+?)\.<?(\w+)(?:[(>\[]| threw)";
    /// `Cart.cs(3,9): error CS1002: ; expected`
    BUILD_ERROR = r": error (?:CS|FS|BC|NU|NETSDK)\d+:";
}

pub fn detect(log: &str) -> bool {
    ["Starting test execution, please wait", "[xUnit.net ", "The active test run was aborted"]
        .iter()
        .any(|m| log.contains(m))
        || ["!  - Failed:", "! - Failed:", " summary: "]
            .iter()
            .flat_map(|m| text::lines_with(log, m))
            .any(|l| SUMMARY.is_match(l.trim()))
        || log.contains("Error Message:") && log.contains("Stack Trace:")
}

pub fn parse(log: &str) -> Parsed {
    let mut results = Results::default();
    let (mut ending, mut open, mut announced) = (None, 0_u32, Vec::new());
    for (at, raw) in text::lines(log) {
        let line = raw.trim();
        let below = || log[at..].lines().skip(1).map(str::trim_end).take(300);
        if line.starts_with(['P', 'F', 'S', 'T']) && SUMMARY.is_match(line) {
            let (totals, errors) = summary::counts(&log[at..]);
            results.count(totals);
            // A test program that died or could not start. With no test at all, the filter may just have matched none.
            if errors > 0 && totals.all() > 0 {
                results.error(format!("{errors} of the test programs ended in an error"));
            }
            (ending, open) = (ending.max(Some(Ending::Finished)), open.saturating_sub(1));
        } else if line.starts_with("Test run for ") {
            open += 1;
        } else if line.starts_with("No test is available") || line.starts_with("No test matches") {
            (ending, open) = (ending.max(Some(Ending::Finished)), open.saturating_sub(1));
        } else if line.starts_with("The active test run was aborted")
            || line.contains(": error ") && BUILD_ERROR.is_match(line)
        {
            results.error(line);
            ending = ending.max(Some(Ending::StoppedEarly));
        } else if line.ends_with("running when the crash occurred:") {
            below().take_while(|name| !name.is_empty()).for_each(|name| _ = results.record(name, Outcome::Crashed));
        } else if line.ends_with(" [FAIL]")
            && let Some((_, [name])) = XUNIT.captures(line).map(|found| found.extract())
        {
            announced.push(name);
        } else if (line.starts_with(['P', 'F', 'S', 'X', '√', '✓', 'p', 'f', 's'])
            || line.contains("): Error Message:"))
            && let Some(found) = RESULT.captures(raw.trim_end())
        {
            let (whole, [verdict, name]) = found.extract();
            let rest = raw.get(whole.len()..).unwrap_or("");
            let details: Vec<&str> =
                below().take_while(|l| !RESULT.is_match(l) && !SUMMARY.is_match(l.trim())).collect();
            let (id, attempt) = match verdict.trim() {
                "Failed" | "failed" | "X" | "" => {
                    (qualify(name, &details), Attempt::new(Outcome::Failed, &message(rest, &details)))
                }
                // A bare name would be a second id for a test whose failures are qualified.
                _ if !without_arguments(name).contains('.') && results.get(name).is_none() => continue,
                "Skipped" | "skipped" => (name.to_owned(), Outcome::Skipped.into()),
                _ => (name.to_owned(), Outcome::Passed.into()),
            };
            // Without a try number, a second result comes from another target framework.
            let test =
                if line.contains("ed (try ") { results.attempt(id, attempt) } else { results.record(id, attempt) };
            test.named(name.get(without_arguments(name).rfind('.').map_or(0, |dot| dot + 1)..).unwrap_or(name));
        }
    }
    for name in announced {
        if results.get(name).is_none() {
            results.record(name, Outcome::Failed);
        }
    }
    results.finish(ending.filter(|_| open == 0).unwrap_or(Ending::CutOff))
}

pub fn without_arguments(name: &str) -> &str {
    name.split('(').next().unwrap_or(name).trim_end()
}

/// NUnit and MSTest print only the method; its class is in the stack.
fn qualify(name: &str, details: &[&str]) -> String {
    let mut frames = details.iter().filter_map(|line| FRAME.captures(line.trim()));
    let own = frames.find(|frame| &frame[2] == without_arguments(name));
    own.map_or_else(|| name.to_owned(), |frame| format!("{}.{name}", &frame[1]))
}

fn message(first: &str, details: &[&str]) -> String {
    let lines = std::iter::once(first).chain(details.iter().copied()).map(str::trim);
    let lines =
        lines.take_while(|l| !l.starts_with("Stack Trace:") && !l.starts_with("at ") && !l.starts_with("Standard "));
    let noise = |l: &&str| {
        *l == "Error Message:"
            || l.ends_with(" threw exception:")
            || l.starts_with("[xUnit.net ")
            || l.starts_with("from ")
    };
    lines.filter(|line| !noise(line)).collect::<Vec<_>>().join("\n")
}
