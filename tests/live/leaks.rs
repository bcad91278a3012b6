//! The state behind planted order-dependent tests, under real runners.

use serde_json::Value;

use crate::diagnose::confirms;
use crate::support::Project;

fn planted(language: &str) -> Project {
    let project = Project::copy_of(&format!("tests/live/diagnose/leaks/{language}")).bare_pytest();
    if language == "js" {
        project.link_node_modules();
    }
    project.commit();
    project
}

/// Asserts that just this state is named, as `kind name`.
#[track_caller]
pub fn names(found: &Value, state: &str) {
    let each = |leak: &Value| format!("{} {}", leak["kind"].as_str().unwrap(), leak["name"].as_str().unwrap());
    assert_eq!(found["state"].as_array().unwrap().iter().map(each).collect::<Vec<_>>(), [state], "{found:#}");
}

#[track_caller]
fn leaks(language: &str, factor: &str, test: &str, command: &str, state: &str) -> Value {
    let found = confirms(&planted(language), &format!("'{test}' --factor {factor} -- {command}"), factor);
    names(&found, state);
    found
}

#[test]
fn one_key_is_picked_from_all_that_changed_and_is_stored() {
    let project = planted("python");
    let sentence = "test_leaks.Variable.test_more leaves shop.DEFAULTS['page'] = 1000, \
                    and test_leaks.Variable.test_home needs 20.";
    let done = project.sh("flakehost diagnose test_leaks.Variable.test_home -- python -m unittest -k Variable");
    done.expect(0).says(sentence).says("Fix: Have the earlier test restore shop.DEFAULTS['page'] when it ends");
    assert!(project.read(".flake/runs.jsonl").contains(sentence));
}

#[test]
fn what_a_test_needs_is_compared_with_its_own_set_up() {
    for (test, command) in [
        ("test_leaks.Needed.test_pays", "python -m unittest -k Needed"),
        ("test_leaks.py::Needed::test_pays", "pytest -q -k Needed"),
    ] {
        let found = leaks("python", "order", test, command, "variable shop.currency");
        assert_eq!((&found["state"][0]["before"], &found["state"][0]["after"]), (&"'none'".into(), &"'EUR'".into()));
    }
}

#[test]
fn a_secret_is_named_and_not_shown() {
    let (test, command) = ("test_leaks.Secret.test_guest", "python -m unittest -k Secret");
    let found = leaks("python", "order", test, command, "environment SHOP_PASSWORD");
    assert!(!found.to_string().contains("hunter2"), "{found:#}");
}

#[test]
fn a_secret_of_the_user_s_is_not_shown_under_another_name() {
    let project = Project::new().bare_pytest().env("DB_PASSWORD", "Mango-Tree");
    let tests = "import os\nLOGIN = []\ndef test_home():\n    if LOGIN: raise OSError\n\
        def test_export():\n    global LOGIN\n    LOGIN = ('app', os.environ['DB_PASSWORD'])\n";
    project.write("test_shop.py", tests).commit();
    let found = project.sh("flakehost diagnose test_home --factor order --json -- pytest -q").json();
    assert_eq!(
        (&found["state"][0]["name"], &found["state"][0]["after"]),
        (&"test_shop.LOGIN".into(), &"[redacted]".into())
    );
}

#[test]
fn order_is_not_ruled_out_when_an_ignored_file_spoils_every_later_run() {
    let project = Project::new().bare_pytest();
    let tests = "import os\ndef test_home():\n    assert not os.path.exists('a.db')\ndef test_export():\n    open('a.db', 'w')\n";
    project.write("test_shop.py", tests).write(".gitignore", "*.db\n.flake\n__pycache__\n").commit();
    let done = project.sh("flakehost diagnose test_home --factor order --json -- pytest -q");
    assert_eq!(done.says("git ignores them: a.db").json()["ruled_out"], serde_json::json!([]));
}

#[test]
fn a_file_is_found_when_no_variable_is_to_blame() {
    leaks("python", "order", "test_leaks.File.test_empty", "python -m unittest -k File", "file out/cart.csv");
}

#[test]
fn a_test_leaves_a_counter_for_itself() {
    leaks("python", "repeat", "test_leaks.Twice.test_number", "python -m unittest", "variable shop.NUMBERS");
}

#[test]
fn a_fixture() {
    leaks("python", "order", "fixtures.py::test_empty", "pytest -q fixtures.py", "fixture cart['items']");
}

#[test]
fn mocha() {
    leaks("js", "order", "shop victim", "mocha leaks.test.js", "environment SHOP_MODE");
}

#[test]
fn vitest() {
    leaks("js", "repeat", "vitest.spec.mjs > victim", "vitest run vitest", "variable globalThis.cart.total");
}

#[test]
fn node_test() {
    leaks("js", "order", "victim", "node --test node.cjs", "variable globalThis.user");
}
