//! How leaked state is reported: its finding, its hint and its JSON.

use std::path::Path;

use flakehost_core::redact;
use flakehost_plugin::leak::{Kind, Leak, Value};
use flakehost_plugin::{TestId, text};
use flakehost_report::Line;
use schemars::JsonSchema;
use serde::Serialize;

use super::LeakedState;

const VALUE_COLUMNS: usize = 80;
const NAME_COLUMNS: usize = 200;
const SHORTEST_SECRET: usize = 6;
const WORKING_DIRECTORY: &str = "cwd";
/// A text under a name with one of these words is never shown, whatever its shape.
const SECRET_WORDS: [&str; 9] = ["auth", "cookie", "credential", "key", "pass", "pwd", "secret", "signature", "token"];

/// The leak with no secret in it, and short enough for a sentence.
pub(super) fn masked(mut leak: Leak) -> Leak {
    let has_secret_word = |text: &str| SECRET_WORDS.iter().any(|word| text.to_lowercase().contains(word));
    let name = leak.name.clone();
    let variables = std::env::vars_os().filter(|(name, _)| has_secret_word(&name.to_string_lossy()));
    // `PWD` and `SSH_AUTH_SOCK` hold paths, and a short value is a setting.
    let is_secret = |value: &String| value.len() >= SHORTEST_SECRET && !Path::new(value).exists();
    let own: Vec<String> = variables.filter_map(|(_, value)| value.into_string().ok()).filter(is_secret).collect();
    let mask = |value: &mut Value| {
        let Value::Text(text) = value else { return };
        // The tests' process may have cut the value short, or escaped it.
        let has_own = own.iter().any(|secret| text.contains(text::cut(secret, SHORTEST_SECRET)));
        // In a table, the word may be one of the keys.
        let is_secret = has_secret_word(&name) || (text.contains(": ") && has_secret_word(text));
        *value = if has_own || (is_secret && text.contains(['\'', '"'])) {
            Value::Text("[redacted]".into())
        } else {
            Value::Text(shorten(&redact::secrets(text), VALUE_COLUMNS))
        };
    };
    mask(&mut leak.before);
    mask(&mut leak.after);
    // What the user's own environment holds may be a secret under any name.
    if leak.kind == Kind::Environment && leak.before != Value::Absent && std::env::var_os(&name).is_some() {
        leak.before = Value::Opaque;
    }
    leak.name = shorten(&redact::name(&name), NAME_COLUMNS);
    leak.within.clear();
    leak
}

fn shorten(whole: &str, columns: usize) -> String {
    let start = text::cut(whole, columns);
    if start.len() < whole.len() { format!("{start}…") } else { whole.into() }
}

fn is_path(leak: &Leak) -> bool {
    leak.kind == Kind::File || (leak.kind == Kind::Directory && leak.name != WORKING_DIRECTORY)
}

fn text_of(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

/// The values before and after, where they show the difference.
fn values(leak: &Leak) -> (Option<&str>, Option<&str>) {
    if leak.before == leak.after { (None, None) } else { (text_of(&leak.before), text_of(&leak.after)) }
}

/// `the file a.txt`, or `shop.PAGE = 3`.
fn thing(leak: &Leak, value: Option<&str>) -> Line {
    let words = match leak.kind {
        Kind::File if leak.name.ends_with('*') => "the files ",
        Kind::File => "the file ",
        Kind::Directory if is_path(leak) => "the folder ",
        Kind::Environment => "the environment variable ",
        Kind::Fixture => "the fixture ",
        _ => "",
    };
    Line::from(words).code(value.map_or_else(|| leak.name.clone(), |value| format!("{} = {value}", leak.name)))
}

fn joined(parts: impl Iterator<Item = Line>) -> Line {
    parts.enumerate().fold(Line::new(), |line, (at, part)| line.text(if at > 0 { " and " } else { "" }).then(part))
}

impl LeakedState {
    /// The finding, in one sentence. With no `culprits`, the test leaves the state for its own next run.
    pub(crate) fn finding(&self, test: &TestId, culprits: &[TestId], named: Line) -> Line {
        let ending = if culprits.len() > 1 { "" } else { "s" };
        let verb = |leak: &Leak| match (&leak.before, &leak.after, values(leak).1) {
            (_, Value::Absent, _) => "remove",
            (Value::Absent, ..) | (.., Some(_)) => "leave",
            _ if leak.name.ends_with('*') => "leave",
            _ => "change",
        };
        let mut leaks = self.leaks.clone();
        leaks.sort_by_key(verb);
        let acts = joined(leaks.chunk_by(|one, next| verb(one) == verb(next)).map(|alike| {
            let things = joined(alike.iter().map(|leak| thing(leak, values(leak).1)));
            Line::from(format!("{}{ending} ", verb(&alike[0]))).then(things)
        }));
        let own = Line::new().code(test);
        let (subject, victim) = if culprits.is_empty() { (own, "its next run".into()) } else { (named, own) };
        let need = match &self.leaks[..] {
            _ if self.is_needed => "that".into(),
            [leak] => match (values(leak).0, &leak.before, &leak.after) {
                (Some(before), ..) => Line::new().code(before),
                (_, Value::Absent, _) => if is_path(leak) { "it gone" } else { "it unset" }.into(),
                (.., Value::Absent) => "it".into(),
                _ if leak.name.ends_with('*') => "them gone".into(),
                _ => "it as it was".into(),
            },
            _ => "them as they were".into(),
        };
        let end = if self.is_needed { ": it fails alone." } else { "." };
        subject.text(" ").then(acts).text(", and ").then(victim).text(" needs ").then(need).text(end)
    }

    pub(crate) fn hint(&self, culprits: &[TestId]) -> Line {
        let names = joined(self.leaks.iter().map(|leak| Line::new().code(&leak.name)));
        let changer = match culprits.len() {
            0 => "the test",
            1 => "the earlier test",
            _ => "each earlier test",
        };
        let (start, end) = match self.leaks.first() {
            _ if self.is_needed => ("Have the test set up ".into(), " for itself, as in a fixture of its own."),
            Some(leak) if is_path(leak) => {
                (format!("Have {changer} clean up "), " when it ends, or work in a temporary folder of its own.")
            }
            Some(leak) if leak.kind == Kind::Directory => {
                (format!("Have {changer} restore "), " when it ends, or name files by their absolute paths.")
            }
            Some(leak) if leak.kind == Kind::Fixture => {
                ("Reset ".into(), " between tests, or narrow the fixture's scope so that each test gets its own.")
            }
            _ => (format!("Have {changer} restore "), " when it ends, or reset that before each test."),
        };
        Line::from(start).then(names).text(end)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct StateBody<'a> {
    /// `variable`, `fixture`, `environment`, `directory` or `file`.
    #[schemars(with = "String")]
    kind: Kind,
    /// An expression such as `shop.LIMITS['page']`, an environment variable's name, a path, or `cwd`.
    name: &'a str,
    /// Its value before the earlier tests. Null if it had none, or none that can be shown.
    before: Option<&'a str>,
    /// The value that they left, likewise.
    after: Option<&'a str>,
}

impl<'a> StateBody<'a> {
    pub fn new(leak: &'a Leak) -> Self {
        Self { kind: leak.kind, name: &leak.name, before: text_of(&leak.before), after: text_of(&leak.after) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A side is absent when it is empty, and opaque when it is `?`.
    fn leak(kind: Kind, name: &str, before: &str, after: &str) -> Leak {
        let side = |text: &str| match text {
            "" => Value::Absent,
            "?" => Value::Opaque,
            _ => Value::Text(text.into()),
        };
        let mut leak = Leak::new(kind, name);
        (leak.before, leak.after) = (side(before), side(after));
        masked(leak)
    }

    fn sentence(leaks: &[Leak], culprits: &[&str], is_needed: bool) -> String {
        let ids: Vec<TestId> = culprits.iter().map(|&id| id.into()).collect();
        let state = LeakedState { leaks: leaks.into(), is_needed };
        state.finding(&"home".into(), &ids, culprits.join(" and ").into()).plain()
    }

    #[test]
    fn sentences() {
        let page = leak(Kind::Variable, "shop.DEFAULTS['page']", "20", "1000");
        let file = leak(Kind::File, "out.csv", "", "?");
        let of = |leak: &Leak| sentence(std::slice::from_ref(leak), &["export"], false);
        assert_eq!(of(&page), "export leaves shop.DEFAULTS['page'] = 1000, and home needs 20.");
        assert_eq!(of(&file), "export leaves the file out.csv, and home needs it gone.");
        assert_eq!(of(&leak(Kind::File, "a", "?", "")), "export removes the file a, and home needs it.");
        assert_eq!(of(&leak(Kind::Variable, "a", "<A>", "<A>")), "export changes a, and home needs it as it was.");
        assert_eq!(
            sentence(&[page.clone(), file], &["a", "b"], true),
            "a and b leave shop.DEFAULTS['page'] = 1000 and the file out.csv, and home needs that: it fails alone."
        );
        assert_eq!(
            sentence(&[page], &[], false),
            "home leaves shop.DEFAULTS['page'] = 1000, and its next run needs 20."
        );
    }

    #[test]
    fn no_secret_is_shown_whole_or_cut() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        let late = format!("'{} {token}'", "x".repeat(VALUE_COLUMNS - 12));
        let leaks = [
            leak(Kind::Environment, "SHOP_PASS", "", "'a1B2'"),
            leak(Kind::Variable, "shop.CONFIG", "{}", "{'auth': 'a1B2'}"),
            leak(Kind::Variable, "shop.URL", "'postgres://app:a1B2@db'", &late),
            leak(Kind::Variable, &format!("shop.USERS['{token}']"), "", "1"),
            leak(Kind::Environment, "PATH", "'a1B2'", "''"),
        ];
        assert!(!format!("{leaks:?}").contains("a1B2"), "{leaks:?}");
    }
}
