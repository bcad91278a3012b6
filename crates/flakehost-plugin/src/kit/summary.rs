//! A parser's answer as short text that a person can check in a snapshot.

use crate::Parsed;

/// Describes everything in `parsed` but its byte ranges and start time, with up to four lines of each message.
pub fn summary(parsed: &Parsed) -> String {
    let mut lines = vec![format!("ending: {:?}", parsed.ending)];
    lines.extend(
        parsed.totals.map(|t| format!("totals: {} passed, {} failed, {} skipped", t.passed, t.failed, t.skipped)),
    );
    lines.extend(parsed.errors.iter().map(|error| format!("error: {error}")));
    lines.extend(parsed.warnings.iter().map(|warning| format!("warning: {warning}")));
    for test in &parsed.tests {
        let outcomes: Vec<&str> = test.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect();
        let name = test.name.as_ref().map(|name| format!("  name={name}")).unwrap_or_default();
        let file = test.file.as_ref().map(|file| format!("  file={file}")).unwrap_or_default();
        lines.push(format!("[{}] {}{name}{file}", outcomes.join(", "), test.id));
        for message in test.attempts.iter().filter_map(|attempt| attempt.message.as_ref()) {
            lines.extend(message.lines().take(4).map(|line| format!("    | {line}").trim_end().to_owned()));
        }
    }
    lines.join("\n")
}
