//! The schemas under a real validator, the release workflow's parts, and the npm package.

use std::os::unix::process::ExitStatusExt;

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
}

#[test]
fn a_program_that_needs_a_newer_glibc_is_refused() {
    let check = |version| {
        project().env("BINARY", FLAKEHOST).sh(&format!("\"$SOURCE/scripts/check-glibc\" {version} \"$BINARY\""))
    };
    check("2.100").expect(0).says("needs glibc 2.");
    check("2.9").expect(1).says("cannot run on glibc 2.9");
}

/// Stands in for the binary: it runs its first argument as a script.
const SHELL: &str = "#!/bin/sh\nscript=$1\nshift\neval \"$script\"\n";

#[test]
fn npm_installs_a_launcher_that_passes_on_arguments_exit_codes_and_signals() {
    let project = project();
    let install = r#"set -e
        node "$SOURCE/npm/pack.js" dist "$(rustc --print host-tuple)" shell
        node "$SOURCE/npm/pack.js" dist
        "$SOURCE/scripts/with-npm-registry.py" dist npm install --prefix . --ignore-scripts flakehost"#;
    project.write("shell", SHELL).sh(install).expect(0);
    let launcher = project.path("node_modules/.bin/flakehost").display().to_string();
    let launch = |script| project.command(&launcher).arg(script).output().unwrap();

    let done = project.sh(r#"echo in | node_modules/.bin/flakehost 'cat; printf "[%s]" "$@"; exit 3' 'a b' '' '$c'"#);
    assert_eq!(done.expect(3).stdout, "in\n[a b][][$c]");
    for signal in ["INT", "TERM", "HUP"] {
        let script =
            format!("trap 'kill $!; exit 7' {signal}; sleep 60 >/dev/null 2>&1 & kill -s {signal} $PPID; wait");
        assert_eq!(launch(script).status.code(), Some(7), "{signal}");
    }
    assert_eq!(launch("kill -s TERM $$".into()).status.signal(), Some(15));
    assert_eq!(launch("kill -s KILL $$".into()).status.code(), Some(137));

    let without_binary = "rm -r node_modules/@flakehost && node_modules/.bin/flakehost";
    project.sh(without_binary).expect(2).says("without --omit=optional");
}
