//! How a test's id carries its package, in a project that has several: `./packages/web: cart.test.js > adds`.

use std::borrow::Cow;

const START: &str = "./";
const END: &str = ": ";

/// The id of the test that a runner in this package calls `own`. The package is its path from the project's root.
pub fn qualify(package: &str, own: &str) -> String {
    format!("{START}{package}{END}{own}")
}

/// An id's package, if it has one, and the id that its runner knows.
pub fn split(id: &str) -> (Option<&str>, &str) {
    let is_path = |package: &str| {
        package.split('/').all(|part| !["", ".", ".."].contains(&part)) && !package.contains(['\\', ':'])
    };
    match id.strip_prefix(START).and_then(|rest| rest.split_once(END)) {
        Some((package, own)) if is_path(package) => (Some(package), own),
        _ => (None, id),
    }
}

/// The ways in which a rule or a person may name a test: as it is, as its runner does, and as a path from the root.
pub fn spellings(id: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let (package, own) = split(id);
    let others = package.map(|package| [own.into(), format!("{package}/{own}").into()]);
    std::iter::once(id.into()).chain(others.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_inside_the_project_is_a_package() {
        assert_eq!(split(&qualify("apps/web", "a: b")), (Some("apps/web"), "a: b"));
        for id in ["./../up: t", ".//etc: t", "./spec/a_spec.rb::says: t", "web: t", "./t"] {
            assert_eq!(split(id), (None, id));
        }
    }
}
