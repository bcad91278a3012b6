//! `diagnose` and `run --shake` on commands that flakehost cannot steer, where only the environment can vary.
#![cfg(unix)]

use crate::support::Project;

/// A project whose one test, `cart`, fails with `message` when the shell condition holds.
fn failing_when(condition: &str, message: &str) -> Project {
    let project = Project::new().env("TZ", "UTC").env("MESSAGE", message);
    let script = format!(
        "n=$(($(cat \"$STATE/n\" 2>/dev/null || echo 0) + 1)); echo $n > \"$STATE/n\"\n\
         if {condition}; then echo \"FAIL cart: $MESSAGE\"; echo END; exit 1; fi\necho PASS cart; echo END\n"
    );
    let config = r#"
        [run]
        command = "sh test.sh"

        [[parser]]
        name = "mine"
        passed = '^PASS (?<id>\w+)'
        failed = '^FAIL (?<id>\w+): (?<message>.*)'
        finished = '^END'
    "#;
    project.write("test.sh", script).write(".flake.toml", config).commit();
    project
}

const ABROAD: &str = r#"[ "$TZ" = Asia/Kolkata ]"#;

#[test]
fn a_confirmed_cause_is_stored_and_its_runs_are_in_no_rate() {
    let project = failing_when(&format!("[ $n = 2 ] || {ABROAD}"), "wrong day");
    project.sh("flakehost run -n 4").expect(3);
    let done = project.sh("flakehost diagnose cart --seed 1").expect(0);
    done.says("It fails in time zone Asia/Kolkata").says("TZ=Asia/Kolkata sh test.sh").says("flakehost verify cart");

    let test = &project.sh("flakehost analyze --json").expect(3).json()["tests"][0];
    assert_eq!((&test["failures"], &test["runs"]), (&1.into(), &4.into()));
    assert_eq!((&test["cause"]["category"], &test["cause"]["status"]), (&"clock".into(), &"confirmed".into()));
    project.sh("flakehost verify cart").expect(3);
    project.write("test.sh", "echo PASS cart; echo END").sh("flakehost verify cart").expect(0).says("6 clean runs");
}

#[test]
fn a_failure_unlike_the_known_one_confirms_nothing() {
    let project = failing_when(&format!("[ $n = 2 ] || {ABROAD}"), "lock is held");
    project.sh("flakehost run -n 4").expect(3);
    let project = project.env("MESSAGE", "wrong day");
    project.sh("flakehost diagnose cart --factor timezone").expect(3).says("--any-signature").says("wrong day");
    project.sh("flakehost diagnose cart --factor timezone --any-signature").expect(0);
}

#[test]
fn a_test_that_always_fails_is_given_the_condition_under_which_it_passes() {
    let project = failing_when(r#"[ "$TZ" != Asia/Tokyo ]"#, "wrong day");
    project.sh("flakehost diagnose cart --factor timezone").expect(0).says("passes in time zone Asia/Tokyo");
}

#[test]
fn a_test_that_fails_by_itself_never_or_always_gets_no_factor() {
    let cases = [("[ $((n % 2)) = 0 ]", "failed at times"), ("false", "never failed"), ("true", "looks broken")];
    for (condition, summary) in cases {
        let diagnose = "flakehost diagnose cart --json --seed 1 --factor order,repeat,hash-seed,timezone";
        let found = failing_when(condition, "no").sh(diagnose).expect(3).says(summary).json();
        assert_eq!((&found["status"], &found["factor"]), (&"inconclusive".into(), &serde_json::Value::Null));
        // Only Linux shows whether a variable reached a script's test.
        let ruled_out = &["repeat", "timezone"][..if cfg!(target_os = "linux") { 2 } else { 1 }];
        assert_eq!(found["ruled_out"], serde_json::json!(ruled_out), "{found:#}");
        assert_eq!(found["not_tried"].as_array().unwrap().len(), 4 - ruled_out.len(), "{found:#}");
    }
}

#[test]
fn what_the_runs_write_is_put_back_and_kept() {
    let project = failing_when("echo x >> data.txt; rm -rf docs; ! mkdir out 2>/dev/null", "exists");
    project.write("data.txt", "mine\n").write("docs/a.txt", "a").commit();
    project.write("data.txt", "my edit\n").write("notes.txt", "untracked");
    let done = project.sh("flakehost diagnose cart --factor repeat > result.txt").expect(0);
    done.says("put back: data.txt, docs/a.txt");
    assert!(project.read("result.txt").contains("twice in a row"));
    assert_eq!([project.read("data.txt"), project.read("docs/a.txt")], ["my edit\n", "a"]);
    assert_eq!(project.sh("git status --porcelain").stdout, " M data.txt\n?? notes.txt\n?? result.txt\n");
    assert!(!project.path("out").exists());
    project.sh("grep -q x .flake/leftovers/*/data.txt").expect(0);
}

#[test]
fn the_file_that_a_test_leaves_for_itself_is_named() {
    let cases = [
        (
            "echo x >> log.txt; [ ! -e seed.txt ] || ! rm seed.txt",
            "removes the file seed.txt, and its next run needs it.",
        ),
        (
            "echo x >> log.txt; ! { mkdir out && echo x > out/a; }",
            "leaves the folder out, and its next run needs it gone.",
        ),
        ("touch \"up/$n\"; [ $(ls up | wc -l) != 2 ]", "leaves the files up/*, and its next run needs them gone."),
        ("! mkdir \"${TMPDIR:-$STATE}/lock\"", "leaves the folder $TMPDIR/lock, and its next run needs it gone."),
    ];
    for (condition, finding) in cases {
        let project = failing_when(condition, "no");
        project.write("seed.txt", "mine").write("log.txt", "a\n").write("up/first", "a").commit();
        let found = project.sh("flakehost diagnose cart --factor repeat --json --seed 1").expect(0).json();
        assert_eq!(found["finding"], format!("cart {finding}"), "{found:#}");
        assert_eq!(project.sh("git status --porcelain").stdout, "");
    }
}

#[test]
fn a_file_that_only_stands_by_is_not_named() {
    // The cause is outside the project, and a clean-up between two runs happens to reset it.
    let project =
        failing_when(r#"touch note; [ "$(cat "$STATE/last")" = "$TMPDIR" ] || ! echo "$TMPDIR" > "$STATE/last""#, "no");
    let found = project.sh("flakehost diagnose cart --factor repeat --json --seed 1").expect(0).json();
    assert_eq!(found["state"], serde_json::json!([]), "{found:#}");
    assert_eq!(found["state_not_found"], "putting back the files that changed did not undo it");
}

#[test]
fn a_command_that_no_parser_knows_is_one_test() {
    let diagnose = format!("flakehost diagnose it --factor timezone --json -- sh -c '! {ABROAD}'");
    let project = Project::new();
    let found = project.sh(&diagnose).expect(0).json();
    project.sh(found["repro"].as_str().unwrap()).expect(1);
}

#[test]
fn a_test_that_does_not_exist_is_an_error() {
    let project = failing_when("false", "no");
    project.sh("flakehost diagnose carp").expect(2).says("Did you mean `cart`?");
    project.sh("flakehost diagnose cart --factor moon").expect(2).says("timezone");
}

#[test]
fn the_budget_ends_a_run_that_hangs() {
    let done = failing_when("sleep 600", "no").sh("flakehost diagnose cart --budget 1s").expect(3);
    done.says("the budget ran out").says("--budget 5m");
}

#[test]
fn a_shaken_failure_is_flaky_and_in_no_rate() {
    let project = failing_when(r#"[ "$TZ" != UTC ]"#, "wrong day");
    let shake = "flakehost run --shake --seed 7 --factor timezone -n 5";
    let report = project.sh(&format!("{shake} --json")).expect(3).says("--seed 7").json();
    let test = &report["tests"][0];
    assert_eq!((&test["verdict"], &test["failures"], &test["runs"]), (&"flaky".into(), &0.into(), &2.into()));
    assert_eq!(report["shake"]["runs"].as_array().unwrap().len(), 3);
    assert_eq!(project.sh(&format!("{shake} --json")).json()["shake"], report["shake"]);
    project.sh(shake).says("0/2 in plain runs").says("in time zone").says("flakehost diagnose cart");
    project.sh("flakehost analyze").expect(0);
    project.sh("flakehost quarantine add art --reason abroad").expect(0);
    let config = project.read(".flake.toml");
    assert!(config.contains("test = \"cart\"") && config.contains("signatures = [\"wrong day\"]"), "{config}");
}

#[test]
fn shaken_runs_are_counted_as_they_were_asked_for() {
    let done = failing_when("false", "no").sh("flakehost run --shake --factor parallelism -n 5").expect(0);
    done.says("5 runs, 3 shaken and 2 plain. Plain: 2 green").says("Shaken: 3 runs");
}

#[test]
fn a_test_that_fails_in_every_plain_run_stays_broken_when_shaken() {
    let project = failing_when(r#"[ "$TZ" = UTC ]"#, "wrong day");
    let done = project.sh("flakehost run --shake --factor timezone -n 3 --json").expect(1);
    assert_eq!(done.verdicts(), ["cart broken"]);
    project.sh("flakehost run --shake -n 1").expect(2).says("-n 2");
}

#[test]
fn a_factor_that_does_not_reach_the_test_is_not_tried() {
    // A child that lives for a while, so that it is seen.
    let slowly = "sleep 0.3";
    let commands = [
        ("env -i STATE=\"$STATE\" sh test.sh", "TZ did not reach"),
        ("TZ=UTC sh test.sh", "TZ did not reach"),
        (". ./pinned.sh", "TZ did not reach"),
    ];
    for (command, reason) in commands {
        let project = failing_when(&format!("{slowly}; {ABROAD}"), "wrong day");
        project.write("pinned.sh", "export TZ=UTC; . ./test.sh").write("launcher.sh", command);
        let found = project.sh("flakehost diagnose cart --factor timezone --json -- sh launcher.sh").expect(3).json();
        assert_eq!(found["ruled_out"], serde_json::json!([]), "{command}");
        let said = found["not_tried"][0]["reason"].as_str().unwrap();
        assert!(said.contains(reason) || cfg!(not(target_os = "linux")), "{command}: {said}");
    }
}

#[test]
fn tests_that_are_handed_to_a_server_rule_nothing_out() {
    let project = failing_when(ABROAD, "wrong day");
    project.write("server.sh", "while read -r _ < \"$STATE/in\"; do sleep 0.2; sh test.sh > \"$STATE/out\"; done");
    project.write("client.sh", "exec 3<> \"$STATE/out\"; echo > \"$STATE/in\"; head -n 2 <&3");
    project.sh("mkfifo \"$STATE/in\" \"$STATE/out\"").expect(0);
    let mut server = project.command("sh").arg("server.sh").spawn().unwrap();
    let done = project.sh("flakehost diagnose cart --factor timezone --json -- sh client.sh");
    server.kill().and_then(|()| server.wait()).unwrap();
    let found = done.expect(3).json();
    assert_eq!((&found["ruled_out"], &found["not_tried"][0]["factor"]), (&serde_json::json!([]), &"timezone".into()));
}

#[test]
fn a_pass_that_is_not_named_counts_only_once_the_test_has_failed() {
    let project = Project::new().env("TZ", "UTC");
    let script = format!(
        "if {ABROAD}; then printf '== short test summary info ==\\nFAILED t.py::test_day - wrong day\\n1 failed, 1 passed in 0.01s\\n'; exit 1; fi\n\
         echo '2 passed in 0.01s'"
    );
    project.write("test.sh", script).commit();
    let diagnose =
        |test| project.sh(&format!("flakehost diagnose {test} --factor timezone --parser pytest -- sh test.sh"));
    diagnose("t.py::test_absent").expect(3).says("timezone: the output does not name the tests that pass");
    diagnose("t.py::test_day").expect(0).says("Asia/Kolkata");
}
