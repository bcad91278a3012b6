//! What .flake.toml can say about plugins, and what `plugin new` refuses.

use serde_json::json;

use crate::support::{Project, repository};

const RIG: &str = r#"
[[parser]]
name = "rig"
passed = '^GOOD (?<id>\S+)$'
failed = '^BAD (?<id>\S+): (?<message>.*)'
finished = '^rig: done$'

[[cause]]
category = "sandbox"
pattern = 'Connection refused$'
hint = "It restarts on the hour."
"#;

const LOG: &str = "GOOD adds\nBAD pays: ConnectionRefusedError: Connection refused\nrig: done\n";

fn project(config: &str) -> Project {
    let project = Project::new();
    project.write(".flake.toml", config).write("run.log", LOG);
    project
}

#[test]
fn a_parser_and_a_cause_need_no_code_however_the_log_was_saved() {
    let project = project(RIG);
    let parsed = project.flakehost(&["parse", "run.log", "--json"]).json();
    assert_eq!(parsed["complete"], true);
    assert_eq!((&parsed["tests"][1]["id"], &parsed["tests"][1]["harness"]), (&json!("pays"), &json!("rig")));
    project.write("job.log", "curl: (7) Failed to connect: Connection refused\n");
    assert_eq!(project.flakehost(&["parse", "job.log", "--json"]).json()["cause"]["category"], "sandbox");

    project.write("run.log", format!("\u{feff}{}", LOG.replace('\n', "\x1b[0m\r\n")));
    assert_eq!(project.flakehost(&["parse", "run.log", "--json"]).json(), parsed);
    project.write("run.log", LOG.replace("rig: done\n", ""));
    assert_eq!(project.flakehost(&["parse", "run.log", "--json"]).json()["complete"], false);
    project.flakehost(&["plugin", "list"]).expect(0).says("parse .flake.toml");
}

#[test]
fn a_declared_parser_beats_a_built_in() {
    let project = project(
        "[[parser]]\nname = 'mine'\nfailed = '^not ok \\d+ - (?<id>\\w+)'\npassed = '^ok \\d+ - (?<id>\\w+)'\nfinished = '^1\\.\\.'",
    );
    project.write("run.log", "TAP version 13\nok 1 - adds at 10:02\nnot ok 2 - pays at 10:03\n1..2\n");
    let parsed = project.flakehost(&["parse", "run.log", "--json"]).json();
    let ids: Vec<_> = parsed["tests"].as_array().unwrap().iter().map(|test| &test["id"]).collect();
    assert_eq!(ids, ["adds", "pays"]);
    assert_eq!(parsed["complete"], true);
}

#[test]
fn a_wrong_table_is_an_error_with_its_line() {
    let wrong = [
        ("'^rig: done$'", "'^rig: (done'", "line 6", "unclosed group"),
        ("'Connection refused$'", "'[a'", "line 10", "unclosed character class"),
        ("'Connection refused$'", "'x*'", "line 10", "matches every line"),
        (r"GOOD (?<id>\S+)", r"GOOD (\S+)", "line 4", "(?<id>"),
        ("(?<message>", "(?<mesage>", "line 5", "`mesage`"),
        ("\"rig\"", "\"my rig\"", "line 3", "lower-case letters"),
        ("\"sandbox\"", "\"\"", "line 9", "a category"),
        ("finished =", "finishd =", "6", "finished"),
    ];
    for (right, typo, line, complaint) in wrong {
        project(&RIG.replace(right, typo)).flakehost(&["parse", "run.log"]).expect(2).says(line).says(complaint);
    }
    project("[[parser]]\nname = 'rig'").flakehost(&["parse", "run.log"]).expect(2).says("`passed` or `failed`");
}

#[test]
fn plugins_are_required_disabled_and_configured_by_name() {
    let parse = |config: &str| project(&format!("{config}\n{RIG}")).flakehost(&["parse", "run.log", "--json"]);
    parse("[plugins]\nrequire = ['junit', 'rig']").expect(0).says(r#""harness": "rig""#);
    parse("[plugins]\nrequire = ['juint']").expect(2).says("Did you mean `junit`?");
    parse("[plugins]\ndisable = ['juint']").expect(2).says("Did you mean `junit`?");
    parse("[plugins]\nrequire = ['junit']\ndisable = ['junit']").expect(2).says("both requires and disables");
    parse("[plugins.settings.junit]\ndepth = 1").expect(2).says("no setting `depth`");
    assert_eq!(parse("[plugins]\ndisable = ['rig']").json()["tests"], json!([]));

    let renamed = RIG.replace("\"rig\"", "\"junit\"");
    project(&renamed).flakehost(&["parse", "run.log"]).expect(2).says("two plugins are named `junit`");
}

#[test]
fn plugin_new_overwrites_nothing_and_checks_its_arguments() {
    let (project, sdk) = (Project::new(), repository());
    let new = |name: &str, sdk: &str| project.flakehost(&["plugin", "new", name, "--sdk", sdk]);
    new("../up", sdk.to_str().unwrap()).expect(2).says("lower-case letters");
    new("junit", sdk.to_str().unwrap()).expect(2).says("built-in");
    new("mine", ".").expect(2).says("is not a checkout of flakehost");
    assert!(!project.path("mine").exists());
    new("mine", "https://example.com/flakehost.git").expect(0);
    assert!(project.read("mine/Cargo.toml").contains(r#"{ git = "https://example.com/flakehost.git" }"#));
    new("mine", sdk.to_str().unwrap()).expect(2).says("already exists");
    assert!(project.read("mine/Cargo.toml").contains("git ="));
}
