//! A failure's message, the same whichever `--tb` style or report it was read from.

use flakehost_plugin::{Attempt, Outcome, text};

flakehost_plugin::patterns! {
    /// `007 >>> double(2)`
    DOCTEST_SOURCE = r"^(\d{3,}|\?\?\?)( |$)";
    /// `tests/test_a.py:8: AssertionError`
    pub LOCATION = r"^(\S+\.\w+):\d+:( |$)";
}

fn marked(line: &str) -> Option<&str> {
    line.strip_prefix('E').filter(|rest| rest.is_empty() || rest.starts_with("  "))
}

/// The exception in a traceback, without source code.
pub fn of(lines: &[&str]) -> String {
    // Of a chain of exceptions, the last is the one that failed the test.
    if let Some(last) = lines.iter().rposition(|line| marked(line).is_some()) {
        let first = lines[..last].iter().rposition(|line| marked(line).is_none()).map_or(0, |at| at + 1);
        return text::dedent(lines[first..=last].iter().filter_map(|line| marked(line)));
    }
    if let Some(frame) = lines.iter().rposition(|line| line.starts_with("  File \"")) {
        return text::dedent(lines[frame..].iter().copied().skip_while(|line| line.starts_with(' ')));
    }
    let start = lines.iter().rposition(|line| DOCTEST_SOURCE.is_match(line)).map_or(0, |at| at + 1);
    text::dedent(lines[start..].iter().copied().filter(|line| !LOCATION.is_match(line) && !line.starts_with("[gw")))
}

/// The message in a report's field, which holds either an exception or a whole traceback.
pub fn of_field(field: &str) -> String {
    let lines: Vec<&str> = field.lines().collect();
    let is_traceback = lines.iter().any(|line| marked(line).is_some()) || field.trim_end().ends_with("DocTestFailure");
    if is_traceback { of(&lines) } else { text::dedent(lines) }
}

/// An attempt, with the outcome that its message shows it to have had.
pub fn attempt(outcome: Outcome, message: &str) -> Attempt {
    // Only some `--tb` styles name the exception of a bare `assert`.
    let message =
        message.strip_prefix("AssertionError: ").filter(|rest| rest.starts_with("assert ")).unwrap_or(message);
    let outcome = match message {
        _ if !outcome.is_failure() => outcome,
        _ if message.starts_with("Failed: Timeout") => Outcome::TimedOut,
        _ if message.starts_with("worker '") && message.contains("' crashed while") => Outcome::Crashed,
        _ => outcome,
    };
    Attempt::new(outcome, message)
}

/// The run-level error for a file that could not be collected.
pub fn uncollected(id: &str, message: &str) -> String {
    let reason = message.lines().rfind(|line| line.contains("Error")).or(message.lines().next());
    format!("could not collect {id}{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default())
}
