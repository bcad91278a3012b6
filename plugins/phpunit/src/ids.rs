//! Spells ids: `Shop\CartTest::testPrice with data set #0`, or `Shop\CartTest > adds tax` where only a title is shown.

use flakehost_plugin::{TestId, patterns, regex};

pub const TITLE: &str = " > ";

patterns! {
    /// `testPrice with data set "free" (0, 'a')`: the arguments begin as an exported value does
    ARGUMENTS = r#"^(.*? with data set (?:#\d+|".*?")) \((?:[-\d'\[)]|(?i:array|true|false|null|binary|resource)|[\w\\]+ (?:Object|Enum))"#;
    /// `Shop\CartTest::testPrice@free with data (0)` or `…::testPrice#0`, since PHPUnit 11
    SHORT = r"^([\w\\]+::\w+)(?:(#\d+)|@(.*?))(?: with data \(.*)?$";
    /// `/home/dev/project/tests/CartTest.php:15`
    FRAME = r"^\S.*\.phpt?:\d+$";
}

/// The id in the heading of a failure.
pub fn from_heading(heading: &str) -> String {
    if let Some(short) = SHORT.captures(heading) {
        let set = short.get(3).map(|name| format!("\"{}\"", name.as_str()));
        return format!(
            "{} with data set {}",
            &short[1],
            set.as_deref().or(short.get(2).map(|n| n.as_str())).unwrap_or("")
        );
    }
    if heading.ends_with(".phpt") {
        return heading.rsplit(['/', '\\']).next().unwrap_or(heading).to_owned();
    }
    ARGUMENTS.captures(heading).map_or_else(|| heading.to_owned(), |found| found[1].to_owned())
}

/// A failure's text without its stack.
pub fn message<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.take(100).take_while(|line| !FRAME.is_match(line)).collect::<Vec<_>>().join("\n")
}

/// A part of a `--filter` pattern. A title has lost its method's spelling, so it matches any.
pub fn pattern(id: &TestId) -> String {
    let id = id.as_str();
    let pattern = match id.split_once(TITLE).filter(|(class, _)| !class.contains("::")) {
        Some((class, title)) => {
            let title = title.split(" with ").next().unwrap_or(title);
            let words: Vec<&str> =
                title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
            format!(r"(?i:{}\w*::.*{})", regex::escape(class), words.join(".*"))
        }
        None if id.contains("::") => {
            // In the name of a data set, a space may stand for a tab or a line break.
            let (method, set) = id.split_at(id.find('"').unwrap_or(id.len()));
            let words: Vec<String> = set.split(' ').filter(|word| !word.is_empty()).map(regex::escape).collect();
            format!("^{}{}$", regex::escape(method), words.join(r"\W+"))
        }
        None => format!("{}$", regex::escape(id)),
    };
    pattern.replace('/', r"\/")
}

/// A pattern for the test's whole class. PHPUnit skips a test unless those that it `@depends` on have run too.
pub fn class_pattern(id: &TestId) -> String {
    match id.as_str().split_once("::").filter(|(class, _)| !class.contains(TITLE)) {
        Some((class, _)) => format!("^{}::", regex::escape(class)),
        None => pattern(id),
    }
}

#[test]
fn every_version_gives_one_id() {
    for heading in [r#"A::b with data set "x" (1)"#, r#"A::b with data set "x""#, "A::b@x with data (1)"] {
        assert_eq!(from_heading(heading), r#"A::b with data set "x""#);
    }
    assert_eq!(from_heading("A::b#2 with data ('x')"), "A::b with data set #2");
}
