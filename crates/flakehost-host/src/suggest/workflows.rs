//! The commands in a project's CI files that could be run as they stand.

use std::path::Path;

use flakehost_plugin::patterns;
use yaml_rust2::{Yaml, YamlLoader};

use crate::command::quote;
use crate::{files, source};

const FILES: [&str; 5] = [
    ".github/workflows/*.{yml,yaml}",
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    ".buildkite/pipeline.yml",
    ".travis.yml",
];
const SCRIPT_KEYS: [&str; 4] = ["run", "script", "command", "commands"];
const FILE_BYTES: u64 = 1 << 20;
/// Each alias is a copy of its anchor, and aliases within anchors multiply.
const ALIASES: usize = 24;
/// Nothing nests deeper than its column, and the parser recurses.
const LINE_BYTES: usize = 2000;

patterns! {
    /// `runner --version`, `runner --list-tests`: it starts the runner, and runs no test
    ONLY_ASKS = r"(?i) (?:-h|--?(?:version|help|list|co\b|collect|no-run|dry-?run|show)\S*|list)(?: |$)";
    /// `benchmark.yml`, `publish-docs`: a file or job whose tests, if it has any, are not the usual ones
    OTHER_WORK = r"(?i)bench|perf|fuzz|release|publish|deploy|docs|nightly|e2e|smoke|mutation";
    /// `<<: *defaults`, `[*a, *b]`
    ALIAS = r"[:,\[-]\s*\*[\w-]";
}

/// One command of a CI file.
pub(super) struct Line {
    pub command: String,
    /// The folder that it runs in, when that is not the root.
    pub dir: Option<String>,
    pub file: String,
}

pub(super) fn commands(root: &Path) -> Vec<Line> {
    let mut lines = Vec::new();
    let paths = FILES.iter().flat_map(|glob| files::find(root, glob)).flatten();
    for path in paths.filter(|path| path.metadata().is_ok_and(|meta| meta.len() < FILE_BYTES)) {
        let text = source::decode(std::fs::read(&path).unwrap_or_default());
        let is_other_work = path.file_name().is_some_and(|name| OTHER_WORK.is_match(&name.to_string_lossy()));
        if !is_other_work
            && text.lines().all(|line| line.len() < LINE_BYTES)
            && ALIAS.find_iter(&text).count() <= ALIASES
        {
            let documents = YamlLoader::load_from_str(&text).unwrap_or_default();
            documents.iter().for_each(|node| collect(node, None, &files::shown(&path, root), &mut lines));
        }
    }
    lines
}

fn collect<'a>(node: &'a Yaml, dir: Option<&'a str>, file: &str, lines: &mut Vec<Line>) {
    let Some(table) = node.as_hash() else {
        return node.as_vec().into_iter().flatten().for_each(|item| collect(item, dir, file, lines));
    };
    let dir = node["working-directory"].as_str().or(node["defaults"]["run"]["working-directory"].as_str()).or(dir);
    for (key, value) in table.iter().filter(|(key, _)| !key.as_str().is_some_and(|name| OTHER_WORK.is_match(name))) {
        if SCRIPT_KEYS.iter().any(|name| key.as_str() == Some(name)) {
            let scripts = value.as_vec().map_or(std::slice::from_ref(value), Vec::as_slice);
            let script = scripts.iter().filter_map(Yaml::as_str).collect::<Vec<_>>().join("\n");
            add_script(&script, &variables(&node["env"]), dir, file, lines);
        }
        collect(value, dir, file, lines);
    }
}

/// A step's own variables, as assignments before a command.
fn variables(table: &Yaml) -> String {
    let assignment = |(name, value): (&Yaml, &Yaml)| {
        let value = value
            .as_str()
            .map(String::from)
            .or(value.as_i64().map(|it| it.to_string()))
            .or(value.as_bool().map(|it| it.to_string()))?;
        let name = name.as_str().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))?;
        (!value.contains('$')).then(|| format!("{name}={} ", quote(&value)))
    };
    table.as_hash().into_iter().flatten().filter_map(assignment).collect()
}

/// Only a line of one simple command with no variable in it is taken. Any other may do more than run tests.
fn add_script(script: &str, variables: &str, dir: Option<&str>, file: &str, lines: &mut Vec<Line>) {
    let mut dir = Path::new(dir.unwrap_or("")).to_owned();
    for line in script.replace("\\\n", " ").lines().flat_map(|line| line.split(" && ")) {
        let command = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some(folder) = command.strip_prefix("cd ") {
            dir.push(folder);
        } else if !command.is_empty()
            && !ONLY_ASKS.is_match(&command)
            && !command.contains(['$', '`', '|', '&', ';', '<', '>', '#', '%'])
        {
            let parts: Vec<_> = dir.iter().filter(|part| *part != ".").map(|part| part.to_string_lossy()).collect();
            let dir = Some(parts.join("/")).filter(|dir| !dir.is_empty());
            lines.push(Line { command: format!("{variables}{command}"), dir, file: file.into() });
        }
    }
}
