//! Steers `swift test` and `xcodebuild test`.

use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported, Want, remove_flags, remove_options};
use flakehost_plugin::{TestId, regex};

pub fn is_swift_test(command: &Command) -> bool {
    command.find(&["swift"]).and_then(|at| command.argv.get(at + 1)).is_some_and(|verb| verb == "test")
}

pub fn is_xcodebuild_test(command: &Command) -> bool {
    command.find(&["xcodebuild"]).is_some() && command.has_flag(&["test", "test-without-building"])
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new(["swift", "test"]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    let mut run = Invocation::new(&command.argv).fails_with([if is_xcodebuild_test(command) { 65 } else { 1 }]);
    for want in request.changes() {
        match want {
            Want::Only(tests) if !command.sealed && is_swift_test(command) => filter(&mut run, tests)?,
            Want::Only(tests) if !command.sealed && is_xcodebuild_test(command) => only_testing(&mut run, tests)?,
            other => return Err(Unsupported::want("this XCTest command", other)),
        }
    }
    Ok(run)
}

fn filter(run: &mut Invocation, tests: &[TestId]) -> Result<(), Unsupported> {
    remove_options(&mut run.argv, &["--filter"]);
    // A parallel run names no passes.
    remove_flags(&mut run.argv, &["--parallel"]);
    remove_options(&mut run.argv, &["--num-workers"]);
    for id in tests.iter().map(TestId::as_str) {
        if id.contains(' ') {
            return Err(Unsupported::new(format!("swift test cannot select `{id}` by its display name")));
        }
        run.args(["--filter".into(), format!("[./]{}($|/)", regex::escape(id))]);
    }
    Ok(())
}

fn only_testing(run: &mut Invocation, tests: &[TestId]) -> Result<(), Unsupported> {
    let mut selected = remove_options(&mut run.argv, &["-only-testing"]);
    selected.extend(
        run.argv
            .extract_if(.., |word| word.starts_with("-only-testing:"))
            .map(|word| word.replacen("-only-testing:", "", 1)),
    );
    let mut targets: Vec<&str> = selected.iter().filter_map(|path| path.split('/').next()).collect();
    targets.dedup();
    let [target] = targets[..] else {
        return Err(Unsupported::new("xcodebuild needs the test target: add one -only-testing:TARGET to the command"));
    };
    // xcodebuild refuses to overwrite a result bundle.
    remove_options(&mut run.argv, &["-resultBundlePath"]);
    run.args(tests.iter().map(|id| format!("-only-testing:{target}/{id}")));
    Ok(())
}

#[test]
fn xcodebuild_needs_a_target() {
    let only =
        |line: &str| drive(&Request::new(Command::new(line.split(' ')), vec![Want::Only(vec!["A/testB".into()])]));
    assert_eq!(only("xcodebuild test -only-testing:App/C").unwrap().argv[2..], ["-only-testing:App/A/testB"]);
    assert_eq!(only("swift test").unwrap().argv[3], "[./]A/testB($|/)");
    assert!(only("xcodebuild test").is_err());
}
