//! Turns wants into a plan for the helper, or into plain arguments where a person or a container needs those.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, RANDOM_ORDER, Request, RunOrder, Unsupported, WORKER_SPLIT, Want, remove_flags,
    remove_options,
};
use serde::Serialize;

use crate::{args, helper, project};

const MODULE: &str = "flakehost_pytest";
const SOURCE: &str = include_str!("../helper/flakehost_pytest.py");
const REPORT: &str = "pytest.jsonl";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Order {
    /// As collected, whatever a shuffling plugin does.
    Usual,
    Given,
    Reversed,
    Shuffled,
}

/// What the helper reads.
#[derive(Default, Serialize)]
struct Plan<'a> {
    tests: Option<&'a [TestId]>,
    left_out: Option<&'a [TestId]>,
    order: Option<Order>,
    earlier: Option<&'a RunOrder>,
    shuffle_seed: u32,
    repeat: u32,
    random_seed: Option<u32>,
    workers: Option<u32>,
    list: bool,
    keep_going: bool,
    no_retries: bool,
    no_thresholds: bool,
    gating: bool,
    sealed: bool,
    report: Option<&'a str>,
}

impl<'a> Plan<'a> {
    fn new(request: &'a Request) -> Result<Self, Unsupported> {
        let Request { keep_going, no_retries, no_thresholds, gating, .. } = *request;
        let (sealed, report) = (request.command.sealed, (!request.for_people).then_some(REPORT));
        let mut plan =
            Self { repeat: 1, keep_going, no_retries, no_thresholds, gating, sealed, report, ..Self::default() };
        let mut orders = Vec::new();
        for want in &request.wants {
            match want {
                Want::Only(tests) => plan.tests = plan.tests.or(Some(tests)),
                Want::Sequence(tests) => {
                    plan.tests = Some(tests);
                    orders.push(Order::Given);
                }
                Want::Reversed => orders.push(Order::Reversed),
                Want::Shuffled(seed) => {
                    plan.shuffle_seed = *seed;
                    orders.push(Order::Shuffled);
                }
                Want::Repeat(times) => plan.repeat = *times,
                Want::RandomSeed(seed) => plan.random_seed = Some(*seed),
                Want::Workers(count) => plan.workers = Some((*count).max(1)),
                Want::List => plan.list = true,
                Want::Except(tests) => plan.left_out = Some(tests),
                Want::SameOrder(order) => plan.earlier = Some(order),
                Want::HashSeed(_) => {}
                _ => return Err(Unsupported::want("pytest", want)),
            }
        }
        if orders.len() > 1 {
            return Err(Unsupported::new("pytest cannot run tests in two orders at once"));
        }
        plan.order = orders.pop().or(plan.list.then_some(Order::Usual));
        if plan.order == Some(Order::Given) || plan.repeat > 1 || plan.list {
            if plan.workers > Some(1) && !plan.list {
                return Err(Unsupported::new("pytest cannot keep a sequence or a repeat on several workers"));
            }
            plan.workers = Some(1);
        }
        Ok(plan)
    }

    /// Whether pytest's own arguments can say all this.
    fn fits_arguments(&self) -> bool {
        let is_distinct =
            |tests: &[TestId]| tests.iter().collect::<std::collections::HashSet<_>>().len() == tests.len();
        matches!(self.order, None | Some(Order::Given))
            && self.repeat == 1
            && self.left_out.is_none()
            && self.random_seed.is_none()
            && self.tests.is_none_or(|tests| !tests.is_empty() && is_distinct(tests))
    }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::new(request)?;
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command = Command::new(project::usual_command(&request.project).split(' '));
    }
    // Where pytest's arguments cannot be found, only the environment can steer it.
    let start = args::start(&command).filter(|_| !command.sealed);
    // `coverage run` would replace the whole suite's data, which a later step may check.
    let is_measured = command.find(&["coverage"]).zip(start).is_some_and(|(tool, start)| tool < start);
    let mut invocation = Invocation::new(command.argv).fails_with([1]);
    if let Some(Want::HashSeed(seed)) = request.wants.iter().find(|want| matches!(want, Want::HashSeed(_))) {
        invocation.env("PYTHONHASHSEED", EnvMode::Set, seed.to_string());
    }
    let is_isolated =
        start.is_some_and(|start| request.command.isolated || args::is_isolated(&invocation.argv[..start]));
    if is_isolated && (!plan.fits_arguments() || !invocation.env.is_empty()) {
        return Err(Unsupported::new("the command keeps flakehost's environment from pytest"));
    }
    if request.no_thresholds && !request.for_people && !is_isolated && is_measured {
        invocation.env("COVERAGE_FILE", EnvMode::Set, request.scratch_path("coverage"));
    }
    let is_steered = request.changes().any(|want| !matches!(want, Want::HashSeed(_)));
    match start {
        Some(start) if is_isolated || (request.for_people && plan.fits_arguments()) => {
            let mut given = invocation.argv.split_off(start);
            if plan.earlier.is_some() {
                repeat_order(&mut given, request, &mut invocation);
            }
            invocation.args(arguments(given, &plan, request));
        }
        None if request.for_people && !is_steered => {}
        _ => {
            helper::load(&mut invocation, request, MODULE, SOURCE);
            let json = serde_json::to_string(&plan).map_err(|error| Unsupported::new(error.to_string()))?;
            invocation.files.insert(format!("{MODULE}.json"), json);
            invocation.reports.extend(plan.report.map(String::from));
            // Running too many tests is safe. For any other want, pytest must fail if it cannot load the helper.
            let is_essential = request.changes().any(|want| !matches!(want, Want::Only(_) | Want::HashSeed(_)));
            if is_essential {
                helper::require(&mut invocation, request, MODULE);
            }
        }
    }
    Ok(invocation)
}

/// Whether an option that starts so is among these words, or in the `addopts` that hold for them.
fn uses(request: &Request, words: &[String], flag: &str) -> bool {
    // `-o addopts=…` replaces the project's, often because the plugins that those need are not installed.
    let added = match words.iter().rev().find_map(|word| word.split_once("addopts=")) {
        Some((_, own)) => own.split_whitespace().any(|word| word.starts_with(flag)),
        None => project::adds_option(&request.project, flag),
    };
    added || words.iter().any(|word| word.starts_with(flag))
}

/// Repeats as much of an earlier run's order as arguments can.
fn repeat_order(words: &mut Vec<String>, request: &Request, invocation: &mut Invocation) {
    // These read the failures that the earlier run cached.
    remove_flags(words, &["--lf", "--last-failed", "--ff", "--failed-first", "--sw", "--stepwise"]);
    let seed = invocation.earlier_seed(request);
    let lost = [
        (["-n", "--numprocesses"].as_slice(), WORKER_SPLIT),
        (&["--random-order"], RANDOM_ORDER),
        (
            &["--lf", "--last-failed", "--ff", "--failed-first", "--sw", "--stepwise"],
            "its order, which pytest's cache changes",
        ),
    ];
    if let Some((_, part)) = lost.iter().find(|(flags, _)| flags.iter().any(|flag| uses(request, words, flag))) {
        invocation.order_not_kept = Some((*part).into());
    } else if seed.is_none() && project::mentions(&request.project, "pytest-randomly") {
        invocation.order_not_kept = Some(RANDOM_ORDER.into());
    }
    if let Some(seed) = seed {
        remove_options(words, &["--randomly-seed"]);
        words.insert(0, format!("--randomly-seed={seed}"));
    }
}

/// The user's arguments, changed to carry out the plan without the helper.
fn arguments(mut words: Vec<String>, plan: &Plan, request: &Request) -> Vec<String> {
    let uses = |words: &[String], flag: &str| uses(request, words, flag);
    if plan.tests.is_some() {
        args::remove_selection(&mut words);
    }
    if plan.gating {
        words.retain(|word| word != "--no-cov-on-fail");
    }
    let mut added = Vec::new();
    if request.for_people {
        remove_options(&mut words, &["--junitxml", "--junit-xml"]);
    }
    if let Some(count) = plan.workers {
        args::remove_workers(&mut words);
        if count > 1 || uses(&words, "-n") || uses(&words, "--numprocesses") {
            added.push(format!("-n{}", if count > 1 { count } else { 0 }));
        }
    }
    if plan.keep_going && ["-x", "--exitfirst", "--maxfail"].iter().any(|flag| uses(&words, flag)) {
        added.push("--maxfail=0".into());
    }
    if plan.no_retries && uses(&words, "--reruns") {
        added.push("--reruns=0".into());
    }
    if (plan.no_thresholds || (request.for_people && plan.tests.is_some())) && uses(&words, "--cov") {
        added.push("--cov-fail-under=0".into());
    }
    let is_ordered = plan.order.is_some() && plan.tests.is_some_and(|tests| tests.len() > 1);
    if is_ordered && project::mentions(&request.project, "pytest-randomly") {
        added.push("--randomly-dont-reorganize".into());
    }
    if !request.for_people && !words.iter().any(|word| word.starts_with("-r")) {
        added.push("-rfEp".into());
    }
    words.extend(added);
    // An option such as a bare `--cov` would take the first id as its value.
    let at = if words.last().is_some_and(|word| args::may_take_value(word)) { words.len() - 1 } else { words.len() };
    words.splice(at..at, plan.tests.unwrap_or_default().iter().map(|test| selector(test).to_owned()));
    words
}

/// The argument that runs a test. Old versions split it at a `::` among its parameters, so there it runs every case.
fn selector(test: &TestId) -> &str {
    let id = test.as_str();
    let names = id.find("::").unwrap_or(0);
    let parameters = id[names..].find('[').map(|at| names + at).filter(|&at| id[at..].contains("::"));
    &id[..parameters.unwrap_or(id.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(command: &str, wants: Vec<Want>) -> Request {
        let mut request = Request::new(Command::new(command.split_whitespace()), wants);
        request.scratch = "/scratch".into();
        request
    }

    fn for_people(command: &str, want: fn(Vec<TestId>) -> Want) -> String {
        let mut request = request(command, vec![want(vec!["t.py::b".into(), "t.py::a".into()])]);
        request.for_people = true;
        let invocation = drive(&request).unwrap();
        assert!(invocation.files.is_empty() && invocation.env.is_empty());
        invocation.argv.join(" ")
    }

    #[test]
    fn a_person_gets_plain_arguments() {
        assert_eq!(selector(&"[x]/t.py::b[a::b]".into()), "[x]/t.py::b");
        assert_eq!(selector(&"[x]/t.py::b[a]".into()), "[x]/t.py::b[a]");
        assert_eq!(for_people("", Want::Only), "pytest -q t.py::b t.py::a");
        assert_eq!(for_people("pytest -q -n 4 tests -k slow", Want::Sequence), "pytest -q t.py::b t.py::a");
        assert_eq!(
            for_people(
                "uv run --with pytest pytest --tb short --runslow tests/unit --ignore tests/x -m db",
                Want::Only
            ),
            "uv run --with pytest pytest --tb short --runslow --ignore tests/x -m db t.py::b t.py::a"
        );
        assert_eq!(for_people("pytest src --cov", Want::Only), "pytest --cov --cov-fail-under=0 t.py::b t.py::a");
    }

    #[test]
    fn options_that_the_command_overrides_are_not_the_projects() {
        let switches_coverage_off = |command: &str| {
            let mut request = request(command, vec![Want::Only(vec!["t.py::a".into()])]);
            request.project.texts.insert("pytest.ini".into(), "[pytest]\naddopts = --cov=shop\n".into());
            request.for_people = true;
            drive(&request).unwrap().argv.contains(&"--cov-fail-under=0".into())
        };
        let commands = ["pytest", "pytest -o addopts=", "pytest --override-ini=addopts=-q", "pytest -oaddopts=--cov"];
        assert_eq!(commands.map(switches_coverage_off), [true, false, false, true]);
    }

    #[test]
    fn a_sealed_command_is_steered_by_one_variable() {
        let mut request = request("make test", vec![Want::Reversed]);
        request.command.sealed = true;
        let invocation = drive(&request).unwrap();
        assert_eq!(invocation.argv, ["make", "test"]);
        assert_eq!(invocation.env.iter().map(|edit| &edit.name).collect::<Vec<_>>(), ["PYTHONPATH"]);
    }

    #[test]
    fn a_container_gets_arguments_or_a_refusal() {
        let only = request("docker compose run web pytest tests", vec![Want::Only(vec!["t.py::a".into()])]);
        assert_eq!(drive(&only).unwrap().argv.join(" "), "docker compose run web pytest -rfEp t.py::a");
        assert!(drive(&request("docker compose run web pytest", vec![Want::Reversed])).is_err());
    }

    #[test]
    fn a_second_helper_loads_beside_the_first() {
        let request = request("pytest", vec![]);
        let mut invocation = drive(&request).unwrap();
        helper::load(&mut invocation, &request, "other", "");
        assert_eq!(invocation.env.len(), 1);
        assert!(
            invocation.files.values().any(|text| text.ends_with("= flakehost_pytest_entry\nother = other_entry\n"))
        );
    }
}
