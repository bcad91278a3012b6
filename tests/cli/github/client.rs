//! The client as a library: what a listing, a download or a write does when GitHub misbehaves.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use flakehost_github::api::{Cache, Client, GaveUp, Posted, Repo, RunFilter, Settings};
use jiff::SignedDuration;

use super::stand_in::{Artifact, BOT, Fault, GitHub, Job, Run, TOKEN, ago};

fn open_as(github: &GitHub, name: &str, cache: Cache) -> (anyhow::Result<Repo>, Rc<RefCell<String>>) {
    let warnings = Rc::new(RefCell::new(String::new()));
    let sink = warnings.clone();
    let client = Client::new(Settings {
        api_url: github.url.parse().unwrap(),
        token: Some(TOKEN.parse().unwrap()),
        cache,
        max_wait: Duration::from_secs(30),
        warn: Box::new(move |message| sink.borrow_mut().push_str(message)),
    });
    (Repo::open(client, &name.parse().unwrap()), warnings)
}

fn open(github: &GitHub) -> Repo {
    open_as(github, "acme/shop", Cache::default()).0.unwrap()
}

#[test]
fn every_run_of_a_day_with_over_a_thousand_is_listed_once() {
    let github = GitHub::start();
    let start = ago(30);
    for n in 0..1150 {
        github.add(Run { created: start + SignedDuration::from_secs(n * 60), ..Run::new(0, []) });
    }
    github.add(Run::new(24 * 8, []));
    assert_eq!(open(&github).runs(&RunFilter::default(), ago(24 * 7)).unwrap().len(), 1150);
}

#[test]
fn both_rate_limits_are_waited_out_aloud_unless_the_wait_is_too_long() {
    let github = GitHub::start();
    github.fail("GET", 1, Fault::PrimaryLimit(0));
    github.fail("GET", 1, Fault::SecondaryLimit(Some(1)));
    let (repo, warnings) = open_as(&github, "acme/shop", Cache::default());
    assert_eq!(repo.unwrap().info.default_branch, "main");
    assert_eq!(warnings.borrow().matches("waiting 1 s for GitHub's rate limit").count(), 2);

    github.fail("GET", 1, Fault::SecondaryLimit(None));
    let error = open_as(&github, "acme/shop", Cache::default()).0.err().unwrap();
    assert!(error.is::<GaveUp>() && error.to_string().contains("60 s"), "{error}");
}

#[test]
fn a_download_starts_again_at_the_api_and_storage_never_sees_the_token() {
    let github = GitHub::start();
    let id = github.world().add(Run::new(1, [Job::failed("test", "the end")]));
    for fault in [Fault::CutReply, Fault::Status(403), Fault::Status(503)] {
        github.fail("/blob", 1, fault);
    }
    let (repo, warnings) = open_as(&github, "acme/shop", Cache::default());
    let repo = repo.unwrap();
    let jobs = repo.jobs(&repo.run(id, None).unwrap()).unwrap();
    assert!(String::from_utf8(repo.log(&jobs[0]).unwrap().unwrap()).unwrap().contains("the end"));
    assert_eq!(github.world().tokens_sent_to_storage, 0);
    assert!(!warnings.borrow().contains("signed-"), "{warnings:?}");
}

#[test]
fn an_expired_artifact_is_nothing_but_an_unreadable_one_is_an_error() {
    let github = GitHub::start();
    let run = Run::new(1, []).artifact(Artifact::zip("reports", &[("a/junit.xml", "<x/>")]));
    let id = github.world().add(run.artifact(Artifact { expired: true, ..Artifact::zip("old", &[]) }));
    let repo = open(&github);
    let artifacts = repo.artifacts(&repo.run(id, None).unwrap()).unwrap();
    assert_eq!(artifacts.len(), 1);
    assert_eq!(repo.download(&artifacts[0]).unwrap().unwrap()[0].bytes, b"<x/>");
    github.fail("/blob", 1, Fault::Status(404));
    assert!(repo.download(&artifacts[0]).is_err());
    github.world().runs[0].artifacts[0].expired = true;
    assert!(repo.download(&artifacts[0]).unwrap().is_none());
}

#[test]
fn a_write_whose_reply_is_lost_happens_once_and_one_that_never_arrived_is_sent_again() {
    let github = GitHub::start();
    let repo = open(&github);
    github.fail("POST /issues", 1, Fault::DropReply);
    let issue = repo.create_issue("Title", "Body", &["flaky"]).unwrap();
    github.fail("POST /issues/1/comments", 1, Fault::Drop);
    repo.add_comment(issue.number, "<!-- m -->", "text").unwrap();
    let world = github.world();
    assert_eq!((world.issues.len(), world.comments.len()), (1, 1));
}

#[test]
fn a_write_follows_a_rename_with_its_method_body_and_token() {
    let github = GitHub::start();
    let repo = open(&github);
    github.world().former_name = Some("acme/shop".into());
    github.world().name = "acme/store".into();
    assert_eq!(repo.create_issue("Title", "Body", &[]).unwrap().body, "Body");
    assert_eq!(open(&github).info.full_name, "acme/store");
}

#[test]
fn our_comment_is_found_past_a_full_cached_page_and_a_forgery_is_not_ours() {
    let (github, cache) = (GitHub::start(), tempfile::tempdir().unwrap());
    let number = github.world().add_pull(None, "topic", "abc");
    for _ in 0..100 {
        github.world().add_comment(number, "stranger", "<!-- m -->\nforged");
    }
    let repo = open_as(&github, "acme/shop", Cache::open(cache.path()).unwrap()).0.unwrap();
    assert!(repo.find_comment(number, "<!-- m -->").unwrap().is_none());
    github.world().add_comment(number, BOT, "<!-- m -->\nold");
    assert!(matches!(repo.keep_comment(number, "<!-- m -->", "new").unwrap(), Posted::Edited(_)));
    assert!(matches!(repo.keep_comment(number, "<!-- m -->", "new").unwrap(), Posted::Unchanged(_)));
    assert_eq!(github.world().comments.iter().filter(|comment| comment.body.ends_with("forged")).count(), 100);
}
