//! Plugins that are Rust libraries: built with cargo as their authors would, then loaded.

#[path = "../support/fixtures.rs"]
mod fixtures;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::{env, fs};

use flakehost as _;
use flakehost_host::loader;
use flakehost_plugin::drive::{self, Command, Request, Want};
use flakehost_plugin::launch::{Failed, Question};
use flakehost_plugin::{Failure, Hook, Input, Plugin, Registration, Settings, TestId, kit};

use crate::support::{Done, FLAKEHOST, Project, repository};

/// Runs cargo on a plugin's crate, and gives the path of its library. The crates share a target folder and the
/// workspace's lock file, so their dependencies are built once, and with no network.
fn cargo(project: &Project, folder: &str, name: &str, subcommands: &[&str]) -> String {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    fs::copy(repository().join("Cargo.lock"), project.path(folder).join("Cargo.lock")).unwrap();
    for subcommand in subcommands {
        let mut cargo = project.command(env!("CARGO"));
        cargo.current_dir(project.path(folder)).args([subcommand, "--offline"]).env("CARGO_TARGET_DIR", &target);
        let done = Done::of(cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("INSTA_UPDATE", "no")).expect(0);
        assert!(!done.stderr.contains("warning"), "{}", done.stderr);
    }
    let file = format!("debug/{DLL_PREFIX}flakehost_plugin_{}{DLL_SUFFIX}", name.replace('-', "_"));
    target.join(file).to_str().unwrap().to_owned()
}

fn new_plugin(arguments: &[&str]) -> Project {
    let project = Project::new();
    // A crate made inside someone's workspace must not try to join it.
    project.write("Cargo.toml", "[workspace]\n");
    project.flakehost(&[&["plugin", "new", "--sdk", repository().to_str().unwrap()], arguments].concat()).expect(0);
    project
}

#[test]
fn a_new_parser_passes_its_tests_and_loads() {
    let project = new_plugin(&["my-rig"]);
    let library = cargo(&project, "my-rig", "my-rig", &["test", "build"]);
    project.flakehost(&["plugin", "check", &library, "my-rig/fixtures/sample.log"]).expect(0);
    let parsed = project.flakehost(&["--plugin", &library, "parse", "--json", "my-rig/fixtures/sample.log"]).json();
    assert_eq!(parsed["tests"][1]["id"], "cart/total");
    assert_eq!(parsed["tests"][1]["message"], "3 is not 4");
}

#[test]
fn a_new_classifier_passes_its_tests_and_beats_the_built_in() {
    let project = new_plugin(&["my-causes", "--classifier"]);
    let library = cargo(&project, "my-causes", "my-causes", &["test", "build"]);
    project.flakehost(&["plugin", "check", &library, "my-causes/fixtures/sample.log"]).expect(0);
    project.write("job.log", "curl: (7) Connection refused: the sandbox is busy\n");
    let parsed = project.flakehost(&["--plugin", &library, "parse", "--json", "job.log"]).json();
    assert_eq!(parsed["cause"]["category"], "external-service");
}

#[test]
fn a_panic_in_a_library_is_named_keeps_the_output_and_is_never_green() {
    let project = new_plugin(&["brittle"]);
    let fragile = "assert!(!input.text.contains(\"boom\"), \"it broke\"); let mut results";
    project.write("brittle/src/lib.rs", project.read("brittle/src/lib.rs").replace("let mut results", fragile));
    let library = cargo(&project, "brittle", "brittle", &["build"]);
    project.write("suite.sh", "echo '[brittle] PASS boom'; echo '[brittle] finished in 1s'");
    let done = project.flakehost(&["--plugin", &library, "run", "-n", "2", "--", "sh", "suite.sh"]);
    let done = done.expect(2).says("plugin `brittle` failed: it broke").says("0 green");
    let kept = done.stderr.split_whitespace().find(|word| word.ends_with(".log")).expect("the error names the log");
    assert!(project.read(kept).starts_with("[brittle] PASS boom"));
}

#[test]
fn the_example_reads_and_drives_bats() {
    let project = Project::copy_of("examples/bats-plugin");
    project.write("Cargo.toml", project.read("Cargo.toml").replace("../..", repository().to_str().unwrap()));
    let library = cargo(&project, ".", "bats", &["test", "build"]);
    project.sh(&format!("flakehost plugin check '{library}' fixtures/*")).expect(0);
    project.flakehost(&["plugin", "install", &library]).expect(0);
    let done = project.sh("cd suite && flakehost run -n 4 --json -- bats test").expect(3);
    assert_eq!(done.verdicts(), ["adds an item (twice) [a+b] flaky"]);
    let repro = done.json()["tests"][0]["repro"].as_str().unwrap().to_owned();
    let rerun = project.sh(&format!("cd suite && {repro}"));
    assert!(rerun.stdout.starts_with("1..1\nnot ok 1 adds an item (twice) [a+b]"), "{}", rerun.stdout);
}

/// Builds tests/support/any_built_in.rs, for which everything else is built already.
fn any_built_in() -> Box<dyn Plugin> {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--offline", "--workspace", "--example", "any_built_in"]);
    // Cargo gives these to a test, and some build scripts run again when they see them change.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    Done::of(&mut cargo).expect(0);
    let target = Path::new(FLAKEHOST).ancestors().nth(2).unwrap();
    loader::load(&target.join(format!("debug/examples/{DLL_PREFIX}any_built_in{DLL_SUFFIX}"))).unwrap()
}

#[test]
fn every_built_in_answers_the_same_as_a_library() {
    let (mut library, fixtures) = (any_built_in(), fixtures::all());
    let be = |name: &str| Settings::from_iter([("be".into(), name.into())]);
    assert_eq!(library.configure(&be("nothing")), Err("no such built-in".into()));
    for built_in in Registration::all() {
        let info = built_in.info();
        library.configure(&be(&info.name)).unwrap();
        assert_eq!(library.info(), info);
        let mut ids: Vec<TestId> = Vec::new();
        for fixture in fixtures.iter().filter(|fixture| fixture.owner == info.name) {
            let input = Input::new(&fixture.raw);
            let parsed = built_in.parse(&input);
            assert_eq!(library.parse(&input), parsed, "{}", fixture.label);
            ids.extend(parsed.tests.first().map(|test| test.id.clone()));
            if info.has(Hook::Parse) {
                assert_eq!(kit::snapshot(&*library, &fixture.path), kit::snapshot(&*built_in, &fixture.path));
            }
        }
        for fixture in fixtures.iter().filter(|_| info.has(Hook::Classify)) {
            for failure in [Failure::test(&fixture.raw), Failure::job(&fixture.raw)] {
                assert_eq!(library.classify(&failure), built_in.classify(&failure), "{}", fixture.label);
            }
        }
        for wants in [vec![], vec![Want::Only(ids.clone())], vec![Want::Shuffled(7), Want::Repeat(2)], vec![Want::List]]
        {
            let request = Request::new(Command::default(), wants);
            assert_eq!(library.drive(&request), built_in.drive(&request), "{}", info.name);
        }
        let (command, mut project) = (Command::new([&info.name]), drive::Project::default());
        project.files = info.reads;
        assert_eq!(library.recognize(&command), built_in.recognize(&command));
        assert_eq!(library.suggest(&project), built_in.suggest(&project));
        assert_eq!(library.skip_snippet(&ids), built_in.skip_snippet(&ids));
        assert_eq!(library.reach(&Default::default()), built_in.reach(&Default::default()));
        for mut question in [["uv", "run", "t"], ["npm", "run", "t"], ["turbo", "run", "t"]].map(Question::new) {
            question.project.texts.insert("package.json".into(), r#"{"scripts": {"t": "a", "postt": "b"}}"#.into());
            assert_eq!(library.launch(&question), built_in.launch(&question));
        }
        let failed = Failed::new(vec![Command::new(["make"])], 2, "make: *** [test] Error 1");
        assert_eq!(library.inner_exit(&failed), built_in.inner_exit(&failed));
        let replay = Input::log("Cached:    1 cached, 1 total");
        assert_eq!(library.replayed(&replay), built_in.replayed(&replay));
    }
}
