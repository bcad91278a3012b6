//! Text for GitHub Actions, which obeys commands that it finds in a job's output.

use std::borrow::Cow;

use crate::{Page, printable};

/// GitHub drops a step's whole summary above 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

flakehost_plugin::patterns! {
    /// `::` at the start of a line, even among colour codes, which are stripped on the way to a log
    COMMAND = r"(?mR)^((?:[^\S\r\n]|\x1b\[[0-9;]*m)*:)((?:\x1b\[[0-9;]*m)*:)";
    /// `##[`, the older form, which counts anywhere in a line
    OLD_COMMAND = r"(#(?:\x1b\[[0-9;]*m)*#)((?:\x1b\[[0-9;]*m)*\[)";
}

/// Breaks up anything that the runner would obey: `::` at the start of a line, and `##[` anywhere.
pub fn inert(text: &str) -> Cow<'_, str> {
    let may_be_command = |line: &str| line.trim_start().starts_with([':', '\x1b']) && line.contains(':');
    if !text.contains("##") && !text.contains("#\x1b") && !text.split(['\r', '\n']).any(may_be_command) {
        return text.into();
    }
    OLD_COMMAND.replace_all(&COMMAND.replace_all(text, "$1 $2"), "$1 $2").into_owned().into()
}

/// As [`inert`] for XML or HTML, in which a character reference keeps the text the same.
pub(crate) fn inert_markup(markup: &str) -> String {
    let defuse =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen(':', "&#58;", 1) } else { line.into() };
    markup.replace("##[", "##&#91;").lines().map(|line| defuse(line) + "\n").collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Notice,
    Warning,
    Error,
}

/// The line that makes an annotation.
pub fn annotation(level: Level, file: Option<&str>, title: &str, message: &str) -> String {
    let data = |text: &str| inert(&printable(text)).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let file = file.map(|file| format!("file={},", property(file))).unwrap_or_default();
    let command = match level {
        Level::Notice => "notice",
        Level::Warning => "warning",
        Level::Error => "error",
    };
    format!("::{command} {file}title={}::{}", property(title), data(message))
}

/// Whether a line is one annotation, and no other command.
pub(crate) fn is_annotation(line: &str) -> bool {
    let is_one = !line.contains(['\r', '\n']) && !line.contains("##[");
    is_one && ["::notice ", "::warning ", "::error "].iter().any(|command| line.starts_with(command))
}

/// A page as a job summary.
pub fn summary(page: &Page) -> String {
    page.markdown_within(SUMMARY_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_give_a_command() {
        assert_eq!(inert("a::b\n  ::add-mask::x\nt ##[error]y"), "a::b\n  : :add-mask::x\nt ## [error]y");
        assert_eq!(inert("\x1b[2m:\x1b[0m:a\r::b #\x1b[1m#[c]"), "\x1b[2m: \x1b[0m:a\r: :b #\x1b[1m# [c]");
        let line = annotation(Level::Warning, Some("a,b.py"), "t::x", "50%\n::error::z");
        assert_eq!(line, "::warning file=a%2Cb.py,title=t%3A%3Ax::50%25%0A: :error::z");
    }
}
