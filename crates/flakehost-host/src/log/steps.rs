//! The outline of a job, in the same terms for every CI service.

use std::ops::Range;

/// The most annotations that are kept: the last ones, which say why the job ended.
const ANNOTATION_LIMIT: usize = 100;

/// How a step ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// It failed, or nothing says that it passed.
    Failed,
    /// Clean-up after the job.
    Noise,
}

#[derive(Debug)]
pub struct Step {
    pub range: Range<usize>,
    pub verdict: Verdict,
}

#[derive(Debug, Default)]
pub struct Outline {
    /// In order, and without overlap.
    pub steps: Vec<Step>,
    /// The service's own text among the steps' output, in order.
    pub cuts: Vec<Range<usize>>,
    pub succeeded: Option<bool>,
    pub deferred: bool,
    pub command: Option<String>,
    pub annotations: Vec<String>,
}

impl Outline {
    /// A text whose steps are unknown.
    pub fn one_step(len: usize) -> Self {
        let mut outline = Self::default();
        outline.step_to(len, Verdict::Failed);
        outline
    }

    /// Where the last step ends.
    pub fn end(&self) -> usize {
        self.steps.last().map_or(0, |step| step.range.end)
    }

    /// Adds a step that starts where the last one ends.
    pub fn step_to(&mut self, end: usize, verdict: Verdict) {
        let start = self.end();
        self.steps.push(Step { range: start..end.max(start), verdict });
    }

    pub fn annotate(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        let text = flakehost_plugin::text::cut(text.trim(), flakehost_plugin::text::MESSAGE_LIMIT);
        if self.annotations.len() == ANNOTATION_LIMIT {
            self.annotations.remove(0);
        }
        self.annotations.extend((!text.is_empty()).then(|| text.to_owned()));
    }
}

/// The lines of a text, without their ends.
pub fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

pub fn contains(text: &[u8], literal: &str) -> bool {
    memchr::memmem::find(text, literal.as_bytes()).is_some()
}

/// The line that holds an offset, with its end.
pub fn line_at(text: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |before| before + 1);
    start..memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |after| at + after + 1)
}
