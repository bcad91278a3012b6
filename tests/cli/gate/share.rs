//! `ledger push` and `pull` through a bare repository, and what a shared history does to the gate.

use serde_json::{Value, json};

use super::{calls, gate, planned, quarantined, replan};
use crate::support::{Done, Project};

/// A project that is pushed to the bare repository `../origin.git`.
pub fn with_origin(plan: &[&str], config: &str) -> Project {
    let project = planned(plan, config);
    let script =
        "git init -q --bare -b main ../origin.git && git remote add origin ../origin.git && git push -q origin main";
    project.sh(script).expect(0);
    project
}

/// Runs a script as on another machine: with no ledger, and with the planted flakes' counters at zero.
pub fn elsewhere(project: &Project, script: &str) -> Done {
    project.sh(&format!("rm -rf .flake \"$STATE\"/*; {script}"))
}

fn refs(project: &Project) -> String {
    project.sh("git -C ../origin.git for-each-ref --format='%(refname)'").expect(0).stdout
}

fn pulled(project: &Project, remote: &str) -> Value {
    elsewhere(project, &format!("flakehost ledger pull --json {remote}")).expect(0).json()["runs"].clone()
}

#[test]
fn a_flake_of_the_default_branch_is_known_to_the_next_job_and_nothing_of_the_user_s_is_touched() {
    let project = with_origin(&["TP pay", "P adds"], "").env("CI", "true");
    project.write(".git/hooks/pre-push", "#!/bin/sh\nexit 1\n").sh("chmod +x .git/hooks/pre-push").expect(0);
    let state = || project.sh("git status --porcelain; git branch -av; git tag; ls .git/FETCH_HEAD; git fsck").stdout;
    let before = state();
    gate(&project, &["--share"]).expect(0).says("Nobody has pushed a ledger to origin yet").says("Pushed 3 new runs");
    assert_eq!((state(), refs(&project)), (before, "refs/flakehost/ledger\nrefs/heads/main\n".into()));

    let script = "git clone -q --depth 1 \"file://$PWD/../origin.git\" ../job && cd ../job && git checkout -qb change && \
                  flakehost gate --share --fail-on-new-flakes";
    elsewhere(&project, script).expect(0).says("Pulled 3 new runs").says("is a known flake").says("Pushed 2 new runs");
    assert_eq!(pulled(&project, ""), 5);
    project.flakehost(&["ledger", "pull"]).expect(0).says("Pulled 0 new runs");
    project.flakehost(&["ledger", "push"]).expect(0).says("Pushed 0 new runs");
    project.flakehost(&["ledger", "check"]).expect(0);
}

#[test]
fn fifty_jobs_that_push_at_once_lose_nothing() {
    let project = with_origin(&["P adds"], "");
    let line = |job| json!({"v": 1, "run": {"id": format!("job{job}"), "at": "2026-01-01T00:00:00Z"}}).to_string();
    (0..50).for_each(|job| _ = project.write(&format!("../job{job}/.flake/runs.jsonl"), line(job)));
    let script = r#"
        for job in ../job*; do git init -q --template= "$job"; done
        for job in ../job*; do
            (cd "$job" && flakehost ledger push ../origin.git && flakehost ledger push ../folder || echo FAILED) &
        done; wait"#;
    let done = project.sh(script).expect(0);
    assert_eq!((done.stdout.matches("Pushed 1 new run").count(), &*done.stderr), (100, ""));
    assert_eq!([pulled(&project, ""), pulled(&project, "../folder")], [50, 50]);
    // The next push takes in those that lost the race.
    project.flakehost(&["ledger", "push"]).expect(0);
    assert_eq!((refs(&project), pulled(&project, "")), ("refs/flakehost/ledger\nrefs/heads/main\n".into(), 50.into()));
}

#[test]
fn only_what_is_new_travels_and_an_old_ledger_arrives_whole() {
    let project = with_origin(&["P adds"], "");
    let frozen = crate::support::repository().join("tests/frozen-v1/runs.jsonl");
    project.write("../old.jsonl", std::fs::read(frozen).unwrap());
    project.flakehost(&["ledger", "push", "--ledger", "../old.jsonl"]).expect(0).says("7 new runs and 2 notes");
    assert_eq!(pulled(&project, ""), 7);
    let verdicts = |ledger| project.flakehost(&["analyze", "--json", "--ledger", ledger]).verdicts();
    assert_eq!(verdicts(".flake/runs.jsonl"), verdicts("../old.jsonl"));

    // Packs that are kept as they came say how many objects were sent: a file, and two trees and two commits.
    let script = r#"
        git clone -q "file://$PWD/../origin.git" ../laptop && flakehost -C ../laptop ledger pull || exit
        for repository in ../origin.git ../laptop; do git -C $repository config transfer.unpackLimit 1; done
        git config transfer.unpackLimit 1
        counts() { for repository in ../origin.git ../laptop; do git -C $repository count-objects -v | sed -n 's/in-pack: //p'; done; }
        counts >../before; flakehost gate --share && flakehost -C ../laptop ledger pull; counts >../after"#;
    project.sh(script).expect(0).says("Pulled 1 new run");
    let counts = |file| project.read(file).lines().map(|count| count.parse().unwrap()).collect::<Vec<u32>>();
    assert_eq!(counts("../after"), counts("../before").iter().map(|count| count + 5).collect::<Vec<_>>());
    project.flakehost(&["ledger", "push", "--keep-days", "30"]).expect(0).says("Dropped 7 old runs");
    elsewhere(&project, "flakehost ledger pull").expect(0).says("1 new run and 2 notes");
}

#[test]
fn a_remote_that_is_down_or_read_only_never_changes_the_result() {
    let read_only =
        "printf '#!/bin/sh\\necho no access; exit 1' >../origin.git/hooks/pre-receive; chmod +x ../origin.git/hooks/*";
    let foreign = "git push -q origin main:refs/flakehost/ledger";
    for (fault, words) in [
        (read_only, "no access"),
        ("rm -rf ../origin.git", "does not appear to be a git repository"),
        ("git remote remove origin", "there is no git remote `origin`"),
        (foreign, "no ledger that this flakehost can read"),
    ] {
        for (plan, code) in [("TP pay", 0), ("N pay", 1)] {
            let project = with_origin(&[plan], "");
            project.sh(fault).expect(0);
            gate(&project, &["--share"]).expect(code).says(words).says("The new runs stay on this machine");
            project.flakehost(&["ledger", "push"]).expect(2).says(words);
        }
    }
}

#[test]
fn a_remote_that_hangs_is_given_up_and_a_bad_name_is_explained() {
    let project = with_origin(&["P pay"], "");
    project.sh("git config remote.origin.uploadpack 'sleep 60; git-upload-pack'").expect(0);
    project.flakehost(&["ledger", "pull", "--timeout", "200ms"]).expect(2).says("timed out");
    project.flakehost(&["ledger", "pull", "orign"]).expect(2).says("no git remote `orign`");
    project
        .flakehost(&["ledger", "pull", "s3://bucket/flakes"])
        .expect(2)
        .says("sync that with the service's own tool");
    project.write(".flake.toml", "[ledger]\nremote = '../origin.git'\n");
    project.flakehost(&["ledger", "pull"]).expect(2).says("unknown key `ledger`");
}

#[test]
fn a_fork_reads_and_does_not_write() {
    let project = with_origin(&["P pay"], "");
    gate(&project, &["--share"]).expect(0);
    let sides = json!({"head": {"repo": {"full_name": "other/shop"}}, "base": {"repo": {"full_name": "acme/shop"}}});
    project.write("../event.json", json!({ "pull_request": sides }).to_string());
    for fork in [
        "GITHUB_EVENT_PATH=../event.json",
        "CI_MERGE_REQUEST_SOURCE_PROJECT_ID=2 CI_MERGE_REQUEST_PROJECT_ID=1",
        "BUILDKITE_PULL_REQUEST_REPO=https://git.example/other/shop BUILDKITE_REPO=git@git.example:acme/shop.git",
        "CIRCLE_PR_NUMBER=3",
        "CHANGE_FORK=other",
    ] {
        elsewhere(&project, &format!("{fork} flakehost gate --share"))
            .expect(0)
            .says("Pulled 1 new run")
            .says("Pushed nothing");
    }
    let own = "BUILDKITE_PULL_REQUEST_REPO=https://git.example/acme/shop BUILDKITE_REPO=git@git.example:acme/shop.git";
    elsewhere(&project, &format!("{own} flakehost gate --share")).expect(0).says("Pushed 1 new run");
}

#[test]
fn two_projects_of_one_repository_share_nothing() {
    let project = with_origin(&["P pay"], "");
    project
        .sh("mkdir web && cp bats plan .flake.toml web && flakehost -C web gate --share")
        .expect(0)
        .says("Pushed 1 new");
    assert_eq!(pulled(&project, ""), 0);
    project.sh("rm -r web/.flake && flakehost -C web ledger pull").expect(0).says("Pulled 1 new run");
}

#[test]
fn nothing_in_a_pulled_record_is_run_or_widens_a_quarantine() {
    let project = with_origin(&["TP pay", "N sums"], &quarantined("pay"));
    project.flakehost(&["run", "-n", "2"]).expect(1);
    let trigger = json!({"env": json!({"BASH_ENV": "$(touch ran)", "LD_PRELOAD": "ran.so"}).to_string()});
    let diagnosis = json!({"test": "pay", "at": "2026-01-01T00:00:00Z", "factor": "order", "category": "order-dependency",
        "finding": "Found.", "hint": "", "culprits": [], "repro": "touch ran", "trigger": trigger, "failures": 9, "runs": 9});
    let forged = [
        json!({"v": 1, "diagnosis": diagnosis}),
        json!({"v": 1, "roster": {"id": "r", "add": {"tap": ["--load=ran evil"]}}}),
        json!({"v": 1, "run": {"id": "forged", "roster": "r"}}),
    ];
    let ledger = project.read(".flake/runs.jsonl").replace("./bats", "touch ran; ./bats");
    project.write(".flake/runs.jsonl", forged.iter().fold(ledger, |text, line| format!("{text}{line}\n")));
    project.flakehost(&["ledger", "push"]).expect(0);

    let scored = elsewhere(&project, "flakehost ledger pull >&2; flakehost analyze --json --test pay").expect(3).json();
    let fields = ["repro", "pulled_repro"].map(|field| scored["tests"][0][field].as_str().unwrap().contains("touch"));
    assert_eq!((fields, &scored["tests"][0]["cause"]["status"]), ([false, true], &json!("confirmed")));
    project.flakehost(&["verify", "pay"]).expect(3).says("that trigger is not set up").says("failed in its suite");
    project.flakehost(&["verify", "evil", "--alone", "--rate", "0.9"]).expect(2).says("take for an option");
    let rename =
        json!({"v": 1, "rename": {"old": "sums", "new": "--load=ran", "at": "2026-01-01T00:00:00Z"}, "pulled": true});
    project.write(".flake/runs.jsonl", format!("{}{rename}\n", project.read(".flake/runs.jsonl")));
    project.flakehost(&["verify", "sums", "--alone", "--rate", "0.9"]).expect(2).says("take for an option");
    assert!(!project.path("ran").exists());

    // A rename carries history, but only the config says what is quarantined.
    project
        .sh("git checkout -q . && flakehost ledger rename pay 'pay later' && flakehost ledger push; git checkout -q .")
        .expect(0);
    replan(&project, &["T pay later"]);
    elsewhere(&project, "flakehost gate --share").expect(1);
}

#[test]
fn neither_a_laptop_nor_the_change_itself_makes_a_flake_known_to_ci() {
    let strict = "CI=true flakehost gate --share --fail-on-new-flakes";
    let project = with_origin(&["TP pay"], "");
    elsewhere(&project, "flakehost gate --share").expect(0);
    project.sh("git checkout -qb change").expect(0);
    let ingest = "printf '1..1\\nok 1 pay\\n' >../pass.log; ./bats >../fail.log; CI=true flakehost ingest ../*.log --commit HEAD";
    elsewhere(&project, &format!("{ingest} && flakehost ledger push")).expect(0);
    for _ in 0..2 {
        elsewhere(&project, strict).expect(3);
    }

    // Where there is no CI, a laptop counts, but not with edits that nobody else has.
    let project = with_origin(&["P pay"], "");
    elsewhere(&project, "echo 'TP pay' >plan; flakehost gate --share && git checkout -qb change").expect(0);
    elsewhere(&project, "flakehost gate --share --fail-on-new-flakes").expect(3);
}

#[test]
fn a_polluted_test_stops_being_excused_across_machines() {
    let project = with_origin(&["TP pay", "P adds"], "").env("CI", "true");
    gate(&project, &["--share"]).expect(0);
    replan(&project, &["O pay", "P adds"]);
    assert_eq!([(); 3].map(|()| elsewhere(&project, "flakehost gate --share").code.unwrap()), [0, 0, 1]);
}

#[test]
fn burn_in_knows_every_shard_s_tests_and_trusts_no_other_job_s_word() {
    let project = with_origin(&["P a1", "P a2", "P b1"], "").env("CI", "true");
    project.write("shard", "grep \"$SHARD\" all >plan; exec ./bats \"$@\"").write(".gitignore", "plan\n");
    project.sh("git mv plan all").expect(0);
    let build = |change: &str, shard: &str| {
        elsewhere(&project, &format!("{change} SHARD='{shard}' flakehost gate --share --burn-in 2 -- sh shard"))
            .expect(0);
        calls(&project).len() - 1
    };
    let commit =
        |tests: &str| format!("printf 'P %s\\n' {tests} >all; git add -A; git commit -q --allow-empty -m next;");
    assert_eq!([build(&commit("a1 a2 b1"), "a"), build("", "b")], [0, 0]);
    // One shard's job is cancelled, and then a test changes shards.
    assert_eq!(build(&commit("a1 a2 b1"), "a"), 0);
    assert_eq!([build(&commit("a1 a2 b1"), "a1"), build("", "a2\\|b")], [0, 0]);
    // Each job of a pull request burns its new test in, and a deleted test is new when it comes back.
    assert_eq!([build(&commit("a1 b1"), "a"), build("", "b")], [0, 0]);
    assert_eq!([build(&format!("git checkout -qb change; {}", commit("a1 a2 b1")), "a"), build("", "a")], [2, 2]);
}

#[test]
fn verify_on_a_laptop_uses_ci_s_rate_and_tells_the_team() {
    let project = with_origin(&["TTTP pay"], "");
    project.sh("CI=true flakehost run -n 4 --label py=3; flakehost ledger push").expect(0);
    replan(&project, &["P pay"]);
    let done = elsewhere(&project, "flakehost verify pay --share --write json=../verified.json").expect(0);
    done.says("rules out its earlier 3 in 4").says("The earlier rate is CI's").says("18 new runs and 1 note");
    assert!(project.read("../verified.json").contains("py=3"));
    let scored = elsewhere(&project, "flakehost ledger pull >&2; flakehost analyze --json").expect(0);
    assert_eq!(
        (scored.verdicts(), &scored.json()["summary"]["runs_on_other_machines"]),
        (vec!["pay fixed".into()], &json!(18))
    );
}
