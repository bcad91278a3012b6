//! Report files of each format, read by the binary with every plugin on.

use serde_json::{Value, json};

use crate::support::{Project, repository};

fn fixture(path: &str) -> String {
    std::fs::read_to_string(repository().join("plugins").join(path)).unwrap()
}

fn parse(content: impl AsRef<[u8]>) -> Value {
    Project::new().write("report", content).flakehost(&["parse", "report", "--json"]).json()
}

fn junit(cases: &str) -> String {
    format!("<testsuite name=\"shop\">{cases}</testsuite>")
}

const FIXTURES: [(&str, &str); 6] = [
    ("junit", "junit/fixtures/written-browsers.xml"),
    ("trx", "trx/fixtures/written-adapters.trx"),
    ("nunit", "nunit/fixtures/nunit-2.xml"),
    ("xunit", "xunit/fixtures/written-v2.xml"),
    ("testng", "testng/fixtures/testng-7.xml"),
    ("ctrf", "ctrf/fixtures/jest.json"),
];

#[test]
fn each_format_reaches_its_plugin_however_it_was_saved() {
    for (plugin, path) in FIXTURES {
        let clean = parse(fixture(path));
        assert_eq!((&clean["tests"][0]["harness"], &clean["complete"]), (&json!(plugin), &json!(true)));

        let windows = format!("\u{feff}{}", fixture(path).replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(windows)["tests"], clean["tests"], "{path}");
        assert_eq!(parse(utf16)["tests"], clean["tests"], "{path}");
    }
}

#[test]
fn a_cut_off_report_keeps_its_tests_and_is_incomplete() {
    for (_, path) in FIXTURES {
        let whole = fixture(path);
        let cut = parse(&whole[..whole.trim_end().len() - 3]);
        assert_eq!((&cut["tests"], &cut["complete"]), (&parse(whole)["tests"], &json!(false)), "{path}");
    }
}

#[test]
fn other_documents_are_not_reports() {
    for document in [
        "<phpunit><testsuites><testsuite name=\"unit\"><directory>tests</directory></testsuite></testsuites></phpunit>",
        "<assembly><id>bin</id></assembly>",
        "<coverage line-rate=\"1\"/>",
        "{\"results\": {\"count\": 1}}",
    ] {
        Project::new().write("other", document).flakehost(&["parse", "other"]).expect(2);
    }
}

#[test]
fn two_tests_with_one_name_are_broken_not_flaky() {
    let report = junit(
        r#"<testcase classname="cart" name="adds"><failure/></testcase><testcase classname="cart" name="adds"/>"#,
    );
    let project = Project::new();
    project.write("1.xml", &report).write("2.xml", &report);
    let done = project.flakehost(&["analyze", "*.xml", "--json"]).expect(1);
    assert_eq!(done.json()["tests"][0]["verdict"], "broken");
}

#[test]
fn a_flake_gets_a_cause_from_its_values_and_none_from_its_name() {
    let report = |first: &str, second: &str| {
        junit(&format!(
            r#"<testcase classname="cart" name="lists">{first}</testcase>
               <testcase classname="cart" name="survives a deadlock">{second}</testcase>"#
        ))
    };
    let failed = report(r#"<failure message="assert [2, 1] == [1, 2]"/>"#, r#"<failure message="assert 1 == 2"/>"#);
    let project = Project::new();
    project.write("1.xml", report("", "")).write("2.xml", failed).write("3.xml", report("", ""));
    let tests = &project.flakehost(&["analyze", "*.xml", "--json"]).expect(3).json()["tests"];
    let cause = |id: &str| &tests.as_array().unwrap().iter().find(|test| test["id"] == id).unwrap()["cause"];
    assert_eq!(cause("cart::lists")["category"], "unordered-collection");
    assert_eq!(cause("cart::survives a deadlock"), &Value::Null);
}

#[test]
fn our_own_report_of_any_harness_reads_back_with_the_same_ids() {
    let (project, id) = (Project::new(), "tests/cart.py::Cart > adds[1.5]");
    let mut test = flakehost::plugin::Test::new(id, flakehost::plugin::Outcome::Failed);
    test.in_file("tests/cart.py");
    for plugin in flakehost::plugin::Registration::all() {
        let harness = plugin.info().name;
        project.write("ours.xml", flakehost_report::junit::write([(&*harness, &test).into()], &[]));
        assert_eq!(project.flakehost(&["parse", "--json", "ours.xml"]).json()["tests"][0]["id"], id, "{harness}");
    }
}
