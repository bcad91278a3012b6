//! The HTML report as a file, and `analyze --test` and `--since`. tests/live/html.rs opens the page in a browser.

use flakehost::core::Kind;
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::shop::{self, HOSTILE, REFUND, shop};

fn html(project: &Project, more: &[&str]) -> String {
    project.flakehost(&[&["analyze", "--format", "html"], more].concat()).stdout
}

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).expect("the page has data");
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// A chart's total and what it counts.
fn figure(page: &str, title: &str) -> String {
    let line = page.split_once(&format!("<h2>{title}</h2>\n")).unwrap().1.lines().next().unwrap();
    regex::Regex::new("<[^>]*>").unwrap().replace_all(line, "").into_owned()
}

/// A ledger of the test `t`, which failed for `F`, with each run changed by `edit`.
fn ledger(letters: &str, edit: impl Fn(usize, &mut flakehost::core::Run)) -> Project {
    let project = Project::new();
    let mut ledger = shop::writer(&project);
    for (number, letter) in letters.chars().enumerate() {
        let mut run = shop::run(number);
        run.duration_ms = Some(60_000);
        edit(number, &mut run);
        shop::store(&mut ledger, run, vec![shop::test("t", (letter == 'F').then_some("no"))]);
    }
    project
}

#[test]
fn run_writes_the_page_beside_its_text() {
    let project = Project::new();
    let script = "echo x >>$STATE/n; test $(wc -l <$STATE/n) != 2";
    project
        .flakehost(&["run", "-n", "3", "--write", "html=out/r.html", "--", "sh", "-c", script])
        .expect(3)
        .says("1 flaky");
    let row = &data(&project.read("out/r.html"))["rows"][0];
    assert_eq!(row["cells"], json!([[1, [1, 0, 0]], [1, [1, 1, 0]], [1, [1, 0, 0]]]));
}

#[test]
fn the_heat_map_accounts_for_every_run() {
    let project = ledger(&"PFP".repeat(100), |_, _| ());
    let data = data(&html(&project, &[]));
    assert_eq!(data["rows"][0]["cells"], json!([[100, [3, 1, 0]]]));
    assert_eq!(data["columns"][99]["name"], "Runs 298-300");
}

#[test]
fn a_real_failure_is_no_part_of_the_flake_rate_or_cost() {
    // The second commit is broken.
    let page = html(&ledger("PFPFFFPPF", |_, _| ()), &[]);
    assert_eq!(figure(&page, "Flake rate"), "22% 2 of 9 runs had a flake");
    assert_eq!(figure(&page, "Cost"), "2m 00s lost in 2 runs failed by flakes alone");
    assert!(page.contains(r#"aria-label="2026-03-03: 0% (0 of 3 runs had a flake)""#));
}

#[test]
fn a_retried_run_costs_only_its_retries() {
    let retry = |number, run: &mut flakehost::core::Run| {
        if number > 0 {
            (run.kind, run.duration_ms) = (Kind::Retry, Some(6_000));
        }
    };
    assert_eq!(figure(&html(&ledger("FFP", retry), &[]), "Cost"), "12s lost in 1 run failed by flakes alone");
}

#[test]
fn without_times_or_a_denominator_there_are_counts() {
    let page = html(&ledger("FP", |_, run| (run.kind, run.duration_ms) = (Kind::Ci, None)), &[]);
    assert_eq!(figure(&page, "Flakes"), "1 job had a flake; scanned jobs give no rate");
    assert_eq!(figure(&page, "Cost"), "1 run failed by flakes alone");
    assert_eq!(data(&page)["rows"][0]["rate"], Value::Null);
}

#[test]
fn hostile_text_makes_no_markup_and_no_workflow_command() {
    let page = html(&shop::hostile(), &[]);
    let ids: Vec<Value> = data(&page)["rows"].as_array().unwrap().iter().map(|row| row["id"].clone()).collect();
    assert!(HOSTILE.iter().all(|id| ids.contains(&json!(id))));
    assert_eq!((page.matches("<script").count(), page.matches("</template>").count()), (2, HOSTILE.len()));
    for danger in ["<img", "<link", "<!--", "href=\"javascript", "##[", "\n::"] {
        assert!(!page.contains(danger), "{danger}");
    }
}

#[test]
fn one_test_is_found_by_a_part_of_its_id_and_decides_the_exit_code() {
    let project = shop();
    let story = |test| project.flakehost(&["analyze", "--test", test]);
    story("refund").expect(3).says("Quarantined until 2099-02-01").says(&format!("flakehost diagnose {REFUND}"));
    story("rounding").expect(1).says("Broken").says("never flaky");
    story("test_csv").expect(0).says("Suspect").says("flakehost run -n 20");
    story("test_adds").expect(0).says("Stable: it never failed. 59 clean runs rule out rates above 5%");
    story("test_stock").expect(2).says("could be several tests").says("test_release");
    story("tests/test_pay.py::test_refnud").expect(2).says(&format!("Did you mean `{REFUND}`?"));
    assert_eq!(project.flakehost(&["analyze", "--test", "refund", "--json"]).verdicts(), [format!("{REFUND} flaky")]);
    assert_eq!(data(&html(&project, &["--test", "refund"]))["rows"].as_array().unwrap().len(), 1);
    assert!(html(&project, &["--test", "test_adds"]).contains("it never failed"));
}

#[test]
fn since_takes_a_date_a_time_or_an_age() {
    let project = shop();
    let runs = |since| project.flakehost(&["analyze", "--json", "--since", since]).json()["summary"]["runs"].clone();
    for since in ["2026-03-20", "2026/03/20", "20 March 2026", "2026-03-20 09:00", "2026-03-20T11:00+02:00"] {
        assert_eq!(runs(since), 6, "{since}");
    }
    assert_eq!([runs("2026-03-20T09:00:01"), runs("100years")], [5, 60]);
    project.flakehost(&["analyze", "--since", "2026-03-20"]).says("Only runs since 2026-03-20 00:00 UTC count");
    project.flakehost(&["analyze", "--since", "1h"]).expect(2).says("the latest was at 2026-03-21 13:00");
    for unclear in ["7", "03/04/2026", "soon"] {
        project.flakehost(&["analyze", "--since", unclear]).expect(2).says("write an age such as");
    }
}

#[test]
fn since_names_the_runs_that_have_no_time() {
    let since = ["analyze", "--since", "2026-01-01"];
    ledger("FP", |_, run| run.started = None).flakehost(&since).expect(2).says("needs the time of each run");
    let project = ledger("FPP", |number, run| run.started = run.started.filter(|_| number > 0));
    project.flakehost(&since).expect(0).says("leaves out 1 run with no time");
}

#[test]
fn since_does_not_turn_the_end_of_a_regression_into_a_flake() {
    let verdicts = |letters, since| {
        ledger(letters, |_, run| run.revision = None).flakehost(&["analyze", "--json", "--since", since]).verdicts()
    };
    assert_eq!(verdicts("FFFFFFFPPPPP", "2026-03-04"), ["t fixed"]);
    assert_eq!(verdicts("PPPPPPPPPPFFF", "2026-03-05"), ["t broken"]);
    assert_eq!(verdicts("PFPPFPFPPPPP", "2026-03-04"), ["t flaky"]);
}
