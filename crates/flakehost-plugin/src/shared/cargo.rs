//! What the harnesses that Cargo builds share: which packages of a workspace a change reaches, by `cargo metadata`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::TestId;
use crate::drive::{Invocation, Request, Unsupported, remove_options};
use crate::reach::{Answer, Question, Reply, Stage};

const CONFIG: [&str; 7] =
    ["Cargo.toml", "Cargo.lock", "config.toml", "nextest.toml", "rust-toolchain", "rust-toolchain.toml", "build.rs"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

/// A member of the workspace.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its library, programs and tests.
    pub targets: Vec<Target>,
    manifest_path: String,
    dependencies: Vec<Dependency>,
}

/// One crate of a package.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// Its name, in which a dash may stand for an underscore.
    pub name: String,
    src_path: String,
}

#[derive(Debug, Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    path: Option<String>,
}

/// Answers for a harness. `drive` is its own hook. `owners` reads the reply to a listing, and gives each test with the
/// name of a package that has it.
///
/// # Errors
/// When the command is out of reach, or the workspace cannot be read or built.
pub fn reach(
    question: &Question,
    drive: impl FnOnce(&Request) -> Result<Invocation, Unsupported>,
    owners: impl FnOnce(&Reply, &[Package]) -> Vec<(TestId, String)>,
) -> Result<Answer, Unsupported> {
    if question.stage != Stage::Select {
        return Ok(Answer::default());
    }
    if let Some(answer) = question.changed_config(|name| CONFIG.contains(&name)) {
        return Ok(answer);
    }
    let Some(described) = question.replies.first() else { return Ok(Answer::probe(metadata(question)?, None)) };
    let line = described.output.lines().find(|line| line.starts_with("{\"packages\""));
    let Metadata { packages } =
        line.and_then(|line| serde_json::from_str(line).ok()).ok_or_else(|| described.failure("`cargo metadata`"))?;
    let Some(listed) = question.replies.get(1) else { return Ok(Answer::probe(drive(&question.listing())?, None)) };
    if !listed.succeeded {
        return Err(listed.failure("building the tests"));
    }

    let mut answer = Answer { tests: listed.tests.iter().map(|test| test.id.clone()).collect(), ..Answer::default() };
    let owned = owners(listed, &packages);
    let mut by_test = BTreeMap::<&TestId, Vec<&str>>::new();
    owned.iter().for_each(|(test, package)| by_test.entry(test).or_default().push(package));
    let reached = reached(question, &packages);
    for test in &listed.tests {
        let Some(names) = by_test.get(&test.id) else {
            answer.pick(test.id.clone(), "its package is not known");
            continue;
        };
        if let Some(path) = names.iter().find_map(|name| reached.get(name)?.first()) {
            answer.pick(test.id.clone(), format!("its package is built from {path}"));
        }
    }
    // A file that reaches no listed test may still be part of a test with a harness of its own.
    let tested = reached.iter().filter(|(name, _)| owned.iter().any(|(_, package)| package == *name));
    answer.accounted = tested.flat_map(|(_, paths)| paths).map(|&path| path.to_owned()).collect();
    Ok(answer)
}

fn metadata(question: &Question) -> Result<Invocation, Unsupported> {
    let command = &question.request.command;
    let cargo = command.find(&["cargo"]).filter(|_| !command.sealed);
    let cargo = cargo.ok_or_else(|| Unsupported::new("the `cargo` command is out of reach"))?;
    let mut rest = command.argv[cargo + 1..].to_vec();
    let mut invocation = Invocation::new(&command.argv[..=cargo]);
    invocation.args(rest.first().filter(|word| word.starts_with('+')));
    invocation.args(["metadata", "--no-deps", "--format-version=1"]);
    let manifests = remove_options(&mut rest, &["--manifest-path"]);
    invocation.args(manifests.iter().map(|path| format!("--manifest-path={path}")));
    Ok(invocation)
}

/// For each package, the changed source files that its tests are built from.
fn reached<'a>(question: &'a Question, packages: &'a [Package]) -> BTreeMap<&'a str, Vec<&'a str>> {
    let folder = |file: &str| {
        let path = question.relative(file)?;
        Some(path.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/")))
    };
    let members = packages.iter().filter_map(|package| Some((folder(&package.manifest_path)?, Some(package))));
    // A dependency by path need not be a member, and then nothing says what it depends on.
    let strangers = (packages.iter().flat_map(|package| &package.dependencies))
        .filter(|dependency| packages.iter().all(|package| package.name != dependency.name))
        .filter_map(|dependency| Some((format!("{}/", question.relative(dependency.path.as_deref()?)?), None)));
    let folders: Vec<(String, Option<&Package>)> = members.chain(strangers).collect();
    if folders.iter().any(|(_, package)| package.is_none()) {
        return BTreeMap::new();
    }

    let mut reached = BTreeMap::<&str, Vec<&str>>::new();
    for path in question.paths().filter(|path| path.ends_with(".rs")) {
        let nearest =
            folders.iter().filter(|(folder, _)| path.starts_with(folder)).max_by_key(|(folder, _)| folder.len());
        // A target's root file can lie outside its package's folder.
        let outside = packages.iter().filter(|package| {
            let home = folder(&package.manifest_path).unwrap_or_default();
            let roots = package.targets.iter().filter_map(|target| folder(&target.src_path));
            roots
                .into_iter()
                .any(|root| (!root.starts_with(&home) || root.contains("../")) && path.starts_with(&resolved(&root)))
        });
        let mut built: Vec<&str> = nearest
            .and_then(|(_, package)| *package)
            .into_iter()
            .chain(outside)
            .map(|package| &*package.name)
            .collect();
        let uses = |package: &Package, built: &[&str], also_dev: bool| {
            let counts = |dependency: &&Dependency| also_dev || dependency.kind.as_deref() != Some("dev");
            package.dependencies.iter().filter(counts).any(|dependency| built.contains(&&*dependency.name))
        };
        while let Some(next) = packages.iter().find(|next| !built.contains(&&*next.name) && uses(next, &built, false)) {
            built.push(&next.name);
        }
        for package in packages.iter().filter(|package| built.contains(&&*package.name) || uses(package, &built, true))
        {
            reached.entry(&package.name).or_default().push(path);
        }
    }
    reached
}

/// A folder's path without `..` in it.
fn resolved(folder: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split_inclusive('/') {
        if part == "../" { _ = parts.pop() } else { parts.push(part) }
    }
    parts.concat()
}
