//! The reader against each way in which a report is spelled or damaged.

use super::*;
use crate::Ending;

fn read(xml: &str, repeats: Repeats) -> Parsed {
    parse(&Input::new(xml), repeats, |case| case.test(&*case.name).into())
}

/// Each test as `id:attempt,attempt`.
fn attempts(cases: &str, repeats: Repeats) -> String {
    let spell = |test: &Test| {
        format!("{}:{}", test.id, test.attempts.iter().map(|a| a.outcome.as_str()).collect::<Vec<_>>().join(","))
    };
    read(&format!("<testsuite>{cases}</testsuite>"), repeats).tests.iter().map(spell).collect::<Vec<_>>().join(" ")
}

const PASS: &str = r#"<testcase name="a"/>"#;
const FAIL: &str = r#"<testcase name="a"><failure/></testcase>"#;
const SKIP: &str = r#"<testcase name="a"><skipped/></testcase>"#;

#[test]
fn children_and_attributes_give_the_attempts() {
    for (attributes, children, expected) in [
        ("", "<flakyFailure/><flakyError/>", "a:failed,errored,passed"),
        ("", "<failure/><rerunError/>", "a:failed,errored"),
        ("", "<rerunFailure/>", "a:failed"),
        ("", "<flakyFailure/><failure/>", "a:failed,failed"),
        ("", "<skipped/><error/><failure/><failure/>", "a:failed"),
        ("", "<system-out><![CDATA[<failure/>]]></system-out><!-- <failure/> -->", "a:passed"),
        ("flaky='true'", "<failure/>", "a:failed,passed"),
        ("status='notrun'", "", "a:skipped"),
        ("status='run'", "<failure/>", "a:failed"),
        ("status='FAILED'", "<system-out/>", "a:failed"),
    ] {
        let case = format!("<testcase name='a' {attributes}>{children}</testcase>");
        assert_eq!(attempts(&case, Repeats::Distinct), expected, "{case}");
    }
}

#[test]
fn a_repeat_means_what_the_plugin_says() {
    for (cases, repeats, expected) in [
        ([FAIL, PASS, ""], Repeats::Distinct, "a:failed a:passed"),
        ([FAIL, FAIL, PASS], Repeats::Retries, "a:failed,failed,passed"),
        ([PASS, FAIL, ""], Repeats::Retries, "a:passed a:failed"),
        ([FAIL, "</testsuite><testsuite>", PASS], Repeats::Retries, "a:failed a:passed"),
        ([PASS, PASS, FAIL], Repeats::RetriesShownAsPasses, "a:failed,failed,failed"),
        ([PASS, PASS, ""], Repeats::RetriesShownAsPasses, "a:failed,passed"),
        ([FAIL, FAIL, ""], Repeats::RetriesShownAsPasses, "a:failed"),
        ([SKIP, SKIP, PASS], Repeats::RetriesShownAsSkips, "a:failed,failed,passed"),
    ] {
        assert_eq!(attempts(&cases.concat(), repeats), expected, "{cases:?}");
    }
}

#[test]
fn no_cut_makes_a_finished_run_or_a_pass() {
    let xml = r#"<testsuite><testcase name="é"><failure message="x"><![CDATA[y]]></failure></testcase></testsuite>"#;
    for (end, _) in xml.char_indices().skip(1) {
        let parsed = read(&xml[..end], Repeats::Distinct);
        assert_eq!((parsed.ending, parsed.warnings.len()), (Ending::CutOff, 1), "{}", &xml[..end]);
        assert!(parsed.tests.iter().all(Test::ended_failed));
    }
    assert_eq!(read(xml, Repeats::Distinct).ending, Ending::Finished);
}

#[test]
fn illegal_xml_is_read() {
    let xml = "<testsuite><testcase name='a < b & c&#8;d'><failure>\x1b[31mred\x1b[0m &amp;&#0;\r\nso\n  at <anonymous>\
               </failure></testcase></testsuite>";
    let parsed = read(xml, Repeats::Distinct);
    assert_eq!((parsed.tests[0].id.as_str(), parsed.tests[0].message()), ("a < b & c d", Some("red &\nso")));
    assert_eq!(parsed.ending, Ending::Finished);
}

#[test]
fn failures_without_a_case_are_errors_of_the_run() {
    let errors = |xml| read(xml, Repeats::Distinct).errors;
    assert_eq!(
        errors("<testsuite name='s'><error message='m'/></testsuite>"),
        ["the suite `s` failed outside any test: m"]
    );
    assert_eq!(errors("<testsuite failures='2'/>"), ["the report counts 2 failed, but names no failure"]);
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| {
        read(&["<testsuite>".repeat(depth), PASS.into(), "</testsuite>".repeat(depth)].concat(), Repeats::Distinct)
    };
    assert_eq!(nested(255).tests.len(), 1);
    assert!(nested(256).warnings[0].contains("limit of 256"));
}

#[test]
fn only_a_report_has_a_head() {
    let xml = "<run><testsuite><properties><property name='k' value='v'/></properties><testcase name='a'/>";
    assert_eq!(head(&Input::new(xml)).unwrap().property("k").as_deref(), Some("v"));
    assert!(head(&Input::new("<config><testsuites><testsuite name='unit'/></testsuites></config>")).is_none());
}
