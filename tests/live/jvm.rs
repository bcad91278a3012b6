//! Maven and Gradle, run for real. A JVM is slow to start, so each runs few times.

use flakehost_plugin::drive::Want;
use flakehost_plugin_gradle::Gradle;
use flakehost_plugin_surefire::Surefire;

use crate::driven::{self, ids, request};
use crate::support::{Project, tools};

#[test]
fn maven_tells_flaky_from_broken_and_selects_exactly() {
    let project = Project::copy_of("plugins/surefire/suite");
    let row = "shop.PriceTest#parses[0: 1.5, net (a+b)]";
    let done = project.flakehost(&["run", "-n", "2", "--json", "--", "mvn", "-q", "test"]).expect(1);
    assert_eq!(done.verdicts(), ["shop.CartTest#addsTax broken", "shop.CartTest#syncs flaky", &format!("{row} flaky")]);

    let mut ran =
        driven::run(&project, &Surefire, request("mvn test", vec![Want::Only(ids(&["shop.CartTest#syncs", row]))]));
    ran.sort();
    assert_eq!(ran, ["shop.CartTest#syncs: passed", &format!("{row}: passed"), "shop.PriceTest#parses[1: 2]: passed"]);
}

#[test]
fn gradle_tells_flaky_from_broken_and_selects_exactly() {
    let project = Project::copy_of("plugins/gradle/suite");
    let home = project.outside("gradle");
    let project = project.env("GRADLE_USER_HOME", home.to_str().unwrap());
    let project = project.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let gradle = format!("{} --offline --no-daemon test", tools().join("conda/bin/gradle").display());
    let done = project.sh(&format!("flakehost run -n 2 --json -- {gradle}")).expect(1);
    assert_eq!(done.verdicts(), ["StockTest > countsReturns broken", "StockTest > reserves flaky"]);

    // The second run would be up to date.
    for _ in 0..2 {
        let mut request = request(&gradle, vec![Want::Only(ids(&["StockTest > counts"])), Want::Workers(1)]);
        (request.no_retries, request.no_thresholds) = (true, true);
        assert_eq!(driven::run(&project, &Gradle, request), ["StockTest > counts: passed"]);
    }
}
