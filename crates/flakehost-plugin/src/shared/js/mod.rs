//! What the JavaScript harnesses share: ids of the form `file > title`, V8's error text, and steering by helper files.

pub mod outline;
mod plan;
mod print;
pub mod reach;
pub mod tap;
mod words;

pub use plan::Plan;
pub use print::{message, repair, without_time};
pub use words::{Words, is_among};

use serde::de::DeserializeOwned;

use crate::drive::{Project, Request, Snippet, Suggestion};
use crate::{Confidence, Parsed, TestId};

/// What stands between the parts of an id.
pub const SEPARATOR: &str = " > ";

/// The longest pattern to put on a command line: Windows allows 8191 characters in all.
pub const PATTERN_LIMIT: usize = 6000;

/// The most retries that are believed, so that a mangled count cannot exhaust memory.
pub const RETRY_LIMIT: usize = 1000;

/// The warning for a report that names files in full, when the folder of the run is not known.
pub const ABSOLUTE_PATHS: &str = "the report names files by absolute path, so its ids differ from the console's";

/// An id's file and the rest. The id of a whole file has no rest.
pub fn split(id: &str) -> (&str, Option<&str>) {
    id.split_once(SEPARATOR).map_or((id, None), |(file, title)| (file, Some(title)))
}

/// The items, sorted and each once.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    std::collections::BTreeSet::from_iter(items).into_iter().collect()
}

/// Whether a path ends as that of a JavaScript or TypeScript file does.
pub fn is_script(path: &str) -> bool {
    let extensions = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
    path.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}

/// A JavaScript regular expression that matches just this text.
///
/// ```
/// assert_eq!(flakehost_plugin::shared::js::escape("sum(a) + 1"), r"sum\(a\) \+ 1");
/// ```
pub fn escape(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    for c in text.chars() {
        if r"\^$.*+?()[]{}|/".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

/// A pattern for an id's titles, as a runner that joins them by spaces sees them. A title may itself hold ` > `, and
/// `*` stands for any titles.
pub fn titles_pattern(titles: &str) -> String {
    let title = |title| if title == "*" { ".*".into() } else { escape(title) };
    titles.split(SEPARATOR).map(title).collect::<Vec<_>>().join("( >)? ")
}

/// A pattern that matches a whole name by any of these. It allows for an id having a space where its title had a tab,
/// a line break or another control character, and none at its ends. For people it is shorter, and a little wider.
pub fn any_of(request: &Request, patterns: impl IntoIterator<Item = String>) -> String {
    let blank = if request.for_people { r"\W" } else { "[^!-~]" };
    format!("^{blank}*({}){blank}*$", distinct(patterns).join("|").replace(' ', blank))
}

/// The path of an installed package's manifest. A plugin that asks for its [`version`] must read it.
pub fn manifest(package: &str) -> String {
    format!("node_modules/{package}/package.json")
}

/// The major and minor version of a package, when it is installed in the folder that the command runs in.
pub fn version(project: &Project, package: &str) -> Option<(u32, u32)> {
    let manifest: serde_json::Value = serde_json::from_str(project.texts.get(&manifest(package))?).ok()?;
    let mut numbers = manifest["version"].as_str()?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Whether the runner is started by a coverage tool, which measures and checks whatever tests were run.
pub fn is_measured(request: &Request) -> bool {
    request.command.find(&["c8", "nyc"]).is_some()
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The tests of a JSON document, or a warning that it cannot be read.
pub fn read_json<T: DeserializeOwned>(text: &str, read: impl FnOnce(T) -> Parsed) -> Parsed {
    let unreadable =
        |error| Parsed { warnings: vec![format!("the JSON cannot be read: {error}")], ..Parsed::default() };
    serde_json::from_str(text).map_or_else(unreadable, read)
}

/// A JavaScript string literal.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The command for a project whose `package.json` depends on `package`: its test script if that starts `command`'s
/// program, and otherwise `command` through the project's package manager. The plugin must read `package.json`.
pub fn suggest(project: &Project, package: &str, command: &str) -> Option<Suggestion> {
    let text = project.texts.get("package.json")?;
    let manifest: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let script = manifest["scripts"]["test"].as_str().unwrap_or("");
    let program = command.split(' ').next()?;
    let managers = [("pnpm-lock.yaml", "pnpm test", "pnpm exec"), ("yarn.lock", "yarn test", "yarn")];
    let (_, test, exec) = managers.into_iter().find(|(lock, ..)| project.has(lock)).unwrap_or(("", "npm test", "npx"));
    if script.split_whitespace().any(|word| crate::drive::program_name(word) == program) {
        return Suggestion::new(test, Confidence::Sure);
    }
    let depends = ["devDependencies", "dependencies"].iter().any(|table| manifest[table].get(package).is_some());
    Suggestion::new(&format!("{exec} {command}"), Confidence::maybe_if(depends))
}

/// A snippet that sets `key` to a list of these quoted patterns, which leave out the whole files of `tests`.
pub fn skip_files(config: &str, key: &str, entries: &[String], tests: &[TestId]) -> Option<Snippet> {
    let entries: String = entries.iter().map(|entry| format!("  {entry},\n")).collect();
    let listed: String = tests.iter().map(|test| format!("\n  {test}")).collect();
    let note = format!(
        "This skips whole files, with every test in them. To skip only these tests, add `.skip` to each in place:{listed}"
    );
    (!tests.is_empty()).then(|| Snippet::new(config, format!("{key}: [\n{entries}],\n"), note))
}
