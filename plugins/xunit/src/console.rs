//! The console of xUnit.net's runners, versions 2 and 3.

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals, patterns, text};

pub const SUMMARY_HEADING: &str = "=== TEST EXECUTION SUMMARY ===";

patterns! {
    /// `xUnit.net Console Runner v2.9.3 (64-bit .NET 8.0)`, `xUnit.net v3 In-Process Runner v3.2.2`
    BANNER = r"^xUnit\.net (?:v3 )?(?:Console|In-Process|\.NET CLI test) [Rr]unner";
    /// `    Shop.CartTests.Adds [FAIL]`. With `-verbose` a pass is named too
    RESULT = r"^    (\S.*) \[(FAIL|SKIP|PASS|NOT RUN)\]$";
    /// `    [Test Class Cleanup Failure (Shop.CartTests)] System.IO.IOException`
    RUN_ERROR = r"^    \[(?:FATAL ERROR|Test [\w ]*Cleanup Failure.*)\]";
    /// `   Shop  Total: 4, Errors: 0, Failed: 1, Skipped: 1, Time: 0.054s`
    ASSEMBLY = r"^ +\S.* Total: +\d+(?:, Errors: +\d+, Failed: |$)";
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, "xUnit.net ").any(|line| BANNER.is_match(line))
        || log.contains(SUMMARY_HEADING) && text::lines_with(log, ", Errors: ").any(|line| ASSEMBLY.is_match(line))
}

pub fn parse(log: &str) -> Parsed {
    let (mut parsed, mut is_open, mut is_summary, mut errors) = (Parsed::default(), true, false, 0);
    for (at, line) in text::lines(log).map(|(at, line)| (at, line.trim_end())) {
        let details = || {
            let below =
                log[at..].lines().skip(1).map(str::trim_end).take_while(|l| l.is_empty() || text::indent(l) > 4);
            text::dedent(below.take_while(|line| !matches!(line.trim(), "Stack Trace:" | "Output:")))
        };
        if line.starts_with("  Starting:") || BANNER.is_match(line) {
            (is_open, is_summary) = (true, false);
        } else if line == SUMMARY_HEADING {
            is_summary = true;
        } else if is_summary && ASSEMBLY.is_match(line) {
            let count = |label| text::count_after(line, label);
            let (failed, skipped) = (count("Failed:"), count("Skipped:").saturating_add(count("Not Run:")));
            let passed = count(" Total:").saturating_sub(failed).saturating_sub(skipped);
            *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, skipped);
            (is_open, errors) = (false, count("Errors:").saturating_add(errors));
        } else if let Some((_, [name, word])) = RESULT.captures(line).map(|found| found.extract()) {
            let attempt = match word {
                "FAIL" => Attempt::new(Outcome::Failed, &details()),
                "PASS" => Outcome::Passed.into(),
                _ => Outcome::Skipped.into(),
            };
            let mut test = Test::new(name, attempt);
            test.named(&name[name.split('(').next().and_then(|method| method.rfind('.')).map_or(0, |dot| dot + 1)..]);
            parsed.tests.push(test);
        } else if RUN_ERROR.is_match(line) {
            parsed.errors.push(format!("{} {}", line.trim(), details()));
        }
    }
    if errors > 0 && parsed.errors.is_empty() {
        parsed.errors.push("its summary counts errors outside the tests".into());
    }
    parsed.ending = if is_open { Ending::CutOff } else { Ending::Finished };
    parsed
}
