//! `bisect` and `gate --base` with real runners, in projects that lead back to the checkout as real ones do.

use serde_json::Value;

use crate::support::{Done, Project, tools};

const COMPARE: &str = "flakehost gate --retries 0 --base HEAD~2";

/// Commits the project twice, then twice more with `file` changed, and returns the commit that changed it.
fn history(project: &Project, file: &str, before: &str, after: &str) -> String {
    project.write(file, before).commit();
    project.commit();
    let culprit = project.write(file, after).commit();
    project.commit();
    culprit
}

#[track_caller]
fn assert_blames(done: Done, culprit: &str) -> Value {
    let found = done.expect(0).json();
    assert_eq!(found["commit"], culprit, "{found:#}");
    found
}

/// A package in `src`, and a virtual environment at `venv` that has pytest and these files.
fn python_shop(venv: &str, installed: &[(&str, &str)]) -> Project {
    let project = Project::new().bare_pytest();
    project.write(".gitignore", ".venv\n__pycache__\n");
    project.write("tests/test_pay.py", "import shop\n\ndef test_pay():\n    assert shop.LATE == 0\n");
    history(&project, "src/shop/__init__.py", "LATE = 0\n", "LATE = 1\n");
    let make = format!("python -m venv --without-pip {venv} && echo {venv}/lib/*/site-packages");
    let packages = project.sh(&make).expect(0).stdout.trim().to_owned();
    let pytest = project.sh(&format!("echo '{}'/py/lib/*/site-packages", tools().display())).stdout;
    project.write(&format!("{packages}/pytest.pth"), pytest);
    for (name, text) in installed {
        project.write(&format!("{packages}/{name}"), text.replace("CHECKOUT", &project.dir().to_string_lossy()));
    }
    project
}

#[test]
fn pytest_imports_each_commit_s_code_however_the_project_is_installed() {
    let finder = "import sys, importlib.util as u\nclass F:\n    def find_spec(self, name, *_):\n        \
                  return u.spec_from_file_location(name, 'CHECKOUT/src/shop/__init__.py') if name == 'shop' else None\n\
                  sys.meta_path.append(F())\n";
    let copy = [
        ("shop/__init__.py", "LATE = 1\n"),
        ("shop-1.dist-info/RECORD", "shop/__init__.py,,\n"),
        ("shop-1.dist-info/direct_url.json", r#"{"dir_info": {}, "url": "file://CHECKOUT"}"#),
    ];
    let styles: [(&str, &[(&str, &str)]); 3] = [
        (".venv", &[("shop.pth", "CHECKOUT/src")]),
        ("../venv", &[("shop.pth", "import shop_finder"), ("shop_finder.py", finder)]),
        ("../venv", &copy),
    ];
    for (venv, installed) in styles {
        let gate = format!("{COMPARE} -- {venv}/bin/python -m pytest -q");
        python_shop(venv, installed).sh(&gate).expect(1).says("it did not fail on the base");
    }
}

#[test]
fn versions_of_one_size_do_not_share_their_bytecode() {
    let project = Project::new();
    project.write(".gitignore", "__pycache__\n").write("check.py", "import shop\nassert not shop.LATE\n");
    let culprit = history(&project, "shop.py", "LATE = 0\n", "LATE = 1\n");
    assert_blames(project.sh("flakehost bisect check --json -- python -S check.py"), &culprit);
}

#[test]
fn a_python_that_cannot_be_redirected_is_refused_and_a_setup_spares_the_environment() {
    let project = python_shop("../venv", &[("shop.pth", "CHECKOUT/src")]);
    let venv = project.outside("venv").display().to_string();
    project
        .sh(&format!("flakehost bisect test_pay -- {venv}/bin/python -E -m pytest -q"))
        .expect(2)
        .says("keeps flakehost from redirecting");

    let install = r#"python -c "import site; open(site.getsitepackages()[0] + \"/new.txt\", \"w\")""#;
    let gate = format!(". {venv}/bin/activate; {COMPARE} --setup '{install}' -- python -m pytest -q");
    project.sh(&gate).expect(1).says("it did not fail on the base");
    assert_eq!(project.sh("find ../venv -name new.txt").stdout, "");
}

#[test]
fn under_its_trigger_a_polluter_that_has_since_moved_is_found_in_few_runs() {
    let project = Project::new().bare_pytest();
    let polluter = |line: &str| format!("import os\n\ndef test_setup():\n    {line}\n");
    project
        .write(".gitignore", "__pycache__\n")
        .write("test_a.py", "import os\n\ndef test_pay():\n    assert 'MODE' not in os.environ\n");
    project.commit();
    let culprit = history(&project, "test_b.py", &polluter("pass"), &polluter("os.environ['MODE'] = 'x'"));
    project.sh("git mv test_b.py test_c.py").expect(0);
    project.commit();
    project.sh("flakehost diagnose test_a.py::test_pay --factor order --seed 1 -- pytest -q").expect(0);
    let found = assert_blames(project.sh("flakehost bisect test_pay --json -- pytest -q"), &culprit);
    assert!(found["condition"] == "order" && found["invocations"].as_u64().unwrap() <= 20, "{found:#}");
}

#[test]
fn a_race_that_came_with_its_line_is_found_under_its_pause() {
    let project = Project::new();
    let test = |body: &str| {
        let start = "import sys, threading, unittest\nclass T(unittest.TestCase):\n def test_pay(self):\n  sys.setswitchinterval(10)";
        format!(
            "{start}\n  ready, paid = threading.Event(), []\n  def work():\n{body}\n  threading.Thread(target=work).start()\n  ready.wait()\n  assert paid\n"
        )
    };
    let [before, after] = ["   paid.append(1)\n   ready.set()", "   ready.set()\n   paid.append(2)"].map(test);
    let culprit = history(project.write(".gitignore", "__pycache__\n"), "test_pay.py", &before, &after);
    project.sh("flakehost diagnose test_pay --factor delay --seed 1 -- python -m unittest").expect(0);
    let done = project.sh("flakehost bisect test_pay --json -- python -m unittest").says("found no race there");
    assert_eq!(assert_blames(done, &culprit)["condition"], "delay");
}

#[test]
fn jest_follows_a_workspace_link_into_the_worktree() {
    let project = Project::new();
    project.write(".gitignore", "node_modules\n").write("package.json", r#"{"workspaces": ["packages/*"]}"#);
    project.write("packages/till/package.json", r#"{"name": "@shop/till"}"#);
    project.write("packages/web/pay.test.js", "test('pays', () => expect(require('@shop/till')).toBe(0));\n");
    project
        .link_node_modules()
        .sh("mkdir -p packages/web/node_modules/@shop && ln -s \"$PWD/packages/till\" packages/web/node_modules/@shop")
        .expect(0);
    let culprit = history(&project, "packages/till/index.js", "module.exports = 0;\n", "module.exports = 1;\n");
    assert_blames(project.sh("flakehost bisect pays --json -- node_modules/.bin/jest"), &culprit);
}

#[test]
fn cargo_neither_uses_nor_spoils_the_checkout_s_binaries() {
    let project = Project::new();
    let target = project.outside("target").display().to_string();
    let project = project.env("CARGO_TARGET_DIR", target);
    project
        .write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n")
        .write(".gitignore", "Cargo.lock\n");
    let source = |period: u32| {
        format!(
            r#"#[test]
            fn pays() {{
                let counter = format!("{{}}/{period}", std::env::var("STATE").unwrap());
                let runs = std::fs::read(&counter).unwrap_or_default();
                std::fs::write(counter, [&runs[..], b"x"].concat()).unwrap();
                assert!({period} == 0 || runs.len() % 2 == 1);
            }}"#
        )
    };
    let culprit = history(&project, "src/lib.rs", &source(0), &source(2));
    project.sh("flakehost gate --base HEAD~2 -- cargo test --offline").expect(3).says("this change brought it");
    assert_blames(project.sh("flakehost bisect pays --json -- cargo test --offline"), &culprit);
    project.sh("rm \"$STATE\"/*; cargo test --offline").expect(101);
}
