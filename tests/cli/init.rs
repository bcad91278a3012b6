//! The command that `flakehost init` chooses, and what it says is missing.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::Project;

/// Runs `init` among these files, with only git and these programs installed. Each program exits with 0.
fn init(files: &[(&str, &str)], programs: &str) -> (Project, Value) {
    let project = Project::new();
    files.iter().for_each(|(name, text)| _ = project.write(name, text));
    let install = format!(
        "for name in {programs}; do printf '#!/bin/sh\\n' >\"$STATE/$name\"; chmod +x \"$STATE/$name\"; done
         ln -s \"$(command -v git)\" \"$(command -v flakehost)\" \"$STATE\"; PATH=$STATE flakehost init --json"
    );
    let written = project.sh(&install).expect(0).json();
    (project, written)
}

#[test]
fn a_declared_target_script_or_environment_is_found() {
    let workspace = ("package.json", r#"{"workspaces": ["packages/*"]}"#);
    let tests = ("tests/test_a.py", "");
    let cases: [(&[(&str, &str)], &str); 15] = [
        (&[("Makefile", "all:\n\tcc\r\ncheck: all\r\n\tcc")], "make check"),
        (&[("justfile", "flags := '-q'\ntest *args: build\n  t")], "just test"),
        (&[("tox.ini", "[testenv]\ncommands = python runtests.py"), tests], "tox -e py"),
        (&[("noxfile.py", "@nox.session\ndef tests(session): ..."), tests], "nox -R -s tests"),
        (&[("hatch.toml", "[envs.default.scripts]\ntest = 't'"), tests], "hatch run test"),
        (&[("manage.py", ""), ("shop/tests/test_models.py", "")], "python3 manage.py test"),
        (&[("Rakefile", "task :test do\nend"), ("Gemfile", "")], "bundle exec rake test"),
        (&[("Rakefile", "Rake::TestTask.new")], "rake test"),
        (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"node check.js\"}}"), ("yarn.lock", "")], "yarn test"),
        (&[workspace], "npm test --workspaces --if-present"),
        (&[("package.json", "{}"), ("pnpm-workspace.yaml", "")], "pnpm -r test"),
        (&[workspace, ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn workspaces foreach -A -vv run test"),
        (&[workspace, ("turbo.json", r#"{"tasks": {"test": {}}}"#)], "npx turbo run test"),
        (&[workspace, ("nx.json", "{}")], "npx nx run-many -t test"),
        (&[("pytest.ini", ""), ("tox.ini", "[testenv]"), ("Makefile", "test:\n\ttox")], "pytest -q"),
    ];
    for (files, command) in cases {
        let (_, written) =
            init(files, "make cc just tox nox hatch python3 bundle rake node npm npx pnpm yarn turbo nx pytest");
        assert_eq!((&written["command"], &written["missing"]), (&json!(command), &json!([])), "{files:?}");
    }
}

#[test]
fn a_command_that_cannot_start_gives_way_or_is_explained() {
    let python = [("pytest.ini", ""), ("tox.ini", "[testenv]")];
    assert_eq!(init(&python, "tox").1["command"], "tox -e py");
    assert_eq!(init(&[("Rakefile", "task :test"), ("Gemfile", "")], "rake").1["command"], "rake test");
    assert_eq!(init(&python, "").1["missing"], json!([{"command": "pytest -q", "what": "`pytest` is not on PATH"}]));

    assert_eq!(init(&[("phpunit.xml", ""), ("composer.json", "{}")], "phpunit").1["command"], "phpunit");
    let (project, _) = init(&[("pytest.ini", ""), ("uv.lock", "")], "pytest");
    let own = project.sh("mkdir -p .venv/bin; cp $STATE/pytest .venv/bin; PATH=$STATE flakehost init --force --json");
    assert_eq!(own.json()["command"], ".venv/bin/pytest -q");

    let (project, written) = init(&[("package.json", r#"{"scripts": {"test": "jest"}}"#)], "npm");
    assert_eq!(written["missing"][0]["what"], "`jest` is neither in node_modules/.bin nor on PATH");
    project.write("node_modules/.bin/jest", "").write("manage.py", "").write("python", "#!/bin/sh\nexit 1\n");
    assert_eq!(project.sh("PATH=$STATE flakehost init --force --json").expect(0).json()["missing"], json!([]));
    let django = project.sh("chmod +x python; flakehost init --force -- ./python manage.py test");
    django.expect(0).says("cannot start yet: `./python` has no module `django`");
}

#[test]
fn the_projects_ci_gives_the_options_that_its_tests_need() {
    let workflow = "jobs:\n  test:\n    steps:\n      - run: pip install pytest\n      - run: pytest ${{ matrix.part }}\n\
        \x20     - run: |\n          ruff check\n          pytest -c ci.ini \\\n            checks\n        env: {MODE: ci, KEY: '${{ secrets.KEY }}'}\n";
    let (_, written) = init(&[("pytest.ini", ""), (".github/workflows/ci.yml", workflow)], "pytest pip ruff");
    assert_eq!(
        (&written["command"], &written["source"]),
        (&json!("MODE=ci pytest -c ci.ini checks"), &json!(".github/workflows/ci.yml"))
    );

    let partial = "jobs: {benchmarks: {steps: [run: pytest --measure]}, api: {steps: [run: pytest test_api.py, run: pytest --co]}}";
    let files = [("pytest.ini", ""), ("test_api.py", ""), (".github/workflows/ci.yml", partial)];
    assert_eq!(init(&files, "pytest").1["command"], "pytest -q");

    let plain = [("Cargo.toml", "[workspace]"), (".gitlab-ci.yml", "test:\n  script:\n    - cargo test\n")];
    assert_eq!(init(&plain, "cargo").1["command"], "cargo test --workspace --no-fail-fast");
    let featured = [("Cargo.toml", ""), (".gitlab-ci.yml", "test: {script: cargo test --all-features}")];
    let command = init(&featured, "cargo").1["command"].to_string();
    assert!(command.contains("--all-features") && command.contains("--no-fail-fast"), "{command}");
    for odd in ["script: [", &"- ".repeat(200_000)] {
        assert_eq!(init(&[("go.mod", ""), (".travis.yml", odd)], "go").1["command"], "go test ./...");
    }
}

#[test]
fn packages_with_no_common_command_become_suites() {
    let script = r#"{"scripts": {"test": "jest"}}"#;
    let files =
        [("api/pyproject.toml", "[tool.pytest]"), ("apps/web/package.json", script), ("docs/package.json", script)];
    let (project, written) = init(&files, "pytest npm jest");
    assert_eq!(written["suites"], json!(["api", "apps-web"]));
    assert!(project.read(".flake.toml").contains("[suite.apps-web]\ncommand = \"npm test\"\ndir = \"apps/web\"\n"));
}

#[test]
fn folders_with_like_names_get_suites_of_their_own() {
    let files = ["a/b/go.mod", "a-b/go.mod", "日本/go.mod", "中国/go.mod"].map(|file| (file, ""));
    let (project, written) = init(&files, "go");
    assert_eq!(written["suites"], json!(["a-b", "a-b2", "3", "4"]));
    project.flakehost(&["quarantine", "list"]).expect(0);
}
