//! Runs a composite action's own scripts as a runner would, with the variables that GitHub sets.
//!
//! Include it with `#[path = "../support/action.rs"] mod action;`. Steps that use another action are noted, not run.

#![allow(dead_code, clippy::duplicate_mod, reason = "several test files include this and use a part")]

use std::collections::HashMap;
use std::fs;

use regex::{Captures, Regex};
use yaml_rust2::{Yaml, YamlLoader};

use crate::support::{Done, FLAKEHOST, Project, repository};

/// The values of `${{ }}` expressions, by their dotted names.
type Values = HashMap<String, String>;

/// A finished action.
#[derive(Debug)]
pub struct Ran {
    /// What all its scripts printed, and the exit code of the first that failed.
    pub done: Done,
    pub outputs: Values,
    pub summary: String,
    /// The other actions that it would have used, each with its inputs.
    pub used: Vec<(String, Values)>,
}

/// Runs `actions/NAME`. In `with`, a name with a dot, such as `github.token`, sets a context value, not an input.
pub fn run(project: &Project, name: &str, with: &[(&str, &str)]) -> Ran {
    let folder = repository().join("actions").join(name);
    let action = YamlLoader::load_from_str(&fs::read_to_string(folder.join("action.yml")).unwrap()).unwrap().remove(0);
    let temp = project.outside("runner temp");
    fs::create_dir_all(&temp).unwrap();
    let (output_file, summary_file) = (temp.join("output"), temp.join("summary"));
    let paths = [("github.action_path", &folder), ("github.workspace", &project.dir()), ("runner.temp", &temp)];
    let mut values = values(&action, paths.map(|(name, path)| (name.into(), path.display().to_string())).into(), with);

    let done = Done { code: Some(0), stdout: String::new(), stderr: String::new() };
    let mut ran = Ran { done, outputs: Values::new(), summary: String::new(), used: Vec::new() };
    for step in action["runs"]["steps"].as_vec().unwrap() {
        let condition = step["if"].as_str().unwrap_or("true").trim_start_matches("${{").trim_end_matches("}}");
        let even_after_failure = condition.contains("always()") || condition.contains("!cancelled()");
        if (ran.done.code != Some(0) && !even_after_failure) || !is_true(&evaluate(condition, &values)) {
            continue;
        }
        if let Some(other) = step["uses"].as_str() {
            ran.used.push((other.into(), expanded(&step["with"], &values)));
            continue;
        }
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "pass values to a script through `env`, or they are run as code: {script}");
        assert_eq!(step["shell"].as_str(), Some("bash"));
        [&output_file, &summary_file].into_iter().for_each(|file| fs::write(file, "").unwrap());
        let mut command = project.command("bash");
        command.args(["--noprofile", "--norc", "-e", "-o", "pipefail", "-c", script]);
        command.current_dir(project.dir().join(expand(step["working-directory"].as_str().unwrap_or("."), &values)));
        let of_runner = values.iter().filter(|(name, _)| is_a_variable(name));
        command.envs(of_runner.map(|(name, value)| (name.replace('.', "_").to_uppercase(), value)));
        command.env("CI", "true").env("GITHUB_ACTIONS", "true");
        if !command.get_envs().any(|(name, value)| name == "FLAKEHOST_BIN" && value.is_some()) {
            command.env("FLAKEHOST_BIN", FLAKEHOST);
        }
        command.env("GITHUB_OUTPUT", &output_file).env("GITHUB_STEP_SUMMARY", &summary_file);
        let Done { code, stdout, stderr } = Done::of(command.envs(expanded(&step["env"], &values)));

        let code = if ran.done.code == Some(0) { code } else { ran.done.code };
        ran.done = Done { code, stdout: ran.done.stdout + &stdout, stderr: ran.done.stderr + &stderr };
        ran.summary += &fs::read_to_string(&summary_file).unwrap();
        for (key, value) in fs::read_to_string(&output_file).unwrap().lines().filter_map(|line| line.split_once('=')) {
            values.insert(format!("steps.{}.outputs.{key}", step["id"].as_str().unwrap_or_default()), value.into());
        }
    }
    let outputs = entries(&action["outputs"])
        .map(|(name, output)| (name.into(), expand(output["value"].as_str().unwrap(), &values)));
    Ran { outputs: outputs.collect(), ..ran }
}

fn values(action: &Yaml, mut values: Values, with: &[(&str, &str)]) -> Values {
    let usual = [
        ("github.repository", "acme/shop"),
        ("github.run_id", "1"),
        ("github.run_attempt", "1"),
        ("github.job", "job"),
        ("github.event_name", "push"),
        ("github.ref", "refs/heads/main"),
        ("github.ref_name", "main"),
        ("github.event.repository.default_branch", "main"),
        ("runner.os", "Linux"),
    ];
    for &(name, value) in usual.iter().chain(with) {
        assert!(name.contains('.') || !action["inputs"][name].is_badvalue(), "the action has no input {name}");
        values.insert(if name.contains('.') { name.into() } else { format!("inputs.{name}") }, value.into());
    }
    for (name, input) in entries(&action["inputs"]) {
        let default = expand(input["default"].as_str().unwrap_or_default(), &values);
        values.entry(format!("inputs.{name}")).or_insert(default);
    }
    values
}

/// Whether the runner also sets a value as a variable: `github.run_id` as `GITHUB_RUN_ID`.
fn is_a_variable(name: &str) -> bool {
    matches!(name.split_once('.'), Some(("github" | "runner", rest)) if rest != "token" && !rest.contains('.'))
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().into_iter().flatten().map(|(key, value)| (key.as_str().unwrap(), value))
}

fn expanded(map: &Yaml, values: &Values) -> Values {
    entries(map).map(|(name, value)| (name.into(), expand(value.as_str().expect("quote this value"), values))).collect()
}

fn expand(text: &str, values: &Values) -> String {
    Regex::new(r"\$\{\{(.*?)\}\}").unwrap().replace_all(text, |found: &Captures| evaluate(&found[1], values)).into()
}

fn is_true(value: &str) -> bool {
    !value.is_empty() && value != "false"
}

/// Names, quoted text, `||`, `&&`, `==` and `!=`, without brackets.
fn evaluate(expression: &str, values: &Values) -> String {
    let sides = |operator| expression.split_once(operator).map(|(a, b)| (evaluate(a, values), evaluate(b, values)));
    let chosen = || sides("||").map(|(a, b)| if is_true(&a) { a } else { b });
    let both = || sides("&&").map(|(a, b)| if is_true(&a) { b } else { a });
    let equal = || sides("==").map(|(a, b)| a.eq_ignore_ascii_case(&b).to_string());
    let unequal = || sides("!=").map(|(a, b)| (!a.eq_ignore_ascii_case(&b)).to_string());
    chosen().or_else(both).or_else(equal).or_else(unequal).unwrap_or_else(|| match expression.trim() {
        "true" | "always()" | "!cancelled()" => "true".into(),
        quoted if quoted.starts_with('\'') => quoted.trim_matches('\'').into(),
        name => {
            assert!(!name.contains(['(', '!']), "this helper cannot evaluate {name}");
            values.get(name).cloned().unwrap_or_default()
        }
    })
}
