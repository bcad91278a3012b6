//! Finds the simple commands behind `sh -c`, shell scripts and the launchers that plugins know.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use flakehost_plugin::drive::{Command, EnvEdit};
use flakehost_plugin::launch::{Check, Launcher, Question, Starts, TaskWanted};
use flakehost_plugin::{Hook, text};

use super::CommandLine;
use super::shell::{self, Simple, Word};
use super::site::{Layer, Site};
use crate::registry::{Fault, Registry};
use crate::source;
use crate::suite::project;

/// Scripts can call each other in a circle.
const DEPTH: usize = 6;
/// A longer file is not read as a script.
const SCRIPT_BYTES: u64 = 1 << 20;

/// What a command comes down to.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// Every simple command, in the order in which they run.
    pub steps: Vec<Step>,
    /// The variables that switch off launchers' caches.
    pub env: Vec<EnvEdit>,
    /// Those of them that are for a launcher which the command names.
    pub named_env: Vec<EnvEdit>,
    /// The whole command, changed to run only the task that was wanted.
    pub narrowed: Option<CommandLine>,
}

/// A simple command, and what stands around it.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub site: Site,
    pub kind: Kind,
    /// The index of each word of the site that a launcher or the shell starts as a program. The first is 0.
    pub programs: Vec<usize>,
    /// Whether a pipe feeds it.
    pub is_piped: bool,
    pub around: Around,
    /// The words that have a step of [`Kind::Tasks`] go on after a failed task.
    pub keep_going: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An ordinary command.
    Command,
    /// It only sets the shell's folder or variables.
    Setup,
    /// It runs commands that cannot be seen.
    Tasks,
    /// It stands for a script that cannot be read.
    Unread,
}

/// What the shells and launchers around a step do to it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Around {
    /// Whether one of them may start it more than once, change its arguments or hide its result.
    pub is_opaque: bool,
    /// Their words that can change what a test does, and the step's own variables and input.
    pub settings: Vec<String>,
    /// Each launcher and the name of its plugin, outermost first.
    pub launchers: Vec<(String, Command)>,
    /// What must pass for them to start it.
    pub checks: Vec<Check>,
    /// The programs that must be installed for that, each with the folders that may have it besides `PATH`.
    pub programs: Vec<(String, Vec<PathBuf>)>,
    /// Where the innermost looks for its program besides `PATH`, if that is known.
    program_folders: Option<Vec<String>>,
    is_isolated: bool,
    /// What encloses the step's script, outermost first.
    layers: Vec<Layer>,
    is_sealed: bool,
    /// Whether a launcher runs it before or after the script that was asked for.
    is_hook: bool,
    depth: usize,
}

impl Outline {
    pub fn of(command: &CommandLine, dir: &Path, registry: &Registry) -> Result<Self, Fault> {
        Walk::new(registry).whole(command, dir)
    }

    /// The outline in which the launcher with these words runs just one of its tasks.
    pub fn of_task(
        command: &CommandLine,
        dir: &Path,
        registry: &Registry,
        launcher: &[String],
        name: &str,
        package: Option<&Path>,
    ) -> Result<Self, Fault> {
        let wanted = Wanted { launcher: launcher.to_vec(), name: name.into(), package: package.map(Path::to_owned) };
        Walk { wanted: Some(wanted), ..Walk::new(registry) }.whole(command, dir)
    }

    /// The outline of the shell script that a step runs, as `./ci.sh` and `bash -e ci.sh` do.
    pub fn of_script_file(step: &Step, registry: &Registry) -> Result<Option<Self>, Fault> {
        let Some((script, has_plain_options)) = script_file(step.own_words(), &step.site.dir) else { return Ok(None) };
        let mut around = step.around.inner();
        around.is_sealed = true;
        around.is_opaque |= !has_plain_options;
        let mut walk = Walk::new(registry);
        walk.script(&script, step.site.dir.clone(), &around)?;
        Ok(Some(walk.outline))
    }

    /// Takes on the variables of a script that one of the steps runs.
    pub fn add_env_of(&mut self, script: &Self) {
        add_new(&mut self.env, &script.env);
        add_new(&mut self.named_env, &script.named_env);
    }

    /// The places where the command that was asked for may start a harness.
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.steps.iter().filter(|step| step.is_site()).map(|step| &step.site)
    }
}

impl Step {
    pub fn is_command(&self) -> bool {
        matches!(self.kind, Kind::Command | Kind::Tasks)
    }

    pub fn is_site(&self) -> bool {
        self.is_command() && !self.around.is_hook
    }

    /// Whether its program is a file of the project, as in `./build` and `node build.js`.
    pub fn runs_a_project_file(&self) -> bool {
        self.own_words().first().is_some_and(|word| Path::new(word).is_relative() && self.site.dir.join(word).is_file())
    }

    /// Its words, without the launchers that stand before them.
    pub fn own_words(&self) -> &[String] {
        &self.site.command.argv[self.programs.last().copied().unwrap_or(0)..]
    }
}

impl Around {
    fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// Notes that the program of these words is started here.
    fn require(&mut self, words: &[Word], dir: &Path) {
        if let Some((word, folders)) = words.first().filter(|word| !word.expands).zip(self.program_folders.as_ref()) {
            let folders = dir.ancestors().flat_map(|above| folders.iter().map(move |folder| above.join(folder)));
            self.programs.push((word.value.clone(), folders.collect()));
        }
    }

    fn within(&self, layer: Layer) -> Self {
        let mut inner = self.inner();
        inner.layers.push(layer);
        inner
    }
}

struct Walk<'a> {
    registry: &'a Registry,
    /// Each plugin's view of each folder, so that its files are read once.
    questions: HashMap<(&'a str, PathBuf), Question>,
    wanted: Option<Wanted>,
    outline: Outline,
}

struct Wanted {
    launcher: Vec<String>,
    name: String,
    package: Option<PathBuf>,
}

impl<'a> Walk<'a> {
    fn new(registry: &'a Registry) -> Self {
        Self { registry, questions: HashMap::new(), wanted: None, outline: Outline::default() }
    }

    fn whole(mut self, command: &CommandLine, dir: &Path) -> Result<Outline, Fault> {
        self.script(
            command.as_str(),
            dir.to_owned(),
            &Around { program_folders: Some(Vec::new()), ..Around::default() },
        )?;
        Ok(self.outline)
    }

    /// Adds a step that stands for a script which cannot be read.
    fn unread(&mut self, dir: &Path, around: Around) {
        let (site, kind) = (Site::hidden(dir), Kind::Unread);
        self.outline.steps.push(Step {
            site,
            kind,
            programs: vec![0],
            is_piped: false,
            around,
            keep_going: Vec::new(),
        });
    }

    fn script(&mut self, text: &str, mut dir: PathBuf, around: &Around) -> Result<(), Fault> {
        let Some(script) = shell::parse(text).filter(|_| around.depth < DEPTH) else {
            self.unread(&dir, around.clone());
            return Ok(());
        };
        let is_opaque = script.is_dynamic || script.commands.iter().any(|simple| sources_a_trap(simple, &dir));
        for simple in &script.commands {
            let mut around = around.clone();
            around.is_opaque |= is_opaque || simple.is_controlled;
            self.simple(text, simple, &dir, around)?;
            if let [cd, folder] = simple.own_words()
                && cd.value == "cd"
            {
                dir = dunce::canonicalize(dir.join(&folder.value)).unwrap_or(dir);
            }
        }
        Ok(())
    }

    fn simple(&mut self, outer: &str, simple: &Simple, dir: &Path, mut around: Around) -> Result<(), Fault> {
        let own = simple.own_words();
        let assignments = &simple.words[..simple.words.len() - own.len()];
        around.settings.extend(assignments.iter().chain(&simple.inputs).map(|word| word.value.clone()));
        let is_setup = own.is_empty() || (own.len() == 2 && own[0].value == "cd");
        let (mut kind, mut programs, mut at) = (if is_setup { Kind::Setup } else { Kind::Command }, vec![0], 0);
        let mut keep_going = Vec::new();
        while !is_setup && let Some((plugin, launcher)) = self.ask(&own[at..], dir, &mut around)? {
            let words = &own[at..];
            let Launcher { starts, transparent, neutral, program_folders, .. } = launcher;
            let end = match starts {
                Starts::Command(start) => start,
                Starts::Script(_) | Starts::Steps(_) => words.len(),
                _ => {
                    (kind, keep_going) = (Kind::Tasks, launcher.keep_going);
                    break;
                }
            };
            let is_passed_on = |at: &usize| matches!(&starts, Starts::Script(script) if script.args.contains(at));
            let settings = (0..end).filter(|at| !neutral.contains(at) && !is_passed_on(at));
            around.settings.extend(settings.map(|at| words[at].value.clone()));
            around.launchers.push((plugin.into(), command(words)));
            around.is_opaque |= !transparent;
            around.require(words, dir);
            around.program_folders = program_folders;
            match starts {
                Starts::Script(script) => {
                    around.is_isolated |= script.is_isolated;
                    let (outer_dir, is_narrowed) = (dir, self.is_wanted(words));
                    let dir = &script.dir.as_ref().map_or(dir.to_owned(), PathBuf::from);
                    let hook = Around { is_hook: true, is_sealed: true, ..around.inner() };
                    let (before, after) = (script.before.clone(), script.after.clone());
                    let (layer, text) = Layer::launcher(outer, words, script);
                    let within = around.within(layer);
                    if is_narrowed && !around.is_sealed {
                        self.outline.narrowed = Layer::enclose_all(&within.layers, text.clone(), outer_dir);
                    }
                    before.iter().try_for_each(|text| self.script(text, dir.into(), &hook))?;
                    match text.is_empty() {
                        true => self.unread(dir, within),
                        false => self.script(&text, dir.into(), &within)?,
                    }
                    return after.iter().try_for_each(|text| self.script(text, dir.into(), &hook));
                }
                Starts::Steps(steps) => {
                    let sealed = Around { is_sealed: true, ..around.inner() };
                    return steps.iter().try_for_each(|text| self.script(text, dir.into(), &sealed));
                }
                _ => at += end,
            }
            programs.push(at);
        }

        if let Some(index) = shell::inline_script(own).filter(|&index| index > at && !own[index].expands) {
            let before: Vec<String> = own[at..index].iter().map(|word| word.value.clone()).collect();
            if !shell::is_shell(&before[0]) || !shell::are_plain_options(&before[1..]) {
                around.is_opaque = true;
                around.settings.extend(before);
            }
            around.settings.extend(own[index + 1..].iter().map(|word| word.value.clone()));
            let layer = Layer::Argument { outer: outer.into(), span: own[index].span.clone() };
            return self.script(&own[index].value, dir.into(), &around.within(layer));
        }
        let mut site = Site::new(outer, simple, dir, around.layers.clone());
        if around.is_sealed {
            site = site.seal();
        }
        site.command.isolated = around.is_isolated;
        around.require(&own[at..], dir);
        self.outline.steps.push(Step { site, kind, programs, is_piped: simple.is_piped, around, keep_going });
        Ok(())
    }

    fn is_wanted(&self, words: &[Word]) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| wanted.launcher.iter().eq(words.iter().map(|word| &word.value)))
    }

    /// The first plugin that knows these words for a launcher's, and its answer.
    fn ask(&mut self, words: &[Word], dir: &Path, around: &mut Around) -> Result<Option<(&'a str, Launcher)>, Fault> {
        let (mut known, is_wanted) = (None, self.is_wanted(words));
        for entry in self.registry.with_hook(Hook::Launch) {
            let question = self.questions.entry((&entry.info.name, dir.into())).or_insert_with(|| {
                let mut question = Question::default();
                question.project = project(entry, dir);
                question
            });
            question.command = command(words);
            question.task = self.wanted.as_ref().filter(|_| is_wanted).map(|Wanted { name, package, .. }| {
                let mut task = TaskWanted::default();
                (task.name, task.package) = (name.clone(), package.as_ref().map(|folder| project(entry, folder)));
                task
            });
            let launcher = entry.call(|plugin| plugin.launch(question))?;
            // Behind a launcher with an environment of its own, a check would look at another installation.
            around.checks.extend(launcher.check.clone().filter(|_| around.program_folders.is_some()));
            let is_within = match &launcher.starts {
                Starts::Command(start) => (1..=words.len()).contains(start),
                Starts::Script(script) => script.args.iter().all(|&at| at < words.len()),
                _ => true,
            };
            if !is_within {
                return Err(entry.fault("it named a word that is not in the command"));
            }
            add_new(&mut self.outline.env, &launcher.env);
            if launcher.starts == Starts::Tasks {
                add_new(&mut self.outline.named_env, &launcher.env);
            }
            if ![Starts::Unknown, Starts::Command(words.len())].contains(&launcher.starts) {
                known = known.or(Some((entry.info.name.as_str(), launcher)));
            }
        }
        Ok(known)
    }
}

/// A launcher gives the same edits for each step, and one that appends must count once.
fn add_new(known: &mut Vec<EnvEdit>, edits: &[EnvEdit]) {
    for edit in edits {
        if !known.contains(edit) {
            known.push(edit.clone());
        }
    }
}

fn command(words: &[Word]) -> Command {
    Command::new(words.iter().map(|word| &word.value))
}

fn read_script(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|meta| meta.is_file() && meta.len() < SCRIPT_BYTES)?;
    Some(source::decode(fs::read(path).ok()?))
}

/// The text of the shell script that these words run, and whether the shell's options are all plain.
fn script_file(words: &[String], dir: &Path) -> Option<(String, bool)> {
    let (program, arguments) = words.split_first()?;
    if shell::is_shell(program) {
        let at = (0..arguments.len())
            .find(|&at| !arguments[at].starts_with('-') && !shell::is_option_value(arguments, at))?;
        return Some((read_script(&dir.join(&arguments[at]))?, shell::are_plain_options(&arguments[..at])));
    }
    // A bare name is looked for on PATH, and not in the folder.
    let script = read_script(&dir.join(program)).filter(|_| program.contains(['/', '\\']))?;
    let interpreter = text::lines(&script).next()?.1.strip_prefix("#!")?;
    interpreter.split_whitespace().any(shell::is_shell).then_some((script, true))
}

/// Whether the command reads into the shell a file that may set a trap, which would run after the last step.
fn sources_a_trap(simple: &Simple, dir: &Path) -> bool {
    let [program, file, ..] = simple.own_words() else { return false };
    let is_free = |text: String| !text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "trap");
    [".", "source"].contains(&program.value.as_str()) && !read_script(&dir.join(&file.value)).is_some_and(is_free)
}
