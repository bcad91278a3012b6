//! Runs what a plugin's `drive` asks for, with the real harness, and reads the result as the host does.

use std::{env, fs};

use flakehost_plugin::drive::{Command, EnvMode, Request, Want};
use flakehost_plugin::{Input, Parsed, Plugin, TestId};

use crate::support::{Done, Project};

pub fn ids(ids: &[&str]) -> Vec<TestId> {
    ids.iter().map(|&id| id.into()).collect()
}

pub fn request(command: &str, wants: Vec<Want>) -> Request {
    Request::new(Command::new(command.split_whitespace()), wants)
}

pub fn steer(project: &Project, plugin: &dyn Plugin, mut request: Request) -> Parsed {
    let scratch = tempfile::tempdir().unwrap();
    request.scratch = scratch.path().to_str().unwrap().into();
    let invocation = plugin.drive(&request).unwrap();
    for (name, text) in &invocation.files {
        let path = scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut command = project.command("sh");
    command.args(["-c", "exec \"$@\" 2>&1", "sh"]).args(&invocation.argv);
    for edit in &invocation.env {
        let rest = env::var(&edit.name).ok().filter(|_| edit.mode == EnvMode::PrependPath);
        command.env(&edit.name, rest.map_or(edit.value.clone(), |rest| format!("{}:{rest}", edit.value)));
    }
    let output = Done::of(&mut command).stdout;
    println!("{:?}\n{output}", invocation.argv);
    let mut console = Input::log(&output);
    console.dir = project.dir().to_str().map(String::from);
    let mut parsed = plugin.parse(&console);
    if let Some(report) = invocation.reports.iter().find_map(|name| fs::read_to_string(scratch.path().join(name)).ok())
    {
        let report = plugin.parse(&Input::new(&report));
        (parsed.tests, parsed.ending) = (report.tests, parsed.ending.max(report.ending));
    }
    parsed
}

/// Each test in order, as its id and the outcomes of its attempts.
pub fn outcomes(parsed: &Parsed) -> Vec<String> {
    let line = |test: &flakehost_plugin::Test| {
        let attempts: Vec<&str> = test.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect();
        format!("{} {}", test.id, attempts.join(","))
    };
    parsed.tests.iter().map(line).collect()
}

pub fn order(parsed: &Parsed) -> Vec<TestId> {
    parsed.tests.iter().map(|test| test.id.clone()).collect()
}
