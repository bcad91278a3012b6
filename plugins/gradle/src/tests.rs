//! Snapshots of the fixtures, and the commands that drive a run.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Gradle, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&Gradle, "fixtures");
}

fn only(command: &str, id: &str) -> Request {
    Request::new(Command::new(command.split(' ')), vec![Want::Only(vec![id.into()])])
}

#[test]
fn selection_replaces_the_users() {
    let mut request = only("./gradlew test --tests Old -x publish", "Cart > Offline > syncs(int) > [1] it's");
    let script = Gradle.drive(&request).unwrap().files.into_values().next().unwrap();
    assert!(script.starts_with("def plan = [filters: ['Cart$Offline.syncs', '*.Cart$Offline.syncs'],"), "{script}");
    request.for_people = true;
    assert_eq!(Gradle.drive(&request).unwrap().argv.join(" "), "./gradlew test -x publish --tests Cart$Offline.syncs");
}

#[test]
fn it_refuses_to_publish_after_a_few_tests_or_to_guess_a_class() {
    assert!(Gradle.drive(&only("gradle test publish", "Cart > adds")).is_err());
    assert!(Gradle.drive(&only("gradle test", "A shopping cart > adds")).is_err());
}

#[test]
fn executors_and_kotlin_targets_do_not_change_ids() {
    let log = "Gradle Test Executor 1 > Cart > adds() FAILED\nGradle Test Executor 2 > Cart > adds() PASSED\n\
               shop.Cart.ships[js] FAILED\nBUILD FAILED in 1s\n";
    let tests = Gradle.parse(&Input::log(log)).tests;
    let found: Vec<_> = tests.iter().map(|test| (test.id.as_str(), test.attempts.len())).collect();
    assert_eq!(found, [("Cart > adds", 2), ("Cart > ships[js]", 1)]);
}

#[test]
fn a_test_task_that_never_began_means_an_early_stop() {
    let log = "flakehost: will run :test\nflakehost: will run :it\n> Task :test FAILED\nBUILD FAILED in 1s\n";
    assert_eq!(Gradle.parse(&Input::log(log)).ending, flakehost_plugin::Ending::StoppedEarly);
}

#[test]
fn a_failed_build_that_did_not_run_the_init_script_may_have_left_tasks() {
    let mut input =
        Input::log("Reusing configuration cache.\n> Task :test\nCart > adds() FAILED\nBUILD FAILED in 1s\n");
    assert_eq!(Gradle.parse(&input).ending, flakehost_plugin::Ending::Finished);
    input.dir = Some("/home/dev/project".into());
    assert_eq!(Gradle.parse(&input).ending, flakehost_plugin::Ending::StoppedEarly);
}

#[test]
fn a_test_task_that_was_up_to_date_is_cached() {
    let is_cached = |task| Gradle.parse(&Input::log(&format!("> Task {task}\nBUILD SUCCESSFUL in 1s\n"))).cached;
    assert_eq!(
        [":app:test FROM-CACHE", ":test UP-TO-DATE", ":compileTestJava UP-TO-DATE"].map(is_cached),
        [true, true, false]
    );
}
