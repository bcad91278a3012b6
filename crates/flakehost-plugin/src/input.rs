//! The text that a parser is given.

use serde::{Deserialize, Serialize};

/// One log or report, decoded to UTF-8. A log has `\n` line ends and no colour, timestamps or CI prefixes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The whole text. It crosses the C ABI by pointer, beside the JSON of the other fields.
    #[serde(skip)]
    pub text: &'a str,
    /// What kind of text it is.
    pub format: Format,
    /// The folder that the harness ran in, when flakehost started it: for making absolute paths relative.
    pub dir: Option<String>,
    /// The error annotations of the CI job, when they are known.
    pub annotations: Vec<String>,
    /// Whether the command or CI step that printed the text succeeded, when that is known.
    pub succeeded: Option<bool>,
}

impl<'a> Input<'a> {
    /// Text in the format that it appears to have.
    pub fn new(text: &'a str) -> Self {
        Self { text, format: Format::of(text), ..Self::default() }
    }

    /// A cleaned log.
    pub fn log(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    /// The same input with other text.
    pub fn with_text<'b>(&self, text: &'b str) -> Input<'b> {
        let Self { format, dir, annotations, succeeded, .. } = self.clone();
        Input { text, format, dir, annotations, succeeded }
    }

    /// Whether this is console output. A console parser must not claim a report that quotes some.
    pub fn is_log(&self) -> bool {
        self.format == Format::Log
    }
}

/// The kinds of input. A document that no parser claims is offered again as a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Console output, TAP among it.
    #[default]
    Log,
    /// A document that starts with `<`.
    Xml,
    /// A document, or JSON Lines, that starts with `{`.
    Json,
}

impl Format {
    /// The format that a text appears to have, by its first character.
    pub fn of(text: &str) -> Self {
        match text.trim_start().as_bytes().first() {
            Some(b'<') => Self::Xml,
            Some(b'{') => Self::Json,
            _ => Self::Log,
        }
    }
}
