//! A suite: the user's command, the plugin that can steer it, and what comes of running it.

mod execute;
mod kept;
mod plan;
mod reports;
mod sequel;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use flakehost_plugin::drive::{Project, Unsupported};
use flakehost_plugin::{Confidence, Hook};

pub use execute::{COMMAND_HARNESS, Execution};
pub use kept::Kept;
pub use plan::{Ask, Plan, Steered};
pub use sequel::Sequel;

use crate::command::{CommandLine, Site, sites};
use crate::read::Reader;
use crate::registry::{Entry, Fault};

/// How the user runs their tests.
#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// Empty when it is not known. Such a suite only spells commands for people, in its harness's usual way.
    pub command: CommandLine,
    pub dir: PathBuf,
    pub timeout: Option<Duration>,
    /// Globs, from `dir`, of the reports that the command writes.
    pub reports: Vec<String>,
    /// Where the paths for `{out}` are made. Without it they are temporary.
    pub out_dir: Option<PathBuf>,
}

pub struct Suite<'a> {
    pub spec: Spec,
    pub reader: Reader<'a>,
    /// The places in the command that start a harness.
    recognized: Vec<(Site, &'a Entry)>,
    /// The name of the first harness that a run's output showed.
    seen: OnceLock<String>,
}

impl<'a> Suite<'a> {
    pub fn new(spec: Spec, reader: Reader<'a>) -> Result<Self, Fault> {
        let mut found = Vec::new();
        for site in sites(&spec.command, &spec.dir) {
            let mut best = (Confidence::No, None);
            for entry in reader.registry.with_hook(Hook::Drive) {
                let confidence = entry.call(|plugin| plugin.recognize(&site.command))?;
                let allowed = reader.forced.is_none_or(|forced| std::ptr::eq(forced, entry));
                if allowed && confidence > best.0 {
                    best = (confidence, Some(entry));
                }
            }
            found.extend(best.1.map(|entry| (best.0, site, entry)));
        }
        let surest = found.iter().map(|&(confidence, ..)| confidence).max();
        let recognized =
            found.into_iter().filter(|found| Some(found.0) == surest).map(|(_, site, entry)| (site, entry));
        let seen = reader.forced.map(|entry| OnceLock::from(entry.info.name.clone())).unwrap_or_default();
        Ok(Self { recognized: recognized.collect(), spec, reader, seen })
    }

    /// Names the harness of a command that does not show it, as its first run would.
    pub fn assume_harness(&self, name: &str) {
        self.seen.get_or_init(|| name.to_owned());
    }

    /// The plugin of the harness that the command starts, when there is just one.
    pub fn harness(&self) -> Option<&'a Entry> {
        self.driver().ok().map(|(_, entry)| entry)
    }

    /// Whether the harness is inside a script or Makefile, which may start it more than once. Steering reaches every
    /// such start alike.
    pub fn is_hidden(&self) -> bool {
        self.driver().is_ok_and(|(site, _)| site.glimpsed)
    }

    fn driver(&self) -> Result<(Site, &'a Entry), Unsupported> {
        match (self.recognized.as_slice(), self.seen.get().and_then(|name| self.reader.registry.get(name))) {
            ([only], _) => Ok(only.clone()),
            ([], Some(entry)) if entry.info.has(Hook::Drive) => {
                let mut site = Site::hidden(&self.spec.dir);
                site.command.sealed = !self.spec.command.as_str().is_empty();
                Ok((site, entry))
            }
            ([], Some(entry)) => Err(Unsupported::new(format!("the {} plugin only reads output", entry.info.name))),
            ([], None) => Err(Unsupported::new("no harness is recognised in the command")),
            _ => Err(Unsupported::new("the command starts more than one test runner")),
        }
    }
}

/// What a plugin asked to see of a folder.
pub fn project(entry: &Entry, dir: &std::path::Path) -> Project {
    let mut project = Project::default();
    project.dir = dir.to_string_lossy().into_owned();
    let inside =
        entry.info.reads.iter().filter(|name| !name.contains("..") && std::path::Path::new(name).is_relative());
    let texts =
        inside.filter_map(|name| Some((name.clone(), crate::source::decode(std::fs::read(dir.join(name)).ok()?))));
    project.texts = texts.collect();
    let value = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
    project.variables = entry.info.variables.iter().filter_map(value).collect();
    project
}
