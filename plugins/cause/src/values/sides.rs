//! The two sides of an assertion, in the layouts that assertion libraries print.

use crate::message::Line;

/// Two compared values, perhaps with words round them, and the line to show for them.
pub struct Sides<'a> {
    pub left: String,
    pub right: String,
    pub line: &'a str,
}

/// Words that stand between two values on one line.
const BETWEEN: &[&str] = &[
    " == ",
    " != ",
    " !== ",
    " === ",
    " but was",
    " but got",
    " but found",
    " but is",
    " but received",
    " but actual",
    " but the ",
    " to equal ",
    " to eq ",
    " to be ",
    " deeply equal ",
    " deep equal ",
    " strictly equal ",
    " equal to ",
    " not equal ",
    " identical to ",
    " matches expected ",
    " got ",
    " got:",
    " got=",
    " want ",
    " want:",
    " want=",
    " wanted ",
    " expected ",
    " expected:",
    " actual:",
    " actual ",
    " received ",
    " vs ",
    " to match ",
    " right: ",
];

/// Words that start a line on which one value begins.
const LABELS: &[&str] = &[
    "expected",
    "expecting",
    "received",
    "actual",
    "left",
    "right",
    "got",
    "want",
    "have",
    "but was",
    "but:",
    "obtained",
    "which is",
    "to be equal",
    "to equal",
    "to contain exactly",
    "to be ",
    "x:",
    "y:",
    "desired",
];

/// Every pair of values that the message may be comparing.
pub fn all<'a>(lines: &[Line<'a>]) -> Vec<Sides<'a>> {
    let mut sides: Vec<Sides> = lines.iter().take(20).flat_map(|line| inline(line.text)).collect();
    sides.extend(labelled(lines));
    sides.extend(diffed(lines));
    sides
}

fn inline(line: &str) -> impl Iterator<Item = Sides<'_>> {
    let lower = line.to_ascii_lowercase();
    BETWEEN.iter().filter_map(move |words| {
        // Most are absent, which `contains` tells far sooner than `find`.
        let at = lower.contains(words).then(|| lower.find(words))??;
        let (left, right) = (&line[..at], &line[at + words.len()..]);
        // JUnit brackets the part of two strings that differs, even in mid-word: `was:<2025-01-0[3]>`.
        let marks: &[char] = if right.starts_with(":<") { &['[', ']'] } else { &[] };
        Some(Sides { left: left.replace(marks, ""), right: right.replace(marks, ""), line })
    })
}

/// `Expected: 1` over `Received: 2`. A label with nothing after it has its value on the next line.
fn labelled<'a>(lines: &[Line<'a>]) -> Vec<Sides<'a>> {
    let value = |(at, line): (usize, &Line<'a>)| {
        let lower = line.text.to_ascii_lowercase();
        let label = LABELS.iter().find(|label| lower.starts_with(**label))?;
        let rest = &line.text[label.len()..];
        let is_wording = |words: &str| words.chars().all(|c| c.is_alphabetic() || " ()".contains(c));
        let rest = rest.split_once(':').filter(|(words, _)| is_wording(words)).map_or(rest, |(_, value)| value).trim();
        if rest.is_empty() { lines.get(at + 1).map(|next| (next.text, next.text)) } else { Some((rest, line.text)) }
    };
    let values: Vec<_> = lines.iter().enumerate().filter_map(value).take(10).collect();
    values.windows(2).map(|pair| Sides { left: pair[0].0.into(), right: pair[1].0.into(), line: pair[1].1 }).collect()
}

/// The text before and after a diff, from its first changed line to its last.
fn diffed<'a>(lines: &[Line<'a>]) -> Option<Sides<'a>> {
    let is_legend = |line: &str| {
        let words = line.trim_start_matches(['-', '+', ' ']).to_ascii_lowercase();
        ["---", "+++", "@@", "?"].iter().any(|start| line.starts_with(start))
            || ["expected", "received", "actual", "snapshot"].iter().any(|word| words.starts_with(word))
    };
    let body: Vec<&str> = lines.iter().map(|line| line.text).filter(|line| !is_legend(line)).collect();
    let changed = |line: &&str| line.starts_with(['-', '+']);
    let body = &body[body.iter().position(changed)?..=body.iter().rposition(changed)?];
    let side = |own: char, other: char| {
        let kept =
            body.iter().filter(|line| !line.starts_with(other)).map(|line| line.strip_prefix(own).unwrap_or(line));
        // The brackets make the whole side one list.
        format!("[{},]", kept.collect::<Vec<_>>().join("\n"))
    };
    Some(Sides { left: side('-', '+'), right: side('+', '-'), line: body.first()? })
}
