//! pytest and unittest, run for real.

use flakehost_plugin::drive::Want;
use flakehost_plugin::{Ending, Plugin};
use flakehost_plugin_pytest::Pytest;
use flakehost_plugin_unittest::Unittest;

use crate::steer::{ids, order, outcomes, request, steer};
use crate::support::Project;

const PAY: &str = "tests/test_shop.py::test_pay";
const REFUND: &str = "tests/test_shop.py::test_pay_refund";
const FLAKY: &str = "tests/test_shop.py::test_flaky";
const BRACKETS: &str = "tests/test_shop.py::test_label[a] - [b]";
const QUOTES: &str = "tests/test_shop.py::test_label[it's $HOME::x]";
const BASKET: &str = "tests/test_shop.py::Basket::test_starts_empty";

const RANDOM: &str = "import random, unittest
class Dice(unittest.TestCase):
    @classmethod
    def setUpClass(cls): random.random()
    def test_a(self): random.random()
    def test_b(self): self.fail(str(random.random()) + ' ' + str(hash('x')))
";

fn shop() -> Project {
    Project::copy_of("plugins/pytest/suite")
}

fn till() -> Project {
    Project::copy_of("plugins/unittest/suite")
}

#[test]
fn run_tells_flaky_from_broken_under_pytest() {
    let expected = [format!("{FLAKY} flaky"), format!("{BRACKETS} broken"), format!("{REFUND} broken")];
    for command in [
        "-- pytest",
        "-- pytest -q",
        "-- pytest -qq",
        "-- pytest -v",
        "-- pytest -q -n 2",
        "-- pytest -q --reruns 1",
        "-- pytest -q --junitxml={out}",
        "-- make test",
        "-- make own-path",
        "-- sh -c 'pytest -q tests'",
    ] {
        let project = shop();
        project.write("Makefile", "test:\n\tpytest -q\nown-path:\n\tPYTHONPATH=src pytest -q\n");
        let done = project.sh(&format!("flakehost run -n 2 --json {command}")).expect(1);
        assert_eq!(done.verdicts(), expected, "{command}");
        if !command.contains("own-path") {
            assert!(done.json()["summary"]["tests"].as_u64() >= Some(8), "{command} names its passes");
        }
    }
}

#[test]
fn pytest_has_the_same_ids_on_the_console_and_in_junit() {
    let project = shop();
    project.sh("pytest -v --junitxml=report.xml > console.log").expect(1);
    let ids = |file| {
        let parsed = project.flakehost(&["parse", "--json", file]).json();
        parsed["tests"].as_array().unwrap().iter().map(|test| test["id"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(ids("console.log").len(), 9);
    assert_eq!(ids("console.log"), ids("report.xml"));
}

#[test]
fn pytest_selects_exactly_and_spares_coverage() {
    let project = shop();
    let command = "pytest -q -x --reruns 1 -k nothing --cov=tests --cov-fail-under=100";
    let mut request = request(command, vec![Want::Only(ids(&[QUOTES, BRACKETS, PAY]))]);
    (request.keep_going, request.no_retries, request.no_thresholds) = (true, true, true);
    let parsed = steer(&project, &Pytest, request);
    assert_eq!(outcomes(&parsed), [format!("{PAY} passed"), format!("{BRACKETS} failed"), format!("{QUOTES} passed")]);
    assert_eq!((parsed.ending, parsed.errors.len()), (Ending::Finished, 0));
    assert!(!project.path(".coverage").exists());
}

#[test]
fn pytest_orders_and_repeats_whatever_other_plugins_do() {
    let project = shop();
    let usual = order(&steer(&project, &Pytest, request("pytest -q -n 2", vec![Want::List])));
    assert_eq!(usual.len(), 9);
    let mut reversed = order(&steer(&project, &Pytest, request("pytest -q", vec![Want::Reversed])));
    reversed.reverse();
    assert_eq!(reversed, usual);

    let sorts =
        "import pytest\n@pytest.hookimpl(trylast=True)\ndef pytest_collection_modifyitems(items): items.sort(key=str)";
    project.write("conftest.py", sorts);
    let wants = vec![Want::Sequence(ids(&[PAY, BASKET, FLAKY])), Want::Repeat(2)];
    let parsed = steer(&project, &Pytest, request("pytest -q -n 2", wants));
    let pairs = [(PAY, "passed,passed"), (BASKET, "passed,passed"), (FLAKY, "passed,failed")];
    assert_eq!(outcomes(&parsed), pairs.map(|(id, attempts)| format!("{id} {attempts}")));
}

#[test]
fn a_seed_means_the_same_alone_and_in_the_suite() {
    let project = Project::new();
    project.write("test_dice.py", RANDOM);
    let cases: [(&dyn Plugin, &str, &str); 2] = [
        (&Pytest, "pytest -q", "test_dice.py::Dice::test_b"),
        (&Unittest, "python -m unittest", "test_dice.Dice.test_b"),
    ];
    for (plugin, command, test) in cases {
        let drawn = |seed, only: Option<Want>| {
            let wants = [Want::RandomSeed(seed), Want::HashSeed(1)].into_iter().chain(only).collect();
            steer(&project, plugin, request(command, wants)).tests.last().unwrap().message().unwrap().to_owned()
        };
        let in_suite = drawn(7, None);
        assert_eq!(in_suite, drawn(7, Some(Want::Only(ids(&[test])))));
        assert_ne!(in_suite, drawn(8, None));
    }
}

#[test]
fn pytest_names_the_test_that_killed_it() {
    let parsed = steer(&shop(), &Pytest, request("pytest -q odd/test_dies.py", vec![]));
    assert_eq!(outcomes(&parsed), ["odd/test_dies.py::test_before passed", "odd/test_dies.py::test_dies crashed"]);
    assert_eq!(parsed.ending, Ending::CutOff);
}

#[test]
fn the_helpers_stay_out_of_runs_that_tests_start() {
    let project = Project::new();
    project.write(
        "inner.py",
        "import unittest\nclass In(unittest.TestCase):\n    def test_in(self): open('ran', 'a').write('x')",
    );
    project.write(
        "test_outer.py",
        "import os, subprocess, sys, unittest, pytest
class Out(unittest.TestCase):
    def test_out(self):
        open('ran', 'w').close()
        for runner in ('pytest', 'unittest'): subprocess.run([sys.executable, '-m', runner, 'inner.py'], check=True)
        if 'PYTEST_CURRENT_TEST' in os.environ: pytest.main(['inner.py'])
        else: unittest.main('inner', argv=['inner'], exit=False)
        self.assertEqual(open('ran').read(), 'xxx')
",
    );
    let cases: [(&dyn Plugin, &str, &str); 2] = [
        (&Pytest, "pytest -q", "test_outer.py::Out::test_out"),
        (&Unittest, "python -m unittest", "test_outer.Out.test_out"),
    ];
    for (plugin, command, test) in cases {
        let parsed = steer(&project, plugin, request(command, vec![Want::Only(ids(&[test]))]));
        assert_eq!(outcomes(&parsed), [format!("{test} passed")]);
    }
}

#[test]
fn pytest_ids_start_where_the_command_does() {
    let project = shop();
    let test = "test_shop.py::test_pay";
    project.write("Makefile", "test:\n\tcd tests && pytest -q\n");
    let mut sealed = request("make test", vec![Want::Only(ids(&[test])), Want::Workers(2)]);
    sealed.command.sealed = true;
    assert_eq!(outcomes(&steer(&project, &Pytest, sealed)), [format!("{test} passed")]);
}

#[test]
fn the_skip_snippets_skip_exactly() {
    let project = shop();
    let snippet = Pytest.skip_snippet(&ids(&[PAY, FLAKY, QUOTES, BRACKETS])).unwrap();
    project.write(&snippet.file, snippet.text);
    project.sh("cd tests && pytest -q").expect(1).says("1 failed, 3 passed, 5 skipped").says("test_pay_refund");

    let project = till();
    let skipped = ["test_pay", "test_flaky", "test_coins"].map(|name| format!("tests.test_till.Till.{name}").into());
    let snippet = Unittest.skip_snippet(&skipped).unwrap();
    project.write(&snippet.file, snippet.text);
    project.sh("python -m unittest").expect(1).says("FAILED (failures=1, skipped=4)").says("test_pay_refund");
}

#[test]
fn run_tells_flaky_from_broken_under_unittest() {
    for command in ["python -m unittest", "python -m unittest discover -v", "make test"] {
        let project = till();
        project.write("Makefile", "test:\n\tpython -m unittest\n");
        let done = project.sh(&format!("flakehost run -n 4 --json -- {command}")).expect(1);
        let expected = ["test_coins broken", "test_flaky flaky", "test_pay_refund broken"];
        assert_eq!(done.verdicts(), expected.map(|line| format!("tests.test_till.Till.{line}")), "{command}");
    }
}

#[test]
fn unittest_selects_orders_and_repeats() {
    let project = till();
    let [pay, flaky] = ["tests.test_till.Till.test_pay", "tests.test_till.Till.test_flaky"];
    let mut repeated = request("python -m unittest -f", vec![Want::Sequence(ids(&[pay, flaky])), Want::Repeat(2)]);
    repeated.keep_going = true;
    let parsed = steer(&project, &Unittest, repeated);
    assert_eq!(outcomes(&parsed), [format!("{pay} passed,passed"), format!("{flaky} errored,passed")]);

    let run = |want| order(&steer(&project, &Unittest, request("python -m unittest", vec![want])));
    let usual = run(Want::List);
    assert_eq!(usual.len(), 5);
    assert_eq!(run(Want::Reversed), usual.iter().rev().cloned().collect::<Vec<_>>());
    assert_eq!(run(Want::Shuffled(1)), run(Want::Shuffled(1)));
    assert_ne!(run(Want::Shuffled(1)), usual);
}

#[test]
fn unittest_reports_what_its_console_hides() {
    let stopped = steer(&till(), &Unittest, request("python -m unittest -f", vec![]));
    assert_eq!((stopped.tests.len(), stopped.ending), (1, Ending::StoppedEarly));

    let parsed = steer(&till().env("DIE", "1"), &Unittest, request("python -m unittest discover -s odd", vec![]));
    let expected = [
        "test_import errored",
        "test_odd.Closed.test_never_runs errored",
        "test_odd.Expected.test_fails skipped",
        "test_odd.Expected.test_surprise failed",
        "test_odd.Expected.test_whole_process crashed",
    ];
    assert_eq!(outcomes(&parsed), expected);
}
