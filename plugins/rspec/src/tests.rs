//! Snapshots of real output, and the commands that drive a run.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&RSpec, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&RSpec, "fixtures");
}

#[test]
fn the_sum_of_parallel_processes_is_not_counted_again() {
    let log = "Finished in 1 second\n2 examples, 0 failures\n".repeat(2) + "\n4 examples, 0 failures\n";
    assert_eq!(RSpec.parse(&Input::log(&log)).totals.unwrap().passed, 4);
}

fn request(command: &str, wants: Vec<Want>) -> Request {
    let mut request = Request::new(Command::new(command.split_whitespace()), wants);
    request.scratch = "/my tmp".into();
    request
}

#[test]
fn selection_replaces_the_users_and_keeps_their_flags() {
    let only = Want::Only(vec!["spec/a_spec.rb::A::B it's #{x}".into()]);
    let mut request = request("bundle exec rspec -I lib spec/old:3 -e old --tag db", vec![only]);
    let invocation = RSpec.drive(&request).unwrap();
    assert_eq!(invocation.argv[3..].join(" "), "-I lib --tag db spec/a_spec.rb --require /my tmp/flakehost_rspec.rb");
    assert!(invocation.files["flakehost_rspec.rb"].contains(r"tests: ['spec/a_spec.rb::A::B it\'s #{x}']"));

    request.for_people = true;
    let invocation = RSpec.drive(&request).unwrap();
    assert_eq!(invocation.argv.last().unwrap(), r"^\W*A::B\Wit's\W\#\{x\}\W*$");
    assert!(invocation.files.is_empty());
}

#[test]
fn a_rake_task_is_steered_by_one_variable() {
    let invocation = RSpec.drive(&request("rake spec", vec![Want::Shuffled(3)])).unwrap();
    assert_eq!(invocation.argv, ["rake", "spec"]);
    assert_eq!(invocation.env[0].value, "--order rand:3 --require '/my tmp/flakehost_rspec.rb'");
}

#[test]
fn ruby_has_no_hash_seed() {
    assert!(RSpec.drive(&request("rspec", vec![Want::HashSeed(1)])).is_err());
}
