//! `go test`, gotestsum and Ginkgo, run for real.

use flakehost_plugin::drive::Want;
use flakehost_plugin_ginkgo::Ginkgo;
use flakehost_plugin_go_test::GoTest;

use crate::driven::{self, ids, request};
use crate::support::Project;

const ROW: &str = "example.com/shop/cart::TestPrices/a+b_(it's_[1])";

fn shop() -> Project {
    Project::copy_of("plugins/go-test/suite")
}

fn tells_apart(project: &Project, command: &str) {
    assert_eq!(
        project.sh(&format!("flakehost run -n 3 --json -- {command}")).expect(1).verdicts(),
        [
            "example.com/shop/cart::TestAddTax broken",
            "example.com/shop/cart::TestFlaky flaky",
            "example.com/shop/cart::TestParent flaky",
            &format!("{ROW} flaky"),
        ]
    );
}

#[test]
fn go_test_tells_flaky_from_broken() {
    tells_apart(&shop(), "go test -failfast ./cart");
}

#[test]
fn gotestsum_tells_flaky_from_broken() {
    tells_apart(&shop(), "gotestsum -- ./cart");
}

#[test]
fn go_test_behind_make_tells_flaky_from_broken() {
    tells_apart(shop().write("Makefile", "test:\n\tgo vet ./cart\n\tgo test ./cart\n"), "make test");
}

#[test]
fn go_test_selects_exactly_and_repeats() {
    for command in ["go test -run TestOld ./...", "gotestsum --junitfile all.xml"] {
        let only = ids(&["example.com/shop/cart::TestAdd", ROW, "example.com/shop/cart::TestPrices/x|y/z"]);
        assert_eq!(
            driven::run(&shop(), &GoTest, request(command, vec![Want::Only(only), Want::Repeat(2), Want::Workers(1)])),
            [
                "example.com/shop/cart::TestAdd: passed passed",
                &format!("{ROW}: failed passed"),
                "example.com/shop/cart::TestPrices/x|y/z: passed passed",
                "example.com/shop/cart::TestPrices: passed",
            ]
        );
    }
}

#[test]
fn go_test_lists_and_shuffles() {
    let run = |want| driven::run(&shop(), &GoTest, request("go test ./cart", vec![want]));
    assert_eq!(
        run(Want::List)[..2],
        ["example.com/shop/cart::TestAdd: skipped", "example.com/shop/cart::TestAddTax: skipped"]
    );
    let shuffled = run(Want::Shuffled(1));
    assert_eq!(shuffled, run(Want::Shuffled(1)));
    assert_ne!(shuffled, run(Want::Shuffled(2)));
}

fn specs() -> Project {
    Project::copy_of("plugins/ginkgo/suite").env("GO111MODULE", "off").env("GOPATH", "/usr/share/gocode")
}

#[test]
fn ginkgo_tells_flaky_from_broken() {
    let done = specs().flakehost(&["run", "-n", "3", "--json", "--", "ginkgo"]).expect(1);
    assert_eq!(done.verdicts(), ["Cart adds tax broken", "Cart when [offline] syncs (a+b) flaky"]);
}

#[test]
fn ginkgo_selects_exactly() {
    let wants =
        vec![Want::Only(ids(&["Cart adds", "Cart when [offline] syncs (a+b)"])), Want::Shuffled(1), Want::Workers(1)];
    let mut ran = driven::run(&specs(), &Ginkgo, request("ginkgo", wants));
    ran.sort();
    assert_eq!(ran, ["Cart adds: passed", "Cart when [offline] syncs (a+b): failed"]);
}
