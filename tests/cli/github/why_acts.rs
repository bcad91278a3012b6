//! What `why` does beyond answering: `--comment`, `--rerun` and `-q`.

use super::checkout;
use super::stand_in::*;

fn for_pull(sha: &str, jobs: impl Into<Vec<Job>>) -> Run {
    Run { sha: sha.into(), ..Run::new(2, jobs).pull_request("topic") }
}

#[test]
fn one_comment_for_each_workflow_is_edited_in_place() {
    let (github, project) = checkout();
    github.world().add_pull(None, "topic", "new");
    let comment = |run: &str| project.flakehost(&["why", run, "--comment"]);
    let bodies = || github.world().comments.iter().map(|comment| comment.body.clone()).collect::<Vec<_>>();
    comment(&github.add(for_pull("new", [Job::passed("test")]))).expect(0);
    comment(&github.add(for_pull("old", [Job::lost("test")]))).expect(0).says("No comment");
    assert!(bodies().is_empty());

    let run = github.add(for_pull("new", [failing("test", "test_a[@team]")]));
    comment(&run).expect(1).says("#issuecomment-");
    assert!(bodies()[0].contains("**looks-real** `t.py::test_a[@team]`"), "{:?}", bodies());
    comment(&github.add(Run { workflow: "Docs".into(), ..for_pull("new", [Job::lost("docs")]) })).expect(0);
    github.world().add_attempt(run.parse().unwrap(), vec![Job::passed("test")]);
    comment(&run).expect(0);
    assert!(bodies().len() == 2 && bodies()[0].contains("Nothing failed") && bodies()[1].contains("runner-lost"));
}

#[test]
fn a_fork_s_pull_request_is_found_and_a_refused_comment_does_not_cost_the_answer() {
    let (github, project) = checkout();
    github.world().user = Some("maintainer".into());
    github.world().add_pull(None, "topic", "abc");
    let number = github.world().add_pull(Some("someone/shop"), "topic", "abc");
    let run = github.add(Run { fork: Some("someone/shop".into()), ..for_pull("abc", [Job::lost("test")]) });
    github.world().denied = vec!["issues=write"];
    project.flakehost(&["why", &run, "--comment"]).expect(2).says("infrastructure").says("cannot comment");
    github.world().denied.clear();
    for _ in 0..2 {
        project.flakehost(&["why", &run, "--comment"]).expect(0);
    }
    assert_eq!(github.world().comments.iter().map(|comment| comment.issue).collect::<Vec<_>>(), [number]);
}

#[test]
fn a_run_is_re_run_once_and_only_on_that_recommendation() {
    let (github, project) = checkout();
    let rerun = |run: &str| project.flakehost(&["why", run, "--rerun"]);
    rerun(&github.add(for_pull("a", [failing("test", "test_real")]))).expect(1);
    rerun(&github.add(for_pull("b", [Job::failed("test", "")]))).expect(3);
    rerun(&github.add(Run { finished: false, ..for_pull("c", [Job::lost("test")]) })).says("has not finished");
    let second_fault = for_pull("d", [Job::lost("test")]).rerun([Job::failed("test", NETWORK_FAULT)]);
    rerun(&github.add(second_fault)).expect(0).says("has been re-run already");

    let run = github.add(for_pull("e", [Job::lost("test")]));
    github.fail("POST", 1, Fault::DropReply);
    rerun(&run).expect(0).says("are being re-run");
    rerun(&format!("https://github.com/acme/shop/actions/runs/{run}/attempts/1")).says("has been re-run already");
    assert_eq!(github.world().reruns, [run.parse::<u64>().unwrap()]);
}

#[test]
fn approving_a_fork_s_run_does_not_use_up_its_re_run() {
    let (github, project) = checkout();
    let approved = || for_pull("a", []).rerun([Job::lost("test")]);
    project.flakehost(&["why", &github.add(approved()), "--rerun"]).expect(0).says("are being re-run");
    let again = github.add(approved().rerun([Job::failed("test", NETWORK_FAULT)]));
    project.flakehost(&["why", &again, "--rerun"]).expect(0).says("has been re-run already");
}

#[test]
fn a_full_pull_request_does_not_cost_the_answer() {
    let (github, project) = checkout();
    let number = github.world().add_pull(None, "topic", "a");
    github.world().fill_with_comments(number);
    let run = github.add(for_pull("a", [Job::lost("test")]));
    project.flakehost(&["why", &run, "--comment"]).expect(2).says("infrastructure").says("delete one to make room");
}

#[test]
fn quiet_prints_nothing_and_a_log_cannot_command_the_runner() {
    let (github, project) = checkout();
    let run = github.add(for_pull("a", [failing("::add-mask::x", "test_a[##[error]boo]")]));
    github.world().denied = vec!["checks=read"];
    let quiet = project.flakehost(&["why", &run, "-q"]).expect(1);
    assert_eq!(quiet.stdout + &quiet.stderr, "");
    for format in ["text", "md", "json"] {
        let printed = project.flakehost(&["why", &run, "--format", format]).expect(1).stdout;
        assert!(
            !printed.contains("##[") && !printed.lines().any(|line| line.trim_start().starts_with("::")),
            "{printed}"
        );
    }
}
