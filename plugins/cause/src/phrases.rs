//! Finds the rules that the lines of a message meet.

use std::sync::LazyLock;

use flakehost_plugin::phrases::Phrases;

use crate::message::Line;
use crate::rules;
use crate::{Finding, Sign};

static RULES: LazyLock<Phrases<&Finding>> =
    LazyLock::new(|| Phrases::new(rules::all().map(|rule| (&rule.finding, rule.phrases))).whole_words());

/// What a test says when it wanted an error and got none. The error that it names did not happen.
static ABSENT: LazyLock<Phrases<()>> = LazyLock::new(|| {
    let phrases = "did not raise | not raised | nothing was raised | nothing was thrown | no exception was thrown
        to be thrown, but | did not throw | didn't throw | missing expected | expected exception | but got nil | got <nil>";
    Phrases::new([((), phrases)]).whole_words()
});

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
        let expectations =
            ["expected:", "expected :", "want:", "expected pattern:", "expected substring:", "expected regex:"];
        if ABSENT.find(&lower).next().is_some() {
            signs.extend(lower.contains("timeout").then_some((&LOST_RACE, line.text)));
            continue;
        }
        if expectations.iter().any(|label| lower.starts_with(label)) && !lower.contains("but") {
            continue;
        }
        signs.extend(RULES.find(&line.words).map(|finding| (finding, line.text)));
    }
    signs
}
