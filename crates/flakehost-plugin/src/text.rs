//! Small tools for reading a harness's text.

use std::borrow::Cow;

/// The most bytes of a failure's message that are kept.
pub const MESSAGE_LIMIT: usize = 4096;

/// Declares regular expressions that are compiled on first use.
///
/// ```
/// flakehost_plugin::patterns! {
///     /// `3 examples, 1 failure`
///     SUMMARY = r"^(\d+) examples?, (\d+) failures?";
/// }
/// assert!(SUMMARY.is_match("3 examples, 1 failure"));
/// ```
#[macro_export]
macro_rules! patterns {
    ($($(#[$doc:meta])* $vis:vis $name:ident = $pattern:expr;)+) => {$(
        $(#[$doc])*
        $vis static $name: ::std::sync::LazyLock<$crate::regex::Regex> = ::std::sync::LazyLock::new(|| {
            $crate::regex::Regex::new($pattern).expect(concat!("the pattern ", stringify!($name), " is valid"))
        });
    )+};
}

/// The longest start of `text` that fits in `bytes`.
pub fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Each line of `text`, without its line end, and the byte offset at which it starts.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let last = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    memchr::memchr_iter(b'\n', text.as_bytes()).chain(last).scan(0, |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((start, &text[start..end]))
    })
}

/// The lines of `text` that hold `literal`, found at the speed of a substring search.
pub fn lines_with<'a>(text: &'a str, literal: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let finder = memchr::memmem::Finder::new(literal).into_owned();
    let mut rest = text;
    std::iter::from_fn(move || {
        let hit = finder.find(rest.as_bytes()).filter(|_| !rest.is_empty())?;
        let start = memchr::memrchr(b'\n', &rest.as_bytes()[..hit]).map_or(0, |at| at + 1);
        let (line, after) = rest[start..].split_once('\n').unwrap_or((&rest[start..], ""));
        rest = after;
        Some(line)
    })
}

/// Whether any byte of a short text, such as an id, passes a test. One without branches runs on 16 bytes at a time.
///
/// ```
/// assert!(flakehost_plugin::text::has_byte("tests/test_mail.py::test_to[a@b]", |byte| byte == b'@'));
/// ```
#[inline]
pub fn has_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    let in_block = |block: &[u8; 16]| block.iter().fold(false, |found, &byte| found | test(byte));
    match text.as_bytes().last_chunk() {
        Some(last) => text.as_bytes().as_chunks().0.iter().any(in_block) || in_block(last),
        None => text.bytes().any(&test),
    }
}

/// The number of spaces that a line starts with.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Joins lines into a message, without the indentation that they share.
pub fn dedent<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines: Vec<&str> = lines.into_iter().map(str::trim_end).collect();
    let shared = lines.iter().filter(|line| !line.is_empty()).map(|line| indent(line)).min().unwrap_or(0);
    lines.iter().map(|line| line.get(shared..).unwrap_or("")).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// The number before `word` in a summary, or 0.
///
/// ```
/// assert_eq!(flakehost_plugin::text::count_before("1 failed, 12 passed in 0.3s", "passed"), 12);
/// ```
pub fn count_before(summary: &str, word: &str) -> u64 {
    let number = |before: &str| before.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    summary.match_indices(word).find_map(|(at, _)| number(&summary[..at])).unwrap_or(0)
}

/// The number after `label` in a summary, or 0.
///
/// ```
/// assert_eq!(flakehost_plugin::text::count_after("Tests run: 7, Failures: 2", "Failures:"), 2);
/// ```
pub fn count_after(summary: &str, label: &str) -> u64 {
    let number = |after: &str| after.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    summary.match_indices(label).find_map(|(at, _)| number(&summary[at + label.len()..])).unwrap_or(0)
}

/// A path with `/`, without a leading `./`, and relative to `dir` when it lies inside it.
///
/// ```
/// assert_eq!(flakehost_plugin::text::relative(r"C:\app\test\a.js", Some(r"C:\app")), "test/a.js");
/// ```
pub fn relative(path: &str, dir: Option<&str>) -> String {
    let path = path.replace('\\', "/");
    let dir = dir.map(|dir| format!("{}/", dir.replace('\\', "/").trim_end_matches('/')));
    dir.and_then(|dir| path.strip_prefix(&dir)).unwrap_or(&path).trim_start_matches("./").to_owned()
}

/// A line without its colour codes and other terminal escapes.
///
/// Pass one line at a time: an escape that is never closed swallows the rest of the text.
pub fn strip_escapes(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') { anstream::adapter::strip_str(line).to_string().into() } else { line.into() }
}
