//! tox: the commands of one environment, and the environments that a log shows.

use std::collections::HashMap;

use flakehost_plugin::drive::Project;
use flakehost_plugin::launch::{Exit, Launcher, Question, Script, Starts, Task, TaskLog, Tasks};
use flakehost_plugin::{patterns, text};
use toml::{Table, Value};

use crate::package::quote;

pub const FILES: [&str; 3] = ["tox.ini", "tox.toml", "pyproject.toml"];
pub const VARIABLES: [&str; 3] = ["TOXENV", "TOX_OVERRIDE", "TOX_CONFIG_FILE"];

/// They mean the same for one environment.
const KEPT: [&str; 7] = ["-q", "-qq", "-v", "-vv", "--skip-pkg-install", "--develop", "--no-provision"];
const DROPPED: [&str; 6] = ["run", "r", "run-parallel", "p", "-p", "--parallel"];
/// Settings under which an environment's commands run elsewhere, or their failure does not count.
const UNREAD: [&str; 5] = ["base", "changedir", "ignoreerrors", "ignoreoutcome", "commandsretry"];

patterns! {
    /// `{posargs}`, `{posargs:tests}`, `{posargs:{toxinidir}/tests}`, or the older `[]`
    POSARGS = r"\{posargs(?::((?:[^{}]|\{[^{}]*\})*))?\}|(?:^| )\[\](?: |$)";
    /// `py311: pytest`, or `{[base]commands}`
    CONDITIONAL = r"^[\w!{},.-]+ ?: |^\{[^}]*\}$|\{\[";
    /// `ERROR: InvocationError for command /shop/bin/pytest (exited with code -11 (SIGSEGV))`
    OLD_FAILURE = r"InvocationError for command .*?\(exited with code (-?[0-9]+)";
    /// `py311: commands[0]> pytest -q`
    COMMAND = r"^([\w.-]+): commands(?:_pre|_post)?\[[0-9]+\]> ";
    /// `  py311: FAIL code 1 (3.77=setup[3.35]+cmd[0.42] seconds)`
    RESULT = r"^  ([\w.-]+): (OK|SKIP|FAIL code (-?[0-9]+)|.*) \(.*seconds\)$";
}

/// Each section's settings, by their names without `_`, as lines.
type Settings = HashMap<String, HashMap<String, Vec<String>>>;

pub fn launch(question: &Question) -> Option<Launcher> {
    let argv = Some(&question.command.argv).filter(|_| question.program() == "tox")?;
    let (mut words, mut chosen) = (vec![argv[0].clone()], Vec::new());
    let end = argv.iter().position(|word| word == "--").unwrap_or(argv.len());
    let mut given = argv[1..end].iter().map(String::as_str);
    while let Some(word) = given.next() {
        match word.strip_prefix("-e") {
            Some("") => chosen.push(given.next()?),
            Some(name) => chosen.push(name.trim_start_matches('=')),
            None if KEPT.contains(&word) => words.push(word.into()),
            None if DROPPED.contains(&word) => {}
            None => return None,
        }
    }
    let settings = settings(&question.project)?;
    let name = match question.task.as_ref().filter(|task| !task.name.is_empty()) {
        Some(task) => Some(task.name.clone()),
        None => only_environment(&chosen, &settings, &question.project),
    };
    let mut script = commands(&settings, name.as_deref().unwrap_or(""), &question.project)?;
    let is_one = name.is_some();
    // A test whose environment is not known can still be selected in all, unless one has another use for arguments.
    let mut others =
        settings.iter().filter(|(section, _)| *section != "testenv").flat_map(|(_, keys)| keys.values().flatten());
    match name {
        Some(name) => words.extend(["-e".into(), name]),
        None if question.task.is_some() && !others.any(|line| POSARGS.is_match(line)) => words = argv[..end].to_vec(),
        None => return None,
    }
    (script.launcher, script.args, script.separator) = (words, (end + 1..argv.len()).collect(), Some("--".into()));

    let mut launcher = Launcher::new(Starts::Script(script));
    launcher.transparent = is_one;
    launcher.neutral = (1..end).filter(|&at| argv[at].starts_with("-q") || argv[at].starts_with("-v")).collect();
    Some(launcher)
}

fn only_environment(chosen: &[&str], settings: &Settings, project: &Project) -> Option<String> {
    let listed = match (chosen, project.variables.get("TOXENV")) {
        ([_, ..], _) => chosen.join(","),
        (_, Some(list)) => list.clone(),
        // Plugins for CI services choose by these sections.
        _ if settings.keys().any(|section| section.starts_with("gh")) => return None,
        _ => settings.get("tox").and_then(|core| core.get("envlist")).map_or("py".into(), |lines| lines.join(",")),
    };
    Some(listed).filter(|name| name != "ALL" && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)))
}

/// An environment's commands, around the one that takes the arguments. None when none does, or they cannot be read for sure.
fn commands(settings: &Settings, name: &str, project: &Project) -> Option<Script> {
    let mut overrides = project.variables.get("TOX_OVERRIDE").into_iter().flat_map(|all| all.split_terminator(';'));
    let is_overridden = project.variables.contains_key("TOX_CONFIG_FILE")
        || overrides.any(|one| !one.replace('_', "").contains(".passenv+="));
    if is_overridden || settings.keys().any(|section| section.contains(['{', ','])) {
        return None;
    }
    let sections = [settings.get("testenv"), settings.get(&format!("testenv:{name}"))];
    let mut own: HashMap<&str, &Vec<String>> =
        sections.into_iter().flatten().flatten().map(|(key, lines)| (key.as_str(), lines)).collect();
    let [main, after] = ["commands", "commandspost"].map(|key| own.remove(key).cloned().unwrap_or_default());
    let takes_args = |line: &String| POSARGS.is_match(line);
    let is_odd = |line: &String| line.starts_with(['-', '!']) || CONDITIONAL.is_match(line);
    if UNREAD.iter().any(|key| own.contains_key(key))
        || own.values().copied().flatten().chain(&after).any(takes_args)
        || main.iter().chain(&after).any(is_odd)
        || main.iter().filter(|line| takes_args(line)).count() > 1
    {
        return None;
    }
    let at = main.iter().position(takes_args)?;
    let joined = |lines: &[String]| {
        (!lines.is_empty()).then(|| lines.iter().map(|it| shell(it)).collect::<Vec<_>>().join(" && "))
    };
    let mut script = Script::default();
    (script.before, script.after) = (joined(&main[..at]), joined(&[&main[at + 1..], &after].concat()));
    script.text = shell(&POSARGS.replace(&main[at], " "));
    let names =
        |key: &str| own.get(key).into_iter().copied().flatten().flat_map(|line| line.split([' ', ',', '=', '"']));
    script.is_isolated = !names("passenv").any(|name| ["*", "PYTHONPATH"].contains(&name))
        || names("setenv").any(|name| name == "PYTHONPATH");
    let default = POSARGS.captures(&main[at]).and_then(|found| found.get(1)).map_or("", |text| text.as_str());
    let default = default.replace("{toxinidir}", ".").replace("{tox_root}", ".").replace("{/}", "/");
    script.default_args = shell(&default);
    (!default.contains('{')).then_some(script)
}

/// A command as shell text. tox starts no shell, so none of its characters is special.
fn shell(line: &str) -> String {
    let line = line.replace("{envpython}", "python").replace("{env_python}", "python");
    let words = shlex::split(&line).unwrap_or_else(|| vec![line.clone()]);
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

fn settings(project: &Project) -> Option<Settings> {
    let table = |file: &str| project.texts.get(file)?.parse::<Table>().ok();
    if let Some(text) = project.texts.get("tox.ini") {
        return Some(from_ini(text));
    }
    let own = table("pyproject.toml").and_then(|all| all.get("tool")?.get("tox")?.as_table().cloned());
    let own = own.or_else(|| table("tox.toml"))?;
    own.get("legacy_tox_ini").and_then(Value::as_str).map(from_ini).or_else(|| from_toml(&own))
}

fn from_ini(text: &str) -> Settings {
    let (mut settings, mut section, mut key) = (Settings::new(), String::new(), String::new());
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let mut value = line.split(" #").next().unwrap_or(line).trim();
        if value.starts_with(['#', ';']) {
            continue;
        }
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.split(']').next()) {
            section = name.into();
            continue;
        }
        let keys = settings.entry(section.clone()).or_default();
        if let Some((name, rest)) = value.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])) {
            (key, value) = (name.trim().replace('_', ""), rest.trim());
            keys.insert(key.clone(), Vec::new());
        }
        keys.entry(key.clone()).or_default().extend((!value.is_empty()).then(|| value.to_owned()));
    }
    settings
}

fn from_toml(table: &Table) -> Option<Settings> {
    let word = |word: &Value| match (word.as_str(), word.get("replace").and_then(Value::as_str)) {
        (Some(word), _) => Some(if word.starts_with("{posargs") { word.to_owned() } else { quote(word) }),
        (_, Some("posargs")) => {
            let default = word.get("default").and_then(Value::as_array).into_iter().flatten();
            let default: Option<Vec<String>> = default.map(|word| word.as_str().map(quote)).collect();
            Some(format!("{{posargs:{}}}", default?.join(" ")))
        }
        _ => None,
    };
    let lines = |key: &str, value: &Value| match value.as_array() {
        Some(lines) if key.starts_with("commands") => {
            let line = |line: &Value| Some(line.as_array()?.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "));
            lines.iter().map(line).collect()
        }
        Some(names) if key == "env_list" => names.iter().map(|name| name.as_str().map(String::from)).collect(),
        _ => Some(vec![value.to_string().replace("\"posargs\"", "{posargs}")]),
    };
    let section = |table: &Table| -> Option<HashMap<_, _>> {
        table.iter().map(|(key, value)| Some((key.replace('_', ""), lines(key, value)?))).collect()
    };
    let named = table.get("env").and_then(Value::as_table).into_iter().flatten();
    let base = table.get("env_run_base").map(|base| ("testenv".to_owned(), base));
    let tables = named.map(|(name, table)| (format!("testenv:{name}"), table)).chain(base);
    let environments = tables.map(|(name, table)| Some((name, section(table.as_table()?)?)));
    environments.chain([Some(("tox".into(), section(table)?))]).collect()
}

/// tox 3 exits with 1, whatever its command did.
pub fn command_exit(output: &str) -> Option<Exit> {
    let code: i32 = OLD_FAILURE.captures_iter(output).last()?[1].parse().ok()?;
    Some(if code < 0 { Exit::Signal(code.checked_neg()?) } else { Exit::Code(code) })
}

/// The environments in tox's own output. They are of no package.
pub fn tasks(log: &TaskLog) -> Option<Tasks> {
    log.command.find(&["tox"]).filter(|&at| at == 0)?;
    let (mut tasks, mut is_accounted_for) = (Tasks::default(), true);
    for (start, line) in text::lines(log.text) {
        if let Some(found) = COMMAND.captures(line).filter(|it| tasks.list.last().is_none_or(|last| last.name != it[1]))
        {
            tasks.list.push(Task::new(start, &found[1], ""));
        } else if let Some(found) = RESULT.captures(line) {
            let code = found.get(3).and_then(|code| code.as_str().parse().ok());
            let task = tasks.list.iter_mut().rfind(|task| task.name == found[1]);
            is_accounted_for &= match (task, code, &found[2]) {
                (Some(task), Some(code), _) => task.exit.replace(Exit::Code(code)).is_none(),
                (.., "OK") => true,
                // An environment is also skipped once another has failed, under `fail_fast`.
                (.., "SKIP") => log.text.contains(&format!("{}: skipped because could not find python", &found[1])),
                _ => false,
            };
        }
    }
    tasks.is_complete = is_accounted_for && log.text.contains("\n  evaluation failed :(");
    Some(tasks)
}
