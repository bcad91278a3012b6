//! Snapshots of the fixtures, and the commands that drive a run.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Minitest, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&Minitest, "fixtures");
}

fn driven(command: &str, wants: Vec<Want>) -> Result<Invocation, Unsupported> {
    Minitest.drive(&Request::new(Command::new(command.split(' ')), wants))
}

#[test]
fn selection_replaces_the_users() {
    let invocation = driven("bin/rails test test/a_test.rb:9 -n old -b", vec![Want::Only(vec!["A#test_a `b`".into()])]);
    assert_eq!(
        invocation.unwrap().argv[2..],
        ["test/a_test.rb", "-b", r"--name=/^(?:A#test_a\W\x60b\x60)\W*$/", "--verbose"]
    );
}

#[test]
fn rake_is_steered_by_a_variable() {
    assert_eq!(driven("rake test", vec![Want::Shuffled(4)]).unwrap().env[0].value, "--seed=4 --verbose");
    assert!(driven("rake test", vec![Want::RandomSeed(4)]).is_err());
}
