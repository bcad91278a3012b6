//! A throwaway project in which the end-to-end tests run the real binary.

#![allow(dead_code, reason = "each test binary uses a part of this")]

pub mod shop;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const FLAKEHOST: &str = env!("CARGO_BIN_EXE_flakehost");

/// The root of this repository.
pub fn repository() -> PathBuf {
    dunce::canonicalize(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap()
}

/// Where scripts/install-runners put the real runners.
pub fn tools() -> PathBuf {
    env::var_os("FLAKEHOST_TOOLS").expect("live tests are run by scripts/live-tests").into()
}

pub struct Project {
    temp: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { temp: tempfile::Builder::new().prefix("project").tempdir().unwrap(), env: Vec::new() };
        fs::create_dir(project.dir()).unwrap();
        fs::create_dir(project.outside("state")).unwrap();
        project
    }

    /// A copy of a folder of this repository.
    pub fn copy_of(folder: &str) -> Self {
        let (project, source) = (Self::new(), repository().join(folder));
        let entries = walkdir::WalkDir::new(&source).into_iter();
        for entry in entries.filter_entry(|e| e.file_name() != "target" && e.file_name() != ".flake") {
            let entry = entry.unwrap();
            let copy = project.dir().join(entry.path().strip_prefix(&source).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy).unwrap();
            } else {
                fs::copy(entry.path(), copy).unwrap();
            }
        }
        project
    }

    pub fn dir(&self) -> PathBuf {
        self.outside("work")
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.dir().join(file)
    }

    /// A path beside the project. Planted flakes keep their counters in `state`, which commands get as `$STATE`.
    pub fn outside(&self, name: &str) -> PathBuf {
        dunce::canonicalize(self.temp.path()).unwrap().join(name)
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Has pytest load none of its installed plugins, which saves a fifth of each start.
    pub fn bare_pytest(self) -> Self {
        self.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    /// Makes the installed JavaScript runners the project's own.
    #[cfg(unix)]
    pub fn link_node_modules(&self) -> &Self {
        std::os::unix::fs::symlink(tools().join("node/node_modules"), self.path("node_modules")).unwrap();
        self
    }

    /// Commits everything, in a new repository if need be, and returns the commit.
    pub fn commit(&self) -> String {
        let script = "git init -q -b main 2>/dev/null; git add -A && git commit -q --allow-empty -m change && git rev-parse HEAD";
        self.sh(script).expect(0).stdout.trim().to_owned()
    }

    /// A command in the project, cut off from the CI, tokens and settings of whoever runs the tests. The GitHub API's
    /// address is a closed loopback port until a test sets its own.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let foreign = ["GITHUB_", "GH_", "GIT_", "FLAKEHOST_", "NEXTEST", "CARGO_TARGET", "CARGO_BUILD", "CLICOLOR"];
        let ci = ["CI_", "GITLAB_", "BUILDKITE", "CIRCLE", "JENKINS_", "CHANGE_"];
        for name in inherited.filter(|name| foreign.iter().chain(&ci).any(|start| name.starts_with(start))) {
            command.env_remove(name);
        }
        let bin = Path::new(FLAKEHOST).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap_or_default();
        command.current_dir(self.dir()).env_remove("CI").env_remove("NO_COLOR").env_remove("RUST_BACKTRACE");
        command.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path))).unwrap());
        command.env("STATE", self.outside("state")).env("COLUMNS", "80");
        command.env("FLAKEHOST_CACHE", self.outside("cache")).env("FLAKEHOST_PLUGIN_DIR", self.outside("plugins"));
        command.env("GITHUB_API_URL", "http://127.0.0.1:1").env("GIT_CONFIG_GLOBAL", self.outside("gitconfig"));
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "tests").env(format!("GIT_{role}_EMAIL"), "tests@example.com");
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn flakehost(&self, args: &[&str]) -> Done {
        Done::of(self.command(FLAKEHOST).args(args))
    }

    /// Runs a shell script, with `flakehost` on its path.
    pub fn sh(&self, script: &str) -> Done {
        Done::of(self.command("sh").args(["-c", script]))
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Done {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the streams holds these words, however they are wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(squeeze(&all).contains(&squeeze(words)), "no {words:?} in:\n{all}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// The id and verdict of each test in a `run` or `analyze` document, sorted by id.
    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        let line = |test: &Value| format!("{} {}", test["id"].as_str().unwrap(), test["verdict"].as_str().unwrap());
        let mut lines: Vec<String> = self.json()["tests"].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    }
}
