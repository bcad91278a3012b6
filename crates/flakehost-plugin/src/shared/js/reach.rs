//! Selects whole test files by the graph of imports that the runner's own resolver gives.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{SEPARATOR, is_script};
use crate::drive::{Invocation, Unsupported};
use crate::reach::{Answer, ChangeKind, Group, Question, Stage};

const CONFIG: &str = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml bun.lockb \
    .npmrc .nvmrc .node-version .swcrc .browserslistrc";
const CONFIG_STARTS: [&str; 5] = ["tsconfig", "jsconfig", ".babelrc", ".env", ".yarnrc"];

/// What `imports.cjs` writes. Paths are absolute.
#[derive(Deserialize)]
struct Graph {
    tests: Vec<TestFile>,
}

#[derive(Deserialize)]
struct TestFile {
    id: String,
    file: String,
    /// Everything that it, or the setup before it, can import.
    imports: Vec<String>,
    /// Why that may not be all.
    opaque: Option<String>,
    /// Whether any of those uses the file system.
    reads: bool,
    /// The changed files that one of those names in a string, from the root.
    names: Vec<String>,
}

/// Answers for a runner. `probe` gives the command that has it call `imports.cjs` beside the harness's own helper.
///
/// # Errors
/// When the command is out of reach, or the probe gave no graph.
pub fn reach(
    question: &Question,
    probe: impl FnOnce() -> Result<Invocation, Unsupported>,
) -> Result<Answer, Unsupported> {
    if question.stage != Stage::Select {
        return Ok(Answer::default());
    }
    if let Some(answer) = question.changed_config(is_config) {
        return Ok(answer);
    }
    let Some(reply) = question.replies.first() else {
        if question.request.command.sealed {
            return Err(Unsupported::new("the runner's command line is out of reach"));
        }
        let mut invocation = probe()?;
        let changed: BTreeSet<&str> = question.paths().collect();
        invocation.files.insert("changed.json".into(), serde_json::json!(changed).to_string());
        invocation.files.insert("imports.cjs".into(), include_str!("imports.cjs").into());
        return Ok(Answer::probe(invocation, Some("graph.json")));
    };
    let graph = reply.files.first().and_then(|text| serde_json::from_str::<Graph>(text).ok());
    Ok(select(question, graph.ok_or_else(|| reply.failure("following the imports"))?))
}

fn is_config(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_a_tools = ["jest", "vitest", "vite", "babel"].iter().any(|tool| name.starts_with(&format!("{tool}.")));
    CONFIG.split(' ').any(|known| known == name)
        || CONFIG_STARTS.iter().any(|start| name.starts_with(start))
        || (is_a_tools && [".config", ".workspace"].iter().any(|end| stem.ends_with(end)))
}

/// The test file whose snapshots a file holds.
fn snapshot_owner(path: &str) -> Option<String> {
    let (folder, name) = path.strip_suffix(".snap")?.rsplit_once("__snapshots__/")?;
    Some([folder, name].concat())
}

fn select(question: &Question, graph: Graph) -> Answer {
    let kinds: BTreeMap<&str, ChangeKind> =
        question.changes.iter().map(|change| (&*change.path, change.kind)).collect();
    let mut answer = Answer::default();
    for test in graph.tests {
        let (id, file) = (test.id.as_str(), question.relative(&test.file).unwrap_or_default());
        answer.groups.push(Group::new(id, [id, SEPARATOR].concat()));
        let imports: BTreeSet<String> = test.imports.iter().filter_map(|path| question.relative(path)).collect();
        if kinds.contains_key(&*file) {
            answer.pick(id, "its file changed").account_for(&file);
        }
        for &path in kinds.keys() {
            if imports.contains(path) {
                answer.pick(id, format!("imports {path}")).account_for(path);
            } else if snapshot_owner(path).is_some_and(|owner| owner == file) {
                answer.pick(id, "its snapshots changed").account_for(path);
            } else if test.names.iter().any(|named| named == path) {
                answer.pick(id, format!("names {path}"));
            } else if test.reads && !is_script(path) && snapshot_owner(path).is_none() {
                answer.pick(id, format!("reads files, and {path} may be one"));
            }
        }
        if let Some(why) = test.opaque.filter(|_| !kinds.is_empty()) {
            answer.pick(id, why);
        }
    }
    answer
}
