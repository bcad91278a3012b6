//! No command loses a file of the user's, or writes through a link.
#![cfg(unix)]

use crate::support::Project;

/// A project whose one test runs `script`, with its run's number in `$n`, and fails in one time zone. A folder beside it
/// holds a file that nothing may touch.
fn running(script: &str) -> Project {
    let project = Project::new().env("TZ", "UTC");
    let test = format!(
        "n=$(($(cat \"$STATE/n\" 2>/dev/null || echo 0) + 1)); echo $n > \"$STATE/n\"\n{script}\n\
         echo 1..1; if [ \"$TZ\" = Asia/Kolkata ]; then echo not ok 1 - cart; exit 1; fi; echo ok 1 - cart\n"
    );
    project.write("test.sh", test).write(".flake.toml", "[run]\ncommand = 'sh test.sh'\n");
    project.write(".gitignore", ".env\nbuild/\n").write("data/a", "tracked\n").write("source", "first\n").commit();
    project.write(".env", "only copy\n").write("../outside/a", "theirs\n");
    project
}

#[track_caller]
fn assert_outside_is_untouched(project: &Project) {
    assert_eq!(project.sh("cd ../outside; ls -A; cat a").stdout, "a\ntheirs\n");
}

#[track_caller]
fn assert_all_is_as_it_was(project: &Project) {
    assert_eq!(project.sh("git status --porcelain; cat .env").stdout, "only copy\n");
    assert_outside_is_untouched(project);
}

const RECKLESS: &str = "mv .env aside; echo $n > .env; rm -r data; ln -s ../outside data";

#[test]
fn every_experiment_puts_the_files_back() {
    let project = running(RECKLESS);
    for (command, code) in [("diagnose cart --factor timezone", 0), ("verify cart", 3)] {
        project.sh(&format!("flakehost {command}")).expect(code).says("put back: .env, data/a");
        assert_all_is_as_it_was(&project);
    }
    project.sh("flakehost run --shake --factor locale,repeat -n 3").expect(0).says("put back: .env, data/a");
    assert_all_is_as_it_was(&project);
}

#[test]
fn what_cannot_be_protected_is_said_before_the_first_run() {
    let project = running("[ $n != 1 ] || cp \"$STATE/stderr\" \"$STATE/before\"");
    project.write("build/out", "large");
    project.sh("flakehost diagnose cart --factor timezone 2> \"$STATE/stderr\"").expect(0);
    project.sh("cat \"$STATE/before\"").says("Not protected").says("build/");
}

#[test]
fn an_edit_during_the_runs_stays() {
    let project = running("echo $n >> data/a; [ $n != 3 ] || echo edit >> source");
    project.sh("flakehost diagnose cart --factor timezone").expect(0).says("left as they are: source");
    assert_eq!([project.read("source"), project.read("data/a")], ["first\nedit\n", "tracked\n"]);
}

#[test]
fn a_ledger_and_reports_inside_the_project_are_not_put_back() {
    let project = running("");
    project
        .sh("flakehost run --shake --factor locale -n 3 --ledger ci/runs.jsonl -o out -- sh -c 'sh test.sh > {out}'")
        .expect(0);
    assert_eq!(project.sh("grep -c test.sh ci/runs.jsonl; find out -type f | wc -l").stdout.replace(' ', ""), "3\n3\n");
}

#[test]
fn the_next_command_finishes_for_one_that_was_killed() {
    let project = running(&format!("{RECKLESS}; flakehost analyze; [ -L data ] && kill -9 $PPID; exit 1"));
    let killed = project.flakehost(&["diagnose", "cart"]);
    assert_eq!(killed.code, None, "{killed:?}");
    assert!(project.path("data").is_symlink());
    project.sh("flakehost analyze").says("was killed").says("put back: .env, data/a");
    assert_all_is_as_it_was(&project);
}

#[test]
fn a_retry_that_turns_a_report_into_a_link_does_not_redirect_its_restore() {
    let case = |inside: &str| format!("<testsuite><testcase name=\"cart\">{inside}</testcase></testsuite>");
    let project = running("");
    project.write("failed.xml", case("<failure message=\"no\"/>")).write("passed.xml", case(""));
    project.sh("cp failed.xml report.xml").expect(0);
    let registry = flakehost::registry().unwrap();
    let spec = flakehost::host::suite::Spec { dir: project.dir(), ..Default::default() };
    let suite = flakehost::host::suite::Suite::new(spec, flakehost::host::read::Reader::new(&registry)).unwrap();
    let kept = suite.keep_reports(Default::default());

    project.sh("ln -sf ../outside/a report.xml; echo mine > passed.xml").expect(0);
    kept.restore().unwrap();
    assert_eq!([project.read("report.xml"), project.read("passed.xml")], [project.read("failed.xml"), case("")]);
    project.sh("grep -q mine .flake/leftovers/*/passed.xml").expect(0);
    assert_outside_is_untouched(&project);
}

#[test]
fn links_in_the_state_folder_are_not_followed() {
    let project = running("").env("TZ", "Asia/Kolkata");
    project.sh("mkdir .flake; ln -s ../../outside/a .flake/written.json; flakehost run -n 1").expect(1);
    project.sh("rm -r .flake/logs; ln -s ../../outside .flake/logs; flakehost run -n 1").expect(2).says("is a link");
    project
        .sh("rm -r .flake; ln -s ../outside .flake; git add .flake; flakehost run -n 1")
        .expect(2)
        .says("git tracks");
    assert_outside_is_untouched(&project);
}

#[test]
fn only_our_own_logs_are_pruned() {
    let project = running("").env("TZ", "Asia/Kolkata");
    project.sh("mkdir -p .flake/logs; cd .flake/logs; for i in $(seq 501); do : > $i.log; : > 20200101-000000000-0123abcd-$i.log; done");
    project.sh("flakehost run -n 1").expect(1);
    assert_eq!(project.sh("ls .flake/logs | grep -vc -; ls .flake/logs | grep -c -").stdout, "501\n500\n");
}

#[test]
fn init_and_export_keep_what_they_find() {
    let project = running("");
    project.sh("flakehost run -n 1 && mkdir tables && ln -s ../../outside/a tables/runs.csv").expect(0);
    project.sh("flakehost export --out tables").expect(0);
    project.sh("ln -sf ../outside/a .gitignore; flakehost init --force -- make test").expect(0).says("is kept as");
    project.sh("grep -q test.sh .flake/leftovers/*/.flake.toml").expect(0);
    project.sh("ln -sf ../outside/absent .flake.toml; flakehost init -- make test").expect(2).says("exists already");
    assert_outside_is_untouched(&project);
}
