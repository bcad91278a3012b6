//! A failure's message with its volatile parts removed.
//!
//! The patterns below know a little of several harnesses' output. They stay here, and do not move into plugins, because
//! quarantine entries store their result: a signature must come out the same whichever plugins are loaded, in every
//! release.

use std::fmt;

use flakehost_plugin::{Attempt, patterns, text};

/// Enough lines to tell two assertions apart, and few enough to leave out the dump that follows.
const LINES: usize = 3;
const LINE_BYTES: usize = 200;
const SEPARATOR: &str = " | ";

patterns! {
    /// `at Object.<anonymous> (a.js:3:9)`, `File "a.py", line 3`, `+  where 1 = f()`, `note: run with …`, `^^^`
    FRAME = r#"^(at \S|File "|#\s+\S+:[0-9]+|\+ +(where|and) |note: run with|Traceback \(|goroutine [0-9]|[^\p{L}\p{N}]*$)"#;
    /// `/tmp/pytest-3/x0/a.txt`, `C:\Users\me\AppData\Local\Temp\a`
    TEMPORARY = r#"(/private)?(/tmp|/var/folders|/var/tmp)/[^\s'"`,:)]*|[A-Za-z]:\\[^\s'"]*\\Temp\\[^\s'"`,)]*"#;
    /// The folders of `/home/me/app/a.py` or `D:\a\app\a.py`, which differ between machines
    FOLDERS = r#"(^|[\s'"(=])(file://)?(/(home|Users|root|builds?|work\w*|opt|usr|var|app|srv|mnt|__w)|[A-Za-z]:)[/\\]([^\s'"/\\:]+[/\\]+)*"#;
    /// `0x7f3a`, `9b2c41d0-…`, `12.5`, `-3`: any word of hexadecimal letters with a digit in it, and any other number
    NUMBER = r"(?-u:\b)(0x[0-9a-fA-F]+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[a-fA-F]*[0-9][0-9a-fA-F]{5,}|[a-fA-F]{2,}[0-9][0-9a-fA-F]{3,})(?-u:\b)|-?[0-9]+(\.[0-9]+)*(e[-+]?[0-9]+)?";
    /// `['b', 'a']` or `{2, 1}`, whose order can change from run to run
    COLLECTION = r"[\[{][^\[\]{}]*,[^\[\]{}]*[\]}]";
}

/// What makes two failures the same failure.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature(String);

impl Signature {
    /// The signature of a failed attempt. Without a message, it is the kind of failure.
    pub fn of(attempt: &Attempt) -> Self {
        let message = attempt.message.as_deref().unwrap_or("");
        let lines = message.lines().map(str::trim).filter(|line| !FRAME.is_match(line));
        let lines: Vec<String> = lines.take(LINES).map(steady).collect();
        Self(if lines.is_empty() {
            format!("({}, no message)", attempt.outcome.as_str())
        } else {
            lines.join(SEPARATOR)
        })
    }

    /// A signature that was written down earlier.
    pub fn stored(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the two agree on every line that both have. One reporter often prints more of a message than another.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.split(SEPARATOR).zip(other.0.split(SEPARATOR)).all(|(a, b)| a == b)
    }
}

fn steady(line: &str) -> String {
    let line = TEMPORARY.replace_all(text::cut(line, 4 * LINE_BYTES), "<tmp>");
    let line = FOLDERS.replace_all(&line, "$1");
    let line = NUMBER.replace_all(&line, "N");
    let line = COLLECTION.replace_all(&line, "[…]");
    let words: Vec<&str> =
        line.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    text::cut(&words.join(" ").replace('\\', "/"), LINE_BYTES).trim_end().to_owned()
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::Outcome;

    use super::*;

    fn of(message: &str) -> Signature {
        Signature::of(&Attempt::new(Outcome::Failed, message))
    }

    #[test]
    fn volatile_parts_make_no_difference() {
        for (a, b) in [
            ("timed out after 5.01s on port 40123", "timed out after 12s on port 8"),
            ("<Pool at 0x7f3a> closed", "<Pool at 0xdeadbeef> closed"),
            ("no row 9b2c41d0-aaaa-4bbb-8ccc-0123456789ab", "no row ffffffff-1111-4222-8333-abcdefabcdef"),
            ("missing '/tmp/x-abc/out.txt'", "missing '/tmp/x-zzz/in.txt'"),
            ("cannot read /home/a/app/conf.ini", r"cannot read D:\a\app\conf.ini"),
            ("assert ['a', 'b', 'c'] == ['b', 'a']", "assert ['c', 'a', 'b'] == ['b', 'a']"),
            ("Error: closed\n    at a (a.js:1:1)", "Error: closed\n    at b (b.js:2:2)"),
        ] {
            assert_eq!(of(a), of(b));
        }
    }

    #[test]
    fn another_failure_is_another_signature() {
        for (a, b) in [
            ("TimeoutError: no reply", "NameError: name 'reply' is not defined"),
            ("KeyError: 'user'", "KeyError: 'order'"),
            ("GET /api/users failed", "GET /api/orders failed"),
            ("toBe\n\nExpected: 'up'\nReceived: 'down'", "toBe\n\nExpected: 'up'\nReceived: undefined"),
            ("", "Error"),
        ] {
            assert!(!of(a).matches(&of(b)), "{a} and {b}");
        }
    }

    #[test]
    fn a_shorter_print_of_one_message_matches() {
        assert!(of("Error: closed").matches(&of("Error: closed\nwhile reading")));
    }
}
