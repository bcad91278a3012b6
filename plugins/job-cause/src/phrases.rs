//! Finds any of several hundred phrases in a line with one literal search.
//!
//! A list is phrases in lower case, parted by ` | ` or a line end. `^` ties a phrase to the start of the line. What follows
//! a `~` is a regular expression, compiled only when the literal before it is met.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use flakehost_plugin::regex::Regex;

struct Phrase<T> {
    meaning: T,
    at_start: bool,
    rest: Option<(&'static str, OnceLock<Regex>)>,
}

pub struct Phrases<T> {
    literals: AhoCorasick,
    phrases: Vec<Phrase<T>>,
}

impl<T: Copy> Phrases<T> {
    pub fn new(lists: impl IntoIterator<Item = (T, &'static str)>) -> Self {
        let (mut literals, mut phrases) = (Vec::new(), Vec::new());
        for (meaning, list) in lists {
            for phrase in list.lines().flat_map(|line| line.trim().split(" | ")).filter(|phrase| !phrase.is_empty()) {
                let (literal, rest) =
                    phrase.split_once('~').map_or((phrase, None), |(literal, rest)| (literal, Some(rest)));
                literals.push(literal.trim_start_matches('^'));
                phrases.push(Phrase {
                    meaning,
                    at_start: literal.starts_with('^'),
                    rest: rest.map(|rest| (rest, OnceLock::new())),
                });
            }
        }
        let literals = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(literals);
        Self { literals: literals.expect("the phrases are few and short"), phrases }
    }

    /// The meaning of each phrase in a line that is trimmed and in lower case.
    pub fn find(&self, line: &str) -> impl Iterator<Item = T> {
        self.literals.find_overlapping_iter(line).filter_map(move |found| {
            let phrase = &self.phrases[found.pattern()];
            let goes_on = |(rest, regex): &(&str, OnceLock<Regex>)| {
                regex.get_or_init(|| compile(rest)).is_match(flakehost_plugin::text::cut(&line[found.end()..], 400))
            };
            ((!phrase.at_start || found.start() == 0) && phrase.rest.as_ref().is_none_or(goes_on))
                .then_some(phrase.meaning)
        })
    }

    #[cfg(test)]
    pub fn compile_all(&self) -> Vec<Regex> {
        self.phrases.iter().filter_map(|phrase| phrase.rest.as_ref()).map(|(rest, _)| compile(rest)).collect()
    }
}

/// Classes are ASCII, which compiles many times faster.
fn compile(rest: &str) -> Regex {
    let ascii =
        rest.replace(r"\d", "[0-9]").replace(r"\w", "[0-9a-z_]").replace(r"\S", "[^ ]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!("^(?:{ascii})")).expect("every phrase is compiled by a test")
}
