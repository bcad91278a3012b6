//! Selects by execution: one helper traces the full run, and another holds changes against that trace.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{Invocation, Request, Unsupported};
use flakehost_plugin::reach::{Answer, Change, Question, Reply, Stage};

use crate::{drive, helper, id};

const GRAPH: &str = include_str!("../helper/flakehost_graph.py");
const OUTLINE: &str = include_str!("../helper/flakehost_outline.py");
const TRACER: &str = include_str!("../helper/flakehost_tracer.py");
const RECORD: &str = include_str!("../helper/flakehost_record.py");
const SELECT: &str = include_str!("../helper/flakehost_select.py");

const CONFIG: &str = "pyproject.toml setup.py setup.cfg tox.ini noxfile.py pytest.ini .pytest.ini pytest.toml \
    .pytest.toml Pipfile MANIFEST.in environment.yml .python-version sitecustomize.py";

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    if question.stage == Stage::Record {
        let mut invocation = with_helper(question, &question.request, "flakehost_record", RECORD)?;
        invocation.files.insert("flakehost_tracer.py".into(), TRACER.into());
        return Ok(Answer::probe(invocation, Some("trace-*.json")));
    }
    if let Some(answer) = question.changed_config(is_config) {
        return Ok(answer);
    }
    match question.replies.as_slice() {
        _ if question.trace.is_empty() => Err(Unsupported::new("the recorded run of pytest could not be traced")),
        [] => {
            let invocation = with_helper(question, &question.listing(), "flakehost_select", SELECT)?;
            Ok(Answer::probe(invocation, Some("answer-*.json")))
        }
        [reply, ..] => conclude(question, reply),
    }
}

fn is_config(name: &str) -> bool {
    let pins = ["requirements", "constraints"].iter().any(|word| name.contains(word));
    CONFIG.split(' ').any(|known| known == name) || (pins && (name.ends_with(".txt") || name.ends_with(".in")))
}

/// Python's compiled copy of a source file, in a project that does not have git ignore those.
fn is_compiled(path: &str) -> bool {
    path.ends_with(".pyc") && path.contains("__pycache__/")
}

fn with_helper(question: &Question, request: &Request, module: &str, source: &str) -> Result<Invocation, Unsupported> {
    let mut invocation = drive::drive(request)?;
    if invocation.reports.is_empty() {
        return Err(Unsupported::new("the command keeps flakehost's environment from pytest"));
    }
    helper::load(&mut invocation, request, module, source);
    let changes: Vec<&Change> = question.changes.iter().filter(|change| !is_compiled(&change.path)).collect();
    let Question { root, sources, trace, .. } = question;
    let given = serde_json::json!({ "root": root, "sources": sources, "changes": changes, "trace": trace });
    invocation.files.insert("flakehost_reach.json".into(), given.to_string());
    invocation.files.insert("flakehost_graph.py".into(), GRAPH.into());
    invocation.files.insert("flakehost_outline.py".into(), OUTLINE.into());
    Ok(invocation)
}

/// Joins the answers of each pytest that the command started.
fn conclude(question: &Question, reply: &Reply) -> Result<Answer, Unsupported> {
    if reply.files.is_empty() && reply.problem.is_none() {
        return Err(reply.failure("listing the tests"));
    }
    let mut answer = Answer::default();
    answer.incomplete.clone_from(&reply.problem);
    answer.tests = reply.tests.iter().map(|test| test.id.clone()).collect();
    for test in reply.tests.iter().filter(|test| test.ended_failed()) {
        answer.pick(test.id.clone(), "it cannot be collected");
    }
    for text in &reply.files {
        let part: Answer = serde_json::from_str(text).map_err(|error| Unsupported::new(error.to_string()))?;
        for pick in part.picks {
            answer.pick(TestId::from(id::normalize(pick.id.as_str())), pick.reason);
        }
        answer.accounted.extend(part.accounted);
        answer.config.extend(part.config);
        answer.other_environment = answer.other_environment.or(part.other_environment);
    }
    answer.accounted.extend(question.paths().filter(|path| is_compiled(path)).map(String::from));
    Ok(answer)
}
