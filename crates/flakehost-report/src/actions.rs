//! Text for GitHub Actions, which obeys commands that it finds in a job's output.

use std::borrow::Cow;

use crate::Page;

/// GitHub drops a step's whole summary above 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

/// Breaks up anything that the runner would obey: `::` at the start of a line, and `##[` anywhere.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_command = |line: &str| line.trim_start().starts_with("::");
    if !text.contains("##[") && !text.lines().any(is_command) {
        return text.into();
    }
    let defuse = |line: &str| if is_command(line) { line.replacen("::", ": :", 1) } else { line.to_owned() };
    text.split_inclusive('\n').map(defuse).collect::<String>().replace("##[", "## [").into()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Notice,
    Warning,
    Error,
}

/// The line that makes an annotation.
pub fn annotation(level: Level, file: Option<&str>, title: &str, message: &str) -> String {
    let data = |text: &str| inert(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let file = file.map(|file| format!("file={},", property(file))).unwrap_or_default();
    let command = match level {
        Level::Notice => "notice",
        Level::Warning => "warning",
        Level::Error => "error",
    };
    format!("::{command} {file}title={}::{}", property(title), data(message))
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
        let line = annotation(Level::Warning, Some("a,b.py"), "t::x", "50%\n::error::z");
        assert_eq!(line, "::warning file=a%2Cb.py,title=t%3A%3Ax::50%25%0A: :error::z");
    }
}
