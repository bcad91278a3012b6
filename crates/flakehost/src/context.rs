//! What every command starts with: the project's root, its config and its plugins.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use flakehost_core::History;
use flakehost_core::renames::Move;
use flakehost_core::rules::Rules;
use flakehost_host::command::quote;
use flakehost_host::guard::{self, Guard};
use flakehost_host::ledger::{Ledger, Loaded};
use flakehost_host::moves::MovedFiles;
use flakehost_host::read::Reader;
use flakehost_host::registry::Registry;
use flakehost_host::session::Session;
use flakehost_host::suite::Suite;
use flakehost_host::{STATE_DIR, ci, project};
use flakehost_report::Document;

use crate::config::{self, Config};
use crate::exit::Exit;
use crate::globals::Globals;
use crate::{output, plugins};

pub struct Context {
    pub globals: Globals,
    /// The working directory, after `-C`.
    pub dir: PathBuf,
    /// The folder of `.flake.toml`; else the repository's; else the working directory. `.flake/` is here.
    pub root: PathBuf,
    /// Where the config is, or would be.
    pub config_path: PathBuf,
    pub config: Config,
    pub registry: Registry,
}

impl Context {
    pub fn load(globals: Globals) -> Result<Self> {
        let dir = std::env::current_dir().and_then(dunce::canonicalize).context("cannot find the working directory")?;
        let config_path = match &globals.config {
            Some(path) => {
                dunce::canonicalize(path).with_context(|| format!("cannot open {} (--config)", path.display()))?
            }
            None => find_root(&dir).join(config::FILE_NAME),
        };
        let root = config_path.parent().unwrap_or(&dir).to_owned();
        guard::refuse_foreign_links(&root)?;
        // This comes first, since a killed run may have left the config changed too.
        guard::recover(&root).unwrap_or_else(|error| vec![format!("{error:#}")]).iter().for_each(output::note);
        let config = Config::load_or_default(&config_path)?;
        let registry = plugins::load(&globals, &config, &root)?;
        Ok(Self { globals, dir, root, config_path, config, registry })
    }

    /// A reader that honours `--parser`.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader::with_parser(&self.registry, self.globals.parser.as_deref())?.in_project(&self.root))
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::at(
            self.globals
                .ledger
                .as_ref()
                .map_or_else(|| self.root.join(STATE_DIR).join("runs.jsonl"), |path| self.dir.join(path)),
        )
    }

    /// The ledger, with the state folder made first if that is where it is.
    pub fn writable_ledger(&self) -> Result<Ledger> {
        if self.globals.ledger.is_none() {
            self.state_dir()?;
        }
        Ok(self.ledger())
    }

    /// Makes the folder for kept output and other state: `.flake/`, or one beside the ledger in a read-only checkout.
    pub fn state_dir(&self) -> Result<PathBuf> {
        flakehost_host::writable_state_dir(&self.root, &self.ledger())
    }

    /// Starts to guard the project's files against this suite's runs, and says what cannot be protected.
    pub fn guard(&self, suite: &Suite) -> Arc<Guard> {
        let ledger = self.ledger().path;
        let sidecars = ["lock", "new", "damaged", "state"].map(|end| ledger.with_added_extension(end));
        let ours: Vec<PathBuf> = sidecars.into_iter().chain([ledger]).chain(suite.spec.out_dir.clone()).collect();
        let guard = Guard::open(&self.root, &ours);
        guard.warnings().iter().for_each(output::note);
        Arc::new(guard)
    }

    /// The ledger, without the runs of other people's machines where CI has its own.
    pub fn history(&self) -> Result<History> {
        let mut history = self.whole_history()?;
        history.leave_out_other_machines(ci::is_ci());
        Ok(history)
    }

    /// A way to load the ledger without a batch's own runs. A large one takes time, which a green build need not spend.
    ///
    /// It must not fail, so a ledger that can no longer be read is taken as empty: then no flake is known.
    pub fn history_before<'a>(&'a self, session: &'a Session) -> Result<impl FnOnce() -> History + 'a> {
        let held = self.ledger().hold()?;
        Ok(|| {
            // The batch's runs show what its moved tests are called now.
            let mut history = self
                .adopt(held.load().inspect_err(|error| output::warn(format_args!("{error:#}"))).unwrap_or_default());
            history.retain(|run| !session.made(run));
            history.leave_out_other_machines(ci::is_ci());
            history
        })
    }

    /// Everything in the ledger.
    pub fn whole_history(&self) -> Result<History> {
        Ok(self.adopt(self.ledger().load()?))
    }

    /// Fits a ledger to this checkout. What could not be read is named in warnings.
    pub fn adopt(&self, Loaded { mut history, warnings, .. }: Loaded) -> History {
        warnings.iter().for_each(output::warn);
        project::adopt(&mut history, &self.root);
        history
    }

    /// The config's rules, each also for the new id of a test whose file git saw renamed.
    pub fn rules(&self) -> Rules {
        let mut rules = self.config.rules();
        self.follow_moves(&mut rules);
        rules
    }

    /// The same, and says which rules should be brought up to date: a clone with less history cannot follow them.
    pub fn rules_with_warnings(&self) -> Rules {
        let mut rules = self.config.rules();
        for Move { old, new, .. } in self.follow_moves(&mut rules) {
            let cure = output::spelled(&self.suggest(&["ledger", "rename", &old, &new]));
            output::warn(format_args!(
                "the config still names `{old}`, which has moved. Bring it up to date with: {cure}"
            ));
        }
        rules
    }

    /// No record of the ledger counts here: whoever can push one must not be able to widen a quarantine.
    pub fn follow_moves(&self, rules: &mut Rules) -> Vec<Move> {
        if *rules == Rules::default() {
            return Vec::new();
        }
        let suites = self.config.suite.values().chain([&self.config.run]);
        let here = flakehost_host::files::shown(&self.dir, &self.root);
        let dirs = suites
            .filter_map(|suite| suite.dir.as_ref())
            .map(|dir| dir.0.trim_start_matches("./").trim_end_matches('/'));
        MovedFiles::seen_by_git(&self.root).extend_rules(rules, &dirs.chain([here.as_str()]).collect::<Vec<_>>())
    }

    /// A path from the config, which must exist and, links followed, lie inside the project.
    pub fn inside(&self, path: &str) -> Result<PathBuf> {
        let config = self.config_path.display();
        let found = dunce::canonicalize(self.root.join(path)).with_context(|| format!("{config} names `{path}`"))?;
        anyhow::ensure!(found.starts_with(&self.root), "{config} names `{path}`, which leads out of the project");
        Ok(found)
    }

    /// A command line of flakehost's that works on the same project and ledger from where the user is.
    pub fn suggest(&self, words: &[&str]) -> String {
        let Globals { directory, config, ledger, .. } = &self.globals;
        let paths = [("-C", directory), ("--config", config), ("--ledger", ledger)];
        let options = paths.into_iter().filter_map(|(flag, path)| Some([flag, path.as_ref()?.to_str()?])).flatten();
        ["flakehost"].into_iter().chain(words.iter().copied()).chain(options).map(quote).collect::<Vec<_>>().join(" ")
    }

    /// The number that an outcome exits with.
    pub fn exit_code(&self, exit: Exit) -> u8 {
        self.globals.exit_codes(&self.config.exit).code(exit)
    }

    /// Prints a command's result, and writes it to each `--write` file.
    pub fn emit(&self, document: &dyn Document) -> Result<()> {
        output::emit(&self.globals, document)
    }
}

/// The date in UTC, so that an entry expires at one moment for a whole team and its CI.
pub fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date()
}

/// The search for a config ends at the repository's root: one outside belongs to something else.
fn find_root(dir: &Path) -> &Path {
    let is_root = |folder: &&Path| folder.join(config::FILE_NAME).is_file() || folder.join(".git").exists();
    dir.ancestors().find(is_root).unwrap_or(dir)
}
