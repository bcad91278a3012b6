//! Hatch: `hatch test`, and `hatch run` with a script or a program, in one environment.

use flakehost_plugin::drive::Project;
use flakehost_plugin::launch::{Launcher, Question, Script, Starts};
use flakehost_plugin::patterns;
use toml::{Table, Value};

use crate::package::quote;

pub const FILES: [&str; 2] = ["hatch.toml", "pyproject.toml"];
pub const VARIABLES: [&str; 2] = ["HATCH_ENV", "HATCH_ENV_ACTIVE"];

/// With one of its own options, `hatch test` runs another script, or runs in several environments.
const TEST_OPTIONS: &str = "-r --randomize -p --parallel --retries --retry-delay -c --cover --cover-quiet --cover-xml \
    -a --all -py --python -i --include -x --exclude -s --show";
/// Settings by which an environment is several, or takes its scripts from elsewhere.
const UNREAD: [&str; 4] = ["matrix", "overrides", "template", "extra-scripts"];

patterns! {
    /// `{args}`, `{args:tests}`
    ARGS = r"\{args(?::([^{}]*))?\}";
}

/// The `envs` table.
pub fn environments(project: &Project) -> Option<Table> {
    let table = |file: &str| project.texts.get(file)?.parse::<Table>().ok();
    let own = table("hatch.toml").and_then(|all| all.get("envs").cloned());
    own.or_else(|| table("pyproject.toml")?.get("tool")?.get("hatch")?.get("envs").cloned())?.as_table().cloned()
}

pub fn launch(question: &Question) -> Option<Launcher> {
    let argv = Some(&question.command.argv).filter(|_| question.program() == "hatch")?;
    let all = environments(&question.project)
        .filter(|_| question.project.variables.keys().all(|it| !it.starts_with("HATCH")));
    let (mut script, start) = match argv.get(1)?.as_str() {
        "test" => (test(&argv[2..], all.as_ref().and_then(|all| all.get("hatch-test")))?, 2),
        "run" => (run(argv.get(2)?, &all?)?, 3),
        _ => return None,
    };
    let start = start + usize::from(script.separator.is_some() && argv.get(start).is_some_and(|word| word == "--"));
    script.launcher = argv[..start].iter().filter(|word| *word != "--").cloned().collect();
    script.args = (start..argv.len()).filter(|_| !script.is_fixed).collect();
    Some(Launcher::transparent(Starts::Script(script)))
}

fn test(args: &[String], settings: Option<&Value>) -> Option<Script> {
    let is_own = |word: &String| TEST_OPTIONS.split_whitespace().any(|own| Some(own) == word.split('=').next());
    let is_set = |key: &str| settings.is_some_and(|settings| settings.get(key).is_some());
    if args.iter().take_while(|word| *word != "--").any(is_own) || ["scripts", "overrides"].into_iter().any(is_set) {
        return None;
    }
    let words = |key: &str| {
        let words = settings?.get(key)?.as_array()?.iter().filter_map(Value::as_str);
        Some(words.map(quote).collect::<Vec<_>>().join(" "))
    };
    let mut script = Script::default();
    script.text = format!("pytest {}", words("extra-args").unwrap_or_default()).trim_end().into();
    (script.default_args, script.separator) = (words("default-args").unwrap_or("tests".into()), Some("--".into()));
    Some(script)
}

fn run(word: &str, all: &Table) -> Option<Script> {
    let (environment, name) = word.split_once(':').unwrap_or(("default", word));
    let own = all.get(environment);
    if name.starts_with(['-', '+']) || UNREAD.iter().any(|key| own.is_some_and(|own| own.get(key).is_some())) {
        return None;
    }
    let named =
        |name: &str| [own, all.get("default")].into_iter().flatten().find_map(|it| it.get("scripts")?.get(name));
    let lines: Vec<String> = match named(name) {
        None => vec![format!("{} {{args}}", quote(name))],
        Some(Value::Array(lines)) => lines.iter().map(|it| it.as_str().map(String::from)).collect::<Option<_>>()?,
        Some(line) => vec![line.as_str()?.into()],
    };
    let is_odd = |line: &String| line.starts_with('-') || line.split(' ').next().and_then(named).is_some();
    let takers: Vec<usize> = (0..lines.len()).filter(|&at| ARGS.is_match(&lines[at])).collect();
    let at = takers.first().copied().or(lines.len().checked_sub(1))?;
    // The arguments are taken to come last, which holds only within one simple command.
    let is_compound =
        ARGS.find(&lines[at]).is_some_and(|found| lines[at][found.end()..].contains(['&', '|', ';', '{']));
    let default = ARGS.captures(&lines[at]).and_then(|found| found.get(1)).map_or("", |text| text.as_str());
    if takers.len() > 1 || is_compound || lines.iter().any(is_odd) || lines[at].matches("{args").count() != takers.len()
    {
        return None;
    }
    let joined = |lines: &[String]| (!lines.is_empty()).then(|| lines.join(" && "));
    let mut script = Script::default();
    (script.before, script.after) = (joined(&lines[..at]), joined(&lines[at + 1..]));
    (script.text, script.is_fixed) = (ARGS.replace(&lines[at], "").trim().into(), takers.is_empty());
    script.default_args = default.into();
    Some(script)
}
