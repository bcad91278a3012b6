//! The composite actions, with their own scripts run as GitHub would, and the example workflows under actionlint.

#[path = "../support/action.rs"]
pub mod action;
#[path = "../support/github/mod.rs"]
pub mod stand_in;

use std::sync::{Arc, Mutex};
use std::{fs, thread};

use stand_in::*;

use crate::support::{Done, Project, repository};

fn workspace() -> (GitHub, Project) {
    let github = GitHub::start();
    let project = github.serve(Project::new());
    (github, project)
}

fn act(project: &Project, name: &str, with: &[(&str, &str)]) -> action::Ran {
    action::run(project, name, &[&[("github.token", TOKEN)], with].concat())
}

#[test]
fn why_answers_for_the_run_that_triggered_it_and_fails_only_when_asked() {
    let (github, project) = workspace();
    github.world().add_pull(None, "topic", "abc");
    let real =
        github.add(Run { sha: "abc".into(), ..Run::new(2, [failing("test", "test_sum")]).pull_request("topic") });
    let ran = act(&project, "why", &[("github.event.workflow_run.id", &real), ("comment", "true")]);
    assert_eq!((ran.done.code, &*ran.outputs["recommendation"]), (Some(0), "investigate"), "{ran:?}");
    assert!(ran.summary.contains("`t.py::test_sum`") && github.world().comments.len() == 1);

    let ran = act(&project, "why", &[("run-id", &real), ("fail-on-real", "true"), ("cache", "false")]);
    assert_eq!((ran.done.code, &*ran.outputs["recommendation"], ran.used.len()), (Some(1), "investigate", 0));
    act(&project, "why", &[("run-id", &real), ("fail-on-real", "yes")]).done.expect(2).says("must be true or false");
    act(&project, "why", &[("run-id", "7")]).done.expect(2);

    let lost = github.add(Run::new(1, [Job::lost("test")]));
    let ran = act(&project, "why", &[("run-id", &lost), ("fail-on-real", "true"), ("rerun", "true")]);
    assert_eq!((ran.done.code, &*ran.outputs["recommendation"], github.world().reruns.len()), (Some(0), "rerun", 1));
}

#[test]
fn scan_writes_its_summary_its_ledger_and_the_cache_that_it_saves() {
    let (github, project) = workspace();
    github.add(flake(9, "test_pay"));
    let ran = act(&project, "scan", &[("days", "7"), ("workflow", "ci.yml"), ("ledger", "my flakes.jsonl")]);
    assert!(ran.summary.contains("| `t.py::test_pay` | 1 |"), "{ran:?}");
    assert!(project.read("my flakes.jsonl").contains("test_pay"));
    let (saver, saved) = &ran.used[1];
    assert!(saver.contains("cache/save") && std::path::Path::new(&saved["path"]).join("github-v1/logs").is_dir());
    ran.done.expect(0);

    let failed = act(&project, "scan", &[("fail-on-flaky", "true")]);
    assert_eq!((failed.done.code, failed.used.len()), (Some(3), 2));
    act(&project, "scan", &[("workflow", "$(touch ran)\"; touch ran")]).done.expect(2).says("has no workflow");
    assert!(!project.path("ran").exists());
}

#[test]
fn track_needs_no_checkout_and_takes_the_marker() {
    let (github, project) = workspace();
    github.world().denied = vec!["contents=read"];
    let run =
        github.add(Run::new(3, [Job::failed("e2e", "Step: log in\nError: no button")]).rerun([Job::passed("e2e")]));
    let ran = act(&project, "track", &[("github.event.workflow_run.id", &run), ("test-marker", "Step:")]);
    assert!(ran.summary.contains("`log in`"), "{ran:?}");
    assert!(github.world().issues[0].body.as_ref().unwrap().contains("| `CI / e2e` | `log in` | 1 |"));
}

#[test]
fn gate_gets_each_input_as_one_argument_and_decides_the_exit_code() {
    let project = Project::new();
    project
        .write("app/recorder", "#!/bin/sh\nprintf '%s\\n' \"${PWD##*/}\" \"$@\"\nexit 1\n")
        .sh("chmod +x app/recorder")
        .expect(0);
    let recorder = project.path("app/recorder").display().to_string();
    let with = [
        ("command", "pytest -k \"$(a) b\""),
        ("working-directory", "app"),
        ("labels", "py=3\r\n\ndb=a b\n"),
        ("junit", "j.xml"),
    ];
    let printed = action::run(&project.env("FLAKEHOST_BIN", recorder), "gate", &with).done.expect(1).stdout;
    let expected = [
        "app",
        "gate",
        "--label=py=3",
        "--label=db=a b",
        "--write=junit=j.xml",
        "--share",
        "--",
        "pytest -k \"$(a) b\"",
    ];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn gate_compares_with_the_base_only_when_asked_and_there_is_one() {
    let project = Project::new().env("FLAKEHOST_BIN", "echo");
    let arguments = |with: &[(&str, &str)]| {
        action::run(&project, "gate", &[with, &[("share", "false")]].concat()).done.expect(0).stdout
    };
    let (pull_request, compare) = (("github.base_ref", "main"), ("compare", "true"));
    assert_eq!([arguments(&[pull_request]), arguments(&[compare, ("budget", "1m")])], ["gate\n"; 2]);
    assert_eq!(arguments(&[pull_request, compare, ("setup", "make")]), "gate --base=origin/main --setup=make\n");
    assert_eq!(arguments(&[("github.event.merge_group.base_sha", "abc"), compare]), "gate --base=abc\n");
    assert_eq!(arguments(&[pull_request, ("base", "v1")]), "gate --base=v1\n");
}

#[test]
fn set_up_builds_the_action_s_own_copy_once() {
    let project = Project::new();
    // It stands in for a build of several minutes, and leaves a file where the real one would.
    let cargo = "#!/bin/sh\necho \"$PWD $*\" >>\"$STATE/calls\"\nfor last; do :; done\nmkdir -p \"$last/release\"\ncp \"$0\" \"$last/release/flakehost\"\n";
    let setup = repository().join("actions/why/../setup.sh");
    let step = format!("PATH=$PWD/bin:$PATH RUNNER_TEMP=$STATE GITHUB_OUTPUT=$PWD/output bash '{}'", setup.display());
    project.write("bin/cargo", cargo).sh(&format!("chmod +x bin/cargo && {step} && {step}")).expect(0);
    let calls = project.read("../state/calls");
    assert!(
        calls.starts_with(&format!("{} build --release --locked", repository().display()))
            && calls.lines().count() == 1
    );
    assert!(project.read("output").lines().all(|line| std::path::Path::new(&line["bin=".len()..]).is_file()));
}

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const ARCHIVE: &str = "flakehost-x86_64-unknown-linux-gnu.tar.gz";

/// A runner, and a loopback server whose release is the folder `release`. The binaries say where they came from.
struct Release {
    project: Project,
    server: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Release {
    fn new() -> Self {
        let project = Project::new().env("FLAKEHOST_BIN", "").env("ARCHIVE", ARCHIVE).env("no_proxy", "127.0.0.1");
        let cargo = "#!/bin/sh\nfor last; do :; done\nmkdir -p \"$last/release\"\ncp \"${0%/*}/built\" \"$last/release/flakehost\"";
        project.write("bin/cargo", cargo).write("bin/built", "#!/bin/sh\necho built $1");
        project.sh("chmod +x bin/* && mkdir release").expect(0);
        let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());

        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (address, folder) = (format!("http://{}", server.server_addr()), project.path("release"));
        let release = Self { project: project.env("PATH", path), server: address, requests: Arc::default() };
        let requests = release.requests.clone();
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let url = request.url().to_owned();
                let empty = |status: u16| tiny_http::Response::from_data([]).with_status_code(status);
                // GitHub too keeps the files at another address.
                let response = match url.strip_prefix(&format!("/acme/flakehost/releases/download/{TAG}/")) {
                    Some(_) if folder.join("faulty").exists() => empty(400),
                    Some(name) => {
                        requests.lock().unwrap().push(name.into());
                        empty(302).with_header(tiny_http::Header::from_bytes("Location", format!("/{name}")).unwrap())
                    }
                    None => fs::read(folder.join(&url[1..])).map_or(empty(404), tiny_http::Response::from_data),
                };
                request.respond(response).unwrap();
            }
        });
        release.publish("echo released $1");
        release
    }

    /// Replaces the archive by one whose binary is this script, and leaves its checksum alone.
    fn pack(&self, script: &str) {
        self.project.write("flakehost/flakehost", format!("#!/bin/sh\n{script}"));
        self.project.sh("chmod +x flakehost/* && tar -czf release/$ARCHIVE flakehost").expect(0);
    }

    fn publish(&self, script: &str) {
        self.pack(script);
        self.project.sh("cd release && sha256sum $ARCHIVE >SHA256SUMS").expect(0);
    }

    /// Runs the gate action at that revision in a new job, which keeps only the tool cache of the last.
    fn job(&self, revision: &str) -> Done {
        _ = fs::remove_dir_all(self.project.outside("runner temp"));
        self.requests.lock().unwrap().clear();
        let source = self.project.outside("_actions/acme/flakehost").join(revision);
        if !source.exists() {
            fs::create_dir_all(source.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(repository(), &source).unwrap();
        }
        let cache = self.project.path("tool cache").display().to_string();
        let with = [
            ("github.server_url", &*self.server),
            ("github.action_path", &format!("{}/actions/gate", source.display())),
            ("runner.arch", "X64"),
            ("runner.tool_cache", &cache),
        ];
        action::run(&self.project, "gate", &with).done
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[test]
fn a_tag_s_archive_is_downloaded_once_and_again_if_the_cache_is_damaged() {
    let release = Release::new();
    release.job(TAG).expect(0).says("released gate");
    assert_eq!(release.requests(), ["SHA256SUMS", ARCHIVE]);
    release.job(TAG).expect(0).says("released gate");
    assert!(release.requests().is_empty());

    release.pack("echo damaged $1");
    release.project.sh("cp release/$ARCHIVE 'tool cache'/flakehost/*/*/").expect(0);
    release.publish("echo released $1");
    release.project.sh(r"sed -i 's/^[0-9a-f]*/\U&/; s/  / */; s/$/\r/' release/SHA256SUMS").expect(0);
    assert!(!release.job(TAG).expect(0).says("released gate").stdout.contains("damaged"));
}

#[test]
fn an_archive_with_a_bad_checksum_is_never_run_or_kept() {
    let release = Release::new();
    release.pack("touch \"$STATE/ran\"");
    let done = release.job(TAG).expect(1).says("does not match its checksum");
    assert!(!done.stdout.contains("built") && !release.project.path("tool cache").exists());

    release.project.write("release/SHA256SUMS", "<html>Sign in</html>");
    release.job(TAG).expect(0).says("built gate");
    fs::remove_file(release.project.path("release/SHA256SUMS")).unwrap();
    release.job(TAG).expect(0).says("built gate");
    assert_eq!(release.requests(), ["SHA256SUMS"]);
    assert!(!release.project.outside("state/ran").exists());
}

#[test]
fn set_up_builds_only_when_no_archive_fits_the_revision_and_the_runner() {
    let release = Release::new();
    let [released, later] = ["a", "b"].map(|digit| digit.repeat(40));
    release.project.write("release/COMMIT", format!("{released}\n"));
    release.job(&released).expect(0).says("released gate");
    for revision in [&later, "main", &format!("next/{TAG}")] {
        release.job(revision).expect(0).says("built gate");
    }
    release.publish("exit 127");
    release.job(TAG).expect(0).says("does not run on this system").says("built gate");

    release.project.write("release/faulty", "").sh("rm -r 'tool cache'").expect(0);
    release.job(TAG).expect(1).says("Cannot download");
}

/// The examples name the actions as local ones here, so that actionlint checks their inputs and outputs too.
#[test]
fn the_example_workflows_pass_actionlint_and_the_scripts_shellcheck() {
    let script = r#"
        git init -q && mkdir -p .github/workflows && cp -R "$SOURCE/actions" . || exit
        for file in "$SOURCE"/examples/workflows/*.yml; do
            sed -E 's|[[:alnum:]-]+/flakehost/(actions/[a-z]+)@.*|./\1|' "$file" >".github/workflows/${file##*/}"
        done
        actionlint && find actions -name '*.sh' -exec shellcheck -x {} +"#;
    Project::new().env("SOURCE", repository().display().to_string()).sh(script).expect(0);
}
