//! `diagnose` and `run --shake` on planted flakes under real runners, and on published packages.

use std::net::TcpListener;

use serde_json::Value;

use crate::packages::package;
use crate::support::{Project, repository};

/// A copy of the planted flakes of one language, with the service that its network flake calls.
pub fn planted(language: &str) -> Project {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    std::thread::spawn(move || service.incoming().for_each(drop));
    let project = Project::copy_of(&format!("tests/live/diagnose/planted/{language}"));
    let project = project
        .env("PORT", port.to_string())
        .env("TZ", "UTC")
        .env("LC_ALL", "C.UTF-8")
        .env("COUNT_COPIES", repository().join("tests/live/diagnose/count-copies").to_string_lossy())
        .bare_pytest();
    match language {
        "js" => _ = project.link_node_modules(),
        "rust" => _ = project.sh("cargo test --no-run").expect(0),
        "python" => {
            let order = project.sh("PYTHONHASHSEED=0 python -c 'print(\"\".join({\"a\", \"b\"}), end=\"\")'").stdout;
            project.commit();
            return project.env("PYTHONHASHSEED", "0").env("SET_ORDER", order);
        }
        _ => {}
    }
    project.commit();
    project
}

/// Asserts that `factor` is confirmed, that the tree is as it was, and that the printed command fails.
#[track_caller]
pub fn confirms(project: &Project, arguments: &str, factor: &str) -> Value {
    let before = project.sh("git status --porcelain").stdout;
    let found = project.sh(&format!("flakehost diagnose --json --seed 1 --budget 20m {arguments}")).expect(0).json();
    assert_eq!((&found["status"], &found["factor"]), (&"confirmed".into(), &factor.into()), "{found:#}");
    assert_eq!(project.sh("git status --porcelain").stdout, before);

    let pasted = project.sh(found["repro"].as_str().unwrap());
    let name = found["test"].as_str().unwrap().rsplit([':', ' ', '.']).next().unwrap();
    assert!(matches!(pasted.code, Some(1..=125)), "{found:#}\n{pasted:?}");
    pasted.says(name);
    found
}

/// The last word of each culprit's id.
fn culprits(found: &Value) -> Vec<&str> {
    let ids = found["culprits"].as_array().unwrap().iter();
    ids.map(|id| id.as_str().unwrap().rsplit([':', ' ', '.']).next().unwrap()).collect()
}

/// A test for each of these factors, on the planted flake of that name.
macro_rules! each_factor {
    ($runner:ident, $language:literal, $prefix:literal, $command:literal: $($factor:ident)*) => {
        mod $runner {$(
            #[test]
            fn $factor() {
                let (name, factor) = (stringify!($factor), stringify!($factor).replace('_', "-"));
                let arguments = format!("'{}{name}' --factor {factor} -- {}", $prefix, $command);
                super::confirms(&super::planted($language), &arguments, &factor);
            }
        )*}
    };
}

each_factor!(pytest, "python", "test_planted.py::Planted::test_", "pytest -q":
    repeat hash_seed random_seed timezone locale clock parallelism network cpu_load);
each_factor!(unittest, "python", "test_planted.Planted.test_", "python -m unittest":
    repeat hash_seed random_seed timezone locale clock parallelism network cpu_load);
each_factor!(rspec, "ruby", "spec/planted_spec.rb::planted ", "rspec":
    repeat random_seed timezone locale clock parallelism network cpu_load);
each_factor!(cargo_test, "rust", "planted::", "cargo test planted::":
    repeat timezone locale clock parallelism network cpu_load);
each_factor!(mocha, "js", "planted ", "mocha planted.test.js": repeat random_seed);

#[track_caller]
fn order(language: &str, test: &str, command: &str) -> Value {
    confirms(&planted(language), &format!("{test} --factor order -- {command}"), "order")
}

#[test]
fn pytest_polluters_that_are_needed_together() {
    let found = order("python", "victim_of_two", "pytest -q test_order.py");
    let mut names = culprits(&found);
    names.sort_unstable();
    assert_eq!(names, ["test_e_polluter", "test_f_other_polluter"]);
}

#[test]
fn unittest_order_both_ways() {
    assert_eq!(culprits(&order("python", "a_victim", "python -m unittest test_order")), ["test_e_polluter"]);
    assert_eq!(culprits(&order("python", "needs_currency", "python -m unittest test_order")), ["test_b_sets_currency"]);
}

#[test]
fn rspec_order() {
    assert_eq!(culprits(&order("ruby", "victim", "rspec -e order")), ["polluter"]);
}

#[test]
fn jest_order() {
    let found = order("js", "victim", "jest");
    assert_eq!(culprits(&found), ["polluter"]);
    crate::leaks::names(&found, "variable globalThis.settings.debug");
}

#[test]
fn cargo_order() {
    assert_eq!(culprits(&order("rust", "order::a_victim", "cargo test order:: -- --test-threads=1")), ["c_polluter"]);
    let found = order("rust", "files::a_victim", "cargo nextest run -j1 files::");
    assert_eq!(culprits(&found), ["b_polluter"]);
    crate::leaks::names(&found, "file debug.txt");
}

#[test]
fn go_order_and_repeat() {
    assert_eq!(culprits(&order("go", "TestVictim", "go test ./...")), ["TestPolluter"]);
    confirms(&planted("go"), "TestRepeat --factor repeat -- go test ./...", "repeat");
}

#[test]
fn with_every_factor_open_the_right_one_is_confirmed_and_verify_uses_it() {
    let project = planted("python");
    project
        .write(".flake.toml", "[run]\ncommand = 'python -m unittest test_planted.Planted -k clock -k locale'\n")
        .commit();
    confirms(&project, "test_clock", "clock");
    project.sh("flakehost verify test_planted.Planted.test_clock").expect(3);

    let fixed = project.read("test_planted.py").replace("today.replace(year=today.year + 1)", "date.max");
    project.write("test_planted.py", fixed);
    project.sh("flakehost verify test_planted.Planted.test_clock").expect(0).says("confirmed trigger");
}

#[test]
fn shaking_finds_what_plain_runs_do_not() {
    let project = planted("python");
    let command = "python -m unittest -k Order -k repeat -k timezone -k locale";
    project.sh(&format!("flakehost run -n 2 -- {command}")).expect(0);
    let done = project.sh(&format!("flakehost run --shake --seed 1 -n 4 --json -- {command}")).expect(3);
    let report = done.json();
    let shaken = report["shake"]["tests"].as_array().unwrap().iter().map(|test| {
        assert_eq!((&test["plain_failures"], &test["plain_runs"]), (&0.into(), &1.into()));
        let (id, condition) = (test["id"].as_str().unwrap(), test["conditions"][0]["condition"].as_str().unwrap());
        format!("{}: {}", id.rsplit('.').next().unwrap(), condition.split(' ').take(3).collect::<Vec<_>>().join(" "))
    });
    let expected = [
        "test_a_victim: in reverse order",
        "test_c_needs_currency: in reverse order",
        "test_d_victim_of_two: in reverse order",
        "test_locale: in time zone",
        "test_repeat: twice in one",
        "test_timezone: in time zone",
    ];
    let mut shaken: Vec<String> = shaken.collect();
    shaken.sort();
    assert_eq!(shaken, expected);
    project.sh(report["tests"][0]["repro"].as_str().unwrap()).expect(1);
    assert_eq!(project.sh("flakehost analyze --json").expect(0).json()["summary"]["runs"], 3);
}

#[test]
fn a_factor_is_ruled_out_only_when_it_reaches_the_runner() {
    let project = planted("python");
    let diagnose = |test: &str, launcher: &str| {
        let options = "--json --seed 1 --budget 20m --factor timezone,clock,network,repeat";
        let command = format!("flakehost diagnose {test} {options} -- {launcher} pytest -q test_planted.py");
        let found = project.sh(&command).expect(3).json();
        let factors = found["not_tried"].as_array().unwrap().iter().map(|untried| untried["factor"].clone());
        (found["ruled_out"].to_string(), Value::from_iter(factors).to_string())
    };
    assert_eq!(diagnose("test_hash_seed", "").0, r#"["repeat","timezone","clock","network"]"#);
    assert_eq!(diagnose("test_timezone", "env -u TZ -u LD_PRELOAD").1, r#"["timezone","clock"]"#);
}

#[test]
fn a_test_of_mccabe_needs_another_before_it() {
    let project = package("mccabe", "0.6.1");
    project.commit();
    let test = "test_mccabe.py::RegressionTests::test_max_complexity_is_always_an_int";
    let found = confirms(&project, &format!("{test} -- python -m pytest -q test_mccabe.py"), "order");
    assert!(found["culprits"][0].as_str().unwrap().starts_with("test_mccabe.py::McCabeTestCase::"), "{found:#}");
}
