//! The part of a failure's text that is evidence: no echoed source, stack frames, paths or test names.

use flakehost_plugin::text;

/// A line of the message proper.
pub struct Line<'a> {
    /// As written, trimmed.
    pub text: &'a str,
    /// Without the words that name a file or a test.
    pub words: String,
}

/// The lines that say what went wrong.
pub fn lines(message: &str) -> Vec<Line<'_>> {
    let all = text::cut(message, 4 * text::MESSAGE_LIMIT).lines();
    let marked = all.clone().any(|line| line.starts_with("E  "));
    let mut source_indent = None;
    let mut kept = Vec::new();
    for (number, line) in all.enumerate() {
        let trimmed = line.trim();
        if trimmed.is_empty() || source_indent.is_some_and(|indent| text::indent(line) > indent) {
            continue;
        }
        // Python prints a frame's source beneath it.
        source_indent = trimmed.starts_with("File \"").then(|| text::indent(line));
        // pytest marks the message with `E`; all else is source, but for a summary on top.
        let content = match line.strip_prefix("E  ") {
            Some(content) => content.trim(),
            None if marked && (number > 0 || line.starts_with(' ')) => continue,
            None => trimmed,
        };
        if source_indent.is_none() && !is_frame(content) && !is_source(content) {
            kept.push(Line { text: content, words: without_names(content) });
        }
    }
    kept
}

fn is_frame(line: &str) -> bool {
    let numbered = line.trim_start_matches('#').trim_start_matches(|c: char| c.is_ascii_digit());
    ["at ", "# ./", "# /", "from /", "❯ ", "created by ", "Error Trace:"].iter().any(|start| line.starts_with(start))
        // Rust's `12: core::time::x`, PHP's `#3 /app/x.php(1)`
        || numbered.len() < line.len() && (numbered.starts_with(" /") || numbered.starts_with(": ") && numbered.contains("::") && !numbered[2..].contains(' '))
        // Go's `net/http.(*conn).serve(0xc000)`
        || line.ends_with(')') && line.split_once('(').is_some_and(|(call, _)| call.contains('.') && !call.contains([' ', ':'])) && (line.contains("0x") || line.ends_with("(...)") || line.ends_with("()"))
}

fn is_source(line: &str) -> bool {
    // `> 12 | await sleep(1)`
    let gutter = line.trim_start_matches(['>', ' ']);
    let after_number = gutter.trim_start_matches(|c: char| c.is_ascii_digit());
    let echoed =
        [">   ", "def ", "async def ", "code:  ", "Test:  ", "--- FAIL", "=== ", "+  where ", "+  and ", "+    where "];
    after_number.len() < gutter.len() && after_number.trim_start().starts_with(['|', '│'])
        || echoed.iter().any(|start| line.starts_with(start))
        // RSpec quotes the failing line here, unless it has none to quote.
        || line.starts_with("Failure/Error: ") && line.contains(['(', '{', '='])
}

fn without_names(line: &str) -> String {
    // Rust names a test's thread after the test.
    let line = line.strip_prefix("thread '").and_then(|rest| rest.split_once("' ")).map_or(line, |(_, rest)| rest);
    line.split_whitespace().filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ")
}

fn is_name(word: &str) -> bool {
    const SOURCES: &[&str] =
        &["py", "js", "jsx", "ts", "tsx", "mjs", "go", "rs", "java", "kt", "cs", "rb", "php", "cc", "cpp", "exs"];
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
    let file = bare.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let after_test = bare.strip_prefix("Test").or_else(|| bare.strip_prefix("test"));
    file.rsplit_once('.').is_some_and(|(_, extension)| SOURCES.contains(&extension))
        || bare.starts_with('/') && bare[1..].contains('/')
        || bare.contains("::test")
        || after_test.is_some_and(|rest| rest.starts_with(|c: char| c == '_' || c.is_ascii_uppercase()))
            && !bare.ends_with("Exception")
}
