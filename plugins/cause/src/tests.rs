//! Messages as libraries word them, and messages that only look as if they held a signal.

use flakehost_plugin::{Failure, Plugin, TEST_CAUSES, phrases};

use crate::{TestCause, rules};

fn cause(message: &str) -> String {
    TestCause.classify(&Failure::test(message)).map_or("none".into(), |cause| cause.category)
}

/// Each `## category` heading in the file is followed by messages with a blank line between them.
#[test]
fn messages_get_their_cause() {
    let text = include_str!("../messages.txt").replace('\r', "");
    let mut wrong = Vec::new();
    for section in text.split("## ").skip(1) {
        let (expected, messages) = section.split_once('\n').unwrap();
        let answers = messages.trim().split("\n\n").map(|message| (cause(message), message));
        wrong.extend(
            answers
                .filter(|(got, _)| got != expected)
                .map(|(got, message)| format!("{got}, not {expected}: {message}")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_phrase_can_be_found() {
    for rule in rules::all() {
        assert!(TEST_CAUSES.contains(&rule.finding.category));
        for phrase in phrases::split(rule.phrases) {
            let words = phrase.replace(".*", " x ").replace(r"\b", "").replace(['~', '\\'], "");
            let found = TestCause.classify(&Failure::test(&format!("it said {words} here")));
            assert!(found.is_some_and(|cause| cause.confidence >= rule.finding.confidence), "{phrase}");
        }
    }
}

#[test]
fn the_deciding_line_is_the_most_telling_one() {
    let message =
        "TimeoutException: no answer\nCaused by: java.net.UnknownHostException: shop.test\n\tat a.B.c(B.java:1)";
    let cause = TestCause.classify(&Failure::test(message)).unwrap();
    assert_eq!(cause.evidence, "Caused by: java.net.UnknownHostException: shop.test");
    assert!(cause.hint.contains("DNS"));
}

#[test]
fn a_job_is_left_to_another_classifier() {
    assert_eq!(TestCause.classify(&Failure::job("No space left on device")), None);
}

#[test]
fn no_cut_of_a_message_panics_or_invents_evidence() {
    let message = "Expected: é[1.5, \"ü\"] İ but was: <[ü, 1.50001]> 4:30\u{202f}PM\n- é\n+ ü\n12: é::\nTimed out";
    for (at, _) in message.char_indices() {
        for part in [&message[..at], &message[at..]] {
            assert!(TestCause.classify(&Failure::test(part)).is_none_or(|cause| part.contains(&cause.evidence)));
        }
    }
}
