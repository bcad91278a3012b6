//! make: the lines that a target runs, and the exit status of the one that failed.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::launch::{Exit, Failed, Launcher, Question, Starts};
use flakehost_plugin::patterns;

use crate::signals;

pub const PROGRAMS: [&str; 2] = ["make", "gmake"];
/// In the order in which make looks for them.
pub const FILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const QUIET: [&str; 4] = ["-s", "--silent", "--quiet", "--no-print-directory"];
/// Options that have make read another file than the one in sight.
const ELSEWHERE: [&str; 5] = ["-C", "-f", "--directory", "--file", "--makefile"];
/// Special targets that change neither which lines run nor what their failure means.
const HARMLESS: [&str; 5] = [".PHONY", ".SILENT", ".SUFFIXES", ".DELETE_ON_ERROR", ".NOTPARALLEL"];
/// The most rules that are followed.
const MOST_RULES: usize = 100;
/// The most variables that are expanded in one line. They can name each other in a circle.
const MOST_EXPANSIONS: usize = 100;

patterns! {
    /// `PYTHON ?= python3`, `export FLAGS := -q`
    ASSIGNMENT = r"^(?:export +)?([A-Za-z_.][A-Za-z0-9_.-]*)[ \t]*(\?|\+|!|:{1,3})?=[ \t]*(.*)$";
    /// `$(PYTHON)`, `${FLAGS}`, `$@`, `$$`, or the start of `$(shell ls)`
    REFERENCE = r"\$(?:\(([A-Za-z0-9_.-]+)\)|\{([A-Za-z0-9_.-]+)\}|.)";
    /// `make: *** [Makefile:2: test] Error 1`, `make[1]: *** [test] Segmentation fault`
    FAILED_LINE = r"(?m)g?make(?:\.exe)?(?:\[[0-9]+\])?: \*\*\* \[.*\] (.+)$";
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    recipe: Vec<String>,
}

#[derive(Default)]
struct Makefile {
    rules: HashMap<String, Rule>,
    first_target: Option<String>,
    /// A variable's value, or none when only make can work it out.
    variables: HashMap<String, Option<String>>,
    /// Whether something was met that this reader does not understand.
    has_gaps: bool,
}

pub fn launch(question: &Question) -> Option<Launcher> {
    let args = question.command.argv.get(1..).filter(|_| PROGRAMS.contains(&question.program()))?;
    if args.iter().any(|word| ELSEWHERE.iter().any(|option| word.starts_with(option))) {
        return Some(Launcher::new(Starts::Tasks));
    }
    let mut makefile = Makefile::read(FILES.iter().find_map(|name| question.project.texts.get(*name))?);
    let (mut targets, mut neutral) = (Vec::new(), Vec::new());
    for (at, word) in args.iter().enumerate() {
        match word.split_once('=') {
            _ if QUIET.contains(&word.as_str()) => neutral.push(at + 1),
            _ if word.starts_with('-') => makefile.has_gaps = true,
            Some((name, value)) => _ = makefile.variables.insert(name.into(), Some(value.into())),
            None => targets.push(word.clone()),
        }
    }
    if targets.is_empty() {
        targets.extend(makefile.variables.get(".DEFAULT_GOAL").cloned().unwrap_or(makefile.first_target.clone()));
    }
    let (mut steps, mut seen) = (Vec::new(), HashSet::new());
    targets.iter().for_each(|target| makefile.add_steps(target, &mut seen, &mut steps));

    let mut launcher = Launcher::new(Starts::Steps(steps));
    (launcher.transparent, launcher.neutral) = (!makefile.has_gaps, neutral);
    launcher.program_folders = (!makefile.has_gaps && !makefile.variables.contains_key("PATH")).then(Vec::new);
    Some(launcher)
}

pub fn has_target(text: &str, name: &str) -> bool {
    Makefile::read(text).rules.contains_key(name)
}

impl Makefile {
    fn read(text: &str) -> Self {
        let mut makefile = Self::default();
        makefile.variables.insert("MAKE".into(), Some("make".into()));
        let mut open_targets: Vec<String> = Vec::new();
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            if let Some(command) = line.strip_prefix('\t') {
                for target in &open_targets {
                    makefile.rules.entry(target.clone()).or_default().recipe.push(command.into());
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or(line).trim();
            if let Some(found) = ASSIGNMENT.captures(line) {
                makefile.assign(&found[1], found.get(2).map_or("", |operator| operator.as_str()), &found[3]);
            } else if let Some((targets, prerequisites)) = line.split_once(':') {
                open_targets = makefile.add_rule(targets, prerequisites);
            } else {
                // What is left is a directive, such as `include`, `ifeq` or `define`.
                makefile.has_gaps |= !line.is_empty() && line.split(' ').next() != Some("export");
            }
        }
        makefile
    }

    fn assign(&mut self, name: &str, operator: &str, value: &str) {
        let is_a_shell = || ["sh", "bash"].contains(&value.rsplit(['/', ' ']).next().unwrap_or(value));
        self.has_gaps |=
            ["MAKEFLAGS", ".SHELLFLAGS", ".RECIPEPREFIX"].contains(&name) || (name == "SHELL" && !is_a_shell());
        let is_plain = !["+", "!"].contains(&operator) && !self.variables.contains_key(name);
        self.variables.insert(name.into(), is_plain.then(|| value.into()));
    }

    /// Returns the targets to which the lines that follow belong.
    fn add_rule(&mut self, targets: &str, prerequisites: &str) -> Vec<String> {
        if HARMLESS.contains(&targets.trim()) {
            return Vec::new();
        }
        let is_special = |target: &str| target.starts_with('.') && !target.contains(char::is_lowercase);
        self.has_gaps |= targets.contains(['%', '$', '=']) || prerequisites.contains([':', '=', ';', '|']);
        let targets: Vec<String> = targets.split_whitespace().map(String::from).collect();
        for target in &targets {
            let rule = self.rules.entry(target.clone()).or_default();
            // make reorders the prerequisites of a target with several rules, and keeps only one recipe.
            self.has_gaps |= is_special(target) || !rule.recipe.is_empty() || !rule.prerequisites.is_empty();
            rule.prerequisites.push(prerequisites.into());
            if !target.starts_with('.') {
                self.first_target.get_or_insert_with(|| target.clone());
            }
        }
        targets
    }

    /// Adds the lines that make runs for a target, those of its prerequisites first.
    fn add_steps(&mut self, target: &str, seen: &mut HashSet<String>, steps: &mut Vec<String>) {
        if !seen.insert(target.into()) {
            return;
        }
        self.has_gaps |= seen.len() >= MOST_RULES;
        let Some(Rule { prerequisites, recipe }) = self.rules.remove(target).filter(|_| seen.len() < MOST_RULES) else {
            // A target whose rule is out of sight is a step all the same.
            return steps.push(":".into());
        };
        for name in self.expand(&prerequisites.join(" "), target).split_whitespace() {
            self.has_gaps |= name.contains('$');
            self.add_steps(name, seen, steps);
        }
        for line in recipe {
            let line = self.expand(&line, target);
            let command = line.trim_start_matches(['@', '-', '+', ' ', '\t']);
            // After a `-`, make ignores the line's failure.
            self.has_gaps |= line[..line.len() - command.len()].contains('-');
            steps.push(command.into());
        }
    }

    /// The text as the shell gets it. A variable that the file does not set is left for the environment.
    fn expand(&mut self, text: &str, target: &str) -> String {
        let (mut done, mut rest, mut expansions) = (String::new(), text.to_owned(), 0);
        while let Some(found) = REFERENCE.captures(&rest) {
            let (whole, name) = (found.get_match(), found.get(1).or(found.get(2)).map(|name| name.as_str()));
            done.push_str(&rest[..whole.start()]);
            expansions += 1;
            let mut value = "";
            match (whole.as_str(), name.map(|name| (name, self.variables.get(name)))) {
                ("$$", _) => done.push('$'),
                ("$@", _) => done.push_str(target),
                (_, Some((name, None))) => done.push_str(&format!("${{{name}}}")),
                (_, Some((_, Some(Some(known))))) if expansions < MOST_EXPANSIONS => value = known,
                (unknown, _) => {
                    done.push_str(unknown);
                    self.has_gaps = true;
                }
            }
            rest = format!("{value}{}", &rest[whole.end()..]);
        }
        done + &rest
    }
}

/// How the failed line ended, under this many makes. Each prints one line about it, and exits with 2.
pub fn recipe_exit(failed: &Failed, makes: usize) -> Option<Exit> {
    let mut endings: Vec<&str> =
        FAILED_LINE.captures_iter(failed.text).map(|found| found.extract::<1>().1[0]).collect();
    let mut exit = Exit::Code(failed.code);
    for _ in 0..makes {
        let ending = endings.pop().filter(|_| exit == Exit::Code(2))?.trim_end();
        exit = match ending.strip_prefix("Error ") {
            Some(code) => Exit::Code(code.parse().ok()?),
            None => signals::named(ending)?,
        };
    }
    (makes > 0).then_some(exit)
}
