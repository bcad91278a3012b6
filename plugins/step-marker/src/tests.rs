//! Which step is blamed, and with what message.

use super::*;

fn with_marker(marker: &str) -> Result<StepMarker, String> {
    let mut plugin = StepMarker::default();
    plugin.configure(&Settings::from_iter([("marker".into(), marker.into())]))?;
    Ok(plugin)
}

fn read(log: &str, succeeded: Option<bool>, annotations: &[&str]) -> Vec<String> {
    let mut input = Input::log(log);
    input.succeeded = succeeded;
    input.annotations = annotations.iter().map(|&annotation| annotation.into()).collect();
    let tests = with_marker("Step:").unwrap().parse(&input).tests;
    tests
        .iter()
        .map(|test| format!("{} {} {}", test.id.as_str(), test.outcome().as_str(), test.message().unwrap_or("-")))
        .collect()
}

#[test]
fn the_last_marker_before_the_first_error_failed() {
    let log =
        "Step: open\nok Step: open (1.2s)\n12:00 Step: log in\nTimeoutError: no button\nStep: tidy\nError: later\n";
    assert_eq!(read(log, None, &[]), ["open passed -", "log in failed TimeoutError: no button"]);
    assert_eq!(read("Step: open\nStep: open 3s\n", Some(false), &[]), ["open failed -"]);
}

#[test]
fn an_exception_belongs_to_its_worker() {
    let log = "[1/2] Step: pay\n[2/2] Step: search\n[2/2] Step: sort\n";
    assert_eq!(
        read(&format!("{log}[1/2] Error: declined\n"), None, &[]),
        ["pay failed Error: declined", "search passed -"]
    );
    assert_eq!(
        read(&format!("{log}Process completed with exit code 1.\n"), None, &[]),
        ["search passed -", "sort failed -"]
    );
}

#[test]
fn an_annotation_beyond_the_exit_code_is_the_message() {
    let (log, exit) = ("Step: pay\nError: declined\n", "Process completed with exit code 1.");
    assert_eq!(read(log, Some(false), &[exit]), ["pay failed Error: declined"]);
    assert_eq!(read(log, Some(false), &[exit, "No card"]), ["pay failed No card"]);
}

#[test]
fn the_last_step_passes_only_in_a_green_script() {
    assert_eq!(read("Step: a\nError: handled\nStep: b\n", Some(true), &[]), ["a passed -", "b passed -"]);
    assert_eq!(read("Step: a\nStep: b\n", None, &[]), ["a passed -"]);
}

#[test]
fn it_needs_a_plain_marker() {
    assert_eq!(StepMarker::default().detect(&Input::log("Step: a\n")), Confidence::No);
    assert!(with_marker("==> (step) #").is_ok());
    for marker in ["", " ", "step.*", "a\nb", "[step]"] {
        assert!(with_marker(marker).is_err(), "{marker:?}");
    }
}
