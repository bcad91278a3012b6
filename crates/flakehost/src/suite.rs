//! The options of every command that runs tests, joined with the config into a suite.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use flakehost_core::Environment;
use flakehost_host::command::{CommandLine, quote};
use flakehost_host::nearest;
use flakehost_host::read::Reader;
use flakehost_host::session::Session;
use flakehost_host::suite::{Spec, Suite};
use flakehost_plugin::TestId;

use crate::config::suite::{self as config, OneOrMore};
use crate::context::Context;
use crate::output;
use crate::values::{parse_duration, parse_label};

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct SuiteArgs {
    /// Use this named suite of .flake.toml
    #[arg(long, value_name = "NAME")]
    pub suite: Option<String>,
    /// End a run that takes longer than this, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Read the reports that the command writes here; repeatable
    #[arg(short, long, value_name = "GLOB")]
    pub report: Vec<String>,
    /// Keep the reports written at {out} in this folder
    #[arg(short, long, value_name = "DIR", alias = "out-dir")]
    pub out: Option<PathBuf>,
    /// Say what sets this environment apart, such as py=3.12; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    pub label: Vec<(String, String)>,
    /// The test command [default: from .flake.toml]. {out} in it becomes a fresh path for a report
    #[arg(last = true, value_name = "CMD")]
    pub command: Vec<String>,
}

/// The option of the commands that can run one suite after another.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct AllSuitesArg {
    /// Run every suite of .flake.toml, with one report [default when [run] has no command]
    #[arg(long, visible_alias = "all", conflicts_with_all = ["suite", "command", "report"])]
    all_suites: bool,
}

impl AllSuitesArg {
    /// The options for each suite that is to run.
    pub fn each(&self, context: &Context, args: &SuiteArgs) -> Vec<SuiteArgs> {
        let (has_usual, named) = (context.config.run.command.is_some(), &context.config.suite);
        let is_chosen = has_usual || args.suite.is_some() || !args.command.is_empty() || !args.report.is_empty();
        if named.is_empty() || (is_chosen && !self.all_suites) {
            return vec![args.clone()];
        }
        let names = has_usual.then_some(None).into_iter().chain(named.keys().cloned().map(Some));
        names.map(|suite| SuiteArgs { suite, ..args.clone() }).collect()
    }
}

/// The option of the commands that run tests at another revision.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct SetupArg {
    /// The command that installs and builds the project at another revision [default: from .flake.toml]
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
}

impl SetupArg {
    /// An empty `--setup` switches the configured one off.
    pub fn or_configured(&self, opened: &Opened) -> Option<CommandLine> {
        let script = self.setup.as_ref().or(opened.settings.setup.as_ref());
        script.filter(|script| !script.trim().is_empty()).map(|script| CommandLine::typed(script))
    }
}

/// A suite, ready to run.
pub struct Opened<'a> {
    pub suite: Suite<'a>,
    /// Its table in the config, over `[run]`.
    pub settings: config::Suite,
    pub environment: Environment,
}

impl SuiteArgs {
    pub fn open<'a>(&self, context: &'a Context) -> Result<Opened<'a>> {
        let mut opened = self.open_with_own_ids(context)?;
        opened.suite.reader = opened.suite.reader.in_project(&context.root);
        Ok(opened)
    }

    /// The suite, with its tests under their runner's ids and no package. Recordings of `affected` hold those.
    pub fn open_with_own_ids<'a>(&self, context: &'a Context) -> Result<Opened<'a>> {
        let settings = self.settings(context)?;
        let configured_dir = || match &settings.dir {
            Some(dir) => context.inside(&dir.0),
            None => Ok(context.root.clone()),
        };
        let (command, dir) = match (self.command.as_slice(), &settings.command) {
            ([], Some(OneOrMore::One(script))) => (CommandLine::typed(script), configured_dir()?),
            ([], Some(OneOrMore::More(words))) => (CommandLine::words(words), configured_dir()?),
            ([], None) => (CommandLine::default(), context.dir.clone()),
            (words, _) => {
                // A whole command in one pair of quotes is a script.
                let script = matches!(words, [only] if only.contains(' ') && !context.dir.join(only).exists());
                let command = if script { CommandLine::typed(&words[0]) } else { CommandLine::words(words) };
                (command, if self.suite.is_some() { configured_dir()? } else { context.dir.clone() })
            }
        };
        if command.as_str().is_empty() {
            let suites: Vec<&str> = context.config.suite.keys().map(String::as_str).collect();
            let pick = if suites.is_empty() {
                "run `flakehost init`".into()
            } else {
                format!("pick a --suite: {}", suites.join(", "))
            };
            bail!("no test command. Give one after `--`, as in `flakehost run -- make test`, or {pick}");
        }
        // The config's report and parser describe its own command, not another that is typed.
        let own =
            Some(&settings).filter(|own| self.command.is_empty() || self.suite.is_some() || own.command.is_none());
        let mut reports = self.report.clone();
        if reports.is_empty() {
            reports.extend(
                own.and_then(|own| own.report.clone()).into_iter().flat_map(OneOrMore::into_vec).map(|glob| glob.0),
            );
        }
        let parser = context.globals.parser.as_deref().or(own.and_then(|own| own.parser.as_deref()));
        let timeout = self.timeout.or(settings.timeout.map(|time| time.0));
        let out_dir = self.out.as_ref().map(|out| context.dir.join(out));
        let suite = Suite::new(
            Spec { command, dir, timeout, reports, out_dir },
            Reader::with_parser(&context.registry, parser)?,
        )?;
        if context.globals.verbose {
            let harness = suite.harness().map_or("none; it will be detected from the output", |entry| &entry.info.name);
            output::note(format_args!("harness recognised in the command: {harness}"));
        }
        let mut environment =
            Environment::here().labelled(settings.labels.clone().into_iter().chain(self.label.clone()));
        environment.suite = self.suite.clone();
        Ok(Opened { suite, settings, environment })
    }

    fn settings(&self, context: &Context) -> Result<config::Suite> {
        let (base, suites) = (context.config.run.clone(), &context.config.suite);
        let Some(name) = &self.suite else { return Ok(base) };
        let suite = suites.get(name).with_context(|| {
            let hint = nearest(name, suites.keys().map(String::as_str)).map(|near| format!(" Did you mean `{near}`?"));
            format!("{} has no [suite.{name}].{}", context.config_path.display(), hint.unwrap_or_default())
        })?;
        Ok(suite.clone().or(base))
    }

    /// These options for the suite that a run was of, unless they choose one.
    pub fn for_suite(&self, name: Option<&String>) -> Self {
        Self { suite: self.suite.clone().or(name.filter(|_| self.command.is_empty()).cloned()), ..self.clone() }
    }

    /// Says that this suite starts, when it is one of several.
    pub fn announce(&self, of: usize) {
        if of > 1 {
            output::note(format_args!("flakehost: the suite {}", self.suite.as_deref().unwrap_or("under [run]")));
        }
    }

    /// A command line of flakehost's, such as `diagnose TEST`, for this same suite.
    pub fn suggest(&self, context: &Context, words: &[&str]) -> String {
        let option = |flag: &str, value: &str| [flag.to_owned(), value.to_owned()];
        let options = (self.suite.iter().map(|name| option("--suite", name)))
            .chain(self.report.iter().map(|glob| option("-r", glob)))
            .chain(self.label.iter().map(|(key, value)| option("--label", &format!("{key}={value}"))));
        let command = self.command.first().map(|_| "--".to_owned()).into_iter().chain(self.command.iter().cloned());
        let rest: Vec<String> = options.flatten().chain(command).map(|word| format!(" {}", quote(&word))).collect();
        context.suggest(words) + &flakehost_host::redact::secrets(&rest.concat())
    }
}

impl Opened<'_> {
    /// Narrows the command to a test's package, where it runs many.
    pub fn for_test(self, id: &TestId) -> Result<Self> {
        Ok(Self { suite: self.suite.for_test(id.as_str())?, ..self })
    }

    /// Starts a batch of runs that are stored in the ledger.
    pub fn session(&self, context: &Context) -> Result<Session> {
        Session::open(&context.root, &context.ledger(), &self.suite.spec, self.environment.clone())
    }
}
