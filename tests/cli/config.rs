//! `.flake.toml`, and `flakehost init`.

#![cfg(unix)]

use crate::support::Project;

#[test]
fn a_mistake_is_shown_with_its_line_and_its_cure() {
    for (config, words) in [
        ("[run]\n\ncomand = 'x'", "line 3: unknown key `comand`. Did you mean `command`?"),
        ("[Run]", "Did you mean `run`?"),
        ("[exit]\nflakey = 0", "Did you mean `flaky`?"),
        ("[run]\nruns = 0", "line 2"),
        ("[run]\ntimeout = 'soon'", "line 2: `soon` is not a length of time"),
        ("[run]\ncommand = 'x", "line 2"),
        ("[run]\nreport = '../*.xml'", "leaves the project"),
        ("[run]\ndir = '/etc'", "leaves the project"),
        (
            "[[quarantine]]\ntest = 't'\nexpires = '01/02/2027'",
            "line 3: `01/02/2027` is not a date, or could be more than one",
        ),
        ("api_url = 'http://127.0.0.1:1'", "unknown key `api_url`"),
    ] {
        let project = Project::new();
        project.write(".flake.toml", config);
        project.flakehost(&["run"]).expect(2).says(".flake.toml").says(words);
    }
}

#[test]
fn a_link_cannot_lead_out_of_the_project() {
    let project = Project::new();
    project.write(".flake.toml", "[run]\ncommand = 'true'\ndir = 'link'\n").sh("ln -s ../state link").expect(0);
    project.flakehost(&["run"]).expect(2).says("leads out of the project");
}

#[test]
fn it_is_found_by_walking_up_and_flags_beat_it() {
    let project = Project::new();
    project
        .write(".flake.toml", "\u{feff}[run]\r\ncommand = ['sh', '-c', 'echo x >> count']\r\nruns = 3\r\n")
        .write("a/b/file", "");
    project.flakehost(&["run", "-C", "a/b"]).expect(0);
    project.flakehost(&["run", "-C", "a/b", "-n", "1"]).expect(0);
    assert_eq!(project.read("count"), "x\n".repeat(4));
    project.flakehost(&["-C", "a/b", "run", "--", "sh", "-c", "echo y >> count"]).expect(0);
    assert_eq!(project.read("a/b/count"), "y\n".repeat(3));
    assert_eq!(project.flakehost(&["analyze", "--json"]).json()["summary"]["runs"], 7);
}

#[test]
fn a_monorepo_picks_a_suite() {
    let project = Project::new();
    project
        .write(".flake.toml", "[run]\nruns = 2\n[suite.api]\ndir = 'api'\ncommand = 'echo x >> count'\n")
        .write("api/file", "");
    project.flakehost(&["diagnose", "a"]).expect(2).says("pick a --suite: api");
    project.flakehost(&["run", "--suite", "apy"]).expect(2).says("Did you mean `api`?");
    project.flakehost(&["run", "--suite", "api"]).expect(0);
    assert_eq!(project.read("api/count"), "x\nx\n");
}

#[test]
fn init_writes_a_config_that_works() {
    let project = Project::new();
    project.flakehost(&["init"]).expect(2).says("found no tests").says("flakehost init --");
    project
        .write("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n")
        .write("src/lib.rs", "#[test]\nfn passes() {}\n");
    project.write(".gitignore", "target").flakehost(&["init"]).expect(0).says("cargo test").says("flakehost run");
    project.flakehost(&["run", "-n", "1"]).expect(0).says("1 test: 0 flaky");
    project.flakehost(&["init"]).expect(2).says("--force");
    project.flakehost(&["init", "--force", "--", "make", "all tests"]).expect(0);
    assert!(project.read(".flake.toml").contains(r#"command = "make 'all tests'""#));
    assert_eq!(project.read(".gitignore"), "target\n.flake/\n");
}
