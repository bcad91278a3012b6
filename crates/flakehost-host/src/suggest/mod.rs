//! Works out how a project's tests are run: from what the plugins see in its files, and from its own CI.

mod missing;
mod variants;
mod workflows;

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use flakehost_plugin::drive::Suggestion;
use flakehost_plugin::{Confidence, Hook};

use missing::missing;

use crate::command::CommandLine;
use crate::files;
use crate::packages::Packages;
use crate::read::Reader;
use crate::registry::{Entry, Fault, Registry};
use crate::suite::{self, RunRequest, Spec, Suite};

const DEPTH: usize = 4;
const FILES: usize = 20_000;
/// Folders whose packages are not the project's suites.
const SAMPLES: [&str; 7] = ["doc", "docs", "example", "examples", "fixtures", "samples", "testdata"];

/// A suite for a new config.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Proposal {
    /// Its harness's, its launcher's or its folder's.
    pub name: String,
    pub command: String,
    /// From the project's root, when it is not the root.
    pub dir: Option<String>,
    /// The CI file that runs it.
    pub source: Option<String>,
    /// What keeps the command from starting.
    pub missing: Vec<String>,
}

impl Proposal {
    /// The suite of a command that the user gave.
    pub fn of(registry: &Registry, root: &Path, command: &str) -> Result<Self> {
        let missing = missing(registry, root, command)?;
        Ok(Self { name: String::new(), command: command.into(), dir: None, source: None, missing })
    }
}

/// A command that may run the tests.
#[derive(Clone)]
struct Candidate {
    proposal: Proposal,
    /// The command before it was fitted to this machine.
    suggested: String,
    /// The harness that it is seen to start.
    harness: Option<String>,
    /// Whether the runner's own words can be changed, so that it can be steered.
    is_open: bool,
}

/// Each likely test command with its plugin's name, the likeliest first.
pub fn commands(registry: &Registry, dir: &Path) -> Result<Vec<(String, String)>, Fault> {
    let mut commands: Vec<(String, String)> = Vec::new();
    for (entry, suggestion) in suggestions(registry, dir)?.into_iter().filter(|(entry, _)| !is_launcher(entry)) {
        let is_new = commands.iter().all(|(_, command)| *command != suggestion.command);
        if commands.is_empty() || (is_new && suggestion.confidence == Confidence::Sure) {
            commands.push((entry.info.name.clone(), suggestion.command));
        }
    }
    Ok(commands)
}

fn is_launcher(entry: &Entry) -> bool {
    entry.info.has(Hook::Launch) && !entry.info.has(Hook::Parse)
}

/// What each plugin suggests, the surest first.
fn suggestions<'a>(registry: &'a Registry, dir: &Path) -> Result<Vec<(&'a Entry, Suggestion)>, Fault> {
    let names: Vec<String> = files::own(dir, DEPTH).take(FILES).map(|file| files::shown(&file, dir)).collect();
    let mut found = Vec::new();
    for entry in registry.with_hook(Hook::Suggest) {
        let mut project = suite::project(entry, dir);
        project.files = names.clone();
        found.extend(entry.call(|plugin| plugin.suggest(&project))?.map(|suggestion| (entry, suggestion)));
    }
    found.sort_by_key(|(_, suggestion)| Reverse(suggestion.confidence));
    Ok(found)
}

/// The suites of the project at `root`, the main one first. A root that is no package and declares no test command has
/// the suites of the packages in it.
pub fn suites(registry: &Registry, root: &Path) -> Result<Vec<Proposal>> {
    let (packages, in_ci) = (Packages::new(root, registry), workflows::commands(root));
    let declares = suggestions(registry, root)?.iter().any(|(entry, _)| is_launcher(entry));
    let at_root = in_folder(registry, root, None, &in_ci)?;
    if declares || (packages.starts_at(root) && !at_root.is_empty()) {
        return Ok(at_root);
    }
    let mut folders: Vec<String> =
        files::own(root, 3).filter_map(|file| Some(files::shown(file.parent()?, root))).collect();
    folders.dedup();
    let is_sample = |folder: &str| folder.split('/').any(|part| SAMPLES.contains(&part));
    let mut found: Vec<Proposal> = Vec::new();
    for folder in folders.iter().filter(|it| root.join(it) != root && root.join(it).starts_with(root) && !is_sample(it))
    {
        let is_inside = found.iter().filter_map(|it| it.dir.as_ref()).any(|dir| Path::new(folder).starts_with(dir));
        if !is_inside && packages.starts_at(&root.join(folder)) {
            let main = in_folder(registry, root, Some(folder), &in_ci)?.into_iter().next();
            let words = folder.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            let mut name = words.collect::<Vec<_>>().join("-");
            while name.is_empty() || found.iter().any(|it| it.name == name) {
                name += &(found.len() + 1).to_string();
            }
            found.extend(main.map(|main| Proposal { name, ..main }));
        }
    }
    Ok(if found.is_empty() { at_root } else { found })
}

fn in_folder(
    registry: &Registry,
    root: &Path,
    folder: Option<&str>,
    in_ci: &[workflows::Line],
) -> Result<Vec<Proposal>> {
    let dir = root.join(folder.unwrap_or(""));
    let candidate = |name: &str, command: &str| -> Result<Candidate> {
        let suite = open(registry, &dir, command)?;
        let (name, command, dir) = (name.into(), command.into(), folder.map(String::from));
        Ok(Candidate {
            suggested: String::clone(&command),
            proposal: Proposal { name, command, dir, source: None, missing: Vec::new() },
            harness: suite.harness().map(|entry| entry.info.name.clone()),
            is_open: !suite.is_hidden(),
        })
    };
    let found = suggestions(registry, &dir)?;
    let is_sure =
        |(entry, suggestion): &&(&Entry, Suggestion)| suggestion.confidence == Confidence::Sure && !is_launcher(entry);
    let sure: Vec<_> = found.iter().filter(is_sure).collect();
    // A guess does not stand in for a runner that the project is known to use.
    let others = found.iter().filter(|(entry, _)| sure.is_empty() || is_launcher(entry));
    let mut candidates = Vec::new();
    for (entry, suggestion) in sure.first().copied().into_iter().chain(others) {
        for command in std::iter::once(&suggestion.command).chain(&suggestion.alternatives) {
            candidates.push(candidate(&entry.info.name, command)?);
        }
    }

    // A script of the project's own that starts its runner has the options that its authors use.
    let is_own_script = |command: &String| found.iter().any(|(entry, it)| is_launcher(entry) && it.command == *command);
    let needs_hint = !sure.first().is_some_and(|(_, suggestion)| is_own_script(&suggestion.command));
    let mut hints = Vec::new();
    for line in in_ci.iter().filter(|line| needs_hint && line.dir.as_deref() == folder) {
        let mut hint = candidate("ci", &line.command)?;
        hint.proposal.source = Some(line.file.clone());
        // Beside a known runner, a line that names one file runs only a part of the suite.
        let words: Vec<&str> = line.command.split(' ').collect();
        let names_a_file = words
            .windows(2)
            .any(|pair| dir.join(pair[1]).is_file() && !pair[0].starts_with('-') && !pair[0].contains('='));
        if names_a_file && !sure.is_empty() {
            continue;
        }
        hints.extend(Some(hint).filter(|hint| is_better(hint, &candidates, sure.first().map(|(entry, _)| *entry))));
    }
    // CI often runs the same tests again with more options.
    let hint = hints.into_iter().min_by_key(|hint| (!hint.is_open, hint.proposal.command.len()));
    let says_less = |hint: &Candidate| {
        let has_word = |own: &Candidate, word| own.proposal.command.split(' ').any(|known| known == word);
        let (flags, words) = (hint.harness.as_deref().and_then(|name| registry.get(name)), &hint.proposal.command);
        let only_reports =
            |word: &str| flags.is_some_and(|entry| entry.info.reporting_flags.iter().any(|it| it == word));
        candidates.first().is_some_and(|own| words.split(' ').all(|word| has_word(own, word) || only_reports(word)))
    };
    let mut hint = hint.filter(|hint| !says_less(hint));
    if let Some(hint) = hint.as_mut().filter(|hint| hint.is_open) {
        hint.suggested = without_fail_fast(registry, &dir, &hint.suggested)?;
    }

    let mut chosen = Vec::from_iter(first_to_start(registry, &dir, hint.into_iter().chain(candidates))?);
    for (entry, Suggestion { command, .. }) in sure.into_iter().skip(1) {
        let is_new = |it: &Candidate| it.suggested != *command && it.harness.as_ref() != Some(&entry.info.name);
        if chosen.iter().all(is_new) && *command != found[0].1.command {
            chosen.extend(first_to_start(registry, &dir, [candidate(&entry.info.name, command)?])?);
        }
    }
    Ok(chosen.into_iter().map(|candidate| candidate.proposal).collect())
}

/// The first candidate that can start in some way, or else the first of all, with what it lacks.
fn first_to_start(
    registry: &Registry,
    dir: &Path,
    candidates: impl IntoIterator<Item = Candidate>,
) -> Result<Option<Candidate>> {
    let mut first = None;
    for mut candidate in candidates {
        for command in variants::variants(registry, dir, &candidate.suggested)? {
            (candidate.proposal.missing, candidate.proposal.command) = (missing(registry, dir, &command)?, command);
            if candidate.proposal.missing.is_empty() {
                return Ok(Some(candidate));
            }
            first.get_or_insert_with(|| candidate.clone());
        }
    }
    Ok(first)
}

/// Whether a line of the project's CI should come before what its files suggest. It must be seen to run tests and, beside
/// a runner that the project is known to use, to run that one.
fn is_better(hint: &Candidate, candidates: &[Candidate], sure: Option<&Entry>) -> bool {
    let is_declared = || candidates.iter().any(|known| known.proposal.command == hint.proposal.command);
    match (sure, &hint.harness) {
        (Some(entry), harness) => hint.is_open && *harness == Some(entry.info.name.clone()),
        (None, Some(_)) => true,
        (None, None) => is_declared(),
    }
}

/// CI may stop at the first failure, which would keep the later tests from ever being seen.
fn without_fail_fast(registry: &Registry, dir: &Path, command: &str) -> Result<String> {
    let (suite, helpers) = (open(registry, dir, command)?, tempfile::tempdir()?);
    let spelled =
        |keep_going| suite.paste(&RunRequest { keep_going, ..RunRequest::default() }, &[], &[], helpers.path(), dir);
    let (usual, going_on) = (spelled(false)?, spelled(true)?);
    let is_plain = |line: &String| !line.contains(&*helpers.path().to_string_lossy());
    Ok(going_on.ok().filter(|line| usual.as_ref() != Ok(line) && is_plain(line)).unwrap_or_else(|| command.into()))
}

fn open<'a>(registry: &'a Registry, dir: &Path, command: &str) -> Result<Suite<'a>, Fault> {
    Suite::new(
        Spec { command: CommandLine::script(command), dir: dir.into(), ..Spec::default() },
        Reader::new(registry),
    )
}
