//! Node ids, such as `tests/test_a.py::TestB::test_c[1 - 2]`.

use flakehost_plugin::{Ending, Outcome, Parsed, Test, Totals, text};

/// An id without what depends on the OS, on pytest's version (`::()`) or on xdist (`@group`).
pub fn normalize(id: &str) -> String {
    if !text::has_byte(id, |byte| (byte == b'\\') | (byte == b'@') | (byte == b'(')) {
        return id.to_owned();
    }
    let Some((path, rest)) = id.split_once("::") else { return id.replace('\\', "/") };
    let rest = rest.rsplit_once('@').filter(|(_, group)| !group.contains(']')).map_or(rest, |(rest, _)| rest);
    let (names, parameters) = split_parameters(rest);
    [&path.replace('\\', "/"), "::", &names.replace("::()", ""), parameters].concat()
}

/// An id's file, and what follows it.
pub fn split(id: &str) -> Option<(&str, &str)> {
    // `split_once` takes longer to prepare than a line takes to search.
    let at = id.contains("::").then(|| id.as_bytes().windows(2).position(|pair| pair == b"::"))??;
    Some((&id[..at], &id[at + 2..]))
}

fn split_parameters(text: &str) -> (&str, &str) {
    text.split_at(text.find('[').unwrap_or(text.len()))
}

/// The title above a test's traceback: `TestB.test_c[1 - 2]`.
pub fn heading(id: &str) -> String {
    let Some((_, rest)) = id.split_once("::") else { return id.to_owned() };
    let (names, parameters) = split_parameters(rest);
    names.replace("::", ".") + parameters
}

/// The id of the test in `file` that has this title.
pub fn from_heading(file: &str, heading: &str) -> String {
    let (names, parameters) = split_parameters(heading);
    normalize(&format!("{file}::{}{parameters}", names.replace('.', "::")))
}

/// Gives a test the leaf name and the file that its id holds.
pub fn describe(test: &mut Test) {
    let (file, rest) = split(test.id.as_str()).unwrap_or((test.id.as_str(), ""));
    let leaf = split_parameters(rest).0.as_bytes().windows(2).rposition(|pair| pair == b"::").map_or(0, |at| at + 2);
    test.name = (!rest.is_empty()).then(|| rest[leaf..].to_owned());
    test.file = (!file.is_empty()).then(|| file.to_owned());
}

/// The totals of a session that names all its tests.
pub fn count(tests: &[Test]) -> Totals {
    let with = |outcome| tests.iter().filter(|test| test.outcome() == outcome).count() as u64;
    let (passed, skipped) = (with(Outcome::Passed), with(Outcome::Skipped));
    Totals::new(passed, tests.len() as u64 - passed - skipped, skipped)
}

/// Joins the sessions of one input. A test in two of them stays two tests, as they may differ in Python or settings.
pub fn join(sessions: Vec<Parsed>) -> Parsed {
    let ending = sessions.iter().map(|session| session.ending).max().unwrap_or(Ending::CutOff);
    let mut all = Parsed::new(Vec::new(), ending);
    for mut session in sessions {
        // The first session's tests are taken as they are, since a copy of a long list doubles its memory.
        if all.tests.is_empty() {
            std::mem::swap(&mut all.tests, &mut session.tests);
        }
        all.tests.append(&mut session.tests);
        all.errors.extend(session.errors);
        all.warnings.extend(session.warnings);
        all.deselected += session.deselected;
        all.ordering.extend(session.ordering);
        if let Some(totals) = session.totals {
            *all.totals.get_or_insert_default() += totals;
        }
    }
    all.tests.iter_mut().for_each(describe);
    all
}

#[test]
fn ids_are_the_same_on_every_os_and_version() {
    assert_eq!(normalize(r"tests\test_a.py::TestB::()::test_c[a\b]@db"), r"tests/test_a.py::TestB::test_c[a\b]");
    assert_eq!(normalize("t.py::test_mail[a@b.example]"), "t.py::test_mail[a@b.example]");
}
