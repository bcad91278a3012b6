//! Turns a test's output into the message of its failure.

use flakehost_plugin::{Attempt, Outcome, text};

pub fn is_crash(line: &str) -> bool {
    ["panic: ", "fatal error: ", "*** Test killed", "signal: ", "SIGSEGV: "].iter().any(|start| line.starts_with(start))
}

fn is_frame(line: &str) -> bool {
    ["=== ", "--- FAIL: ", "--- PASS: ", "--- SKIP: "].iter().any(|start| line.trim_start().starts_with(start))
}

pub fn crash_outcome(line: &str) -> Outcome {
    if line.contains("test timed out") || line.contains("ran too long") { Outcome::TimedOut } else { Outcome::Crashed }
}

/// A failure with this output: its panic, then what it logged through `t`, or else what it printed.
pub fn failure(output: &str) -> Attempt {
    let crash = output.lines().find(|line| is_crash(line));
    let own = || output.lines().take_while(|line| !is_crash(line)).filter(|line| !is_frame(line));
    let is_logged =
        |line: &str| line.starts_with([' ', '\t']) && line.trim_start().split(' ').next().is_some_and(is_position);
    let mut lines: Vec<&str> = own()
        .scan(false, |logged, line| {
            *logged = is_logged(line) || *logged && line.starts_with([' ', '\t']);
            Some(logged.then_some(line))
        })
        .flatten()
        .collect();
    if lines.is_empty() && crash.is_none() {
        lines = own().collect();
    }
    // Go does not mark which logged line was the error. In a long log it is near the end.
    let mut room = text::MESSAGE_LIMIT;
    let fit = lines.iter().rev().take_while(|line| room.checked_sub(line.len() + 1).map(|left| room = left).is_some());
    let first = lines.len().saturating_sub(fit.count().max(1));
    let logged = text::dedent(lines.drain(first..));
    match crash {
        Some(line) => {
            let panic = line.split(" [recovered").next().unwrap_or(line);
            Attempt::new(crash_outcome(line), &format!("{panic}\n{logged}"))
        }
        None => Attempt::new(Outcome::Failed, &logged),
    }
}

/// `cart_test.go:12:`
fn is_position(word: &str) -> bool {
    word.ends_with(':') && (word.contains(".go:") || word.contains(".s:"))
}
