//! A failure's message, from what the test printed.

use flakehost_plugin::text;

/// The thread that a line such as `thread 'tests::a' (2687) panicked at src/lib.rs:4:52:` names, and the rest.
pub fn thread<'a>(line: &'a str, event: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = line.strip_prefix("thread '")?.split_once("' ")?;
    Some((name, rest.split_once(event)?.1))
}

/// The first panic's message, or else the error that the test returned, or else the end of its output.
pub fn of(lines: &[&str]) -> String {
    let is_message = |line: &&str| {
        !["note: run with `RUST_BACKTRACE", "stack backtrace:", "thread '", "test "]
            .iter()
            .any(|end| line.starts_with(end))
    };
    let panic = lines.iter().enumerate().find_map(|(at, line)| Some((at, thread(line, "panicked at ")?.1)));
    let Some((at, place)) = panic else {
        let start = lines.iter().position(|line| line.starts_with("Error: ") || line.starts_with("error"));
        let message = text::dedent(lines[start.unwrap_or(lines.len().saturating_sub(8))..].iter().copied());
        return message
            .split(" as expected at ")
            .next()
            .filter(|_| message.contains("did not panic"))
            .unwrap_or(&message)
            .into();
    };
    let after = lines[at + 1..].iter().copied().take_while(is_message);
    // Before Rust 1.73: `panicked at 'boom', src/lib.rs:4:52`.
    let Some(first) = place.strip_prefix('\'') else { return text::dedent(after) };
    let message = text::dedent([first].into_iter().chain(after));
    message.rsplit_once("', ").map_or(message.as_str(), |(message, _)| message).to_owned()
}

#[test]
fn old_and_new_panics_read_alike() {
    assert_eq!(of(&["noise", "thread 'a' panicked at 'it's off', src/lib.rs:4:5"]), "it's off");
    assert_eq!(of(&["thread 'a' (7) panicked at src/lib.rs:4:5:", "it's off", "stack backtrace:", "0: x"]), "it's off");
}
