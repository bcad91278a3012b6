//! `flakehost analyze` and `ingest`, on files.

use serde_json::json;

use crate::support::Project;

/// A report of the test `t`, which failed for `F`, and a steady one.
fn report(letter: char, attributes: &str) -> String {
    let failure = if letter == 'F' { r#"<failure message="no"/>"# } else { "" };
    format!(
        r#"<testsuite name="s" {attributes}><testcase classname="c" name="t">{failure}</testcase><testcase classname="c" name="u"/></testsuite>"#
    )
}

/// A project with `runs/1.xml`, `runs/2.xml` and so on.
fn project(letters: &str) -> Project {
    let project = Project::new();
    letters.chars().zip(1..).for_each(|(letter, n)| _ = project.write(&format!("runs/{n}.xml"), report(letter, "")));
    project
}

#[test]
fn files_are_in_natural_order_and_are_not_stored() {
    let project = project("PPPPPPPPFFFF");
    let done = project.flakehost(&["analyze", "**/*.xml", "runs/1.xml", "--json"]).expect(1);
    assert_eq!(
        json!([done.json()["tests"][0]["verdict"], done.json()["tests"][0]["strip"]]),
        json!(["broken", "........xxxx"])
    );
    project.flakehost(&["analyze", "runs"]).expect(1).says("12 runs name no revision, and were taken as one");
    assert!(!project.path(".flake").exists());
}

#[test]
fn timestamps_beat_names() {
    let project = Project::new();
    for (name, letter, time) in
        [("a", 'F', "2026-01-03T00:00:00"), ("b", 'P', "2026-01-02T03:00:00+02:00"), ("c", 'P', "1767225600000")]
    {
        project.write(&format!("{name}.xml"), report(letter, &format!("timestamp='{time}'")));
    }
    assert_eq!(project.flakehost(&["analyze", "*.xml", "--json"]).json()["tests"][0]["strip"], "..x");
}

#[test]
fn a_folder_can_be_one_run() {
    let project = Project::new();
    for (folder, letter) in [("one", 'P'), ("two", 'F')] {
        project.write(&format!("{folder}/a.xml"), report(letter, ""));
        project.write(&format!("{folder}/b.xml"), r#"<testsuite><testcase classname="d" name="v"/></testsuite>"#);
    }
    let summary =
        &project.flakehost(&["analyze", "*/*.xml", "--group-by", "dir", "--json"]).expect(3).json()["summary"];
    assert_eq!(json!([summary["runs"], summary["green_runs"], summary["tests"]]), json!([2, 1, 3]));
}

#[test]
fn bad_files_are_named_and_never_pass() {
    let project = project("P");
    project.write(
        "runs/cut.xml",
        r#"<testsuite><testcase classname="c" name="t"><failure message="no"/></testcase><testc"#,
    );
    project
        .write("runs/empty.xml", "")
        .write("runs/binary.xml", [0, 159, 146, 0, 0, 1])
        .write("runs/notes.xml", "<notes/>");
    let done = project.flakehost(&["analyze", "runs/*", "--json"]).expect(1);
    let done = done.says("runs/cut.xml").says("runs/empty.xml").says("runs/binary.xml").says("runs/notes.xml");
    let summary = &done.json()["summary"];
    assert_eq!(
        json!([summary["runs"], summary["green_runs"], summary["crashed_runs"], summary["flaky"]]),
        json!([2, 1, 1, 1])
    );

    project.flakehost(&["analyze", "runs/empty.xml", "runs/notes.xml"]).expect(2).says("no test results");
    project.flakehost(&["ingest", "runs/empty.xml"]).expect(2).says("no test results");
    project.flakehost(&["analyze", "nowhere/*.xml"]).expect(2).says("no file matches `nowhere/*.xml`");
    project.flakehost(&["analyze"]).expect(2).says("has no runs");
}

#[test]
fn equal_files_are_two_runs_and_one_file_twice_is_one() {
    let project = project("PPF");
    project.flakehost(&["ingest", "runs/*.xml", "--commit", "abc"]).expect(0).says("Stored 3 runs");
    let ledger = project.read(".flake/runs.jsonl");
    project.flakehost(&["ingest", "./runs", "--commit", "abc"]).expect(0).says("it had 3 already");
    assert_eq!(project.read(".flake/runs.jsonl"), ledger);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(3).json()["tests"][0]["strip"], "..x");
}

#[test]
fn commits_and_platforms_keep_results_apart() {
    let verdicts = |first: &[&str], second: &[&str]| {
        let project = project("FP");
        project.flakehost(&[&["ingest", "runs/1.xml"], first].concat()).expect(0);
        project.flakehost(&[&["ingest", "runs/2.xml"], second].concat()).expect(0);
        project.flakehost(&["analyze", "--json"]).verdicts()
    };
    assert_eq!(verdicts(&["--commit", "abc"], &["--commit", "ABC"]), ["c::t flaky"]);
    assert_eq!(verdicts(&["--commit", "abc"], &["--commit", "def"]), ["c::t fixed"]);
    assert_eq!(verdicts(&["--label", "os=windows"], &["--label", "os=linux"]), ["c::t broken"]);
    assert_eq!(verdicts(&["--suite", "api"], &["--suite", "web"]), ["c::t broken"]);
}

#[test]
fn nothing_is_run() {
    let project = project("PF");
    project.write(".flake.toml", "[run]\ncommand = 'touch ran'\n");
    for args in [&["parse", "runs/1.xml"][..], &["ingest", "runs/*"], &["analyze"], &["analyze", "runs/*"]] {
        assert_ne!(project.flakehost(args).code, Some(2));
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn more_forms_can_be_written_beside_stdout() {
    let project = project("PF");
    project
        .flakehost(&["analyze", "runs/*", "--markdown", "--write", "json=out/r.json", "--write", "text=r.txt"])
        .expect(3)
        .says("<details>");
    assert!(project.read("out/r.json").contains("flakehost/report/v1") && !project.read("r.txt").contains('\x1b'));
}

#[test]
fn colour_can_be_switched_off() {
    let project = project("PF").env("CLICOLOR_FORCE", "1");
    let is_coloured = |project: &Project, flags: &[&str]| {
        project.flakehost(&[&["analyze", "runs/*"], flags].concat()).stdout.contains('\x1b')
    };
    assert!(is_coloured(&project, &[]) && !is_coloured(&project, &["--no-color"]));
    assert!(!is_coloured(&project.env("NO_COLOR", "1"), &[]));
}
