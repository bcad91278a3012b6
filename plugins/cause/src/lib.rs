//! A hypothesis about why a test failed, from the words of its message and the values that it compares.

mod message;
mod phrases;
mod rules;
#[cfg(test)]
mod tests;
mod values;

use flakehost_plugin::{Cause, Failure, Hook, Info, Plugin, Subject, text};

/// The most bytes of the deciding line that are shown.
const EVIDENCE_LIMIT: usize = 300;

/// The classifier.
#[derive(Default)]
pub struct TestCause;

flakehost_plugin::register!(TestCause);

impl Plugin for TestCause {
    fn info(&self) -> Info {
        Info::new("cause", env!("CARGO_PKG_VERSION")).about(env!("CARGO_PKG_DESCRIPTION")).hooks([Hook::Classify])
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        if failure.subject != Subject::Test {
            return None;
        }
        let lines = message::lines(failure.text);
        let signs = phrases::find(&lines).into_iter().chain(values::compare(&lines));
        let (finding, line) =
            signs.reduce(|best, next| if next.0.confidence > best.0.confidence { next } else { best })?;
        Some(Cause::new(finding.category, text::cut(line, EVIDENCE_LIMIT), finding.confidence).hint(finding.hint))
    }
}

/// What a sign in a message suggests. Of several, the most confident wins, so wording that names a mechanism (about
/// 0.9) beats a symptom (0.7), which beats wording that several causes share (0.5 or less).
struct Finding {
    category: &'static str,
    confidence: f64,
    hint: &'static str,
}

/// A finding, and the line that it rests on.
type Sign<'a> = (&'static Finding, &'a str);
