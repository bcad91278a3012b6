//! `flakehost run` on published packages, as pip downloads them.

use crate::support::Project;

pub fn package(name: &str, version: &str) -> Project {
    let project = Project::new();
    let download = format!("pip download --quiet --no-deps --no-binary {name} --dest ../state {name}=={version}");
    project.sh(&format!("{download} && tar -xzf ../state/*.tar.gz --strip-components=1")).expect(0);
    project
}

#[test]
fn a_test_of_freezegun_that_always_fails_is_broken() {
    let done = package("freezegun", "1.1.0")
        .sh("flakehost run -n 2 --json -- python -m pytest -q tests/test_datetimes.py")
        .expect(1);
    let broken = "tests/test_datetimes.py::Tester::test_class_decorator_respects_staticmethod broken";
    assert!(done.verdicts().iter().any(|verdict| verdict == broken), "{:?}", done.verdicts());
}

#[test]
fn six_is_run_from_the_config_that_init_writes() {
    let project = package("six", "1.17.0");
    project.flakehost(&["init"]).expect(0);
    let summary = &project.flakehost(&["run", "-n", "2", "--json"]).json()["summary"];
    assert_eq!(
        (summary["runs"].as_u64(), summary["crashed_runs"].as_u64(), summary["flaky"].as_u64()),
        (Some(2), Some(0), Some(0))
    );
    assert!(summary["tests"].as_u64() > Some(150), "{summary}");
}
