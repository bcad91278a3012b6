//! PHPUnit, GoogleTest, CTest and ExUnit, run for real on their plugins' suites.

use crate::support::Project;

fn verdicts(project: &Project, command: &[&str]) -> Vec<String> {
    project.flakehost(&[&["run", "-n", "3", "--json", "--"], command].concat()).expect(1).verdicts()
}

#[test]
fn phpunit_tells_flaky_from_broken() {
    let expected = [
        r"Shop\CartTest::testAddsTax broken",
        r"Shop\CartTest::testFlaky flaky",
        r#"Shop\CartTest::testPrice with data set "a "b" (c) [d]/e+" broken"#,
    ];
    assert_eq!(verdicts(&Project::copy_of("plugins/phpunit/suite"), &["phpunit"]), expected);
}

#[test]
fn googletest_tells_flaky_from_broken() {
    let project = Project::copy_of("plugins/googletest/suite");
    project.sh("g++ cart_test.cc -o cart_test -lgtest -lgtest_main").expect(0);
    let expected = ["Cart.AddsTax broken", "Cart.Flaky flaky", "Small/Price.IsPositive/1 broken"];
    assert_eq!(verdicts(&project, &["./cart_test"]), expected);
}

#[test]
fn ctest_tells_flaky_from_broken() {
    let project = Project::copy_of("plugins/ctest/suite");
    project.sh("cmake -B .").expect(0);
    assert_eq!(verdicts(&project, &["ctest"]), ["adds tax (c++) [eu] broken", "flaky flaky"]);
}

#[test]
fn exunit_tells_flaky_from_broken() {
    let expected = [
        "doctest Shop.double/1 (1) (Shop.CartTest) broken",
        "test adds tax: (eu) [a] (Shop.CartTest) broken",
        "test flaky (Shop.CartTest) flaky",
    ];
    assert_eq!(verdicts(&Project::copy_of("plugins/exunit/suite"), &["mix", "test"]), expected);
}
