//! What stands around a runner: which commands show their runner's result, which are the same, and caches of results.

#![cfg(unix)]

use flakehost as _;
use flakehost_core::judge::CommandShape::{self, LaterSteps, RunnerLast, Wrapped};
use flakehost_host::command::CommandLine;
use flakehost_host::process::Status;
use flakehost_host::read::Reader;
use flakehost_host::registry::{Origin, Registry};
use flakehost_host::suite::{Execution, RunRequest, Spec, Suite};
use flakehost_plugin::drive::Command;
use flakehost_plugin::launch::{Launcher, Question, Starts};
use flakehost_plugin::{Confidence, Hook, Info, Plugin};

use crate::support::Project;

/// The harness `./runner`, and the launcher `with-db`.
struct Own;

impl Plugin for Own {
    fn info(&self) -> Info {
        Info::new("own", "1").hooks([Hook::Drive, Hook::Launch]).reporting_flags(["-q", "-v", "-r=", "--tb="])
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["runner"]).is_some())
    }

    fn launch(&self, question: &Question) -> Launcher {
        if question.program() == "with-db" { Launcher::transparent(Starts::Command(1)) } else { Launcher::default() }
    }
}

fn project() -> Project {
    let project = Project::new();
    let scripts = r#"{"scripts": {"test": "runner", "after": "runner", "postafter": "lint", "loop": "npm run loop",
        "both": "runner b", "preboth": "runner a", "cached": "turbo run test"}}"#;
    project.write("package.json", scripts).write("runner", "#!/bin/sh\necho 1..1; echo not ok 1 a; exit 3\n");
    project.write("Makefile", "R = ./runner\ntest:\n\t$(R)\nnested:\n\t$(MAKE) test\nall: test\n\tlint\n");
    project.write("last.sh", "#!/bin/sh\nset -e\nif [ -d a ]; then cd a; fi\n. ./plain.env\nrunner \"$@\"\n");
    project.write("loop.sh", "#!/bin/sh\nfor part in a b\ndo\n  runner $part\ndone\n");
    project.write("unit.py", "").write("plain.env", "A=1\n").write("trap.env", "trap lint EXIT\n");
    project.sh("chmod +x runner *.sh").expect(0);
    project
}

fn with_suite<T>(project: &Project, command: &str, ask: impl FnOnce(&Suite) -> T) -> T {
    let mut registry = Registry::built_in().unwrap();
    registry.add(Box::new(Own), Origin::Config).unwrap();
    let spec = Spec { command: CommandLine::script(command), dir: project.path("."), ..Spec::default() };
    ask(&Suite::new(spec, Reader::new(&registry)).unwrap())
}

fn run(suite: &Suite) -> Execution {
    suite.execute(&suite.plain_plan().unwrap()).unwrap()
}

#[track_caller]
fn assert_shape(expected: CommandShape, commands: &[&str]) {
    let project = project();
    let shape = |command: &str| with_suite(&project, command, |suite| suite.shape().unwrap());
    let wrong: Vec<_> = commands.iter().map(|&c| (c, shape(c))).filter(|(_, shape)| *shape != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_runner_behind_known_launchers_is_last() {
    assert_shape(
        RunnerLast,
        &[
            "lint && A=1 runner tests/runner > log 2>&1",
            "server & runner",
            "timeout 5m xvfb-run -a env A=1 npm test",
            "bash -euo pipefail -c 'cd . && exec with-db runner'",
            "make nested",
            "./last.sh -q",
            "uv run --with pytest python -m pytest",
            "python3 -m unittest",
            "node --experimental-vm-modules node_modules/jest/bin/jest.js",
            "yarn vitest run",
            "bundle exec rspec",
            "cargo +nightly nextest run",
            "cargo test",
            "go test ./...",
            "php -d memory_limit=1G vendor/bin/phpunit",
        ],
    );
}

#[test]
fn a_runner_behind_anything_unknown_is_wrapped() {
    assert_shape(
        Wrapped,
        &[
            "./each runner",
            "./each go test ./...",
            "./each ./a_test --gtest_shuffle",
            "./each sh -c runner",
            "uv run ./each python -m unittest",
            "python each.py pytest",
            "ls | xargs runner",
            "$LAUNCH runner",
            "! runner",
            "runner &",
            "pnpm -r exec runner",
            "npm test --workspaces",
            "tox",
            "tox && runner",
            "make -C a test && runner",
            "python unit.py && runner",
            "./loop.sh --gtest_shuffle",
            "npm run cached",
            "npm run loop; runner",
            "for part in a b; do runner $part; done",
            "./loop.sh",
            "f() (runner); f",
            "trap lint EXIT; runner",
            ". ./trap.env; runner",
            ". ./missing.env; runner",
            "make -i test",
        ],
    );
}

#[test]
fn another_step_or_runner_is_seen_wherever_it_is() {
    let commands =
        ["runner | tee log", "runner; s=$?", "make all", "npm run after", "npm run both", "./last.sh && jest"];
    assert_shape(LaterSteps, &commands);
    assert!(with_suite(&project(), "./each runner && lint", |suite| suite.has_later_steps().unwrap()));
}

#[test]
fn the_runners_own_status_is_read_through_make() {
    let project = project();
    let status = |command| with_suite(&project, command, |suite| suite.runner_status(&run(suite)).unwrap());
    for command in ["./runner", "LC_ALL=C make test", "LC_ALL=C make nested"] {
        assert_eq!(status(command), Status::Exited(3), "{command}");
    }
    assert_eq!(status("make test 2>/dev/null"), Status::Exited(2));
    project.write("runner", "#!/bin/sh\nkill -KILL $$\n");
    assert_eq!(status("LC_ALL=C make test"), Status::Signalled(9));
}

#[test]
fn commands_are_the_same_when_they_differ_only_in_how_they_report() {
    let project = project();
    let key = |command: &str| {
        with_suite(&project, command, |suite| {
            let mut plan = suite.plain_plan().unwrap();
            plan.launch.argv = vec!["true".into()];
            suite.execute(&plan).unwrap().command_key
        })
    };
    let groups: &[&[&str]] = &[
        &["runner", "runner -qvv -rA --tb short --tb=no > log 2>&1", "set -o pipefail; runner 2>&1 | tee log"],
        &["runner a", "sh -c 'runner -q a'", "timeout 9 uv run python -m runner a", "npm test -- a", "runner a &>log"],
        &["A=1 B=2 runner", "B=2 env A=1 runner", "A=1 sh -c 'B=2 runner'"],
        &["API_TOKEN=9f8e7d6c5b runner", "API_TOKEN=1a2b3c4d5e runner"],
        &["A=2 B=2 runner"],
        &["A=1; runner"],
        &["cd a && runner"],
        &["runner -qx"],
        &["runner > log b"],
        &["runner < input"],
        &["runner $HOME"],
        &["python3.12 -m runner"],
        &["uv run --python 3.12 runner"],
        &["with-db runner"],
        &["docker run old sh -c runner"],
        &["docker run new sh -c runner"],
        &["make test", "make -s test"],
        &["make test MODE=new"],
    ];
    let mut seen = std::collections::HashMap::new();
    for group in groups {
        assert_eq!(seen.insert(key(group[0]), group[0]), None, "{}", group[0]);
        group.iter().for_each(|command| assert_eq!(key(command), key(group[0]), "{command}"));
    }
}

#[test]
fn a_cache_is_switched_off_and_a_replay_is_marked() {
    let project = project();
    let turbo = "#!/bin/sh\n[ \"$TURBO_FORCE$1\" = true ] && exec echo 'Cached:    0 cached, 1 total'\n\
        echo 'Cached:    1 cached, 1 total'\n";
    project.write("turbo", turbo).write("ci.sh", "#!/bin/sh\n./turbo\n").sh("chmod +x turbo ci.sh").expect(0);
    let is_cached = |command| with_suite(&project, command, |suite| run(suite).reading.sections[0].parsed.cached);
    assert!(!is_cached("./turbo") && !is_cached("./ci.sh"));
    assert!(is_cached("./turbo --force=false") && is_cached("./runner; ./turbo --force=false"));
    assert!(is_cached("echo | xargs ./turbo"));
    project.write("turbo.json", "{}");
    assert!(!is_cached("echo | xargs ./turbo"));
}

#[test]
fn a_selection_too_long_for_a_command_line_is_refused() {
    let tests = |count| (0..count).map(|n| format!("adds item number {n}").into()).collect();
    with_suite(&project(), "bats test", |suite| {
        assert!(suite.plan(&RunRequest::only(tests(3))).unwrap().is_ok());
        let refusal = suite.plan(&RunRequest::only(tests(10_000))).unwrap().err().unwrap();
        assert!(refusal.reason.contains("do not fit on a command line"), "{refusal}");
    });
}
