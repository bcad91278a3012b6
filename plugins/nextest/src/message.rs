//! A failure's message, from a test's captured output.

use flakehost_plugin::text;

flakehost_plugin::patterns! {
    /// `thread 'pays' (3298) panicked at tests/till.rs:2:22:` and the message, or `panicked at 'boom', src/lib.rs:2:22`
    PANIC = r"(?ms)^thread '[^\n]* panicked at (?:'(.*?)', \S+:\d+:\d+$|[^\n]*\n(.*?)(?:^note: run with|^stack backtrace:|^thread '|\z))";
}

/// The panic's message, or else the line that says what went wrong.
pub fn of(output: &str) -> String {
    if let Some(message) = PANIC.captures(output).and_then(|found| found.get(1).or(found.get(2))) {
        return message.as_str().trim().to_owned();
    }
    if output.contains("has overflowed its stack") {
        return "stack overflow".into();
    }
    let starts = ["Error: ", "note: test did not panic", "(test aborted", "(test timed out"];
    let lines = output.lines().skip_while(|line| !starts.iter().any(|start| line.starts_with(start)));
    text::dedent(lines.take_while(|line| !line.is_empty()))
}
