//! The options that `record`, `plan`, `run` and `check` share, joined with the config and the repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flakehost_affected::workspace::{Observer, Options, Workspace};
use flakehost_host::STATE_DIR;
use flakehost_host::process::Echo;
use flakehost_host::suite::Execution;

use crate::context::Context;
use crate::globals::Format;
use crate::suite::{Opened, SuiteArgs};
use crate::{batch, output};

const RECORDINGS: &str = "recordings";

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Shared {
    /// The folder of recordings [default: .flake/recordings]
    #[arg(long, value_name = "DIR")]
    pub recordings: Option<PathBuf>,
    /// The folder for plan.json, junit.xml and check.json [default: .flake/results]
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    /// A folder whose code the tests load from an installed copy, such as src; repeatable
    #[arg(long, value_name = "DIR", alias = "source-root")]
    pub source: Vec<String>,
    /// An environment variable that tests depend on; repeatable
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// Compare with the commit at which this branch left REV [default: a pull request's base]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Go on when the list of tests may be short
    #[arg(long)]
    pub allow_incomplete_discovery: bool,
    #[command(flatten)]
    pub suite: SuiteArgs,
}

impl Shared {
    pub fn results(&self, context: &Context) -> Result<PathBuf> {
        folder(context, self.results.as_deref(), "results")
    }

    /// `inputs` are files that the command was given to read, which are no change to the project.
    pub fn open<'a>(&self, context: &Context, opened: &'a Opened, inputs: &[PathBuf]) -> Result<Workspace<'a>> {
        let mut options = self.options(context)?;
        options.own_files.extend_from_slice(inputs);
        // A read-only checkout may have come with recordings of its own.
        if self.recordings.is_none() && !options.recordings.exists() {
            options.recordings = context.root.join(STATE_DIR).join(RECORDINGS);
        }
        Workspace::open(&opened.suite, &opened.environment, options)
    }

    pub fn options(&self, context: &Context) -> Result<Options> {
        let (config, mut options) = (&context.config.affected, Options::default());
        (options.root, options.state_dir) = (context.root.clone(), context.state_dir()?);
        options.ledger = context.ledger().path;
        options.recordings = folder(context, self.recordings.as_deref(), RECORDINGS)?;
        options.own_files = context.globals.write.iter().map(|(_, path)| context.dir.join(path)).collect();
        options.own_files.push(self.results(context)?);
        options.sources = self.source.iter().map(|source| context.dir.join(source)).collect();
        options.sources.extend(config.sources.iter().map(|source| context.root.join(&source.0)));
        (options.variables, options.rules) = ([&self.env[..], &config.env].concat(), config.rules());
        (options.base, options.allow_incomplete) = (self.base(), self.allow_incomplete_discovery);
        Ok(options)
    }

    /// The base that was named, or else that of the pull request in GitHub Actions.
    fn base(&self) -> Option<String> {
        let of_request = || std::env::var("GITHUB_BASE_REF").ok().filter(|branch| !branch.is_empty());
        self.base.clone().filter(|base| !base.is_empty()).or_else(|| Some(format!("origin/{}", of_request()?)))
    }

    /// The command line of another `affected` command, with these options.
    pub fn suggest(&self, context: &Context, action: &str) -> String {
        let mut words = vec!["affected", action];
        let recordings = self.recordings.as_deref().and_then(Path::to_str);
        let options = (recordings.map(|folder| ["--recordings", folder]).into_iter())
            .chain(self.base.iter().filter(|_| action != "plan").map(|base| ["--base", base]))
            .chain(self.source.iter().map(|source| ["--source", source]));
        words.extend(options.flatten());
        words.extend(self.allow_incomplete_discovery.then_some("--allow-incomplete-discovery"));
        self.suite.suggest(context, &words)
    }
}

fn folder(context: &Context, given: Option<&Path>, usual: &str) -> Result<PathBuf> {
    given.map_or_else(|| Ok(context.state_dir()?.join(usual)), |given| Ok(context.dir.join(given)))
}

/// Tells the user on stderr.
pub struct Stderr;

impl Observer for Stderr {
    fn starting(&self, what: &str) {
        output::note(what);
    }

    fn finished(&self, execution: &Execution) {
        execution.warnings.iter().for_each(output::warn);
    }

    fn rerun_crashed(&self, crash: &str, execution: &Execution) {
        batch::show_crash("the second run", crash, execution);
    }

    fn warn(&self, warning: &str) {
        output::warn(warning);
    }
}

/// Where the tests' own output goes. A document for a program has stdout to itself.
pub fn echo(context: &Context) -> Echo {
    if context.globals.format() == Format::Text { Echo::Stdout } else { Echo::Stderr }
}
