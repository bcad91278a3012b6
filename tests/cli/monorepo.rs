//! Namesakes in two packages are two tests, and one command runs every suite.

#![cfg(unix)]

use crate::support::Project;

const CONFIG: &str =
    "[suite.api]\ndir = 'packages/api'\ncommand = 'sh t.sh'\n[suite.web]\ndir = 'packages/web'\ncommand = 'sh t.sh'\n";

/// The test `loads` passes in `api`, and fails in `web`.
fn project() -> Project {
    let project = Project::new();
    for (name, result) in [("api", "echo ok 1 loads"), ("web", "echo not ok 1 loads; exit 1")] {
        project.write(&format!("packages/{name}/package.json"), format!(r#"{{"name": "{name}", "version": "1.0.0"}}"#));
        project.write(&format!("packages/{name}/t.sh"), format!("echo TAP version 13; echo 1..1; {result}"));
    }
    project.write(".flake.toml", CONFIG).commit();
    project
}

fn report(failure: &str) -> String {
    format!("<testsuite><testcase classname='index' name='loads'>{failure}</testcase></testsuite>")
}

#[test]
fn a_report_has_the_package_that_it_lies_in_or_was_copied_from() {
    let project = project();
    project
        .write("packages/api/out/junit.xml", report(""))
        .write("artifacts/shard-2/packages/web/junit.xml", report("<failure/>"));
    assert_eq!(
        project.flakehost(&["analyze", "**/junit.xml", "--json"]).expect(1).verdicts(),
        ["./packages/web: index::loads broken"]
    );
}

#[test]
fn reports_of_two_modules_keep_their_ids_and_are_not_compared() {
    let project = Project::new();
    project.write("a/pom.xml", "").write("a/target/TEST-a.xml", report(""));
    project.write("b/pom.xml", "").write("b/target/TEST-a.xml", report("<failure/>"));
    assert_eq!(
        project.flakehost(&["analyze", "*/target/*.xml", "--json"]).expect(1).verdicts(),
        ["index::loads broken"]
    );
}

#[test]
fn a_ci_log_has_the_packages_of_its_launchers_tags() {
    let stream = |name: &str, result: &str| {
        ["cache miss, executing 1", "TAP version 13", "1..1", result].map(|line| format!("{name}:test: {line}\n"))
    };
    let lines = stream("api", "ok 1 loads").into_iter().zip(stream("web", "not ok 1 loads"));
    let project = project();
    project.write("ci.log", lines.flat_map(|(api, web)| [api, web]).collect::<String>());
    let parsed = project.flakehost(&["parse", "ci.log", "--json"]).json();
    let ids: Vec<_> = parsed["tests"].as_array().unwrap().iter().map(|test| test["id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["./packages/api: loads", "./packages/web: loads"]);
}

#[test]
fn every_suite_runs_with_one_report() {
    let project = project();
    let done = project.flakehost(&["run", "-n", "2", "--json"]).expect(1);
    assert_eq!(done.verdicts(), ["./packages/web: loads broken"]);
    assert_eq!((done.json()["summary"]["runs"].as_u64(), done.json()["summary"]["tests"].as_u64()), (Some(4), Some(2)));

    project.write(".flake.toml", format!("[run]\ncommand = 'sh packages/api/t.sh'\n{CONFIG}"));
    project.flakehost(&["gate"]).expect(0);
    project
        .flakehost(&["gate", "--all-suites", "--retries", "0"])
        .expect(1)
        .says("1 failed, 0 excused, 2 passed, in 3 runs");
}

#[test]
fn a_rule_holds_for_the_package_that_it_names_or_else_for_all() {
    let project = project();
    for (pattern, code) in
        [("./packages/api: loads", 1), ("./packages/web: loads", 0), ("loads", 0), ("packages/web/*", 0)]
    {
        project.write(".flake.toml", format!("{CONFIG}[[quarantine]]\ntest = '{pattern}'\nreason = 'slow'\n"));
        project.flakehost(&["gate", "--retries", "0"]).expect(code);
    }
}

#[test]
fn an_id_from_before_the_second_package_keeps_its_history() {
    let project = project();
    project
        .sh("mv packages/api ../api; flakehost run -n 1 --suite web --json; mv ../api packages")
        .expect(0)
        .says("\"loads\"");
    project.flakehost(&["run", "-n", "1", "--suite", "web"]).expect(1);
    let tests = &project.flakehost(&["analyze", "--json"]).json()["tests"];
    assert_eq!(
        (tests[0]["id"].as_str(), tests[0]["failures"].as_u64(), tests.get(1)),
        (Some("./packages/web: loads"), Some(2), None)
    );
}

#[test]
fn never_flaky_holds_where_a_launcher_hides_the_package() {
    let project = project();
    let once = "#!/bin/sh\necho TAP version 13; echo 1..1; [ -e $STATE/ran ] || { : >$STATE/ran; echo not ok 1 loads; exit 1; }; echo ok 1 loads";
    project.write("just", once).write(".flake.toml", "[[never_flaky]]\ntest = './packages/web: *'");
    project
        .sh("mv just $STATE; chmod +x $STATE/just; PATH=$STATE:$PATH flakehost gate -- just")
        .expect(1)
        .says("may be packages/web");
}
