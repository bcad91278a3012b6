//! A suite in its repository, with its recordings: what every `affected` command starts from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flakehost_core::Environment;
use flakehost_core::judge::Judgement;
use flakehost_host::suite::{Execution, Suite};

use crate::recording::{Recordings, Setup};
use crate::repository::Repository;
use crate::rules::Rules;
use crate::select::{Selection, Selector};

/// What the user's flags and config say. Paths are absolute.
#[derive(Default)]
#[non_exhaustive]
pub struct Options {
    /// The folder of the config, from which the patterns in `rules` start.
    pub root: PathBuf,
    pub state_dir: PathBuf,
    pub ledger: PathBuf,
    pub recordings: PathBuf,
    /// Further files and folders that flakehost reads or writes. They are no change to the project.
    pub own_files: Vec<PathBuf>,
    /// Folders whose code the tests load from an installed copy.
    pub sources: Vec<PathBuf>,
    /// The environment variables that tests depend on.
    pub variables: Vec<String>,
    pub rules: Rules,
    /// The branch to compare with.
    pub base: Option<String>,
    /// Whether to go on when the list of tests may be short.
    pub allow_incomplete: bool,
}

/// Shows what is going on while tests run.
pub trait Observer {
    /// A run is about to start, for this reason.
    fn starting(&self, what: &str);
    /// The run that the user asked for has ended.
    fn finished(&self, execution: &Execution);
    /// The run that was to tell misses from flakes crashed, and so tells nothing.
    fn rerun_crashed(&self, crash: &str, execution: &Execution);
    fn warn(&self, warning: &str);
}

pub struct Workspace<'a> {
    pub(crate) suite: &'a Suite<'a>,
    pub(crate) repository: Repository,
    pub(crate) setup: Setup,
    pub(crate) recordings: Recordings,
    /// From the repository's root.
    pub(crate) sources: Vec<String>,
    pub(crate) options: Options,
}

impl<'a> Workspace<'a> {
    pub fn open(suite: &'a Suite<'a>, environment: &Environment, mut options: Options) -> Result<Self> {
        let ours = [&options.recordings, &options.ledger].into_iter().chain(&options.own_files);
        let ours = ours.map(|path| dunce::canonicalize(path).unwrap_or_else(|_| path.clone()));
        // A change in a folder that holds the project itself must still count.
        let ours = ours.filter(|path| !suite.spec.dir.starts_with(path)).collect();
        let repository = Repository::open(&suite.spec.dir, &options.state_dir, &options.ledger, ours)?;

        let top = dunce::canonicalize(&repository.git.top)?;
        let from_top = |path: &Path| Some(path.strip_prefix(&top).ok()?.to_string_lossy().replace('\\', "/"));
        let source = |path: &PathBuf| {
            let found = dunce::canonicalize(path).ok().filter(|path| path.is_dir());
            (found.as_deref().and_then(from_top))
                .with_context(|| format!("the source root {} is no folder of this repository", path.display()))
        };
        let sources = options.sources.iter().map(source).collect::<Result<_>>()?;
        options.rules.home =
            from_top(&options.root).filter(|home| !home.is_empty()).map(|home| home + "/").unwrap_or_default();

        let mut environment = environment.clone();
        environment.dir = from_top(&suite.spec.dir).filter(|dir| !dir.is_empty());
        let setup = Setup::new(&environment, suite, &options.variables);
        Ok(Self { suite, repository, setup, recordings: Recordings(options.recordings.clone()), sources, options })
    }

    /// Selects by the best recording there is.
    pub fn select(&self) -> Result<Selection> {
        let recording = self.recordings.best(&self.setup, &self.repository, |_| true);
        self.selector().select(recording.as_ref())
    }

    /// Selects, and names each selected test even where a whole group or everything is selected.
    pub fn select_and_list(&self) -> Result<Selection> {
        let mut selection = self.select()?;
        self.selector().list_tests(&mut selection).map(|()| selection)
    }

    /// What is wrong with a run besides its failed tests, as the core judges it.
    pub(crate) fn crash(&self, execution: &Execution) -> Result<Option<String>> {
        Ok(match self.suite.judge(execution, false)? {
            Judgement::Crashed(how) if execution.crash.is_none() => Some(format!("it {how}")),
            _ => execution.crash.clone(),
        })
    }

    pub(crate) fn selector(&self) -> Selector<'_> {
        let Self { suite, repository, setup, sources, options, .. } = self;
        let Options { rules, base, allow_incomplete, .. } = options;
        let (base, environment, allow_incomplete) = (base.as_deref(), &setup.environment, *allow_incomplete);
        Selector { suite, repository, rules, sources, base, environment, allow_incomplete }
    }
}
