//! `cargo test` and nextest, run for real.

use flakehost_plugin::drive::Want;
use flakehost_plugin::{Ending, Plugin};
use flakehost_plugin_libtest::Libtest;
use flakehost_plugin_nextest::Nextest;

use crate::steer::{ids, order, outcomes, request, steer};
use crate::support::Project;

fn shop() -> Project {
    Project::copy_of("plugins/libtest/suite")
}

#[test]
fn run_tells_flaky_from_broken_under_cargo_test() {
    let project = shop();
    let verdicts = |command| project.sh(&format!("flakehost run -n 2 --json -- {command}")).expect(1).verdicts();
    assert_eq!(verdicts("cargo test -q --lib"), ["tests::flaky flaky", "tests::pay_refund broken"]);
    let all = ["src/lib.rs - add broken", "tests::flaky flaky", "tests::pay_refund broken"];
    assert_eq!(verdicts("cargo test --no-fail-fast"), all);
}

#[test]
fn run_tells_flaky_from_broken_under_nextest() {
    let project = shop();
    for flags in ["-n 2 --json -- cargo nextest run", "-n 1 --json -- cargo nextest run --retries 1"] {
        let done = project.sh(&format!("flakehost run {flags} --no-fail-fast")).expect(1);
        assert_eq!(done.verdicts(), ["shop tests::flaky flaky", "shop tests::pay_refund broken"], "{flags}");
    }
}

#[test]
fn cargo_test_selects_lists_shuffles_and_skips() {
    let project = shop();
    let run = |command, want| steer(&project, &Libtest, request(command, vec![want]));
    let only = run("cargo test -q refund", Want::Only(ids(&["tests::pay", "opens"])));
    assert_eq!(outcomes(&only), ["tests::pay passed", "opens passed"]);
    assert_eq!(outcomes(&run("cargo test", Want::Only(ids(&["src/lib.rs - add"])))), ["src/lib.rs - add failed"]);
    assert_eq!(run("cargo test", Want::Workers(1)).ending, Ending::StoppedEarly);

    let usual = order(&run("cargo test --lib", Want::List));
    let shuffled = order(&run("cargo test --lib", Want::Shuffled(1)));
    assert_eq!((usual.len(), shuffled.len()), (5, 5));
    assert_ne!(shuffled, usual);
    assert_eq!(shuffled, order(&run("cargo test --lib", Want::Shuffled(1))));

    let snippet = Libtest.skip_snippet(&ids(&["tests::pay", "tests::flaky"])).unwrap();
    project.write(&snippet.file, snippet.text);
    project.sh("cargo test-stable").expect(101).says("1 passed; 1 failed; 1 ignored; 0 measured; 2 filtered out");
}

#[test]
fn nextest_selects_lists_orders_and_skips() {
    let project = shop();
    let run = |want| steer(&project, &Nextest, request("cargo nextest run -j 2 tests::", vec![want]));
    assert_eq!(outcomes(&run(Want::Only(ids(&["shop tests::pay"])))), ["shop tests::pay passed"]);
    assert_eq!(run(Want::List).tests.len(), 4);
    let sequence = ids(&["shop::till opens", "shop tests::rejects", "shop tests::pay"]);
    assert_eq!(order(&run(Want::Sequence(sequence.clone()))), sequence);

    let snippet = Nextest.skip_snippet(&ids(&["shop tests::pay", "shop tests::flaky"])).unwrap();
    project.write(&snippet.file, snippet.text);
    project.sh("cargo nextest run --no-fail-fast").expect(100).says("3 tests run: 2 passed, 1 failed");
}
