//! Finds the phrases of every rule in one pass over each line.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::message::Line;
use crate::rules::{self, Rule};
use crate::{Finding, Sign};

/// Phrases, rather than regular expressions, because a thousand of them are ready in a millisecond.
struct Index {
    /// Finds the first piece of each phrase.
    starts: AhoCorasick,
    phrases: Vec<(&'static Rule, &'static str)>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let phrases: Vec<_> =
        rules::all().flat_map(|rule| rule.phrases.split('|').map(move |phrase| (rule, phrase.trim()))).collect();
    let starts = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(phrases.iter().filter_map(|(_, phrase)| phrase.split(GAP).next()))
        .expect("the phrases are few enough");
    Index { starts, phrases }
});

const GAP: &str = " … ";

/// What a test says when it wanted an error and got none. The error that it names did not happen.
const ABSENT: &[&str] = &[
    "did not raise",
    "not raised",
    "nothing was raised",
    "nothing was thrown",
    "no exception was thrown",
    "to be thrown, but",
    "did not throw",
    "didn't throw",
    "missing expected",
    "expected exception",
    "but got nil",
    "got <nil>",
];

static LOST_RACE: Finding = Finding {
    category: "timing",
    confidence: 0.6,
    hint: "The work finished before the timeout that the test waits for: make it block until released, or fake the timer.",
};

/// Each rule that a line meets.
pub fn find<'a>(lines: &[Line<'a>]) -> Vec<Sign<'a>> {
    let mut signs = Vec::new();
    for line in lines {
        let lower = line.words.to_ascii_lowercase();
        let wished =
            ["expected:", "expected :", "want:", "expected pattern:", "expected substring:", "expected regex:"];
        if ABSENT.iter().any(|words| word_at(&lower, words, 0).is_some()) {
            signs.extend(lower.contains("timeout").then_some((&LOST_RACE, line.text)));
            continue;
        }
        if wished.iter().any(|label| lower.starts_with(label)) && !lower.contains("but") {
            continue;
        }
        for hit in INDEX.starts.find_overlapping_iter(&line.words) {
            let (rule, phrase) = INDEX.phrases[hit.pattern()];
            let exact = phrase.bytes().any(|byte| byte.is_ascii_uppercase());
            let text = if exact { &line.words } else { &lower };
            let mut pieces = phrase.split(GAP);
            if pieces.next().is_some_and(|first| stands_at(text, first, hit.start()))
                && pieces.try_fold(hit.end(), |from, piece| word_at(text, piece, from)).is_some()
            {
                signs.push((&rule.finding, line.text));
            }
        }
    }
    signs
}

/// Where `piece` first ends after `from`, within a short way.
fn word_at(text: &str, piece: &str, from: usize) -> Option<usize> {
    let near = flakehost_plugin::text::cut(text.get(from..)?, 400);
    let near = Some(near).filter(|near| near.contains(piece))?;
    near.match_indices(piece).map(|(at, _)| from + at).find(|&at| stands_at(text, piece, at)).map(|at| at + piece.len())
}

/// Whether `piece` is there, and not as the tail of another word or the start of a longer code. A CamelCase piece may
/// end a longer name.
fn stands_at(text: &str, piece: &str, at: usize) -> bool {
    let joined = |c: char| c.is_ascii_alphanumeric();
    let Some((before, after)) =
        text.split_at_checked(at).and_then(|(before, rest)| Some((before, rest.strip_prefix(piece)?)))
    else {
        return false;
    };
    let camel = piece.starts_with(|c: char| c.is_ascii_uppercase()) && piece.contains(|c: char| c.is_ascii_lowercase());
    let code = piece.ends_with(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    let is_tail = !camel && piece.starts_with(joined) && before.ends_with(joined);
    let runs_on = code && after.starts_with(joined);
    !is_tail && !runs_on
}
