//! The stand-in's workflows, runs, jobs, logs, annotations and artifacts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::http::{Request, Response};
use super::server::{page, redirect_to_storage};
use super::shapes;
use super::world::{Job, Run, World};

pub fn route(world: &mut World, request: &Request, parts: &[&str]) -> Option<Response> {
    let run = |id: &str| world.runs.iter().find(|run| run.id.to_string() == id);
    let job = |id: u64| world.runs.iter().flat_map(|run| &run.attempts).flatten().find(|job| job.id == id);
    let attempt =
        |run: &Run, number: &str| number.parse::<usize>().ok()?.checked_sub(1).filter(|&n| n < run.attempts.len());
    Some(match (request.method.as_str(), parts) {
        ("GET", ["actions", "workflows"]) => {
            let all: BTreeMap<_, _> = world.runs.iter().map(|run| (run.file(), run)).collect();
            listing(world, request, "workflows", all.into_values().map(shapes::workflow).collect())
        }
        ("GET", ["actions", "runs"]) => runs(world, request, |_| true),
        ("GET", ["actions", "workflows", id, "runs"]) => {
            runs(world, request, |run| run.workflow_id().to_string() == *id || run.file() == *id)
        }
        ("GET", ["actions", "runs", id]) => {
            Response::json(200, &shapes::run(world, run(id)?, run(id)?.attempts.len() - 1))
        }
        ("GET", ["actions", "runs", id, "attempts", n]) => {
            Response::json(200, &shapes::run(world, run(id)?, attempt(run(id)?, n)?))
        }
        ("GET", ["actions", "runs", id, "attempts", n, "jobs"]) => {
            let attempt = attempt(run(id)?, n)?;
            jobs(world, request, run(id)?, attempt..attempt + 1)
        }
        ("GET", ["actions", "runs", id, "jobs"]) => {
            let (count, all) =
                (run(id)?.attempts.len(), request.query.get("filter").is_some_and(|which| which == "all"));
            jobs(world, request, run(id)?, if all { 0..count } else { count - 1..count })
        }
        ("GET", ["actions", "jobs", id, "logs"]) => match job(id.parse().ok()?)?.clone() {
            Job { log_expired: true, .. } => Response::error(410, "Server Error"),
            Job { log, .. } => redirect_to_storage(world, log.map(Into::into)),
        },
        ("GET", ["check-runs", id, "annotations"]) => {
            let job = job(id.parse::<u64>().ok()?.checked_sub(shapes::CHECK_RUN_OFFSET)?)?;
            page(world, request, &job.annotations, |notes| notes.iter().map(|note| shapes::annotation(note)).collect())
        }
        ("GET", ["actions", "runs", id, "artifacts"]) => {
            let run = run(id)?;
            listing(
                world,
                request,
                "artifacts",
                run.artifacts.iter().map(|artifact| shapes::artifact(run, artifact)).collect(),
            )
        }
        ("GET", ["actions", "artifacts", id, "zip"]) => {
            let artifact = world.runs.iter().flat_map(|run| &run.artifacts).find(|a| a.id.to_string() == *id)?.clone();
            if artifact.expired {
                Response::error(410, "Gone")
            } else {
                redirect_to_storage(world, Some(artifact.bytes))
            }
        }
        ("POST", ["actions", "runs", id, "rerun-failed-jobs"]) => {
            let run = world.runs.iter_mut().find(|run| run.id.to_string() == *id)?;
            if !run.finished {
                return Some(Response::error(403, "This workflow is already running"));
            }
            run.finished = false;
            run.attempts.push(Vec::new());
            world.reruns.push(run.id);
            Response::json(201, &json!({}))
        }
        _ => return None,
    })
}

fn listing(world: &World, request: &Request, key: &str, items: Vec<Value>) -> Response {
    page(world, request, &items, |page| json!({ "total_count": items.len(), key: page }))
}

fn jobs(world: &World, request: &Request, run: &Run, attempts: std::ops::Range<usize>) -> Response {
    let jobs = attempts.flat_map(|attempt| run.attempts[attempt].iter().map(move |job| (attempt, job)));
    listing(world, request, "jobs", jobs.map(|(attempt, job)| shapes::job(world, run, attempt, job)).collect())
}

fn runs(world: &World, request: &Request, in_workflow: impl Fn(&Run) -> bool) -> Response {
    let created = request.query.get("created").map(|range| {
        let (from, to) = range.split_once("..").expect("a window has two ends");
        from.parse::<Timestamp>().unwrap()..=to.parse().unwrap()
    });
    let mut runs: Vec<&Run> = world.runs.iter().filter(|run| in_workflow(run)).collect();
    runs.retain(|run| created.as_ref().is_none_or(|window| window.contains(&run.created)));
    runs.retain(|run| request.query.get("branch").is_none_or(|branch| *branch == run.branch));
    runs.sort_by_key(|run| Reverse((run.created, run.id)));
    let total = runs.len().min(2500);
    if created.is_some() || request.query.contains_key("branch") {
        runs.truncate(1000);
    }
    page(world, request, &runs, |page| {
        let runs: Value = page.iter().map(|run| shapes::run(world, run, run.attempts.len() - 1)).collect();
        json!({ "total_count": total, "workflow_runs": runs })
    })
}
