//! What comes with the binary: its help, manual pages, completions, schemas and example configs.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::{Project, repository};

/// The help of a command and of every command under it, by their words.
fn helps(project: &Project, command: &str) -> BTreeMap<String, String> {
    let help = project.sh(&format!("{command} --help")).expect(0).stdout;
    let lists_commands = |part: &&str| part.lines().next().is_some_and(|top| top == "Commands:" || top.ends_with('?'));
    let listed = help.split("\n\n").filter(lists_commands).flat_map(str::lines);
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below =
        names.filter(|name| !["", "help"].contains(name)).map(|name| helps(project, &format!("{command} {name}")));
    below.flatten().chain([(command.to_owned(), help.clone())]).collect()
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
fn every_command_has_an_example_that_parses_and_a_manual_page() {
    let project = Project::new().env("COLUMNS", "100");
    let helps = helps(&project, "flakehost");
    assert!(helps.contains_key("flakehost ledger merge"), "{:?}", helps.keys());
    project.flakehost(&["man", "--out", "man"]).expect(0).says(&format!("Wrote {} pages", helps.len()));
    let mut lacking = Vec::new();
    for (command, help) in &helps {
        let examples = help.lines().skip_while(|line| !line.starts_with("Example")).map(str::trim);
        let examples: Vec<&str> = examples.filter_map(|line| Some(&line[line.find(command)?..])).collect();
        lacking.extend(examples.is_empty().then_some(command));
        for example in examples {
            // Without its comment, its redirection and the test command. A wrong flag is refused before `--help` is seen.
            let own = ["  ", " > ", " | ", " -- "].iter().fold(example, |text, end| text.split(end).next().unwrap());
            let words = shlex::split(own).unwrap();
            project.flakehost(&words[1..].iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>()).expect(0);
        }
        let page = project.read(&format!("man/{}.1", command.replace(' ', "-")));
        assert!(page.contains(".SH SYNOPSIS") && page.contains(".SH USAGE\n.nf\n"), "{page}");
    }
    assert!(lacking.is_empty(), "the help of {lacking:?} has no example");
}

#[test]
fn completions_and_manual_pages_need_no_working_config() {
    let project = Project::new();
    project.write(".flake.toml", "not toml");
    project.flakehost(&["man", "ledger", "prune"]).expect(0).says(r"keep\-days");
    project.flakehost(&["man", "legder"]).expect(2).says("there is no command `legder`");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        project.flakehost(&["completions", shell]).expect(0).says("keep-days");
    }
    let complete = "eval \"$(flakehost completions bash)\"; COMP_WORDS=(flakehost ledger pr); COMP_CWORD=2
        _flakehost flakehost pr ledger; echo \"${COMPREPLY[@]}\"";
    assert_eq!(project.write("complete", complete).sh("bash complete").expect(0).stdout, "prune\n");
    project.flakehost(&["schema", "flakehost/Report/v1"]).expect(0).says("rate_interval");
    project.flakehost(&["schema", "confg"]).expect(2).says("Did you mean `config`?");
}

#[test]
fn the_schemas_in_the_repository_are_current() {
    let project = Project::new();
    let names = project.flakehost(&["schema"]).expect(0).stdout;
    let is_stale = |name: &&str| {
        let file =
            if *name == "config" { "config/flake.schema.json".into() } else { format!("docs/schemas/{name}.json") };
        fs::read_to_string(repository().join(file)).ok() != Some(project.flakehost(&["schema", name]).expect(0).stdout)
    };
    let stale: Vec<&str> = names.lines().filter(is_stale).collect();
    assert!(stale.is_empty(), "run scripts/update-schemas: {stale:?} changed");
    assert_eq!(files("docs/schemas", "json").len() + 1, names.lines().count(), "run scripts/update-schemas");
}

#[test]
fn every_example_config_loads() {
    let examples = files("config", "toml");
    assert!(!examples.is_empty());
    for example in examples {
        let project = Project::new();
        project.write(".flake.toml", fs::read(&example).unwrap());
        let done = project.flakehost(&["quarantine", "list"]);
        assert_eq!((done.code, &*done.stderr), (Some(0), ""), "{}", example.display());
    }
}

#[test]
fn docs_and_examples_name_the_owner_and_the_version_that_the_manifest_does() {
    let owner = env!("CARGO_PKG_REPOSITORY").rsplit('/').nth(1).unwrap();
    // `acme/flakehost/actions/why@v0.1.0`, `github.com/acme/flakehost`
    let mention =
        regex::Regex::new(r"([\w-]+)/flakehost/actions/\w+@v([\d.]*\d)|github\.com/([\w-]+)/flakehost").unwrap();
    let mut seen = 0;
    for file in [files(".", "md"), files("docs", "md"), files("examples/workflows", "yml")].concat() {
        for found in mention.captures_iter(&fs::read_to_string(&file).unwrap()) {
            let is_current = found.get(1).or(found.get(3)).unwrap().as_str() == owner
                && found.get(2).is_none_or(|version| version.as_str() == env!("CARGO_PKG_VERSION"));
            assert!(is_current, "{} has {}, which Cargo.toml does not", file.display(), &found[0]);
            seen += 1;
        }
    }
    assert!(seen > 0);
}

#[cfg(unix)]
#[test]
fn under_uvx_a_test_command_gets_the_users_own_python() {
    let project = Project::new();
    let setup = "mkdir -p tool/bin own; : >tool/pyvenv.cfg; cp \"$(command -v flakehost)\" tool/bin
        for at in tool/bin own; do printf '#!/bin/sh\\necho %s >ran\\n' $at >$at/python; chmod +x $at/python; done";
    project.sh(setup).expect(0);
    for (active, python) in [("", "own\n"), ("$PWD/tool", "tool/bin\n")] {
        project
            .sh(&format!("UV=uv VIRTUAL_ENV={active} PATH=$PWD/tool/bin:$PWD/own:$PATH flakehost run -n 1 -- python"))
            .expect(0);
        assert_eq!(project.read("ran"), python);
    }
}
