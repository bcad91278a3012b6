//! Snapshots of the fixtures, and the commands that drive a run.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Surefire, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&Surefire, "fixtures");
}

fn driven(command: &str, wants: Vec<Want>) -> Result<String, Unsupported> {
    Surefire.drive(&Request::new(Command::new(command.split(' ')), wants)).map(|invocation| invocation.argv.join(" "))
}

#[test]
fn selection_replaces_the_users_and_parts_unit_from_integration_tests() {
    let only = Want::Only(vec!["a.BTest#c[0: x,y]".into(), "a.DIT#e".into(), "a.FTest".into()]);
    let command = driven("mvn -pl deploy -Dtest=Old verify", vec![only]).unwrap();
    assert!(command.starts_with("mvn -pl deploy verify -Dtest=a.BTest#c+c[*],a.FTest -Dit.test=a.DIT#e "), "{command}");
}

#[test]
fn a_build_that_publishes_is_never_made_to_pass() {
    assert!(driven("mvn deploy", vec![Want::Only(vec!["a.BTest#c".into()])]).is_err());
    assert!(!driven("mvn verify deploy", vec![]).unwrap().contains("failure.ignore"));
    assert!(driven("mvn verify", vec![]).unwrap().contains("failure.ignore"));
}

#[test]
fn a_row_that_passes_is_no_retry_of_one_that_failed() {
    let log = "a(b.C)  Time elapsed: 0 s  <<< FAILURE!\na(b.C)  Time elapsed: 0 s\n";
    assert!(Surefire.parse(&Input::log(log)).tests[0].ended_failed());
}
