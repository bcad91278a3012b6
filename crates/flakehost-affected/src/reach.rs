//! The host's side of the reach hook: asks the harness's plugin, and runs the probes that it names.

use std::borrow::Cow;
use std::cell::RefCell;

use anyhow::{Result, ensure};
use flakehost_core::redact::{self, Redacted};
use flakehost_host::process::Status;
use flakehost_host::suite::{Execution, Plan, PlanOrUnsupported, RunRequest, Suite};
use flakehost_host::{files, log};
use flakehost_plugin::drive::{Unsupported, Want};
use flakehost_plugin::reach::{Answer, Question, Reply, Stage};
use flakehost_plugin::{Hook, TestId};

use crate::repository::Repository;

/// A plugin that asks for more probes than this is stuck in a loop.
const PROBES: usize = 16;

pub enum Response<'a> {
    /// A command to run, and the files to keep of it.
    Probe(Box<Plan<'a>>, Option<String>),
    Answer(Box<Answer>),
    Refusal(Unsupported),
}

pub fn question(stage: Stage, repository: &Repository, sources: &[String]) -> Question {
    let mut question = Question::default();
    (question.stage, question.sources) = (stage, sources.to_vec());
    question.root = repository.git.top.to_string_lossy().into_owned();
    question
}

pub fn has_hook(suite: &Suite) -> bool {
    suite.harness().is_some_and(|entry| entry.info.has(Hook::Reach))
}

/// Asks once.
pub fn ask_once<'a>(suite: &Suite<'a>, ask: &RunRequest, question: Question) -> Result<Response<'a>> {
    if !has_hook(suite) {
        return Ok(Response::Answer(Box::default()));
    }
    let (question, answer) = (RefCell::new(question), RefCell::new(None));
    let planned = suite.plan_with(ask, &|plugin, request| {
        question.borrow_mut().request = request.clone();
        let given = plugin.reach(&question.borrow())?;
        let invocation = given.probe.as_ref().map(|probe| probe.invocation.clone());
        answer.replace(Some(given));
        invocation.ok_or_else(|| Unsupported::new("it needs no probe"))
    })?;
    Ok(match (planned, answer.into_inner()) {
        (Ok(plan), answer) => Response::Probe(Box::new(plan), answer.and_then(|answer| answer.probe?.keep)),
        (Err(_), Some(answer)) if answer.probe.is_none() => Response::Answer(Box::new(masked(answer))),
        (Err(refusal), _) => Response::Refusal(refusal),
    })
}

/// The answer with its ids masked, as those of every run are. A masked test is always picked, because the plugin cannot
/// find it in a trace that was stored without secrets.
fn masked(mut answer: Answer) -> Answer {
    let groups = answer.groups.iter_mut().map(|group| &mut group.id);
    for id in answer.tests.iter_mut().chain(answer.picks.iter_mut().map(|pick| &mut pick.id)).chain(groups) {
        if let Cow::Owned(masked) = redact::name(id.as_str()) {
            *id = masked.into();
        }
    }
    answer.groups.iter_mut().for_each(|group| group.prefix = redact::name(&group.prefix).into_owned());
    let hidden: Vec<TestId> = answer.tests.iter().filter(|id| redact::is_masked(id.as_str())).cloned().collect();
    for id in hidden {
        answer.pick(id, "its id holds a secret, so it is not traced");
    }
    answer
}

/// Asks until the plugin concludes.
pub fn ask_until_answered(suite: &Suite, mut question: Question) -> PlanOrUnsupported<Answer> {
    for _ in 0..PROBES {
        match ask_once(suite, &RunRequest::default(), question.clone())? {
            Response::Probe(plan, keep) => question.replies.push(probe(suite, &plan, keep.as_deref())?),
            Response::Answer(answer) => return Ok(Ok(*answer)),
            Response::Refusal(refusal) => return Ok(Err(refusal)),
        }
    }
    Ok(Err(Unsupported::new(format!("the plugin did not conclude after {PROBES} commands"))))
}

/// Lists the suite's tests, or those of some groups, through the drive hook.
pub fn list(suite: &Suite, groups: Option<Vec<TestId>>) -> PlanOrUnsupported<Reply> {
    let wants = groups.map(Want::Only).into_iter().chain([Want::List]).collect();
    match suite.plan(&RunRequest { wants, keep_going: true, no_thresholds: true, ..RunRequest::default() })? {
        Ok(plan) => probe(suite, &plan, None).map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    }
}

fn probe(suite: &Suite, plan: &Plan, keep: Option<&str>) -> Result<Reply> {
    let execution = suite.execute(plan)?;
    ensure!(execution.status != Status::Interrupted, "interrupted while listing the tests");
    let mut reply = Reply::default();
    reply.succeeded = execution.status.is_success();
    reply.tests = execution.reading.tests().filter(|_| execution.recognized).map(|(_, test)| test.clone()).collect();
    reply.problem = why_incomplete(&execution).or(execution.crash.filter(|_| !reply.succeeded));
    reply.output = redact::secrets(&log::plain(execution.output)).into_owned();
    reply.files = kept(plan, keep);
    Ok(reply)
}

/// Why a run may not have reached every test.
pub fn why_incomplete(execution: &Execution) -> Option<String> {
    let reading = &execution.reading;
    let early = || execution.crash.clone().unwrap_or_else(|| "the run stopped early".into());
    reading.errors().next().map(String::from).or_else(|| (!reading.is_complete()).then(early))
}

/// The text of the files that a plugin asked to keep, without secrets.
pub fn kept(plan: &Plan, glob: Option<&str>) -> Vec<String> {
    let paths = glob.into_iter().flat_map(|glob| files::find(plan.scratch.path(), glob)).flatten();
    let redacted = |text: String| {
        if text.starts_with(['{', '[']) { Redacted::json(&text) } else { Redacted::name(&text) }.to_string()
    };
    paths.flat_map(std::fs::read_to_string).map(redacted).collect()
}
