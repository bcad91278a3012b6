use flakehost_plugin::launch::Script;

use super::*;

fn script(command: &str, file: &str, text: &str) -> Option<Script> {
    match launch(command, &[(file, text)]).starts {
        Starts::Script(script) => Some(script),
        other => {
            assert_eq!(other, Starts::Tasks, "{command}");
            None
        }
    }
}

#[test]
fn one_tox_environment_is_read_from_any_form_of_config() {
    let ini = "[tox]\r\nenvlist = a\r\n[testenv]\r\ncommands =\r\n  lint\r\n  t -q \\\r\n {posargs:{toxinidir}/tests}\r\n  report\r\n";
    let toml = "[tool.tox]\nenv_list = ['a']\n[tool.tox.env_run_base]\n\
        commands = [['lint'], ['t', '-q', {replace = 'posargs', default = ['./tests'], extend = true}], ['report']]";
    let legacy = format!("[tool.tox]\nlegacy_tox_ini = '''\n{ini}'''");
    for (file, text) in [("tox.ini", ini), ("pyproject.toml", toml), ("pyproject.toml", &legacy)] {
        let found = script("tox run", file, text).unwrap();
        assert_eq!((&*found.text, &*found.default_args), ("t -q", "./tests"), "{text}");
        assert_eq!((found.before.as_deref(), found.after.as_deref()), (Some("lint"), Some("report")));
        assert_eq!(found.launcher, ["tox", "-e", "a"]);
    }
}

#[test]
fn tox_is_not_seen_through_where_its_commands_are_in_doubt() {
    for settings in [
        "commands = t",
        "commands = - t {posargs}",
        "commands =\n  a: t {posargs}",
        "commands = t {posargs}\nchange_dir = tests",
        "commands = t {posargs}\nignore_outcome = true",
        "commands = t {posargs}\nset_env = A={posargs}",
        "commands = t {posargs}\n[testenv:{a,b}]\ncommands = other",
        "commands =\n  t {posargs}\n  u {posargs}",
    ] {
        assert_eq!(script("tox -e a", "tox.ini", &format!("[testenv]\n{settings}")), None, "{settings}");
    }
    for command in ["tox -e a,b", "tox -e a -e b", "tox -e ALL", "tox -c other.ini -e a", "tox"] {
        assert_eq!(script(command, "tox.ini", "[tox]\nenvlist = py{38,39}\n[testenv]\ncommands = t {posargs}"), None);
    }
}

#[test]
fn tox_accounts_for_its_environments_unless_one_was_held_back() {
    let tasks = |last: &str| {
        let text = format!(
            "a: commands[0]> t\nb: commands[0]> t\nb: commands[1]> u\n  a: OK (1.0 seconds)\n  \
             b: FAIL code 3 (1.0 seconds)\n{last}  evaluation failed :( (2.0 seconds)\n"
        );
        let mut log = TaskLog::new(&text);
        log.command = Command::new(["tox"]);
        Launchers.tasks(&log)
    };
    let whole = tasks("");
    assert_eq!(
        whole.list.iter().map(|task| (&*task.name, task.exit)).collect::<Vec<_>>(),
        [("a", None), ("b", Some(Exit::Code(3)))]
    );
    assert!(whole.is_complete);
    assert!(!tasks("  c: SKIP (0.0 seconds)\n").is_complete && !tasks("  c: FAIL code 1 (0.1 seconds)\n").is_complete);
}

#[test]
fn hatch_is_seen_through_in_one_environment() {
    let config = "[envs.default.scripts]\ntest = 't -q {args:tests}'\nboth = ['test', 'lint']\n\
        [envs.all]\nmatrix = [{python = ['3.11', '3.12']}]";
    let text = |command| script(command, "hatch.toml", config).map(|script| (script.text, script.default_args));
    assert_eq!(text("hatch run test"), Some(("t -q".into(), "tests".into())));
    assert_eq!(text("hatch run other -x"), Some(("other".into(), String::new())));
    assert_eq!(text("hatch test -q"), Some(("pytest".into(), "tests".into())));
    assert_eq!(
        ["hatch run both", "hatch run all:test", "hatch test --all", "hatch test -c"].map(text),
        [None, None, None, None]
    );
}

#[test]
fn a_comment_after_a_sections_name_does_not_join_it_to_the_last() {
    let ini = "[testenv]\ncommands =\n  t {posargs}\n  lint\n[testenv:quick]  # tests only\ncommands = t {posargs}";
    assert_eq!(script("tox -e a", "tox.ini", ini).unwrap().after.as_deref(), Some("lint"));
}
