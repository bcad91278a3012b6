//! Fixed histories for the tests of the report: a shop's three weeks of CI, many flaky tests, and hostile names.

use flakehost::core::{Diagnosis, Environment, Kind, Note, Revision, Run, Section, digest};
use flakehost::host::ledger::{Ledger, Writer};
use flakehost::plugin::{Attempt, Ending, Outcome, Parsed, Test};
use jiff::{Timestamp, ToSpan};

use super::Project;

pub const REFUND: &str = "tests/test_pay.py::test_refund";

/// Names and messages that would run, load or break out of something if they were not kept as text.
pub const HOSTILE: [&str; 5] = [
    "</script><script>window.ran = true</script>",
    "</template></pre><img src=planted.png onerror='window.ran = true'>",
    "\"><link rel=stylesheet href=planted.css><!--<script>",
    "&lt;b&gt; {{ 7 * 7 }} ${window.ran = true} __proto__",
    "::error::x ##[error]y",
];

const CONFIG: &str = r#"
[[quarantine]]
test = "tests/test_pay.py::test_refund"
reason = "the sandbox times out"
expires = 2099-02-01

[[quarantine]]
test = "tests/test_search.py::*"
owner = "@shop/search"
expires = 2026-03-01

[[never_flaky]]
test = "tests/test_tax.py::*"
"#;

/// A test, the runs in which it fails, and its message. Of each day's three runs, the last is on Windows.
const FAILURES: [(&str, &[usize], &str); 10] = [
    (
        REFUND,
        &[3, 10, 22, 27, 34, 39, 42, 46, 48, 55, 58],
        "TimeoutError: no reply from the sandbox after 5.0s\ntests/test_pay.py:41: in test_refund\n    receipt = till.refund(order)",
    ),
    (REFUND, &[18], "ConnectionResetError: [Errno 104] Connection reset by peer"),
    ("tests/test_cart.py::TestCart::test_starts_empty", &[1, 15, 25, 36, 43, 51, 57], "AssertionError: assert 1 == 0"),
    ("tests/test_stock.py::test_reserve", &[7, 31, 45, 52], "sqlite3.OperationalError: database is locked"),
    ("tests/test_stock.py::test_release", &[7, 31, 45, 52], "sqlite3.OperationalError: database is locked"),
    (
        "tests/test_search.py::test_tags[tea - green]",
        &[12, 49],
        "AssertionError: assert ['green', 'tea'] == ['tea', 'green']",
    ),
    ("tests/test_tax.py::test_rounding", &[54, 55, 56, 57, 58, 59], "AssertionError: assert 107 == 108"),
    (
        "tests/test_export.py::test_csv",
        &[14, 35, 47],
        "PermissionError: [WinError 32] The file is being used by another process",
    ),
    ("tests/test_login.py::test_logout", &[21, 22, 23, 24, 25, 26], "KeyError: 'session'"),
    ("tests/test_cart.py::TestCart::test_adds", &[], ""),
];
/// In this run the runner retried `REFUND`, and it passed.
const RETRIED: usize = 39;
const CRASHED: usize = 29;

pub fn writer(project: &Project) -> Writer {
    Ledger::at(project.path(".flake/runs.jsonl")).writer().unwrap()
}

fn start() -> Timestamp {
    "2026-03-02T09:00:00Z".parse().unwrap()
}

/// The run with this number: three a day, on that day's commit.
pub fn run(number: usize) -> Run {
    let mut run = Run::new(format!("run-{number}"), Kind::Plain);
    run.started = Some(start() + ((number / 3 * 24 + number % 3 * 2) as i64).hours());
    run.duration_ms = Some(240_000 + number as u64 % 7 * 9_000);
    run.revision = Some(Revision::commit(&digest([(number / 3).to_string()])));
    run.environment = Environment::default().labelled([("os".into(), "linux".into())]);
    (run.command, run.output) = (Some("pytest -q".into()), Some(format!(".flake/logs/{number}.log")));
    run
}

pub fn store(ledger: &mut Writer, run: Run, tests: Vec<Test>) {
    ledger.append(run, &[Section { harness: "pytest".into(), parsed: Parsed::new(tests, Ending::Finished) }]).unwrap();
}

/// A test that failed with this message, or passed.
pub fn test(id: &str, message: Option<&str>) -> Test {
    Test::new(id, message.map_or(Outcome::Passed.into(), |message| Attempt::new(Outcome::Failed, message)))
}

/// Every verdict, a group, a hypothesis, a confirmed diagnosis, a crash, owners and rules.
pub fn shop() -> Project {
    let project = Project::new();
    project.write(".flake.toml", CONFIG).write("CODEOWNERS", "test_pay.py @shop/payments\ntest_stock.py @shop/stock\n");
    let mut ledger = writer(&project);
    let mut ids = FAILURES.map(|(id, ..)| id).to_vec();
    ids.dedup();
    for number in 0..60 {
        let mut run = run(number);
        run.environment.os = Some(if number % 3 == 2 { "windows" } else { "linux" }.into());
        let result = |&id: &&str| {
            let failure = FAILURES.iter().find(|(test, runs, _)| *test == id && runs.contains(&number));
            let mut test = test(id, failure.map(|&(.., message)| message));
            test.attempts.extend((id == REFUND && number == RETRIED).then(|| Outcome::Passed.into()));
            test
        };
        run.crash = (number == CRASHED).then(|| "it ran past the timeout of 10m".into());
        store(&mut ledger, run, ids.iter().filter(|_| number != CRASHED).map(result).collect());
    }
    let (test, culprit) = (FAILURES[2].0, FAILURES[9].0);
    let diagnosis = Diagnosis {
        test: test.into(),
        at: start() + 480.hours(),
        factor: "order".into(),
        category: "order-dependency".into(),
        finding: format!("It fails after {culprit}, and passes alone."),
        hint: "Reset what that test leaves behind.".into(),
        culprits: vec![culprit.into()],
        repro: format!("pytest -q {culprit} {test}"),
        trigger: Default::default(),
        signature: None,
        failures: 10,
        runs: 10,
    };
    ledger.note(Note::Diagnosis(diagnosis)).unwrap();
    project
}

/// Four weeks up to now, of four runs a day that take ten minutes each. A test's name says what becomes of it.
pub fn weeks() -> Project {
    let (project, now) = (Project::new(), Timestamp::now());
    project.write("CODEOWNERS", "worse.py @shop/pay\nfixed.py @shop/pay\n");
    let mut ledger = writer(&project);
    for number in 0..112 {
        let (is_this_week, turn) = (number >= 84, number % 4);
        let tests = [
            ("worse", if is_this_week { turn < 2 } else { number % 28 == 0 }),
            ("steady", turn == 2),
            ("new", [104, 108].contains(&number)),
            ("rare", [4, 60].contains(&number)),
            ("fixed", !is_this_week && turn % 2 == 0),
            ("healed", number < 20 && turn % 2 == 0),
            ("deleted", turn == 0),
        ];
        let mut run = run(number);
        run.started = Some(now - ((111 - number as i64) * 6 + 1).hours());
        (run.duration_ms, run.revision) = (Some(600_000), Some(Revision::commit(&digest([(number / 4).to_string()]))));
        let present = tests.iter().filter(|&&(name, _)| name != "deleted" || number < 40);
        let result = |&(name, fails): &(&str, bool)| test(&format!("{name}.py::test"), fails.then_some("TimeoutError"));
        store(&mut ledger, run, present.map(result).collect());
    }
    project
}

/// 1,000 flaky tests over 150 runs, which is more than the heat map has columns.
pub fn crowd() -> Project {
    let project = Project::new();
    let mut ledger = writer(&project);
    let ids: Vec<String> = (0..1000).map(|at| format!("tests/test_{}.py::test_{at}", at / 50)).collect();
    for number in 0..150 {
        let result =
            |(at, id): (usize, &String)| test(id, ((number + at) % (8 + at % 90) == 0).then_some("assert False"));
        store(&mut ledger, run(number), ids.iter().enumerate().map(result).collect());
    }
    project
}

/// Hostile text wherever users' text can reach the report.
pub fn hostile() -> Project {
    let (project, all) = (Project::new(), HOSTILE.join("\n"));
    let quoted = serde_json::to_string(&all).unwrap();
    project.write(".flake.toml", format!("[[quarantine]]\ntest = '*'\nreason = {quoted}\nowner = {quoted}\n"));
    let mut ledger = writer(&project);
    for number in 0..3 {
        let mut run = run(number);
        run.environment.labels.insert("label".into(), all.clone());
        run.output = Some(if number == 0 { "javascript:window.ran=true".into() } else { all.clone() });
        run.crash = (number == 2).then(|| all.clone());
        store(&mut ledger, run, HOSTILE.iter().map(|id| test(id, (number == 0).then_some(&*all))).collect());
    }
    project
}
