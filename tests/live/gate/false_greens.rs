//! The ways in which a runner's own habits could let a flake hide a real failure.

use super::{Shop, ruling};
use crate::actions::action;
use crate::support::Project;

const PAY: &str = r#"test_a.py::test_pay[it's "a+b" [1]]"#;

#[test]
fn pytest_checks_coverage_beside_a_flake_and_keeps_the_whole_run_s_reports() {
    let shop = Shop::new("python");
    shop.0.write("pytest.ini", "[pytest]\naddopts = --junitxml=out/junit.xml --cov=planted --no-cov-on-fail\n");
    shop.gate("pay=TP", "-- pytest -q --cov-fail-under=99").expect(1).says("failed outside its tests");
    shop.gate("pay=TP", "-- pytest -q --cov-fail-under=10").expect(0);
    assert_eq!((shop.0.read("out/junit.xml").matches("<testcase ").count(), shop.attempts("ship")), (4, 2));
}

#[test]
fn a_later_step_sees_the_whole_suite_s_coverage() {
    let shop = Shop::new("python");
    let check = "coverage report --include=test_z.py --fail-under=100";
    shop.gate("pay=TP", "-- coverage run -m pytest -q").expect(0);
    shop.0.sh(check).expect(0);
    shop.gate("pay=TP", &format!("-- 'coverage run -m pytest -q && {check}'")).expect(0);
}

#[test]
fn a_teardown_error_is_not_excused_with_the_test_that_is_blamed_for_it() {
    let shop = Shop::new("python");
    let fixture = |scope: &str, fails: &str| {
        format!(
            "import os, pytest\n@pytest.fixture(scope='{scope}', autouse=True)\ndef pool():\n yield\n if {fails}: raise OSError('leak')\n"
        )
    };
    // It fails only after the whole suite, so the test that is blamed for it passes alone.
    shop.0.write("conftest.py", fixture("session", "'test_a' in __import__('sys').modules"));
    shop.gate("", "--retry alone --retries 1 -- pytest -q").expect(1).says("OSError: leak");

    shop.0.write("conftest.py", fixture("function", "os.getenv('LEAK')"));
    shop.gate("ship=TP", "-- pytest -q -k ship").expect(0);
    shop.quarantine("test_a.py::test_ship");
    shop.gate("ship=T", "-- LEAK=1 pytest -q -k ship").expect(1).says("new signature");

    let class = "import unittest\nclass A(unittest.TestCase):\n leaks = []\n def test_a(self): self.leaks.append(1)\n \
                 def test_b(self): pass\n @classmethod\n def tearDownClass(cls): assert not cls.leaks\n";
    shop.0.write("leaky.py", class);
    let done = shop.gate("", "--retry alone -- python -m unittest leaky").expect(1);
    assert!(ruling(&done, "test_b").starts_with("failed"));
}

#[test]
fn an_unexpected_pass_is_not_excused_by_the_expected_failure_that_follows() {
    let shop = Shop::new("python");
    shop.0.write(
        "test_b.py",
        "import pytest, planted\n@pytest.mark.xfail(strict=True)\ndef test_new(): planted.act('new', print)\n",
    );
    shop.gate("new=PN", "--retries 1 -- pytest -q test_b.py").expect(1).says("no pass");
}

#[test]
fn pytest_s_workers_are_let_finish_after_an_early_stop() {
    let shop = Shop::new("python");
    shop.gate("pay=TP", "-- pytest -q -x -n1").expect(0).says("stopped early");
    assert!(shop.attempts("last") > 0);
}

#[test]
fn a_runner_that_fails_on_its_own_flake_is_not_overruled() {
    let shop = Shop::new("go");
    shop.gate("ship=TP", "-- go test -vet=off -count=2 ./...").expect(1).says("The runner's verdict stands");
    // `ship` fails its first time in each run, and only the exit code of a run without `last` shows that that counts.
    shop.gate("ship=TPTP last=PTP", "-- go test -vet=off -count=2 ./...").expect(1).says("The runner's verdict stands");
    Shop::new("python").gate("ship=TP last=TTP", "-- pytest -q --reruns 1").expect(0);
}

#[test]
fn a_script_that_flakehost_cannot_read_is_run_to_its_end_without_the_quarantined_test() {
    let shop = Shop::new("python");
    let script = "import os, sys\nsys.exit(any(os.system(step) for step in ['pytest -q test_a.py', 'pytest -q test_z.py', sys.argv[1]]))\n";
    shop.0.write("ci.py", script);
    shop.quarantine(PAY);
    shop.gate("pay=T", "-- python ci.py true").expect(0).says("without the quarantined failures");
    shop.gate("pay=T", "-- python ci.py false").expect(1).says("no test failed");
    assert!(
        ruling(&shop.gate("pay=T last=N", "--retries 1 -- python ci.py true").expect(1), "last").starts_with("failed")
    );

    shop.quarantine("check_a.Shop.test_pay");
    shop.0.write("ci.sh", "set -e\nPYTHONPATH=$PYTHONPATH:cases python -m unittest check_a\n$1\n");
    shop.gate("pay=T", "-- sh ci.sh true").expect(0);
    shop.gate("pay=T", "-- sh ci.sh false").expect(1);
}

#[test]
fn go_reruns_the_rest_of_a_test_that_returned_at_a_flaky_subtest() {
    let done = Shop::new("go").gate("pay=TP after=N", "-- go test -vet=off ./...").expect(1);
    assert!(ruling(&done, "after").starts_with("failed"));
}

#[test]
fn cargo_reaches_its_later_binaries_and_its_doctests() {
    let shop = Shop::new("rust");
    shop.0.write(
        "src/lib.rs",
        shop.0.read("src/lib.rs").replace("pub fn act", "/// ```\n/// shop::act(\"doc\");\n/// ```\npub fn act"),
    );
    shop.gate("pay=TP doc=TP", "-- cargo test").expect(0);
    assert_eq!(["pay", "last", "doc"].map(|key| shop.attempts(key)), [3, 2, 3]);
    shop.quarantine("größe::pay");
    shop.gate("pay=T", "--retries 0 -- 'cargo test $NO_FLAGS'").expect(1).says("some tests never ran");
}

#[test]
fn jest_s_threshold_and_npm_s_post_hook_count_beside_a_flake() {
    let shop = Shop::new("javascript");
    let threshold = r#"--coverage --coverageProvider=v8 --coverageThreshold='{"global":{"branches":100}}'"#;
    shop.gate("pay=TP", &format!("-- jest -i {threshold}"))
        .expect(1)
        .says("failed outside its tests")
        .says("threshold");
    shop.0.write("package.json", r#"{"scripts": {"test": "jest -i --transform '{}'", "posttest": "exit $LINT"}}"#);
    shop.quarantine("a.test.js > ship");
    shop.gate("ship=T", "-- LINT=0 npm test").expect(0);
    shop.gate("ship=T", "-- LINT=1 npm test").expect(1).says("no test failed");
}

#[test]
fn vitest_s_threshold_and_unhandled_rejection_count_beside_a_flake() {
    let shop = Shop::new("javascript");
    let vitest = "-- vitest run --globals --no-isolate --maxWorkers=1";
    shop.0.write("unused.js", "export const unused = () => 1;\n");
    let coverage = "--coverage --coverage.include=unused.js --coverage.thresholds.lines=50";
    shop.gate("pay=TP", &format!("{vitest} {coverage}")).expect(1).says("failed outside its tests").says("threshold");
    shop.0.write(
        "b.test.js",
        "test('leaks', async () => { Promise.reject(new Error('lost')); await new Promise(setImmediate); });",
    );
    shop.gate("pay=TP", vitest).expect(1).says("failed outside its tests");
}

#[test]
fn the_action_runs_the_real_gate() {
    let project: Project = Shop::new("python").0.env("PLAN_pay", "TP").env("PLAN_ship", "PPN");
    let ran = action::run(&project, "gate", &[("command", "pytest -q"), ("labels", "py=3"), ("junit", "out/all.xml")]);
    assert!(ran.summary.contains("Gate passed") && project.read("out/all.xml").contains("<flakyFailure"), "{ran:?}");
    ran.done.expect(0).says("::warning file=test_a.py,title=Excused failure::");
    let ran = action::run(&project, "gate", &[("command", "pytest -q"), ("retries", "0")]);
    ran.done.expect(1).says("::error file=test_a.py,title=Test failed::test_a.py::test_ship");
}

#[test]
fn a_test_that_a_known_flake_held_back_must_run() {
    let shop = Shop::new("python");
    shop.0.write(
        "test_b.py",
        "import pytest, planted\ndone = []\ndef test_cart(): done.append('cart')\n\
         def test_pay(): planted.act('pay', print); done.append('pay')\n\
         def test_ship():\n if len(done) < 2: pytest.skip('test_ship depends on test_pay')\n planted.act('ship', print)\n",
    );
    shop.gate("pay=TP", "-- pytest -q test_b.py").expect(0);
    // Beside `pay` alone, `ship` would be skipped again for want of `cart`.
    assert!(ruling(&shop.gate("pay=TP ship=N", "-- pytest -q test_b.py").expect(1), "ship").starts_with("failed"));

    let php = "<?php class ShopTest extends PHPUnit\\Framework\\TestCase {\n\
               function testCart() { $this->assertTrue(true); }\n\
               function testPay() { $this->assertFalse(@mkdir(getenv('STATE') . '/pay')); }\n\
               /**\n * @depends testCart\n * @depends testPay\n */\n\
               function testShip() { $this->assertFalse(getenv('PLAN_ship')); } }";
    shop.0.write("ShopTest.php", php);
    shop.gate("", "-- phpunit ShopTest.php").expect(0);
    assert!(ruling(&shop.gate("ship=N", "-- phpunit ShopTest.php").expect(1), "ship").starts_with("failed"));
}

#[test]
fn a_dead_worker_is_not_excused() {
    let shop = Shop::new("python");
    shop.gate("ship=KP", "-- pytest -q -n1 --dist loadfile").expect(1).says("the worker gw0 died");
}

#[test]
fn a_check_in_test_main_counts_beside_a_known_flake() {
    let shop = Shop::new("go");
    let main = "package shop\nimport (\"os\"; \"testing\")\nvar leaks = false\n\
                func TestLeaks(t *testing.T) { leaks = os.Getenv(\"PLAN_leak\") != \"\" }\n\
                func TestMain(m *testing.M) { code := m.Run(); if leaks { code = 1 }; os.Exit(code) }\n";
    shop.0.write("main_test.go", main);
    shop.gate("ship=TP", "-- go test -vet=off ./...").expect(0);
    shop.gate("ship=TP leak=yes", "-- go test -vet=off ./...").expect(1).says("failed outside its tests");
}

#[test]
fn a_binary_with_its_own_harness_counts_beside_a_flake() {
    let shop = Shop::new("rust");
    shop.0.write("Cargo.toml", shop.0.read("Cargo.toml") + "[[test]]\nname = 'own'\nharness = false\n");
    shop.0.write("tests/own.rs", "fn main() { panic!() }");
    shop.gate("pay=TP", "-- cargo test").expect(1).says("no test to blame");
}

#[test]
fn a_threshold_that_a_failure_skips_is_checked_by_a_whole_run() {
    let shop = Shop::new("javascript");
    shop.0.write("planted.cjs", shop.0.read("planted.cjs") + "module.exports.unused = () => 1;\n");
    shop.0.write("bunfig.toml", "[test]\ncoverage = true\ncoverageThreshold = 1.0\n");
    shop.gate("pay=TP", "-- bun test").expect(1);
    shop.0.write("bunfig.toml", "[test]\ncoverage = true\ncoverageThreshold = 0.1\n");
    shop.gate("pay=TP", "-- bun test").expect(0);
}
