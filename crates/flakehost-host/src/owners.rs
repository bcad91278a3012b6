//! Who owns a test, by the repository's CODEOWNERS.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{files, source};

const PLACES: [&str; 4] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];

#[derive(Default)]
pub struct Owners {
    top: PathBuf,
    globs: GlobSet,
    /// The owners of each glob's rule; empty for a rule that names none.
    owners: Vec<String>,
}

impl Owners {
    /// Reads the CODEOWNERS of the repository that `dir` is in. Without one, nothing has an owner.
    pub fn load(dir: &Path) -> Self {
        let top = dir.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(dir);
        let text = PLACES.iter().find_map(|place| std::fs::read(top.join(place)).ok()).map(source::decode);
        Self { top: top.into(), ..Self::parse(&text.unwrap_or_default()) }
    }

    fn parse(text: &str) -> Self {
        let (mut globs, mut owners) = (GlobSetBuilder::new(), Vec::new());
        for line in text.lines().map(|line| line.replace("\\ ", "\0")) {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let Some(pattern) = words.next().map(|pattern| pattern.replace('\0', " ")) else { continue };
            let names = words.collect::<Vec<_>>().join(" ");
            let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
            let glob = format!("{anywhere}{}", pattern.trim_matches('/'));
            // A rule covers all that is in a folder that it names, unless it ends in `/*`.
            let spellings = [Some(glob.clone()), (!pattern.ends_with("/*")).then(|| glob + "/**")];
            for glob in
                spellings.iter().flatten().flat_map(|glob| GlobBuilder::new(glob).literal_separator(true).build())
            {
                globs.add(glob);
                owners.push(names.clone());
            }
        }
        Self { top: PathBuf::new(), globs: globs.build().unwrap_or_default(), owners }
    }

    /// The owners of a test that ran in `dir`: by its file, or else by the start of its id, which often is one. For a test
    /// of a package, `dir` is the package's folder.
    pub fn of(&self, dir: &Path, id: &str, file: Option<&str>) -> Option<&str> {
        let path = file.or_else(|| flakehost_core::package::split(id).1.split([':', ' ']).next())?;
        let last = self.globs.matches(files::shown(&dir.join(path), &self.top)).pop()?;
        Some(self.owners[last].as_str()).filter(|names| !names.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rule_that_matches_wins() {
        let mut owners =
            Owners::parse("* @all\r\n/tests/pay/ @pay @ops # both\r\n*.js @web\r\ndocs/* @docs\r\nvendor\r\n");
        owners.top = "/repo".into();
        let of = |id| owners.of(Path::new("/repo"), id, None);
        assert_eq!(of("tests/pay/deep/test_a.py::test_b"), Some("@pay @ops"));
        assert_eq!(of("tests/pay/a.js > adds"), Some("@web"));
        assert_eq!(
            (of("docs/a.py::t"), of("docs/deep/a.py::t"), of("x/vendor/a.py::t")),
            (Some("@docs"), Some("@all"), None)
        );
    }
}
