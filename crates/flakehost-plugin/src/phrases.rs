//! Finds any of a thousand phrases in a line with one literal search, for plugins that name causes.
//!
//! A list holds phrases, set apart by ` | ` or a line end. A phrase is `^LITERAL~REGEX`, of which only the literal is
//! required:
//!
//! - `^` ties the phrase to the start of the line.
//! - A literal in lower case matches in any case. One with a capital matches only as it is written.
//! - The regular expression must match what follows the literal, which is in lower case if the literal is. It is
//!   compiled only when the literal is met, so a long list is ready at once.
//!
//! ```
//! use flakehost_plugin::phrases::Phrases;
//!
//! let causes = Phrases::new([("disk-full", "no space left | ENOSPC"), ("network", r"^curl: (~\d+\)")]);
//! assert_eq!(causes.find("write: No space left on device").collect::<Vec<_>>(), ["disk-full"]);
//! assert_eq!(causes.find("curl: (6) Could not resolve host").collect::<Vec<_>>(), ["network"]);
//! assert_eq!(causes.find("enospc, and curl: (6)").count(), 0);
//! ```

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use crate::text;

/// How many bytes after its literal a phrase can reach.
const REACH: usize = 400;

/// Phrases, each with a meaning.
pub struct Phrases<T> {
    literals: AhoCorasick,
    phrases: Vec<Phrase<T>>,
    whole_words: bool,
}

struct Phrase<T> {
    meaning: T,
    literal: &'static str,
    at_start: bool,
    rest: Option<(&'static str, OnceLock<Regex>)>,
}

/// The phrases of a list.
pub fn split(list: &str) -> impl Iterator<Item = &str> {
    list.lines().flat_map(|line| line.trim().split(" | ")).filter(|phrase| !phrase.is_empty())
}

impl<T: Copy> Phrases<T> {
    /// The phrases of these lists, each with its list's meaning.
    pub fn new(lists: impl IntoIterator<Item = (T, &'static str)>) -> Self {
        let read = |meaning, phrase: &'static str| {
            let (start, rest) = phrase.split_once('~').map_or((phrase, None), |(start, rest)| (start, Some(rest)));
            let rest = rest.map(|rest| (rest, OnceLock::new()));
            Phrase { meaning, literal: start.trim_start_matches('^'), at_start: start.starts_with('^'), rest }
        };
        let phrases: Vec<Phrase<T>> = lists
            .into_iter()
            .flat_map(|(meaning, list)| split(list).map(move |phrase| read(meaning, phrase)))
            .collect();
        let literals = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(phrases.iter().map(|phrase| phrase.literal))
            .expect("the phrases are few and short");
        Self { literals, phrases, whole_words: false }
    }

    /// Has no literal match as the end of another word, or as the start of a longer code: `EPIPE` is then not in
    /// `EPIPELINE`. One in CamelCase may still end a longer name.
    pub fn whole_words(self) -> Self {
        Self { whole_words: true, ..self }
    }

    /// The meaning of each phrase in the line, in the order in which their literals end.
    ///
    /// # Panics
    /// When a literal is met whose regular expression is not valid. Give each phrase an example in a test.
    pub fn find(&self, line: &str) -> impl Iterator<Item = T> {
        self.literals.find_overlapping_iter(line).filter_map(move |found| {
            let phrase = &self.phrases[found.pattern()];
            let (before, after) = (&line[..found.start()], &line[found.end()..]);
            let is_found = (!phrase.at_start || before.is_empty())
                && (!phrase.is_exact() || line[found.range()] == *phrase.literal)
                && (!self.whole_words || phrase.stands_alone(before, after))
                && phrase.goes_on(text::cut(&line[line.floor_char_boundary(found.end().saturating_sub(1))..], REACH));
            is_found.then_some(phrase.meaning)
        })
    }
}

impl<T> Phrase<T> {
    fn is_exact(&self) -> bool {
        self.literal.contains(|c: char| c.is_ascii_uppercase())
    }

    fn stands_alone(&self, before: &str, after: &str) -> bool {
        let (literal, in_word) = (self.literal, |c: char| c.is_ascii_alphanumeric());
        let is_camel = literal.starts_with(|c: char| c.is_ascii_uppercase()) && literal.contains(char::is_lowercase);
        let is_code = literal.ends_with(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        let ends_a_word = !is_camel && literal.starts_with(in_word) && before.ends_with(in_word);
        let starts_a_code = is_code && after.starts_with(in_word);
        !ends_a_word && !starts_a_code
    }

    /// `end` starts with the last character of the literal, so that `\b` can see it.
    fn goes_on(&self, end: &str) -> bool {
        let Some((rest, regex)) = &self.rest else { return true };
        let regex = regex.get_or_init(|| compile(rest));
        if self.is_exact() { regex.is_match(end) } else { regex.is_match(&end.to_ascii_lowercase()) }
    }
}

/// Classes are ASCII, which compiles many times faster.
fn compile(rest: &str) -> Regex {
    let ascii =
        rest.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]").replace(r"\S", "[^ ]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!("^.(?:{ascii})")).unwrap_or_else(|error| panic!("a phrase is not valid: {error}"))
}

#[test]
fn a_word_boundary_can_follow_the_literal() {
    let phrases = Phrases::new([((), r"tsc~\b")]);
    assert_eq!(["run tsc", "TSC -p .", "tsconfig"].map(|line| phrases.find(line).count()), [1, 1, 0]);
}
