//! Task runners, whose commands are out of sight, and the caches from which some of them replay old results.

use flakehost_plugin::drive::{EnvEdit, EnvMode};
use flakehost_plugin::launch::{Launcher, Question, Starts};
use flakehost_plugin::{patterns, text};

const PROGRAMS: [&str; 13] = [
    "tox",
    "nox",
    "hatch",
    "invoke",
    "just",
    "task",
    "turbo",
    "nx",
    "lerna",
    "concurrently",
    "npm-run-all",
    "run-s",
    "run-p",
];

/// A cache of task results.
struct Cache {
    programs: &'static [&'static str],
    /// Files that show a project to use it.
    files: &'static [&'static str],
    /// When `true`, this has every task run. Turborepo's outranks its `--cache` flag and `TURBO_CACHE`.
    bypass: &'static str,
}

const CACHES: [Cache; 2] = [
    Cache { programs: &["turbo"], files: &["turbo.json", "turbo.jsonc"], bypass: "TURBO_FORCE" },
    Cache { programs: &["nx", "lerna"], files: &["nx.json", "lerna.json"], bypass: "NX_SKIP_NX_CACHE" },
];

patterns! {
    /// `api:test: cache hit, replaying logs 9ec21c3a81dd4b42`, or the summary's `Cached:    1 cached, 2 total`
    TURBO_REPLAY = r"cache hit(?: \([a-z ]+\))?, (?:replaying|suppressing) (?:logs|output)|Cached: +[1-9][0-9]* cached, [0-9]+ total";
    /// `> nx run api:test  [local cache]`, or the summary's `Nx read the output from the cache instead of running …`
    NX_REPLAY = r"  \[(?:local cache|remote cache|existing outputs match the cache, left as is)\]|Nx read the output from the cache instead";
}

pub fn files() -> Vec<&'static str> {
    CACHES.iter().flat_map(|cache| cache.files).copied().collect()
}

pub fn launch(question: &Question) -> Option<Launcher> {
    PROGRAMS.contains(&question.program()).then(|| Launcher::new(Starts::Tasks))
}

/// The variables that switch off each cache that the command may reach.
pub fn without_cache(question: &Question) -> Vec<EnvEdit> {
    let is_used = |cache: &&Cache| {
        cache.programs.contains(&question.program()) || cache.files.iter().any(|file| question.project.has(file))
    };
    CACHES.iter().filter(is_used).map(|cache| EnvEdit::new(cache.bypass, EnvMode::Set, "true")).collect()
}

pub fn replayed(output: &str) -> bool {
    text::lines_with(output, "cache").any(|line| TURBO_REPLAY.is_match(line) || NX_REPLAY.is_match(line))
}
