//! The schemas under a real validator, and the release workflow's parts.

use crate::support::{FLAKEHOST, Project, repository};

/// Checks each file after the first against that schema. A date in TOML is text to a schema.
const VALIDATE: &str = r#"
import json, jsonschema, sys, tomllib
schema = json.load(open(sys.argv[1]))
for name in sys.argv[2:]:
    read = (tomllib if name.endswith(".toml") else json).load(open(name, "rb"))
    jsonschema.validate(json.loads(json.dumps(read, default=str)), schema)
"#;

fn project() -> Project {
    Project::new().env("SOURCE", repository().display().to_string())
}

#[test]
fn configs_and_documents_fit_their_schemas() {
    let project = project();
    project.write("validate.py", VALIDATE).write("typo.toml", "[run]\ncomand = 'x'");
    let script = r#"set -e
        flakehost schema config >config.json
        python3 validate.py config.json "$SOURCE"/config/*.toml "$SOURCE/tests/frozen-v1/quarantine.toml"
        cp "$SOURCE/tests/frozen-v1/runs.jsonl" .
        for pair in 'ledger-merge:ledger merge runs.jsonl' 'ledger-check:ledger check' report:analyze \
            'ledger-prune:ledger prune --keep-days 1'; do
            flakehost ${pair#*:} --json --exit broken=0 --exit flaky=0 >document.json
            flakehost schema "${pair%:*}" >schema.json
            python3 validate.py schema.json document.json
        done"#;
    project.sh(script).expect(0);
    project.sh("python3 validate.py config.json typo.toml").expect(1).says("'comand' was unexpected");
}

#[test]
fn the_release_workflow_passes_actionlint_and_packs_what_the_docs_say() {
    let project = project().env("BINARY", FLAKEHOST).env("GZIP", "-1");
    let script = r#"set -e
        actionlint "$SOURCE/.github/workflows/release.yml"
        "$SOURCE/scripts/archive" "$BINARY" dist
        tar -xzf "dist/flakehost-$(rustc --print host-tuple).tar.gz"
        test -s flakehost/man/man1/flakehost-run.1 && test -s flakehost/completions/_flakehost
        flakehost/flakehost --version"#;
    project.sh(script).expect(0).says(env!("CARGO_PKG_VERSION"));

    // An action's own build and a release's differ only in their profile.
    for (file, profile) in [(".github/workflows/release.yml", "--profile dist"), ("actions/setup.sh", "--release")] {
        let text = std::fs::read_to_string(repository().join(file)).unwrap();
        assert!(text.contains(&format!("cargo build {profile} --locked --package flakehost")), "{file}");
    }
}
