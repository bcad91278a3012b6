//! Text that is ready to leave the program. It can only be made by redacting and escaping.

use flakehost_core::redact::Redacted;

use crate::{Document, Page, actions, printable};

/// The forms in which a [`Document`] is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// Coloured text for a terminal of this width.
    Terminal(usize),
    Markdown,
    Json,
    Html,
    Junit,
}

/// What the writers of stdout, stderr and result files take in place of a string. It has no secret, and nothing that a
/// terminal or GitHub Actions would obey but the colours and annotations that flakehost itself put there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output(String);

impl Output {
    /// None when the document has no such form.
    pub fn document(document: &dyn Document, form: Form) -> Option<Self> {
        Some(Self(match form {
            Form::Terminal(width) => document.page().terminal(width),
            Form::Markdown => document.page().markdown(),
            Form::Json => document.json(),
            Form::Html => document.html(),
            Form::Junit => document.junit()?,
        }))
    }

    /// A page for a terminal, with each POSIX command as `spell` writes it for the reader's shell, if it can.
    pub fn terminal(mut page: Page, width: usize, spell: &dyn Fn(&str) -> Option<String>) -> Self {
        page.respell(spell);
        Self(page.terminal(width))
    }

    /// Plain text.
    pub fn text(text: &str) -> Self {
        Self(actions::inert(&printable(&Redacted::message(text))).into_owned())
    }

    /// A line of plain text after a label, such as `warning:`.
    pub fn labelled(label: &'static str, style: anstyle::Style, text: &str) -> Self {
        Self(format!("{style}{label}{style:#} {}\n", Self::text(text).0))
    }

    /// A page as a GitHub Actions job summary.
    pub fn job_summary(page: &Page) -> Self {
        Self(actions::summary(page) + "\n")
    }

    /// Lines made by [`actions::annotation`]. Any other line is taken as plain text.
    pub fn annotations(lines: &[String]) -> Self {
        let line = |line: &String| match actions::is_annotation(line) {
            true => format!("{line}\n"),
            false => Self::text(line).0 + "\n",
        };
        Self(lines.iter().map(line).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
