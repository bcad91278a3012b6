//! The few lines of a log that a bug report needs.

use flakehost_plugin::text::cut;

use super::Log;
use crate::redact;

const LINES: usize = 20;
const LINE_BYTES: usize = 300;
/// How much of the end of the failed steps is searched.
const WINDOW: usize = 256 << 10;
const ERROR_WORDS: [&str; 10] =
    ["err", "fail", "fatal", "panic", "exception", "denied", "timed out", "killed", "not found", "exit"];

/// The last error lines of the failed steps, or just their last lines, without secrets or personal details.
pub fn excerpt(log: &Log) -> String {
    let failed = log.failed.iter().filter_map(|range| log.text.get(range.clone()));
    let mut text: String = failed.map(tail).collect();
    if log.failed.is_empty() {
        text.push_str(tail(&log.text));
    }
    let unseen: Vec<&String> = log.annotations.iter().filter(|annotation| !text.contains(*annotation)).collect();
    text.extend(unseen.into_iter().flat_map(|annotation| [annotation, "\n"]));
    // Before lines are picked or cut, which could hide the start of a key or a token from its pattern.
    let text = redact::personal(tail(&text));
    let lines: Vec<&str> =
        text.lines().map(|line| cut(line.trim_end(), LINE_BYTES)).filter(|line| !line.is_empty()).collect();
    let is_wanted = |(from_end, line): &(usize, &&str)| {
        *from_end < 5 || ERROR_WORDS.iter().any(|word| line.to_lowercase().contains(word))
    };
    let picked: Vec<&str> =
        lines.iter().rev().enumerate().filter(is_wanted).take(LINES).map(|(_, line)| *line).collect();
    picked.into_iter().rev().flat_map(|line| [line, "\n"]).collect()
}

fn tail(text: &str) -> &str {
    let start = text.ceil_char_boundary(text.len().saturating_sub(WINDOW));
    let whole_lines = text[start..].split_once('\n').filter(|(_, rest)| start > 0 && !rest.is_empty());
    whole_lines.map_or(&text[start..], |(_, rest)| rest)
}
