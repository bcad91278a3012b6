//! Hands a condition to the preloaded library, whose source is in `preload/`, and reads what the library logged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flakehost_core::digest;
use flakehost_host::write;
use flakehost_plugin::drive::Unsupported;

use crate::{Arrival, Condition, FileOrder, LatePoint};

/// Empty on a system for which there is none.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
pub const LOG_VARIABLE: &str = "FLAKEHOST_PRELOAD_LOG";

/// One thing that a condition asks of the library.
pub struct Setting {
    pub variables: Vec<(&'static str, String)>,
    /// What the library logs when the setting has something to act on.
    event: &'static str,
    /// The same, in words that can follow "nothing in the run".
    deed: &'static str,
}

pub fn settings(condition: &Condition) -> Vec<Setting> {
    let hash = condition.system_hash_seed.map(|seed| Setting {
        variables: vec![("FLAKEHOST_HASH_SEED", seed.to_string())],
        event: "hash",
        deed: "used a kind of hash table that can be seeded",
    });
    let random = condition.system_random_seed.map(|seed| Setting {
        variables: vec![("FLAKEHOST_RANDOM_SEED", seed.to_string())],
        event: "random",
        deed: "drew random bytes in a way that can be seeded",
    });
    let files = condition.file_order.map(|order| {
        let name = match order {
            FileOrder::Sorted => "sorted",
            FileOrder::Reversed => "reversed",
        };
        Setting {
            variables: vec![("FLAKEHOST_FILE_ORDER", name.into())],
            event: "listed",
            deed: "listed a folder in a way that can be reordered",
        }
    });
    let threads = condition.late_threads.map(|(point, milliseconds)| {
        let name = match point {
            LatePoint::Start => "start",
            LatePoint::Starter => "starter",
            LatePoint::WorkerWakeUp => "worker-wake-up",
            LatePoint::StarterWakeUp => "starter-wake-up",
        };
        Setting {
            variables: vec![("FLAKEHOST_LATE", name.into()), ("FLAKEHOST_LATE_MS", milliseconds.to_string())],
            event: "thread",
            deed: "started a thread",
        }
    });
    [hash, random, files, threads].into_iter().flatten().collect()
}

/// Writes the library into the state folder, where a pasted command finds it too. Returns the variables that load it.
pub fn install(state: &Path) -> Result<Vec<(String, String)>, Unsupported> {
    if LIBRARY.is_empty() {
        return Err(Unsupported::new("it needs Linux with glibc, on x86-64 or ARM64"));
    }
    // Versions of flakehost that share a project do not replace each other's library.
    let name = format!("flakehost-{}.so", &digest([LIBRARY])[..10]);
    let written = write::folder(state, "repro").and_then(|folder| {
        write::replace(&folder.join(&name), LIBRARY)?;
        std::path::absolute(folder)
    });
    let folder = written.map_err(|error| Unsupported::new(format!("cannot write in {}: {error}", state.display())))?;
    let after_the_users = |variable: &str, ours: &str| {
        let theirs = std::env::var(variable).ok().filter(|theirs| !theirs.is_empty());
        (variable.to_owned(), theirs.map_or_else(|| ours.to_owned(), |theirs| format!("{theirs}:{ours}")))
    };
    // The loader splits LD_PRELOAD at spaces too, and has no way to quote.
    match folder.to_str().filter(|folder| !folder.contains([':', ';', '$'])) {
        Some(folder) if folder.contains(' ') => {
            Ok(vec![after_the_users("LD_LIBRARY_PATH", folder), after_the_users("LD_PRELOAD", &name)])
        }
        Some(folder) => Ok(vec![after_the_users("LD_PRELOAD", &format!("{folder}/{name}"))]),
        None => Err(Unsupported::new(format!("no library can be preloaded from a path like {}", folder.display()))),
    }
}

/// The file in which the library notes, for one run, what happened in each process.
pub struct Log {
    pub path: PathBuf,
    settings: Vec<Setting>,
}

impl Log {
    /// An empty log in the folder `scratch`, if the condition uses the library.
    pub fn create(condition: &Condition, scratch: &Path) -> std::io::Result<Option<Self>> {
        let log = Self { path: scratch.join("preload.log"), settings: settings(condition) };
        (!log.settings.is_empty()).then(|| write::replace(&log.path, "").map(|()| log)).transpose()
    }

    /// Whether the settings took effect in processes other than `launchers`.
    pub fn arrival(&self, launchers: &BTreeSet<u32>) -> Arrival {
        let text = std::fs::read_to_string(&self.path).unwrap_or_default();
        let processes = |event: &str| -> BTreeSet<u32> {
            let pids = text.lines().filter_map(|line| line.strip_prefix(event)?.trim().parse().ok());
            pids.filter(|pid| !launchers.contains(pid)).collect()
        };
        let loaded = processes("loaded");
        match self.settings.iter().find(|setting| processes(setting.event).is_empty()) {
            _ if loaded.is_empty() => Arrival::Missed("the test's process did not load flakehost's library".into()),
            Some(setting) => Arrival::Unused(format!("nothing in the run {}", setting.deed)),
            None if processes("spawned").is_subset(&loaded) => Arrival::Arrived,
            None => Arrival::Doubtful("a process of the run did not load flakehost's library".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_arrives_when_it_acts_past_the_launchers_and_every_child_loaded() {
        let scratch = tempfile::tempdir().unwrap();
        let condition = Condition { system_hash_seed: Some(1), ..Condition::default() };
        let log = Log::create(&condition, scratch.path()).unwrap().unwrap();
        let arrival = |text: &str| {
            std::fs::write(&log.path, text).unwrap();
            log.arrival(&[1].into())
        };
        assert_eq!(arrival("loaded 1\nloaded 2\nspawned 2\nhash 2\n"), Arrival::Arrived);
        assert!(matches!(arrival("loaded 1\nhash 1\nspawned 2\n"), Arrival::Missed(_)));
        assert!(matches!(arrival("loaded 1\nhash 1\nloaded 2\n"), Arrival::Unused(_)));
        assert!(matches!(arrival("loaded 2\nhash 2\nspawned 3\n"), Arrival::Doubtful(_)));
    }
}
