//! Runs a real harness the way one plugin says to, so that each want can be checked by itself.

use std::fs;

use flakehost_plugin::drive::{Command, Request, Want};
use flakehost_plugin::{Input, Plugin, TestId, text};

use crate::support::{Done, Project};

pub fn ids(ids: &[&str]) -> Vec<TestId> {
    ids.iter().map(|&id| id.into()).collect()
}

pub fn request(command: &str, wants: Vec<Want>) -> Request {
    Request::new(Command::new(shlex::split(command).unwrap()), wants)
}

/// Each test that ran or was listed, in order, as `id: outcome outcome…`.
pub fn run(project: &Project, plugin: &dyn Plugin, mut request: Request) -> Vec<String> {
    let scratch = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    request.scratch = scratch.path().to_str().unwrap().into();
    let invocation = plugin.drive(&request).unwrap();
    for (name, content) in &invocation.files {
        fs::write(scratch.path().join(name), content).unwrap();
    }
    let mut command = project.command(&invocation.argv[0]);
    let done =
        Done::of(command.args(&invocation.argv[1..]).envs(invocation.env.iter().map(|edit| (&edit.name, &edit.value))));
    // Shown when the test fails.
    println!("{}{}", done.stdout, done.stderr);
    let written = fs::read_dir(scratch.path()).unwrap().map(|entry| entry.unwrap().path());
    let report = written
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .find_map(|path| fs::read_to_string(path).ok());
    let log = || done.stdout.lines().map(|line| text::strip_escapes(line) + "\n").collect();
    let tests = plugin.parse(&Input::new(&report.unwrap_or_else(log))).tests;
    let outcomes =
        |test: &flakehost_plugin::Test| test.attempts.iter().map(|a| a.outcome.as_str()).collect::<Vec<_>>().join(" ");
    tests.iter().map(|test| format!("{}: {}", test.id, outcomes(test))).collect()
}
