//! npm, pnpm, Yarn and Bun: the scripts of `package.json`, and the programs that packages install.

use flakehost_plugin::drive::Project;
use flakehost_plugin::launch::{Exit, Launcher, Question, Script, Starts};
use flakehost_plugin::text;
use serde_json::Value;

use crate::signals;

pub const YARN_SETTINGS: &str = ".yarnrc.yml";
pub const FILES: [&str; 3] = ["package.json", ".npmrc", YARN_SETTINGS];

const PROGRAM_FOLDER: &str = "node_modules/.bin";
const QUIET: [&str; 2] = ["-s", "--silent"];
/// The words by which a command reaches other packages of a workspace.
const WORKSPACE_WORDS: [&str; 9] =
    ["-r", "--recursive", "recursive", "-F", "--filter", "-ws", "--workspaces", "--workspace", "workspaces"];

pub fn launch(question: &Question) -> Option<Launcher> {
    let manager = Some(question.program()).filter(|name| ["npm", "pnpm", "yarn", "bun"].contains(name))?;
    let argv = &question.command.argv;
    let is_quiet = |at: &usize| QUIET.contains(&argv[*at].as_str());
    let mut words = (1..argv.len()).filter(|at| !is_quiet(at)).map(|at| (at, argv[at].as_str()));
    let (at, name) = match (manager, words.next()?) {
        (_, (_, "run" | "run-script")) => words.next()?,
        ("npm" | "pnpm", (at, "t" | "test")) => (at, "test"),
        ("pnpm" | "yarn", (_, "exec" | "dlx")) => return None,
        ("pnpm" | "yarn", named) => named,
        (_, (at, word)) if word.starts_with('-') => (at, word),
        _ => return None,
    };
    let dashes = (at + 1..argv.len()).find(|&later| argv[later] == "--");
    // npm takes every option before `--` as its own, and the others take those before the script's name.
    let own_end = if manager == "npm" { dashes.unwrap_or(argv.len()) } else { at + 1 };
    let is_option = |at: usize| argv[at].starts_with('-') && !is_quiet(&at);
    if (1..own_end).any(is_option) || name == "workspaces" || name == "recursive" {
        let is_wide = argv.iter().any(|word| WORKSPACE_WORDS.contains(&word.split('=').next().unwrap_or(word)));
        let runs_a_script = argv.iter().any(|word| ["run", "run-script", "test"].contains(&word.as_str()));
        return (is_wide || runs_a_script).then(|| Launcher::new(Starts::Tasks));
    }

    let Some(mut script) = script(&manifest(&question.project)?, name) else {
        // With no such script, all but npm start the installed program of that name.
        let mut launcher = Launcher::transparent(Starts::Command(at));
        (launcher.neutral, launcher.program_folders) = ((0..at).collect(), program_folders(question));
        return (manager != "npm").then_some(launcher);
    };
    script.args = (at + 1..argv.len())
        .filter(|later| Some(*later) != dashes && (*later >= own_end || !is_quiet(later)))
        .collect();
    script.separator = (manager == "npm" && dashes.is_none()).then(|| "--".into());
    script.exec = ["npm", "exec", "-c"].map(String::from).into();
    // npm cannot stand in for a manager that keeps programs elsewhere.
    script.exec_needs = (manager != "npm").then(|| PROGRAM_FOLDER.into());

    let mut launcher = Launcher::new(Starts::Script(script));
    (launcher.neutral, launcher.program_folders) = ((0..argv.len()).collect(), program_folders(question));
    launcher.transparent = !reaches_workspaces(question);
    Some(launcher)
}

pub fn manifest(project: &Project) -> Option<Value> {
    serde_json::from_str(project.texts.get("package.json")?).ok()
}

/// A script of the manifest, with those that run before and after it.
pub fn script(manifest: &Value, name: &str) -> Option<Script> {
    let hook = |when: &str| {
        let hook = format!("{when}{name}");
        manifest["scripts"][&hook].as_str().map(|_| format!("npm run {}", quote(&hook)))
    };
    let mut script = Script::default();
    script.text = manifest["scripts"][name].as_str()?.trim().into();
    (script.before, script.after) = (hook("pre"), hook("post"));
    Some(script)
}

/// Yarn 2 and later may keep packages in archives.
pub fn program_folders(question: &Question) -> Option<Vec<String>> {
    (!question.project.has(YARN_SETTINGS)).then(|| vec![PROGRAM_FOLDER.into()])
}

/// Whether `.npmrc` has every script run in the packages of a workspace.
fn reaches_workspaces(question: &Question) -> bool {
    let lines = question.project.texts.get(".npmrc").into_iter().flat_map(|text| text.lines());
    let mut keys = lines.filter_map(|line| line.split(['=', '[']).next()).map(str::trim);
    keys.any(|key| ["workspace", "workspaces", "recursive", "filter"].contains(&key))
}

pub fn quote(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/=,@%+".contains(c));
    if is_plain && !name.is_empty() { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

/// Yarn 1 exits with 1 when a signal ends its script, after `error Command failed with signal "SIGSEGV".`
pub fn yarn_signal(output: &str) -> Option<Exit> {
    const START: &str = "error Command failed with signal \"";
    signals::named(text::lines_with(output, START).last()?.strip_prefix(START)?)
}
