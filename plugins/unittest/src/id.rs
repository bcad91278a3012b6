//! Dotted ids, such as `tests.test_till.Till.test_change`, and what else the console and the reports share.

use flakehost_plugin::{Ending, Parsed, text};

const IMPORT_FAILED: &str = "ImportError: Failed to import test module";

/// Whether this is the fixture of a class or module, which unittest reports in place of a test.
pub fn is_fixture(method: &str) -> bool {
    ["setUpClass", "tearDownClass", "setUpModule", "tearDownModule"].contains(&method)
}

/// The id of the test printed as `method (owner)`. From Python 3.11, the owner includes the method.
pub fn of(method: &str, owner: &str) -> String {
    let stand_ins =
        ["unittest.loader._FailedTest", "unittest.loader.ModuleImportFailure", "unittest.loader.ModuleSkipped"];
    match stand_ins.iter().find_map(|class| owner.strip_prefix(class)) {
        Some(package) if !package.is_empty() && !package.ends_with(method) => {
            format!("{}.{method}", package.trim_start_matches('.'))
        }
        Some(_) => method.into(),
        None if owner.is_empty() => method.into(),
        None if is_fixture(method) || owner.strip_suffix(method).is_some_and(|class| class.ends_with('.')) => {
            owner.into()
        }
        None => format!("{owner}.{method}"),
    }
}

/// The exception that ends a traceback.
pub fn message(lines: &[&str]) -> String {
    let end = lines.iter().position(|line| *line == "Stdout:" || *line == "Stderr:").unwrap_or(lines.len());
    let lines = &lines[..end];
    // An import error quotes the traceback that caused it.
    match lines.iter().position(|line| line.starts_with(IMPORT_FAILED)) {
        Some(at) => format!("{}\n{}", lines[at], message_after_frames(&lines[at + 1..])),
        None => message_after_frames(lines),
    }
}

fn message_after_frames(lines: &[&str]) -> String {
    let frame = lines.iter().rposition(|line| line.starts_with("  File \"")).unwrap_or(0);
    text::dedent(lines[frame..].iter().copied().skip_while(|line| line.starts_with(' ')))
}

/// Joins the runs of one input. A test in two of them stays two tests, as they may differ in Python or settings.
pub fn join(runs: Vec<Parsed>) -> Parsed {
    let empty = Parsed::new(Vec::new(), if runs.is_empty() { Ending::CutOff } else { Ending::Finished });
    runs.into_iter().fold(empty, |mut all, mut run| {
        all.ending = all.ending.max(run.ending);
        all.tests.append(&mut run.tests);
        all.errors.append(&mut run.errors);
        all.warnings.append(&mut run.warnings);
        run.totals.into_iter().for_each(|totals| *all.totals.get_or_insert_default() += totals);
        all
    })
}

/// Names each test's leaf, and makes an error of each module that could not be imported.
pub fn describe(parsed: &mut Parsed) {
    for test in &mut parsed.tests {
        test.name = test.id.as_str().rsplit_once('.').map(|(_, leaf)| leaf.to_owned());
        if let Some(message) = test.message().filter(|message| message.starts_with(IMPORT_FAILED)) {
            parsed.errors.push(format!("could not import {}: {}", test.id, message.lines().last().unwrap_or("")));
        }
    }
}

#[test]
fn ids_are_the_same_before_and_after_python_3_11() {
    assert_eq!(of("test_b", "m.A"), "m.A.test_b");
    assert_eq!(of("test_b", "m.A.test_b"), "m.A.test_b");
    assert_eq!(of("p.m", "unittest.loader._FailedTest"), "p.m");
    assert_eq!(of("p.m", "unittest.loader._FailedTest.p.m"), "p.m");
}
