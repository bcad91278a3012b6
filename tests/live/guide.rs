//! The commands of docs/guide.md, in order, against the output that the page and the README show.

use std::collections::HashMap;
use std::fs;

use regex::{Captures, Regex};

use crate::support::{Project, repository};

/// Where the guide makes its project.
const FOLDER: &str = "/tmp/mailer";

/// Each `$ command` in a page's console blocks, with the output under it.
fn transcript(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    steps.map(|step| step.split_once('\n').unwrap_or((step, ""))).map(|(a, b)| (a.into(), b.into())).collect()
}

/// The text on one line, without what depends on the day, the folder or the machine's speed.
fn steady(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    // 0/7, or 3 of 3. How many runs a search makes depends on how long they take.
    let share = Regex::new(r"\b(\d+)(?:/| of )(\d+)\b").unwrap();
    let text = share.replace_all(&text, |parts: &Captures| match (&parts[1], &parts[2]) {
        ("0", _) => "NONE",
        (failed, runs) if failed == runs => "ALL",
        _ => "SOME",
    });
    let volatile = [
        (r"\.flake/logs/\S+\.log", "LOG"),
        (r"PYTHONPATH=\S+", "PAUSE"),
        (r"\d{4}-\d\d-\d\d", "DATE"),
        (r"\d+% likely", "LIKELY"),
        (r"\d+ runs in a row", "RUNS"),
        (r"\d+ in \d+, taken cautiously as \d+%", "RATE"),
    ];
    volatile
        .iter()
        .fold(text.into_owned(), |text, (part, name)| Regex::new(part).unwrap().replace_all(&text, *name).into())
}

/// Asserts that `shown` is the whole of `printed`, where a line with only `…` stands for any lines.
#[track_caller]
fn assert_shows(command: &str, shown: &str, printed: &str) {
    let parts: Vec<String> = shown.split('…').map(|part| regex::escape(&steady(part))).collect();
    let pattern = Regex::new(&format!("^{}$", parts.join(".*"))).unwrap();
    assert!(
        pattern.is_match(&steady(printed)),
        "for `{command}`, the page shows:\n{shown}\nbut it printed:\n{printed}"
    );
}

#[test]
fn the_guide_and_the_readme_show_what_their_commands_print() {
    let scheduler = repository().join("tests/live/guide").display().to_string();
    let project =
        Project::new().env("PYTHONPATH", &scheduler).env("PYTHONDONTWRITEBYTECODE", "1").env("COLUMNS", "100");
    let folder = project.outside("mailer").display().to_string();
    let pause = Regex::new(r"PYTHONPATH=[^\s:]+").unwrap();

    let (mut dir, mut code) = (repository().display().to_string(), 0);
    let (mut last_pause, mut printed) = (String::new(), HashMap::new());
    for (command, shown) in transcript("docs/guide.md") {
        // `diagnose` tosses coins. The reader pastes the variable that it printed.
        let typed = command.replace(FOLDER, &folder).replace("flakehost diagnose", "flakehost diagnose --seed 1");
        let typed = pause.replace(&typed, |_: &Captures| format!("{last_pause}:'{scheduler}'"));
        let done = project.sh(&format!("cd '{dir}'; (exit {code}); {typed}"));
        assert_shows(&command, &shown, &done.stdout);
        code = done.code.unwrap();
        assert_ne!(code, 2, "{done:?}");
        if let Some(entered) = typed.strip_prefix("cd ") {
            dir = entered.into();
        }
        if let Some(found) = pause.find(&done.stdout) {
            last_pause = found.as_str().into();
        }
        printed.insert(command, done.stdout);
    }
    assert!(printed.keys().any(|command| command.starts_with("flakehost verify")), "{printed:?}");

    let excerpts = transcript("README.md");
    assert!(!excerpts.is_empty());
    for (command, shown) in excerpts {
        assert_shows(&command, &shown, &printed[&command]);
    }
}
