//! The options that `record`, `plan`, `run` and `check` share, joined with the config and the repository.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use flakehost_affected::recording::{Shelf, Surroundings};
use flakehost_affected::repository::Repository;
use flakehost_affected::rules::Rules;
use flakehost_affected::select::{Selection, Selector};
use flakehost_host::process::Echo;
use flakehost_host::{STATE_DIR, state_dir};

use crate::context::Context;
use crate::globals::Format;
use crate::suite::{Opened, SuiteArgs};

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

/// A suite in its repository.
pub struct Workspace<'a> {
    pub opened: Opened<'a>,
    pub repository: Repository,
    pub surroundings: Surroundings,
    pub shelf: Shelf,
    /// From the repository's root.
    pub sources: Vec<String>,
    rules: Rules,
}

impl Shared {
    pub fn results(&self, context: &Context) -> PathBuf {
        folder(context, self.results.as_deref(), "results")
    }

    /// `inputs` are files that the command was given to read, which are no change to the project.
    pub fn open<'a>(&self, context: &'a Context, inputs: &[PathBuf]) -> Result<Workspace<'a>> {
        let (opened, config) = (self.suite.open(context)?, &context.config.affected);
        let shelf = Shelf(folder(context, self.recordings.as_deref(), "recordings"));
        let written = context.globals.write.iter().map(|(_, path)| context.dir.join(path));
        let ours = [shelf.0.clone(), self.results(context), context.ledger().path].into_iter().chain(written);
        let ours = ours.chain(inputs.iter().cloned()).map(|path| dunce::canonicalize(&path).unwrap_or(path));
        // A folder that holds the project itself is not only ours.
        let ours = ours.filter(|path| !opened.suite.spec.dir.starts_with(path)).collect();
        let repository =
            Repository::open(&opened.suite.spec.dir, &state_dir(&context.root)?, &context.ledger().path, ours)?;

        let top = dunce::canonicalize(&repository.top)?;
        let from_top = |path: &Path| Some(path.strip_prefix(&top).ok()?.to_string_lossy().replace('\\', "/"));
        let named = (self.source.iter().map(|source| context.dir.join(source)))
            .chain(config.sources.iter().map(|source| context.root.join(&source.0)));
        let source = |path: PathBuf| {
            let found = dunce::canonicalize(&path).ok().filter(|path| path.is_dir());
            (found.as_deref().and_then(from_top))
                .with_context(|| format!("the source root {} is no folder of this repository", path.display()))
        };
        let sources = named.map(source).collect::<Result<_>>()?;
        let home = from_top(&context.root).filter(|home| !home.is_empty()).map(|home| home + "/").unwrap_or_default();

        let mut environment = opened.environment.clone();
        environment.dir = from_top(&opened.suite.spec.dir).filter(|dir| !dir.is_empty());
        let surroundings = Surroundings::new(&environment, &opened.suite, &[&self.env[..], &config.env].concat());
        Ok(Workspace { opened, repository, surroundings, shelf, sources, rules: config.rules(home) })
    }

    /// The base that was named, or else that of the pull request in GitHub Actions.
    pub fn base(&self) -> Option<String> {
        let of_request = || std::env::var("GITHUB_BASE_REF").ok().filter(|branch| !branch.is_empty());
        self.base.clone().filter(|base| !base.is_empty()).or_else(|| Some(format!("origin/{}", of_request()?)))
    }

    /// Selects by the best recording there is.
    pub fn select(&self, workspace: &Workspace) -> Result<Selection> {
        let (base, recording) =
            (self.base(), workspace.shelf.best(&workspace.surroundings, &workspace.repository, |_| true));
        workspace.selector(base.as_deref(), self.allow_incomplete_discovery).select(recording.as_ref())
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

impl Workspace<'_> {
    pub fn selector<'s>(&'s self, base: Option<&'s str>, allow_incomplete: bool) -> Selector<'s> {
        let Self { opened, repository, surroundings, sources, rules, .. } = self;
        let environment = &surroundings.environment;
        Selector { suite: &opened.suite, repository, rules, sources, base, environment, allow_incomplete }
    }
}

fn folder(context: &Context, given: Option<&Path>, usual: &str) -> PathBuf {
    given.map_or_else(|| context.root.join(STATE_DIR).join(usual), |given| context.dir.join(given))
}

/// Where the tests' own output goes. A document for a program has stdout to itself.
pub fn echo(context: &Context) -> Echo {
    if context.globals.format() == Format::Text { Echo::Stdout } else { Echo::Stderr }
}
