//! `verify`. Its statistics are checked by simulation beside the code that works them out.

use super::{calls, planned, quarantined, replan};
use crate::support::{Done, Project};

fn verify(project: &Project, args: &[&str]) -> Done {
    project.flakehost(&[&["verify"], args].concat())
}

/// A test that failed 3 times in 4, which takes 18 clean runs to rule out.
fn measured() -> Project {
    let project = planned(&["TTTP pay a bill", "P adds"], &quarantined("pay a bill"));
    project.flakehost(&["run", "-n", "4"]).expect(3);
    project
}

#[test]
fn a_fix_is_accepted_after_enough_clean_runs_and_can_be_released() {
    let project = measured();
    replan(&project, &["P pay a bill", "P adds"]);
    let done = verify(&project, &["bill"]).expect(0).says("flakehost quarantine remove 'pay a bill'");
    done.says("passed 18 runs in a row in its suite, which rules out its earlier 3 in 4").says("95% confidence");
    assert_eq!(calls(&project).len(), 4 + 18);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(0).verdicts(), ["pay a bill fixed"]);
    project.flakehost(&["quarantine", "check"]).expect(3).says("can be released");
    verify(&project, &["bill", "--rate", "0.9", "--release"]).expect(0).says("entry is removed");
    assert!(!project.read(".flake.toml").contains("quarantine"));
}

#[test]
fn it_stops_at_the_first_failure_and_releases_nothing() {
    let project = measured();
    replan(&project, &["PPTP pay a bill", "P adds"]);
    verify(&project, &["pay a bill", "--release"]).expect(3).says("Not fixed").says("in run 3 of 18").says("Timeout");
    assert!(calls(&project).len() == 4 + 3 && project.read(".flake.toml").contains("quarantine"));
}

#[test]
fn without_history_it_asks_for_a_rate() {
    let project = planned(&["P pay", "N sums"], "");
    verify(&project, &["pay"]).expect(2).says("--rate");
    let needed = |more: &[&str]| {
        verify(&project, &[&["pay", "--json", "--rate", "0.5"], more].concat()).expect(0).json()["clean_runs"].clone()
    };
    assert_eq!([needed(&[]), needed(&["--confidence", "0.99", "--alone"])], [5, 7]);
    assert_eq!(calls(&project)[4..6], [".", "^(pay)$"]);
    for bad in [["--rate", "0"], ["--rate", "2"], ["--confidence", "1"]] {
        verify(&project, &["pay", bad[0], bad[1]]).expect(2).says(bad[0]);
    }
}

#[test]
fn a_skipped_absent_or_crashed_run_is_not_a_clean_one() {
    for (plan, code, status) in [("PS pay", 3, "not-run"), ("P- pay", 3, "not-run"), ("PK pay", 1, "crashed")] {
        let done = verify(&planned(&["P adds", plan], ""), &["pay", "--rate", "0.5", "--json"]).expect(code);
        assert_eq!((done.json()["status"].as_str(), done.json()["clean_runs"].as_u64()), (Some(status), Some(1)));
    }
}

#[test]
fn a_test_that_others_pollute_is_verified_in_its_suite() {
    verify(&planned(&["O reads"], ""), &["reads", "--rate", "0.5"]).expect(3).says("failed in its suite");
}

#[test]
fn a_rate_from_another_environment_or_an_unclear_name_is_refused() {
    let project = planned(&["TP pay a", "TP pay b"], "");
    project.flakehost(&["run", "-n", "2", "--label", "db=old"]).expect(3);
    verify(&project, &["pay a", "--label", "db=new"]).expect(2).says("no failure rate for `pay a` in this environment");
    verify(&project, &["pay"]).expect(2).says("could be several tests");
}
