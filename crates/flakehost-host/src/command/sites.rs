//! Finds the simple commands behind `sh -c`, `npm test` and `make`, and puts a changed one back.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use flakehost_plugin::drive::{Command, program_name};
use serde::Deserialize;

use super::CommandLine;
use super::shell::{self, Word, quote, quote_assignment, splice};

/// Package scripts can call each other in a circle.
const DEPTH: usize = 5;
/// The most rules of a Makefile that are followed.
const RULES: usize = 100;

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
    /// What encloses `script`, innermost first.
    layers: Vec<Layer>,
}

#[derive(Debug, Clone)]
enum Layer {
    /// The script is the word at `span` of `outer`, as for `sh -c`.
    Argument { outer: String, span: Range<usize> },
    /// The script is what the package manager's command at `span` of `outer` runs.
    Package { outer: String, span: Range<usize>, inner: String, separator: &'static str, hooks: [Option<String>; 2] },
}

/// Every simple command that `command` comes down to.
pub fn sites(command: &CommandLine, dir: &Path) -> Vec<Site> {
    within(command.as_str(), dir.to_owned(), DEPTH)
}

fn within(script: &str, mut dir: PathBuf, depth: usize) -> Vec<Site> {
    let mut sites = Vec::new();
    for words in shell::commands(script).filter(|_| depth > 0).unwrap_or_default() {
        let own = &words[words.iter().take_while(|word| word.assignment().is_some()).count()..];
        let argv: Vec<&str> = own.iter().map(|word| word.value.as_str()).collect();
        let enclosed = |inner: &str, layer: Layer| {
            let mut found = within(inner, dir.clone(), depth - 1);
            found.iter_mut().for_each(|site| site.layers.push(layer.clone()));
            found
        };
        if let ["cd", folder] = argv[..] {
            dir = dunce::canonicalize(dir.join(folder)).unwrap_or(dir);
        } else if let Some(word) = inline_script(own).map(|at| &own[at]).filter(|word| !word.expands) {
            sites.extend(enclosed(&word.value, Layer::Argument { outer: script.into(), span: word.span.clone() }));
        } else if let Some(ref layer @ Layer::Package { ref inner, .. }) = package_script(script, own, &dir) {
            sites.extend(enclosed(inner, layer.clone()));
        } else if let Some(recipe) = recipe(&argv, &dir) {
            sites.extend(within(&recipe, dir.clone(), depth - 1).into_iter().map(Site::seal));
        } else if !argv.is_empty() {
            let mut command = Command::new(argv);
            command.sealed = words.iter().any(|word| word.expands);
            sites.push(Site {
                command,
                glimpsed: false,
                dir: dir.clone(),
                script: script.into(),
                words,
                layers: Vec::new(),
            });
        }
    }
    sites
}

/// The index of the script in `… sh -ec SCRIPT`.
pub(super) fn inline_script(words: &[Word]) -> Option<usize> {
    let shell = words.iter().position(|word| ["sh", "bash", "dash", "zsh"].contains(&program_name(&word.value)))?;
    let takes_script = |flag: &str| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    (shell + 2..words.len()).find(|&at| takes_script(&words[at - 1].value))
}

fn package_script(outer: &str, words: &[Word], dir: &Path) -> Option<Layer> {
    #[derive(Deserialize)]
    struct Package {
        scripts: BTreeMap<String, String>,
    }
    let mut plain = words.iter().enumerate().filter(|(_, word)| !["-s", "--silent"].contains(&&*word.value));
    let manager = program_name(&plain.next()?.1.value);
    let (at, name) = match (manager, plain.next().map(|(at, word)| (at, word.value.as_str()))?) {
        ("npm" | "pnpm" | "yarn" | "bun", (_, "run" | "run-script")) => {
            plain.next().map(|(at, word)| (at, &*word.value))?
        }
        ("npm" | "pnpm", (at, "t" | "test")) => (at, "test"),
        ("pnpm" | "yarn", named) => named,
        _ => return None,
    };
    let rest: Vec<&Word> = plain.filter(|&(later, _)| later > at).map(|(_, word)| word).collect();
    let dashes = rest.iter().position(|word| word.value == "--");
    // Options before `--` are npm's own, and some of them pick another package.
    if manager == "npm" && rest[..dashes.unwrap_or(rest.len())].iter().any(|word| word.value.starts_with('-')) {
        return None;
    }
    let Package { scripts } =
        serde_json::from_str(&crate::source::decode(fs::read(dir.join("package.json")).ok()?)).ok()?;
    let passed =
        rest.iter().enumerate().filter(|&(at, _)| Some(at) != dashes).map(|(_, word)| &outer[word.span.clone()]);
    Some(Layer::Package {
        inner: passed.fold(scripts.get(name)?.trim().to_owned(), |script, word| script + " " + word),
        outer: outer.into(),
        span: words[0].span.start..words.last()?.span.end,
        separator: if manager == "npm" && dashes.is_none() { " --" } else { "" },
        hooks: ["pre", "post"].map(|when| Some(format!("{when}{name}")).filter(|hook| scripts.contains_key(hook))),
    })
}

/// The lines that `make TARGET…` runs, those of its prerequisites first.
fn recipe(argv: &[&str], dir: &Path) -> Option<String> {
    let (_, args) = argv.split_first().filter(|(program, _)| ["make", "gmake"].contains(&program_name(program)))?;
    let text = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| fs::read(dir.join(name)).ok())?;
    let (makefile, mut lines, mut seen) = (crate::source::decode(text), Vec::new(), HashSet::new());
    args.iter().for_each(|target| add_recipe(&makefile, target, &mut seen, &mut lines));
    Some(lines.join("\n"))
}

fn add_recipe<'a>(makefile: &'a str, target: &'a str, seen: &mut HashSet<&'a str>, lines: &mut Vec<&'a str>) {
    let needs =
        |line: &'a str| line.split_once(':').filter(|(targets, _)| targets.split(' ').any(|name| name == target));
    let mut rule = makefile.lines().skip_while(|line| needs(line).is_none());
    if !seen.insert(target) || target.starts_with('-') || target.contains('=') {
        return;
    }
    let Some((_, prerequisites)) = rule.next().and_then(needs).filter(|_| seen.len() < RULES) else {
        // A target whose rule is out of sight is a step all the same.
        return lines.push(":");
    };
    let prerequisites = prerequisites.split_whitespace().take_while(|word| !word.starts_with('#'));
    prerequisites.for_each(|name| add_recipe(makefile, name, seen, lines));
    lines.extend(rule.map_while(|line| line.strip_prefix('\t')).map(|line| line.trim_start_matches(['@', '-', '+'])));
}

impl Site {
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
        self.layers.iter().any(|layer| matches!(layer, Layer::Package { hooks: [_, Some(_)], .. }))
    }

    fn seal(mut self) -> Self {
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
        self.layers.iter().try_fold(script, |script, layer| layer.enclose(&script, &self.dir)).map(CommandLine)
    }
}

impl Layer {
    fn enclose(&self, script: &str, dir: &Path) -> Option<String> {
        match self {
            Self::Argument { outer, span } => Some(splice(outer, span.clone(), &quote(script))),
            Self::Package { outer, span, inner, separator, hooks: [pre, post] } => match script.strip_prefix(inner) {
                Some("") => Some(outer.clone()),
                Some(more) if more.starts_with(' ') => {
                    Some(splice(outer, span.end..span.end, &format!("{separator}{more}")))
                }
                _ if dir.ancestors().any(|folder| folder.join("node_modules/.bin").is_dir()) => {
                    let hook = |name: &Option<String>| name.as_ref().map(|name| format!("npm run {}", quote(name)));
                    let steps: Vec<String> =
                        [hook(pre), Some(script.to_owned()), hook(post)].into_iter().flatten().collect();
                    let script = if steps.len() > 1 { format!("({})", steps.join(") && (")) } else { steps.concat() };
                    Some(splice(outer, span.clone(), &format!("npm exec -c {}", quote(&script))))
                }
                _ => None,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the site of the program `t` these words, in a folder with these files.
    fn rewritten(script: &str, files: &[(&str, &str)], argv: &[&str]) -> Option<String> {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("node_modules/.bin")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let site =
            sites(&CommandLine::script(script), dir.path()).into_iter().find(|s| s.command.find(&["t"]).is_some());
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
        assert_eq!(rewritten("yarn test -x", &package, &["t", "--ci", "-x", "y"]).unwrap(), "yarn test -x y");
        assert_eq!(rewritten("npm test", &package, &["t", "a"]).unwrap(), "npm exec -c '(t a) && (npm run posttest)'");
    }

    #[test]
    fn a_recipe_and_a_command_with_variables_are_sealed() {
        assert_eq!(rewritten("make check", &[("Makefile", "check: build\n\t@t -q\n")], &["t", "a"]), None);
        assert_eq!(rewritten("t $FLAGS", &[], &["t", "a"]), None);
    }
}
