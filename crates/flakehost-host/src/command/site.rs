//! One simple command within the user's command, and how a changed one is put back.

use std::ops::Range;
use std::path::{Path, PathBuf};

use flakehost_plugin::drive::Command;
use flakehost_plugin::launch::Script;

use super::shell::{Simple, Word, quote, quote_assignment, splice};
use super::{CommandLine, Shell};

/// One simple command within the user's command.
#[derive(Debug, Clone)]
pub struct Site {
    pub command: Command,
    /// The folder that it runs in, after any `cd` before it.
    pub dir: PathBuf,
    /// Whether it is a guess at part of a script, which may run other commands that are not seen.
    pub glimpsed: bool,
    script: String,
    /// Its leading assignments, then its words.
    words: Vec<Word>,
    /// What encloses `script`, outermost first.
    layers: Vec<Layer>,
}

#[derive(Debug, Clone)]
pub(super) enum Layer {
    /// The script is the word at `span` of `outer`, as for `sh -c`.
    Argument { outer: String, span: Range<usize> },
    /// The script, with the arguments that it has so far, is what the launcher at `span` of `outer` runs.
    Launcher { outer: String, span: Range<usize>, script: Box<Script> },
}

impl Site {
    pub(super) fn new(script: &str, simple: &Simple, dir: &Path, layers: Vec<Layer>) -> Self {
        let mut command = Command::new(simple.own_words().iter().map(|word| &word.value));
        command.sealed = simple.words.iter().any(|word| word.expands);
        Self { command, dir: dir.into(), glimpsed: false, script: script.into(), words: simple.words.clone(), layers }
    }

    /// A site for a harness that is known only by its output.
    pub fn hidden(dir: &Path) -> Self {
        Self {
            command: Command::default(),
            glimpsed: true,
            dir: dir.into(),
            script: String::new(),
            words: vec![],
            layers: vec![],
        }
        .seal()
    }

    /// Whether a package manager runs a further script after the one that holds this command.
    pub fn has_post_hook(&self) -> bool {
        self.layers.iter().any(|layer| matches!(layer, Layer::Launcher { script, .. } if script.after.is_some()))
    }

    pub(super) fn seal(mut self) -> Self {
        (self.command.sealed, self.glimpsed) = (true, true);
        self
    }

    /// The user's whole command with `argv` at this site, or none when the site cannot be changed.
    ///
    /// `NAME=value` words of the user's would override the environment, so `edit` is offered each to change.
    pub fn replace(&self, argv: &[String], edit: impl Fn(&str, &str) -> Option<String>) -> Option<CommandLine> {
        let (first, last) = self.words.first().zip(self.words.last()).filter(|_| !self.command.sealed)?;
        let leading = self.words[..self.words.len() - self.command.argv.len()].iter().map(|word| &word.value);
        // A word that the user typed keeps its spelling, so that a glob is still expanded.
        let spell = |value: &String| match self.words.iter().find(|word| word.value == *value) {
            Some(word) => match word.assignment().and_then(|(name, old)| Some((name, edit(name, old)?))) {
                Some((name, new)) => format!("{name}={}", quote(&new)),
                None => self.script[word.span.clone()].to_owned(),
            },
            None => quote_assignment(value),
        };
        let text = leading.chain(argv).map(spell).collect::<Vec<_>>().join(" ");
        let script = splice(&self.script, first.span.start..last.span.end, &text);
        Layer::enclose_all(&self.layers, script, &self.dir)
    }
}

impl Layer {
    /// The layer of the launcher that is `words` of `outer`, and the text that it gives to a shell.
    pub(super) fn launcher(outer: &str, words: &[Word], mut script: Script) -> (Self, String) {
        script.text = Shell::SYSTEM.read(&script.text);
        let mut args: String = script.args.iter().map(|&at| format!(" {}", &outer[words[at].span.clone()])).collect();
        if args.is_empty() && !script.default_args.is_empty() {
            args = format!(" {}", script.default_args);
        }
        let (text, span) = (format!("{}{args}", script.text), words[0].span.start..words[words.len() - 1].span.end);
        if script.launcher.is_empty() {
            script.text.clone_from(&text);
        }
        (Self::Launcher { outer: outer.into(), span, script: script.into() }, text)
    }

    /// The whole command, with `changed` as the script within these layers.
    pub(super) fn enclose_all(layers: &[Self], changed: String, dir: &Path) -> Option<CommandLine> {
        layers.iter().rev().try_fold(changed, |script, layer| layer.enclose(&script, dir)).map(CommandLine)
    }

    fn enclose(&self, changed: &str, dir: &Path) -> Option<String> {
        let (outer, span, script) = match self {
            Self::Argument { outer, span } => return Some(splice(outer, span.clone(), &quote(changed))),
            Self::Launcher { outer, span, script } => (outer, span, script),
        };
        let is_near = |path: &String| dir.ancestors().any(|folder| folder.join(path).exists());
        let own = match script.launcher.as_slice() {
            [] => outer[span.clone()].to_owned(),
            words => CommandLine::words(words).0,
        };
        match changed.strip_prefix(&script.text) {
            Some(more) if more.trim_start() == script.default_args => Some(splice(outer, span.clone(), &own)),
            Some(more) if more.starts_with(' ') && !script.is_fixed => {
                let separator: String = script.separator.iter().map(|word| format!(" {}", quote(word))).collect();
                Some(splice(outer, span.clone(), &format!("{own}{separator}{more}")))
            }
            _ if !script.exec.is_empty() && script.exec_needs.iter().all(is_near) => {
                let steps: Vec<&str> =
                    [script.before.as_deref(), Some(changed), script.after.as_deref()].into_iter().flatten().collect();
                let whole = if steps.len() > 1 { format!("({})", steps.join(") && (")) } else { steps.concat() };
                let whole = Shell::SYSTEM.spell(&whole)?;
                Some(splice(outer, span.clone(), &format!("{} {}", CommandLine::words(&script.exec), quote(&whole))))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::command::Outline;
    use crate::registry::Registry;

    /// Gives the site of the program `t` these words, in a folder with these files.
    fn rewritten(script: &str, files: &[(&str, &str)], argv: &[&str]) -> Option<String> {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("node_modules/.bin")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let outline = Outline::of(&CommandLine::script(script), dir.path(), &Registry::built_in().unwrap()).unwrap();
        let site = outline.sites().find(|site| site.command.find(&["t"]).is_some());
        let argv: Vec<String> = argv.iter().map(|&word| word.into()).collect();
        site.unwrap()
            .replace(&argv, |name, old| (name == "P").then(|| format!("new:{old}")))
            .map(|line| line.to_string())
    }

    #[test]
    fn the_rest_of_a_script_is_kept() {
        let script = rewritten("bash -ec 'make x && P=src t *.py 2>&1; after'", &[], &["t", "*.py", "a b"]).unwrap();
        assert_eq!(
            CommandLine::script(&script).argv(),
            ["bash", "-ec", "make x && P=new:src t *.py 'a b' 2>&1; after"]
        );
    }

    #[test]
    fn a_package_script_takes_more_words_or_is_replaced_with_its_hooks() {
        let package = [("package.json", r#"{"scripts": {"test": "t --ci", "posttest": "lint"}}"#)];
        assert_eq!(rewritten("npm test", &package, &["t", "--ci", "a b"]).unwrap(), "npm test -- 'a b'");
        assert_eq!(rewritten("nice npm t", &package, &["t", "--ci", "a"]).unwrap(), "nice npm t -- a");
        assert_eq!(rewritten("yarn test -x", &package, &["t", "--ci", "-x", "y"]).unwrap(), "yarn test -x y");
        assert_eq!(rewritten("npm test", &package, &["t", "a"]).unwrap(), "npm exec -c '(t a) && (npm run posttest)'");
    }

    #[test]
    fn a_recipe_and_a_command_with_variables_are_sealed() {
        assert_eq!(rewritten("make check", &[("Makefile", "check: build\n\t@t -q\n")], &["t", "a"]), None);
        assert_eq!(rewritten("t $FLAGS", &[], &["t", "a"]), None);
    }
}
