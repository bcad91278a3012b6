//! The plugins in use, in the order in which they are asked.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Result, anyhow, bail};
use flakehost_plugin::{Cause, Failure, Hook, Info, Plugin, Registration, Settings};

/// Where a plugin came from. Earlier kinds are asked first.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Declared in `.flake.toml`.
    Config,
    Library(PathBuf),
    BuiltIn,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Config => f.write_str(".flake.toml"),
            Self::Library(path) => write!(f, "{}", path.display()),
            Self::BuiltIn => f.write_str("built in"),
        }
    }
}

/// A plugin that panicked or gave an invalid answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub plugin: String,
    pub problem: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { plugin, problem } = self;
        write!(f, "the plugin `{plugin}` failed: {problem}. Report it to its author, or disable it in .flake.toml")
    }
}

impl std::error::Error for Fault {}

pub struct Entry {
    pub info: Info,
    pub origin: Origin,
    plugin: Box<dyn Plugin>,
}

impl Entry {
    /// Calls a hook. A panic in it becomes a [`Fault`].
    pub fn call<T>(&self, hook: impl FnOnce(&dyn Plugin) -> T) -> Result<T, Fault> {
        guarded(|| hook(&*self.plugin)).map_err(|problem| self.fault(problem))
    }

    pub fn fault(&self, problem: impl Into<String>) -> Fault {
        Fault { plugin: self.info.name.clone(), problem: problem.into() }
    }
}

/// Runs plugin code. Its panic is reported as a fault, so the default panic message is silenced.
fn guarded<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    thread_local!(static IN_PLUGIN: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IN_PLUGIN.get() {
                usual(info);
            }
        }));
    });
    let before = IN_PLUGIN.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(code));
    IN_PLUGIN.set(before);
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        text.unwrap_or("it panicked").to_owned()
    })
}

#[derive(Default)]
pub struct Registry {
    entries: Vec<Entry>,
}

impl Registry {
    /// Every plugin that is linked into this program.
    pub fn built_in() -> Result<Self> {
        let mut registry = Self::default();
        Registration::all().try_for_each(|plugin| registry.add(plugin, Origin::BuiltIn))?;
        Ok(registry)
    }

    pub fn add(&mut self, plugin: Box<dyn Plugin>, origin: Origin) -> Result<()> {
        let info =
            guarded(|| plugin.info()).map_err(|problem| anyhow!("the plugin from {origin} failed: {problem}"))?;
        let name = &info.name;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            bail!("{origin}: {name:?} cannot be a plugin's name. Use letters, digits and dashes");
        }
        if let Some(other) = self.get(name) {
            bail!(
                "two plugins are named `{name}`: {origin} and {}. Rename or remove one; to replace a built-in, \
                 disable it in .flake.toml and give yours another name",
                other.origin
            );
        }
        // Link order differs between builds, so the order of registration must not matter.
        let rank =
            |info: &Info, origin: &Origin| (*origin != Origin::Config, Reverse(info.priority), info.name.clone());
        let at = self.entries.partition_point(|entry| rank(&entry.info, &entry.origin) < rank(&info, &origin));
        self.entries.insert(at, Entry { info, origin, plugin });
        Ok(())
    }

    /// Gives a plugin its settings. Its [`Info`] is read again, since settings can change its markers.
    pub fn configure(&mut self, name: &str, settings: &Settings) -> Result<()> {
        let at = self.position(name)?;
        let entry = &mut self.entries[at];
        let configured = guarded(|| entry.plugin.configure(settings).map(|()| entry.plugin.info()));
        let info = configured.map_err(|problem| entry.fault(problem))?;
        let info = info.map_err(|problem| anyhow!("cannot configure the plugin `{name}`: {problem}"))?;
        (entry.info.markers, entry.info.hooks) = (info.markers, info.hooks);
        Ok(())
    }

    pub fn disable(&mut self, name: &str) -> Result<()> {
        self.position(name).map(|at| _ = self.entries.remove(at))
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.info.name == name)
    }

    /// The plugin that a user named, or an error that suggests the nearest name.
    pub fn named(&self, name: &str) -> Result<&Entry> {
        self.position(name).map(|at| &self.entries[at])
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.entries.iter().position(|entry| entry.info.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let nearest = crate::nearest(name, self.entries.iter().map(|entry| entry.info.name.as_str()));
            let hint = nearest.map(|nearest| format!(" Did you mean `{nearest}`?")).unwrap_or_default();
            anyhow!("no plugin is named `{name}`.{hint} `flakehost plugin list` shows them all")
        })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn with_hook(&self, hook: Hook) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.info.has(hook))
    }

    /// The first cause that a classifier names.
    pub fn classify(&self, failure: &Failure) -> Result<Option<Cause>, Fault> {
        for entry in self.with_hook(Hook::Classify) {
            match entry.call(|plugin| plugin.classify(failure))? {
                Some(cause) if cause.category.is_empty() || !(0.0..=1.0).contains(&cause.confidence) => {
                    return Err(entry.fault("a cause needs a category, and a confidence from 0 to 1"));
                }
                Some(mut cause) => {
                    cause.evidence = crate::redact::secrets(&cause.evidence).into_owned();
                    return Ok(Some(cause));
                }
                None => {}
            }
        }
        Ok(None)
    }
}
