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
    let only = Want::Only(ids(&["shop.CartTest#adds", row]));
    let mut ran = driven::run(&project, &Surefire, request("mvn test", vec![only]));
    ran.sort();
    assert_eq!(ran, ["shop.CartTest#adds: passed", &format!("{row}: failed"), "shop.PriceTest#parses[1: 2]: passed"]);

    project.sh("rmdir \"$STATE/row\"").expect(0);
    let done = project.flakehost(&["run", "-n", "2", "--json", "--", "mvn", "-q", "test"]).expect(1);
    assert_eq!(done.verdicts(), ["shop.CartTest#addsTax broken", "shop.CartTest#syncs flaky", &format!("{row} flaky")]);
}

/// Stops the daemon of the project's own Gradle home, also when the test fails.
struct Daemon<'a> {
    project: &'a Project,
    program: String,
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        _ = self.project.command(&self.program).arg("--stop").output();
    }
}

#[test]
fn gradle_tells_flaky_from_broken_and_selects_exactly() {
    let project = Project::copy_of("plugins/gradle/suite");
    let home = project.outside("gradle");
    let project = project.env("GRADLE_USER_HOME", home.to_str().unwrap());
    let project = project.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let daemon = Daemon { project: &project, program: tools().join("conda/bin/gradle").display().to_string() };
    let gradle = format!("{} --offline -Dorg.gradle.daemon.idletimeout=60000 --build-cache test", daemon.program);
    // The second run would be up to date.
    for _ in 0..2 {
        let mut request = request(&gradle, vec![Want::Only(ids(&["StockTest > counts"])), Want::Workers(1)]);
        (request.no_retries, request.no_thresholds) = (true, true);
        assert_eq!(driven::run(&project, &Gradle, request), ["StockTest > counts: passed"]);
    }

    let done = project.sh(&format!("flakehost run -n 2 --json -- {gradle}")).expect(1);
    assert_eq!(done.verdicts(), ["StockTest > countsReturns broken", "StockTest > reserves flaky"]);
}
