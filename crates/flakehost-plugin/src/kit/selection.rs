//! Checks that the command for some tests names those tests, and no others.
//!
//! The kit starts no runner, so it compares the commands for different selections with each other.

use super::problem::require;
use crate::drive::{Command, Invocation, Request, Want};
use crate::{Plugin, Test, TestId};

/// The most tests of a fixture that are selected.
const MOST_TESTS: usize = 8;
/// What a title can hold that a regular expression would not take as text.
const SPECIAL: &str = " a.b*c";

/// A refusal is always a right answer, so only the selections that the plugin accepts are checked.
pub(super) fn check(plugin: &dyn Plugin, tests: &[Test]) -> Result<(), String> {
    let drive = |wants| {
        let mut request = Request::new(Command::default(), wants);
        (request.scratch, request.project.dir) = ("/scratch".into(), "/project".into());
        plugin.drive(&request).ok()
    };
    let only = |ids: &[&TestId]| drive(vec![Want::Only(ids.iter().copied().cloned().collect())]);
    let (whole, ids) = (drive(Vec::new()), tests.iter().take(MOST_TESTS).map(|test| &test.id));
    let selected: Vec<(&TestId, Invocation)> = ids.filter_map(|id| Some((id, only(&[id])?))).collect();

    for (id, alone) in &selected {
        require(whole.as_ref() != Some(alone), format!("the command for `{id}` is that of the whole suite"))?;
        require(
            words(id).next().is_none() || !named(id, alone).is_empty(),
            format!("the command for `{id}` does not name it"),
        )?;
        let special = only(&[&TestId::from(format!("{id}{SPECIAL}"))]).unwrap_or_default();
        let is_raw = |word: &&String| word.contains('^') && word.ends_with('$') && word.contains(SPECIAL);
        if let Some(pattern) = special.argv.iter().find(is_raw) {
            return Err(format!("the pattern `{pattern}` does not escape its title, so it matches other tests"));
        }
    }
    for [(first, first_alone), (second, second_alone)] in selected.array_windows() {
        let Some(both) = only(&[first, second]) else { continue };
        for (id, alone, other, other_alone) in
            [(first, first_alone, second, second_alone), (second, second_alone, first, first_alone)]
        {
            // Beside a whole file or a parent, a harness may have to select a test by its file, or by that parent.
            let mut own = named(id, alone);
            own.retain(|word| !holds(other_alone, word) && !id.as_str().starts_with(other.as_str()));
            let is_named = own.is_empty() || own.iter().any(|word| holds(&both, word));
            require(is_named, format!("the command for `{first}` and `{second}` leaves out `{id}`"))?;
            let is_same = only(&[id]).as_ref() == Some(alone);
            require(is_same, format!("the command for `{id}` depends on what was asked before"))?;
        }
    }
    Ok(())
}

fn words(id: &TestId) -> impl Iterator<Item = &str> {
    id.as_str().split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// The words of an id that a command holds. A harness may take only part of an id, and escape the rest.
fn named<'a>(id: &'a TestId, invocation: &Invocation) -> Vec<&'a str> {
    words(id).filter(|word| holds(invocation, word)).collect()
}

fn holds(invocation: &Invocation, word: &str) -> bool {
    let values = invocation.env.iter().map(|edit| &edit.value);
    invocation.argv.iter().chain(values).chain(invocation.files.values()).any(|text| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drive::Unsupported;
    use crate::{Info, Outcome};

    /// A driver that spells a selection by this function.
    struct Driver(fn(Vec<&str>) -> String);

    impl Plugin for Driver {
        fn info(&self) -> Info {
            Info::new("driver", "1")
        }

        fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
            let filter = match request.wants.as_slice() {
                [Want::Only(ids)] => self.0(ids.iter().map(TestId::as_str).collect()),
                _ => String::new(),
            };
            Ok(Invocation::new(["t".into(), filter]))
        }
    }

    #[test]
    fn each_way_to_select_other_tests_is_caught() {
        let tests = ["adds", "divides"].map(|id| Test::new(id, Outcome::Passed));
        let problem = |spell| check(&Driver(spell), &tests).err().unwrap_or_default();
        assert_eq!(
            problem(|ids| format!("^({})$", ids.into_iter().map(regex::escape).collect::<Vec<_>>().join("|"))),
            ""
        );
        assert!(problem(|_| String::new()).contains("whole suite"));
        assert!(problem(|_| "--failed".into()).contains("does not name it"));
        assert!(problem(|ids| ids[0].into()).contains("leaves out `divides`"));
        assert!(problem(|ids| format!("^({})$", ids.join("|"))).contains("does not escape"));
    }
}
