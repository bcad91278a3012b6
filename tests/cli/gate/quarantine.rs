//! The `quarantine` commands, and what their entries do to the gate.

use jiff::ToSpan;
use serde_json::{Value, json};

use super::{COMMAND, gate, planned, quarantined, replan};
use crate::support::{Done, Project};

fn quarantine(project: &Project, args: &[&str]) -> Done {
    project.flakehost(&[&["quarantine"], args].concat())
}

fn add(project: &Project, test: &str, more: &[&str]) -> Done {
    quarantine(project, &[&["add", test, "--reason", "slow sandbox"], more].concat())
}

fn each(done: &Done, field: &str) -> Value {
    done.json()["entries"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

fn measured(plan: &[&str], config: &str) -> Project {
    let project = planned(plan, config);
    project.flakehost(&["run", "-n", "4"]);
    project
}

#[test]
fn an_entry_excuses_only_the_signatures_that_the_ledger_knew() {
    let project = measured(&["TP pay", "P pay twice"], "");
    let added = add(&project, "pay", &["--json"]).expect(0);
    assert_eq!(each(&added, "signatures"), json!([["TimeoutError: no reply in N ms"]]));
    replan(&project, &["T pay", "P pay twice"]);
    gate(&project, &[]).expect(0).says("quarantined until").says("slow sandbox");
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["pay broken"]);
    for plan in [&["NP pay"][..], &["TN pay"], &["T pay", "T pay twice"]] {
        replan(&project, plan);
        gate(&project, &[]).expect(1);
    }
}

#[test]
fn a_star_in_a_known_id_is_no_wildcard() {
    let project = measured(&["TTP 2*3", "P 2+3"], "");
    replan(&project, &["T 2*3", "T 2+3"]);
    for args in [&["--apply"][..], &["add", "2*3", "--reason", "slow sandbox"]] {
        quarantine(&project, args).expect(0);
        gate(&project, &["--ledger", "../other"]).expect(1).says("1 failed, 1 excused");
        quarantine(&project, &["remove", "2*3"]).expect(0);
    }
}

#[test]
fn an_entry_without_signatures_excuses_any_failure_and_says_so() {
    let project = planned(&["N pay"], "");
    add(&project, "pay", &[]).expect(0).says("no signature to hold it to").says("Excuses any failure");
    gate(&project, &[]).expect(0);
    add(&project, "pai", &[]).expect(0).says("Did you mean `pay`?");
}

#[test]
fn an_expired_entry_excuses_nothing_and_says_so() {
    let project = planned(&["T pay"], &(quarantined("pay") + "expires = '2020/03/04'"));
    gate(&project, &[]).expect(1).says("its quarantine expired on 2020-03-04");
    quarantine(&project, &["list"]).expect(0).says("expired on 2020-03-04");
    add(&project, "pay", &[]).expect(0);
    gate(&project, &[]).expect(0);
    assert_eq!(project.read(".flake.toml").matches("[[quarantine]]").count(), 1);
}

#[test]
fn a_date_has_many_spellings_and_an_unclear_one_is_refused() {
    let project = planned(&["P pay"], "");
    let expiry =
        |more: &[&str]| each(&add(&project, "pay", &[more, &["--json"]].concat()).expect(0), "expires")[0].clone();
    for spelling in ["2999-02-01", "2999/2/1", "2999.02.01", "1 Feb 2999", "february 1, 2999", " 2999-02-01T10:00:00"] {
        assert_eq!(expiry(&["--expires", spelling]), "2999-02-01", "{spelling}");
    }
    let today = || jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date();
    for (args, days) in [(&[][..], 30), (&["--expires", "14d"], 14), (&["--expires", "2 weeks"], 14)] {
        // Midnight may come between.
        let (before, day, after) = (today(), expiry(args), today());
        assert!([before, after].iter().any(|today| day == (*today + days.days()).to_string()), "{args:?}");
    }
    add(&project, "pay", &["--expires", "01/02/2999"]).expect(2).says("year-month-day");
    add(&project, "pay", &["--expires", "2020-01-01"]).expect(2).says("in the past");
}

#[test]
fn edits_keep_the_rest_of_the_file_as_it_was_saved() {
    let clean = format!(
        "# Our tests.\n{COMMAND}\n# Ask Payments first.\n[[quarantine]]\ntest = 'old' # since May\nreason = 'x'\n\n\
         [exit]\nflaky   = 0 # for now\n\n# The end.\n"
    );
    for saved in [clean.clone(), clean.replace('\n', "\r\n"), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        let project = Project::new();
        project.write(".flake.toml", &saved);
        let test = "it's \"a\" \\ [b] # c";
        quarantine(&project, &["add", test, "--reason", "two\nlines", "--expires", "2999-01-01"]).expect(0);
        assert_eq!(each(&quarantine(&project, &["list", "--json"]), "test"), json!(["old", test]));
        let edited = project.read(".flake.toml");
        insta::allow_duplicates!(insta::assert_snapshot!(edited.trim_start_matches('\u{feff}').replace("\r\n", "\n")));
        quarantine(&project, &["remove", test]).expect(0);
        assert_eq!(project.read(".flake.toml"), saved);
        quarantine(&project, &["remove", "old"]).expect(0);
        let left = project.read(".flake.toml");
        assert!(!left.contains("Payments") && left.contains("flaky   = 0 # for now") && left.contains("# The end."));
    }
}

#[test]
fn a_config_is_made_if_need_be_and_a_bad_one_is_left_alone() {
    let project = Project::new();
    add(&project, "pay", &[]).expect(0);
    assert!(project.read(".flake.toml").starts_with("[[quarantine]]\ntest = \"pay\"\n"));
    quarantine(&project, &["remove", "pai"]).expect(2).says("Did you mean `pay`?");
    project.write(".flake.toml", "quarantine = [{ test = 'a' }]\n");
    add(&project, "b", &[]).expect(0);
    assert_eq!(each(&quarantine(&project, &["list", "--json"]), "test"), json!(["a", "b"]));
    for (bytes, cure) in [(&b"[[quarantine]\n"[..], "line 1"), (b"# caf\xe9\n", "save it as UTF-8")] {
        project.write(".flake.toml", bytes);
        add(&project, "pay", &[]).expect(2).says(cure);
        assert_eq!(std::fs::read(project.path(".flake.toml")).unwrap(), bytes);
    }
}

#[test]
fn the_owner_comes_from_codeowners_unless_one_is_given() {
    let project = planned(&["P pay"], "");
    project.write(".github/CODEOWNERS", "\u{feff}* @acme/all\r\n\r\n# Money\r\n/tests/pay/ @acme/pay\r\n");
    let owner = |test, more: &[&str]| each(&add(&project, test, &[more, &["--json"]].concat()), "owner")[0].clone();
    assert_eq!(owner("tests/pay/test_a.py::test_b", &[]), "@acme/pay");
    assert_eq!(owner("tests/a.js > adds", &[]), "@acme/all");
    assert_eq!(owner("tests/a.js > adds", &["--owner", "@acme/web"]), "@acme/web");
    assert_eq!(owner("tests/a.js > adds", &[]), "@acme/web");
}

#[test]
fn the_cap_and_never_flaky_refuse_an_entry() {
    let project = planned(&["P pay"], "[gate]\nmax_quarantined = 1\n[[never_flaky]]\ntest = 'bill*'\n");
    add(&project, "bill twice", &[]).expect(2).says("never_flaky");
    add(&project, "a", &[]).expect(0);
    add(&project, "a", &[]).expect(0);
    add(&project, "b", &[]).expect(2).says("max_quarantined is 1");
    project.write(".flake.toml", project.read(".flake.toml") + &quarantined("b"));
    gate(&project, &[]).expect(2).says("max_quarantined is 1");
    quarantine(&project, &["check"]).expect(3).says("the gate refuses to run");
}

#[test]
fn check_finds_each_kind_of_entry_that_needs_attention() {
    let entries = ["gone", "sums", "healed", "pay"].map(quarantined).concat();
    let config = format!("[gate]\nrelease_after = 3\n{entries}{}expires = 2020-01-01\n", quarantined("old"));
    let project = measured(&["N sums", "TP healed", "PPTP pay", "PPPT old"], &config);
    let checked = quarantine(&project, &["check", "--json"]).expect(1);
    assert_eq!(each(&checked, "test"), json!(["gone", "sums", "healed", "old"]));
    assert_eq!(each(&checked, "concern"), json!(["unmatched", "always-fails", "releasable", "expired"]));
    insta::assert_snapshot!(quarantine(&project, &["check"]).stdout);
    quarantine(&measured(&["TP pay"], &quarantined("pay")), &["check"]).expect(0).says("0 concerns");
    quarantine(&planned(&["P pay"], &quarantined("pay")), &["check"]).expect(0).says("only the dates were checked");
}

#[test]
fn a_proposal_has_flaky_tests_above_the_rate_and_never_broken_ones() {
    let project = measured(&["TTP often", "TP rarely", "N sums", "TTP bill"], "[[never_flaky]]\ntest = 'bill'\n");
    let before = project.read(".flake.toml");
    assert_eq!(each(&quarantine(&project, &["--json"]).expect(0), "test"), json!(["often"]));
    insta::assert_snapshot!(
        regex::Regex::new(r"\d{4}-\d\d-\d\d").unwrap().replace(&quarantine(&project, &[]).stdout, "DATE")
    );
    assert_eq!(project.read(".flake.toml"), before);
    quarantine(&project, &["--min-score", "0", "--apply"]).expect(0);
    assert_eq!(each(&quarantine(&project, &["list", "--json"]), "test"), json!(["often", "rarely"]));
    assert_eq!(each(&quarantine(&project, &["--json"]), "test"), json!([]));
    quarantine(&project, &["--min-score", "30"]).expect(2).says("from 0 to 1");
    quarantine(&Project::new(), &[]).expect(2).says("flakehost run");
}

/// A project whose suites `api` and `billing` each have a test `health`, measured four times with these letters.
fn two_suites(api: &str, billing: &str) -> Project {
    let suite = |name| format!("[suite.{name}]\ndir = '{name}'\ncommand = '../bats'\n");
    let project = planned(&["T health"], &(suite("api") + &suite("billing")));
    project.write("api/plan", format!("{api} health\n")).write("billing/plan", format!("{billing} health\n")).commit();
    for name in ["api", "billing"] {
        project.flakehost(&["run", "-n", "4", "--suite", name]);
    }
    project
}

#[test]
fn an_entry_holds_only_in_the_suite_in_which_the_test_flaked() {
    let project = two_suites("TPPPT", "NNNNT");
    for args in [&["--min-score", "0", "--apply"][..], &["add", "health", "--reason", "slow start"]] {
        let written = quarantine(&project, &[args, &["--json"]].concat()).expect(0);
        assert_eq!(each(&written, "suite"), json!(["api"]));
        assert_eq!(each(&written, "signatures"), json!([["TimeoutError: no reply in N ms"]]));
    }
    assert_eq!(project.read(".flake.toml").matches("[[quarantine]]").count(), 1);
    gate(&project, &["--suite", "api"]).expect(0).says("quarantined until");
    gate(&project, &["--suite", "billing"]).expect(1);
    gate(&project, &[]).expect(1);
    project.write("job.log", "1..1\nnot ok 1 health\n# TimeoutError: no reply in 5 ms\n");
    let why = |suite| project.flakehost(&["why", "--log", "job.log", "--suite", suite]);
    why("api").expect(0).says("It is quarantined");
    why("billing").expect(1);
}

#[test]
fn each_suite_has_its_own_entry_to_list_check_release_and_remove() {
    let project = two_suites("TP", "NPNN");
    let added = add(&project, "health", &["--json"]).expect(0);
    assert_eq!(each(&added, "signatures"), json!([["TimeoutError: no reply in N ms"], ["NameError: no such name"]]));
    let listed = |more: &[&str]| each(&quarantine(&project, &[&["list", "--json"], more].concat()), "suite");
    assert_eq!((listed(&[]), listed(&["--suite", "api"])), (json!(["api", "billing"]), json!(["api"])));
    project.commit();
    project.flakehost(&["run", "-n", "2", "--suite", "billing"]).expect(1);
    assert_eq!(each(&quarantine(&project, &["check", "--json"]).expect(1), "suite"), json!(["billing"]));
    quarantine(&project, &["check", "--suite", "api"]).expect(0);

    project.flakehost(&["verify", "health", "--suite", "api", "--rate", "0.9", "--release"]).expect(0);
    assert_eq!(listed(&[]), json!(["billing"]));
    add(&project, "health", &["--suite", "apj"]).expect(2).says("Did you mean `api`?");
    quarantine(&project, &["remove", "health", "--suite", "api"]).expect(2).says("no entry with the suite `api`");
    add(&project, "health", &["--suite", "api"]).expect(0);
    quarantine(&project, &["remove", "health", "--suite", "billing"]).expect(0);
    assert_eq!(listed(&[]), json!(["api"]));
}

#[test]
fn an_entry_with_no_suite_holds_in_all_and_one_for_the_unnamed_suite_in_no_other() {
    let project = two_suites("PPPPT", "PPPPPT");
    let config = project.read(".flake.toml");
    gate(&project, &[]).expect(1);
    assert_eq!(each(&add(&project, "health", &["--json"]).says("only in runs without --suite"), "suite"), json!([""]));
    gate(&project, &[]).expect(0);
    gate(&project, &["--suite", "api"]).expect(1);
    project.write(".flake.toml", config + &quarantined("health"));
    gate(&project, &["--suite", "api"]).expect(0);
    gate(&project, &[]).expect(0);
}

#[test]
fn commands_that_edit_the_config_at_once_lose_nothing_and_keep_to_the_cap() {
    let project = measured(&["TTP often"], &(0..4).map(|n| quarantined(&format!("old{n}"))).collect::<String>());
    // Half of them know the file by a link.
    let script = "ln -s .flake.toml link.toml; flakehost quarantine --apply &
        for n in 0 1 2 3; do
            flakehost quarantine add new$n --reason r & flakehost quarantine add linked$n --reason r --config link.toml &
            flakehost quarantine remove old$n &
        done; wait";
    project.sh(script);
    let mut tests: Vec<String> =
        serde_json::from_value(each(&quarantine(&project, &["list", "--json"]), "test")).unwrap();
    tests.sort();
    assert_eq!(tests.join(" "), "linked0 linked1 linked2 linked3 new0 new1 new2 new3 often");

    project.write(".flake.toml", "[gate]\nmax_quarantined = 3\n");
    project.sh("for n in 1 2 3 4 5 6 7 8; do flakehost quarantine add t$n --reason r & done; wait");
    assert_eq!(project.read(".flake.toml").matches("[[quarantine]]").count(), 3);
}

#[test]
fn a_linked_config_stays_a_link_and_a_dangling_one_is_refused() {
    let project = Project::new();
    project.sh("ln -s team.toml .flake.toml").expect(0);
    add(&project, "pay", &[]).expect(2).says("does not exist");
    project.write("team.toml", "");
    add(&project, "pay", &[]).expect(0);
    assert!(project.path(".flake.toml").is_symlink() && project.read("team.toml").contains("pay"));
}
