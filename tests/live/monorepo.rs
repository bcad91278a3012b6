//! Workspaces and tox, run for real: ids carry their package, and only what failed runs again.

use crate::support::Project;

const FLAKE: &str = "./packages/web: loads";

/// Three packages with a test of one name, each of which counts its runs. `fails` says in which runs of each it does.
fn workspace(script: &str, fails: [&str; 3]) -> Project {
    let project = Project::new().env("DO_NOT_TRACK", "1").env("npm_config_update_notifier", "false");
    let manager = if script.contains("turbo") { r#""packageManager": "npm@11.0.0","# } else { "" };
    project.write(
        "package.json",
        format!(r#"{{"name": "m", {manager} "workspaces": ["packages/*"], "scripts": {{"test": "{script}"}}}}"#),
    );
    project.write("pnpm-workspace.yaml", "packages:\n- packages/*\n").write(".gitignore", ".turbo\n");
    project.write("turbo.json", r#"{"tasks": {"test": {"passThroughEnv": ["STATE"]}}}"#);
    project.write("package-lock.json", r#"{"lockfileVersion": 3, "packages": {}}"#);
    for (name, fails) in ["api", "web", "zed"].into_iter().zip(fails) {
        let manifest = format!(r#"{{"name": "{name}", "version": "1.0.0", "scripts": {{"test": "mocha"}}}}"#);
        let test = format!(
            "const fs = require('fs'), file = process.env.STATE + '/{name}';\n\
             it('loads', () => {{ fs.appendFileSync(file, 'x'); const run = fs.statSync(file).size; if ({fails}) throw new Error('late'); }});"
        );
        project
            .write(&format!("packages/{name}/package.json"), manifest)
            .write(&format!("packages/{name}/test/a.js"), test);
    }
    project.commit();
    project
}

fn runs(project: &Project, names: &[&str]) -> Vec<u64> {
    names.iter().map(|name| project.outside("state").join(name).metadata().map_or(0, |file| file.len())).collect()
}

#[test]
fn only_the_package_that_failed_runs_again() {
    for script in ["npm test --workspaces", "pnpm -r test", "turbo run test"] {
        let project = workspace(script, ["false", "run == 1", "false"]);
        let done = project.sh("flakehost gate --json -- npm test").expect(0);
        assert_eq!(done.json()["tests"][0]["id"], FLAKE, "{script}");
        assert_eq!(runs(&project, &["api", "web", "zed"]), [1, 2, 1], "{script}");

        let repro = project.flakehost(&["analyze", "--json"]).expect(3).json()["tests"][0]["repro"].clone();
        let once = repro.as_str().unwrap().trim_start_matches("while ").trim_end_matches("; do :; done");
        project.sh(&format!("rm $STATE/*; {once}")).expect(1);
        assert_eq!(runs(&project, &["api", "web", "zed"]), [0, 1, 0], "{once}");
    }
}

#[test]
fn a_bug_in_a_package_behind_a_flake_fails_the_build() {
    for script in ["pnpm -r --workspace-concurrency=1 test", "pnpm -r --bail --workspace-concurrency=1 test"] {
        let project = workspace(script, ["false", "run == 1", "true"]);
        project.sh("flakehost gate --retries 1 -- npm test").expect(1).says("./packages/zed: loads: it failed");
    }
}

#[test]
fn a_package_that_fails_outside_its_tests_is_not_excused_with_a_flake() {
    let project = workspace("npm test --workspaces", ["false", "run == 1", "false"]);
    project.write("packages/zed/package.json", r#"{"name": "zed", "version": "1.0.0", "scripts": {"test": "exit 1"}}"#);
    project.sh("flakehost gate --retries 1 -- npm test").expect(1);
}

#[test]
fn a_bug_and_its_namesake_stay_apart_once_the_runner_writes_reports() {
    let project = workspace("npm test --workspaces", ["true", "run == 1", "false"]);
    let done = project.sh("flakehost run -n 2 --json -- npm test").expect(1);
    assert_eq!(done.verdicts(), ["./packages/api: loads broken".to_owned(), format!("{FLAKE} flaky")]);
    assert_eq!(done.json()["summary"]["tests"], 3);
    project.sh("flakehost verify packages/web/loads --rate 0.9 -- npm test").expect(0);
    assert_eq!(runs(&project, &["api", "zed"]), [2, 2]);
}

#[test]
fn tox_reruns_one_environment_and_a_known_flake_alone() {
    let project = Project::new();
    project.write(".gitignore", ".tox\n__pycache__\n").write(
        "tox.ini",
        "[tox]\nenv_list = a, b\n[testenv]\nskip_install = true\nenv_dir = {work_dir}/one\nallowlist_externals = pytest\npass_env = STATE\n\
         set_env = PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1\ncommands = pytest -q {posargs:tests}\n",
    );
    project.write(
        "tests/test_a.py",
        "import os\ndef count(name):\n    with open(os.environ['STATE'] + '/' + os.environ['TOX_ENV_NAME'] + name, 'a') as file:\n\
         \x20       file.write('x')\n        return file.tell()\n\
         def test_flaky():\n    if count('-flaky') == 1 and os.environ['TOX_ENV_NAME'] == 'b':\n        raise TimeoutError\n\
         def test_other():\n    count('-other')\n",
    );
    project.commit();
    project.sh("flakehost gate -- tox").expect(0).says("Reran all of b");
    assert_eq!(runs(&project, &["a-other", "b-other", "b-flaky"]), [1, 2, 3]);
    project.sh("rm $STATE/*; flakehost gate -- tox").expect(0).says("known flake");
    assert_eq!(runs(&project, &["a-other", "b-other", "b-flaky"]), [1, 1, 2]);
    project.flakehost(&["analyze"]).says("while tox -- tests/test_a.py::test_flaky;");

    // A bug in one environment gets no pass from a rerun of the other.
    let bug = "def test_bug():\n    assert os.environ['TOX_ENV_NAME'] == 'b'\n";
    project.write("tests/test_a.py", project.read("tests/test_a.py") + bug);
    project.sh("rm -r $STATE/* .flake; flakehost gate --retries 1 -- tox").expect(1);
    assert!(project.flakehost(&["analyze", "--json"]).verdicts().contains(&"tests/test_a.py::test_bug broken".into()));
}
