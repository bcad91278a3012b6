//! From the path that Gradle prints for a test to its id, and from an id to a filter.

use std::collections::HashMap;

use flakehost_plugin::{Attempt, Outcome, Test, patterns};

patterns! {
    /// `shop.CartTest$Offline`
    pub CLASS = r"^(?:[a-z_]\w*\.)*([A-Z][\w$]*)$";
    /// `adds`, `adds(int)` or `adds[1: net]`, but not a display name
    METHOD = r"^([a-zA-Z_][\w$]*)(?:[(\[].*)?$";
    /// A name that only one test of a class can have: `adds up()`, `adds[1]`, `[1] net`
    UNIQUE = r"\S\([\w, ]*\)$|\[\d+[\]:]";
    /// `adds`: a method of JUnit 4, but under JUnit 5 the display name of a row
    PLAIN = r"^[a-z][\w$]*$";
}

/// What Gradle calls a failure of the class itself.
const CLASS_FAILURES: [&str; 3] = ["initializationError", "classMethod", "executionError"];

#[derive(Default)]
pub struct Tests {
    pub list: Vec<Test>,
    /// Whether the tests are known to be of JUnit 5.
    pub jupiter: bool,
    latest: HashMap<String, usize>,
}

impl Tests {
    /// A test that comes again after failing in the same task was retried, unless rows could share its display name.
    pub fn add(&mut self, task: &str, path: &str, mut attempts: Vec<Attempt>) {
        // A retry runs in a new executor, which finer logging names before the class.
        let mut path = path;
        while let Some((_, rest)) = path.split_once(" > ").filter(|(first, _)| first.starts_with("Gradle ")) {
            path = rest;
        }
        let (id, leaf) = (id(path), path.rsplit(" > ").next().unwrap_or(path));
        if CLASS_FAILURES.contains(&leaf) {
            attempts.iter_mut().filter(|a| a.outcome.is_failure()).for_each(|a| a.outcome = Outcome::Errored);
        }
        let key = format!("{task} {path}");
        let is_method = PLAIN.is_match(leaf) && !self.jupiter && !path.contains(") > ");
        let may_join =
            is_method || UNIQUE.is_match(leaf) || attempts.iter().all(|attempt| attempt.outcome.is_failure());
        match self.latest.get(&key).map(|&at| &mut self.list[at]).filter(|test| test.ended_failed() && may_join) {
            Some(test) => test.attempts.extend(attempts),
            None => {
                let mut test = Test::new(id, Outcome::Skipped);
                test.named(leaf).attempts = attempts;
                self.latest.insert(key, self.list.len());
                self.list.push(test);
            }
        }
    }
}

fn id(path: &str) -> String {
    let mut parts = path.split(" > ");
    let first = parts.next().unwrap_or(path);
    let class = CLASS.captures(first).map_or_else(|| first.to_owned(), |found| found[1].replace('$', " > "));
    parts.fold(class, |id, part| format!("{id} > {}", part.strip_suffix("()").unwrap_or(part)))
}

/// Test filters for an id, or none when it starts with a display name, which no filter matches.
pub fn filters(id: &str) -> Option<Vec<String>> {
    let parts: Vec<&str> = id.split(" > ").collect();
    let depth = parts.iter().take(parts.len() - 1).take_while(|part| CLASS.is_match(part)).count();
    let class = parts.get(..depth).filter(|classes| !classes.is_empty())?.join("$");
    let rest = parts.get(depth).copied().unwrap_or_default();
    let names = match METHOD.captures(rest).filter(|_| !CLASS_FAILURES.contains(&rest)) {
        Some(found) if rest.contains('[') => vec![format!("{class}.{}", &found[1]), format!("{class}.{}[*", &found[1])],
        Some(found) => vec![format!("{class}.{}", &found[1])],
        None => vec![format!("{class}.*"), format!("{class}$*")],
    };
    Some(names.iter().flat_map(|name| [name.clone(), format!("*.{name}")]).collect())
}
