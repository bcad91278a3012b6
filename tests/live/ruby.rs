//! RSpec and Minitest, run for real.

use flakehost_plugin::Plugin;
use flakehost_plugin::drive::Want;
use flakehost_plugin_minitest::Minitest;
use flakehost_plugin_rspec::RSpec;

use crate::driven::{self, ids, request};
use crate::support::{Done, Project};

const ADDS: &str = "spec/cart_spec.rb::Cart adds";
const TAX: &str = "spec/cart_spec.rb::Cart adds tax";
const SYNCS: &str = "spec/cart_spec.rb::Cart syncs (it's [1] + \"2\")";
const ONE_LINER: &str = "spec/cart_spec.rb::Cart when empty is expected to eq 0";
const SHARED: &str = "spec/cart_spec.rb::Cart when empty behaves like a total is positive";

fn specs() -> Project {
    Project::copy_of("plugins/rspec/suite")
}

fn rspec(wants: Vec<Want>) -> Vec<String> {
    driven::run(&specs(), &RSpec, request("rspec", wants))
}

#[test]
fn rspec_tells_flaky_from_broken() {
    for command in ["rspec", "make test"] {
        let done = specs().write("Makefile", "test:\n\trspec\n").sh(&format!("flakehost run -n 3 --json -- {command}"));
        assert_eq!(
            done.expect(1).verdicts(),
            [format!("{TAX} broken"), format!("{SYNCS} flaky"), format!("{SHARED} broken")]
        );
    }
}

#[test]
fn rspec_selects_orders_and_repeats() {
    let order = [SHARED, ADDS, ONE_LINER, SYNCS];
    assert_eq!(
        rspec(vec![Want::Sequence(ids(&order)), Want::Repeat(2)]),
        [
            format!("{SHARED}: failed failed"),
            format!("{ADDS}: passed passed"),
            format!("{ONE_LINER}: passed passed"),
            format!("{SYNCS}: failed passed"),
        ]
    );
    let reversed = rspec(vec![Want::Only(ids(&[ADDS, TAX])), Want::Reversed]);
    assert_eq!(reversed, [format!("{TAX}: failed"), format!("{ADDS}: passed")]);
    assert_eq!(rspec(vec![Want::List])[..2], [format!("{ADDS}: skipped"), format!("{TAX}: skipped")]);
    assert_ne!(rspec(vec![Want::Shuffled(1)]), rspec(vec![]));
}

#[test]
fn rspec_fixes_the_random_seed() {
    let project = specs();
    project.write(
        "spec/dice_spec.rb",
        "srand(1)\nRSpec.describe('Dice') { it('rolls') { expect(rand).to eq(Random.new(7).rand) } }",
    );
    let ran = driven::run(&project, &RSpec, request("rspec spec/dice_spec.rb", vec![Want::RandomSeed(7)]));
    assert_eq!(ran, ["spec/dice_spec.rb::Dice rolls: passed"]);
}

#[test]
fn rspec_retry_gives_attempts_unless_switched_off() {
    for (no_retries, attempts) in [(false, ["failed failed", "failed passed"]), (true, ["failed", "failed"])] {
        let project = specs();
        project.write("spec/retry.rb", "require 'rspec/retry'\nRSpec.configure { |c| c.default_retry_count = 2 }");
        let mut request = request("rspec -r retry", vec![Want::Only(ids(&[TAX, SYNCS]))]);
        request.no_retries = no_retries;
        assert_eq!(
            driven::run(&project, &RSpec, request),
            [format!("{TAX}: {}", attempts[0]), format!("{SYNCS}: {}", attempts[1])]
        );
    }
}

#[test]
fn rspec_commands_for_people_and_skip_snippets_work_when_pasted() {
    let project = specs();
    let mut request = request("rspec", vec![Want::Only(ids(&[ADDS, ONE_LINER, SYNCS]))]);
    request.for_people = true;
    Done::of(project.command("rspec").args(&RSpec.drive(&request).unwrap().argv[1..])).says("3 examples, 1 failure");

    let snippet = RSpec.skip_snippet(&ids(&[TAX, SYNCS, SHARED])).unwrap();
    project
        .write(&snippet.file, snippet.text)
        .sh("rspec -r spec_helper")
        .expect(0)
        .says("6 examples, 0 failures, 4 pending");
}

const STOCK: &str = "Stock#test_0001_syncs (it's [1] + a/b) #2";

#[test]
fn minitest_tells_flaky_from_broken_and_selects_exactly() {
    for command in ["ruby test/cart_test.rb", "rake test"] {
        let project = Project::copy_of("plugins/minitest/suite");
        let done = project.sh(&format!("flakehost run -n 3 --json -- {command}")).expect(1);
        assert_eq!(done.verdicts(), ["CartTest#test_adds_tax broken", &format!("{STOCK} flaky")]);

        let wants = vec![Want::Only(ids(&["CartTest#test_adds", STOCK])), Want::Shuffled(1)];
        let mut ran = driven::run(&project, &Minitest, request(command, wants));
        ran.sort();
        assert_eq!(ran, ["CartTest#test_adds: passed", &format!("{STOCK}: passed")]);
    }
}
