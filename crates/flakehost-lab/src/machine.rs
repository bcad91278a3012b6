//! The parts of a condition that need no harness: variables, and programs to start the command through.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use flakehost_host::write;
use flakehost_plugin::drive::Unsupported;

use crate::{Condition, Load, Twice, preload};

/// The furthest east and west, one with summer time on each side of Greenwich, and one with a half-hour offset.
pub const TIME_ZONES: [&str; 5] =
    ["Pacific/Kiritimati", "Pacific/Pago_Pago", "America/New_York", "Europe/Berlin", "Asia/Kolkata"];
/// One with a decimal comma, one with a dotless i, the C locale, an 8-bit encoding, and the commonest.
pub const LOCALES: [&str; 5] = ["de_DE.UTF-8", "tr_TR.UTF-8", "C", "en_US.ISO-8859-1", "en_US.UTF-8"];
/// English, in a region that no system has.
pub const UNKNOWN_LOCALE: &str = "en_ZZ.UTF-8";
/// A Wednesday in mid-month. The dates are past ones, so that nothing has expired on them.
pub const ORDINARY_DAY: &str = "2024-02-14";
/// A month's end, a leap day, a year's end, a Sunday on which summer time starts, and either side of midnight.
pub const SPECIAL_TIMES: [&str; 6] = [
    "2024-01-31 12:00:00",
    "2024-02-29 12:00:00",
    "2024-12-31 12:00:00",
    "2024-03-31 12:00:00",
    "2024-02-14 23:59:00",
    "2024-02-15 00:00:01",
];
pub const PAUSES: [Load; 2] = [Load::Pauses(60, 10), Load::Pauses(250, 20)];
const LOCALE_FOLDER: &str = "locales";
const SPINNERS_A_CORE: usize = 4;

/// How long a changed run may take, when an unchanged one takes `usual_duration`, before it is taken to have hung.
pub fn hang_limit(usual_duration: Duration) -> Duration {
    usual_duration * 30 + Duration::from_secs(30)
}

/// The variables and the wrapper program that a command is started with.
#[derive(Debug, Clone, Default)]
pub struct Wrapping {
    pub env: Vec<(String, String)>,
    pub wrapper: Vec<String>,
}

impl Wrapping {
    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.push((name.into(), value.into()));
    }

    fn wrap<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.wrapper.extend(words.into_iter().map(String::from));
    }
}

#[derive(Debug, Clone)]
enum Locale {
    Installed,
    /// Compiled into our own folder.
    Built,
    Missing,
}

pub struct Machine {
    /// The state folder, which holds the preloaded library and the locales that the system lacks.
    state: PathBuf,
    locales: Mutex<HashMap<String, Locale>>,
    sandbox: OnceLock<Option<&'static [&'static str]>>,
    /// The variables that load the library, once it has been written.
    library: OnceLock<Result<Vec<(String, String)>, Unsupported>>,
}

impl Machine {
    pub fn new(state: &Path) -> Self {
        Self { state: state.into(), locales: Mutex::default(), sandbox: OnceLock::new(), library: OnceLock::new() }
    }

    /// The wrapping that a condition needs. Pauses and second runs are left to the caller.
    pub fn wrapping(&self, condition: &Condition) -> Result<Wrapping, Unsupported> {
        let need = |is_met: bool, reason: &str| if is_met { Ok(()) } else { Err(Unsupported::new(reason)) };
        let mut wrapping = Wrapping::default();
        if let Some(zone) = &condition.timezone {
            need(cfg!(unix), "Windows does not take a time zone from a variable")?;
            need(jiff::tz::TimeZone::get(zone).is_ok(), "the time zone database (tzdata) is not installed")?;
            wrapping.set("TZ", zone);
        }
        if let Some(locale) = &condition.locale {
            need(cfg!(unix), "Windows does not take a locale from a variable")?;
            if let Locale::Built = self.locale(locale) {
                wrapping.set("LOCPATH", self.state.join(LOCALE_FOLDER).to_string_lossy());
            }
            wrapping.set("LC_ALL", locale);
            wrapping.set("LANG", locale);
        }
        let settings = preload::settings(condition);
        if !settings.is_empty() {
            wrapping.env.extend(self.library.get_or_init(|| preload::install(&self.state)).clone()?);
            for (name, value) in settings.into_iter().flat_map(|setting| setting.variables) {
                wrapping.set(name, value);
            }
        }
        if let Some(reachable) = condition.network {
            let sandbox = self.sandbox().ok_or_else(|| {
                Unsupported::new(
                    "it needs Linux, the programs unshare and ip, and permission to make a network namespace",
                )
            })?;
            wrapping.wrap(sandbox.iter().copied().chain(NO_NETWORK.into_iter().filter(|_| !reachable)));
        }
        if let Some(load) = condition.load {
            need(cfg!(unix), "it needs signals and a POSIX shell")?;
            if load == Load::Busy {
                let spinners = SPINNERS_A_CORE * std::thread::available_parallelism().map_or(1, usize::from);
                let start = format!("p=; for i in $(seq {spinners}); do (while :; do :; done) & p=\"$p $!\"; done");
                wrapping.wrap(["sh", "-c", &format!("{start}; trap 'kill $p' EXIT INT; \"$@\""), "busy"]);
            }
        }
        if let Some(time) = &condition.clock {
            need(which::which("faketime").is_ok(), "libfaketime's faketime program is not installed")?;
            // With false file times, build tools would rebuild; with a false monotonic clock, timers would hang.
            wrapping.set("NO_FAKE_STAT", "1");
            wrapping.set("FAKETIME_DONT_FAKE_MONOTONIC", "1");
            wrapping.wrap(["faketime", "-f", &format!("@{time}")]);
        }
        Ok(wrapping)
    }

    /// As [`wrapping`](Self::wrapping), with the pauses and second runs too, for a command that stands by itself.
    pub fn pasteable_wrapping(&self, condition: &Condition) -> Result<Wrapping, Unsupported> {
        let mut wrapping = self.wrapping(condition)?;
        let inner = std::mem::take(&mut wrapping.wrapper);
        if let Some(seconds) = condition.hang_seconds {
            wrapping.wrap(["timeout", &seconds.to_string()]);
        }
        match condition.twice {
            Some(Twice::InARow | Twice::Apart) => wrapping.wrap(["sh", "-c", r#""$@" && "$@""#, "twice"]),
            Some(Twice::AtOnce) => wrapping.wrap(["sh", "-c", r#""$@" & "$@"; s=$?; wait $! && exit $s"#, "both"]),
            Some(Twice::InOneProcess) | None => {}
        }
        if let Some(Load::Pauses(pause, run)) = condition.load {
            let [pause, run] = [pause, run].map(|milliseconds| f64::from(milliseconds) / 1000.0);
            let script = format!(
                "{STOP_DESCENDANTS}; set -m; \"$@\" </dev/null & p=$!; set +m; trap \"kill -9 -$p \\$s\" INT; \
                 while kill -0 $p 2>/dev/null; do s=; kill -STOP -$p; stop $p; sleep {pause}; kill -CONT $s -$p; \
                 sleep {run}; done 2>/dev/null; wait $p"
            );
            wrapping.wrap(["bash", "-c", &script, "paused"]);
        }
        wrapping.wrapper.extend(inner);
        Ok(wrapping)
    }

    pub fn has_locale(&self, name: &str) -> bool {
        !matches!(self.locale(name), Locale::Missing)
    }

    fn locale(&self, name: &str) -> Locale {
        let mut known = self.locales.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(name.into()).or_insert_with(|| self.find_locale(name)).clone()
    }

    fn find_locale(&self, name: &str) -> Locale {
        let squeezed = |name: &str| name.to_lowercase().replace('-', "");
        let installed = Command::new("locale").arg("-a").output().map(|output| output.stdout).unwrap_or_default();
        if String::from_utf8_lossy(&installed).lines().any(|line| squeezed(line) == squeezed(name)) {
            return Locale::Installed;
        }
        let Some((language, encoding)) = name.split_once('.').filter(|_| LOCALES.contains(&name)) else {
            return Locale::Missing;
        };
        let Ok(all) = write::folder(&self.state, LOCALE_FOLDER) else { return Locale::Missing };
        let folder = all.join(name);
        let build = || {
            let building = tempfile::tempdir_in(&all).ok()?;
            succeeds(Command::new("localedef").args(["-i", language, "-f", encoding]).arg(building.path()))
                .then_some(())?;
            std::fs::rename(building.path(), &folder).ok()
        };
        let is_built = folder.exists() || build().is_some();
        if is_built { Locale::Built } else { Locale::Missing }
    }

    /// The way in which this user may make a network namespace: directly, or inside a user namespace.
    fn sandbox(&self) -> Option<&'static [&'static str]> {
        let ways: [&[&str]; 2] = [&["unshare"], &["unshare", "--map-current-user", "--keep-caps"]];
        let works = |way: &&[&str]| succeeds(Command::new(way[0]).args(&way[1..]).args(NO_NETWORK).arg("true"));
        *self.sandbox.get_or_init(|| ways.into_iter().find(works))
    }
}

/// A Bash function that stops the descendants of a process, whatever their groups, and adds their ids to `s`.
const STOP_DESCENDANTS: &str = "stop() { local f c l; for f in /proc/$1/task/*/children; do l=; read -r l <$f; \
                                for c in $l; do kill -STOP $c; s=\"$c $s\"; stop $c; done; done; }";
const NO_NETWORK: [&str; 5] = ["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "offline"];

fn succeeds(command: &mut Command) -> bool {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}
