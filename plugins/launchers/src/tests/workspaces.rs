//! The logs in `logs/` are from real runs of three packages, of which `web` exits with 3. `logs/regenerate` makes them.

use flakehost_plugin::launch::TaskWanted;

use super::*;

fn package(dir: &str, name: &str, more: &str) -> Project {
    let mut project = Project::default();
    project.dir = dir.into();
    project
        .texts
        .insert("package.json".into(), format!(r#"{{"name": "{name}", {more} "scripts": {{"test": "sh t.sh"}}}}"#));
    project
}

/// Each package that printed something, with its exit code if it failed, and whether the launcher accounts for all.
fn tasks(command: &str, text: &str, more: &str) -> (Vec<String>, bool) {
    let mut log = TaskLog::new(text);
    log.command = Command::new(command.split(' '));
    assert!(Launchers.tasks(&log).needs_packages, "{command}");
    log.packages =
        ["api", "web", "zed"].map(|name| package(&format!("packages/{name}"), &format!("@m/{name}"), more)).into();
    log.packages.push(package("", "m", r#""workspaces": ["packages/*"], "version": "1.0.0","#));
    let found = Launchers.tasks(&log);
    let ends = found.list.iter().skip(1).map(|task| task.start).chain([text.len()]);
    let printed = found.list.iter().zip(ends).filter_map(|(task, end)| {
        let name = text[task.start..end].split_once("out of ")?.1.get(..3)?;
        assert_eq!(
            (task.package.clone(), text[task.start..end].matches("out of ").count()),
            (format!("packages/{name}"), 1)
        );
        Some(task.exit.map_or(name.into(), |exit| format!("{name} {exit:?}")))
    });
    let mut printed: Vec<String> = printed.collect();
    printed.sort();
    (printed, found.is_complete)
}

#[test]
fn each_launchers_log_is_split_by_package() {
    let all = |code| (vec!["api".into(), format!("web Code({code})"), "zed".into()], true);
    let version = r#""version": "1.0.0","#;
    assert_eq!(tasks("npm test --workspaces", include_str!("logs/npm.log"), version), all(3));
    assert_eq!(tasks("npm test --workspaces", include_str!("logs/npm-unversioned.log"), ""), all(3));
    assert_eq!(tasks("pnpm -r test", include_str!("logs/pnpm.log"), version), all(3));
    assert_eq!(tasks("turbo run test", include_str!("logs/turbo-grouped.log"), version), all(3));
    assert_eq!(tasks("nx run-many -t test", include_str!("logs/nx.log"), version), all(1));
}

#[test]
fn a_launcher_that_stopped_or_lost_a_task_accounts_for_none() {
    let is_complete = |command, text: &str| tasks(command, text, r#""version": "1.0.0","#).1;
    assert_eq!(
        tasks("yarn workspaces run test", include_str!("logs/yarn.log"), ""),
        (vec!["api".into(), "web".into()], false)
    );
    assert!(!is_complete("pnpm -r test", include_str!("logs/pnpm-bail.log")));
    assert!(!is_complete("npm test --workspaces", include_str!("logs/npm-missing-script.log")));
    assert!(!is_complete("turbo run test", &include_str!("logs/turbo-grouped.log").replace("3 total", "4 total")));
    assert!(!is_complete("nx run-many -t test", &format!("Tasks not run\n{}", include_str!("logs/nx.log"))));
}

#[test]
fn packages_with_no_version_are_not_guessed_at_when_some_are_left_out() {
    let log = include_str!("logs/npm-unversioned.log");
    let two = &log[log.rfind("> test\n> sh t.sh\n\nout of web").unwrap()..];
    assert_eq!(tasks("npm test -w packages/web -w packages/zed", two, ""), (vec![], false));
}

#[test]
fn a_command_is_narrowed_to_one_package() {
    let narrowed = |command: &str| {
        let (mut question, mut task) = (Question::new(command.split(' ')), TaskWanted::default());
        task.package = Some(package("/m/packages/web", "@m/web", ""));
        (question.project.dir, question.task) = ("/m".into(), Some(task));
        match Launchers.launch(&question).starts {
            Starts::Script(script) => script.launcher.join(" "),
            other => format!("{other:?}"),
        }
    };
    for (command, expected) in [
        ("npm test -ws --if-present -- --ci", "npm test -ws --if-present --workspace=packages/web"),
        ("npm run test -w a --workspace=b", "npm run test --workspace=packages/web"),
        ("pnpm -r --parallel --filter !docs test --ci", "pnpm --filter=./packages/web run test"),
        ("yarn workspaces foreach -Apt run test", "yarn workspace @m/web run test"),
        (
            "turbo lint test --filter=a --concurrency 2",
            "turbo run test --filter=./packages/web --concurrency=2 --only --force",
        ),
        ("nx affected --targets=lint,test --parallel=3", "nx run @m/web:test"),
        ("turbo run test --continue=dependencies-successful", "Tasks"),
        ("nx run-many -t test --configuration=ci", "Tasks"),
    ] {
        assert_eq!(narrowed(command), expected, "{command}");
    }
}

#[test]
fn only_a_launcher_that_runs_tests_alone_is_told_to_go_on() {
    assert_eq!(launch("turbo run test", &[]).keep_going, ["--continue"]);
    assert!(
        launch("turbo run test deploy", &[]).keep_going.is_empty() && launch("pnpm -r run deploy", &[]).env.is_empty()
    );
}

#[test]
fn a_guess_at_unnamed_packages_is_dropped_when_npm_names_another() {
    let log = include_str!("logs/npm-unversioned.log");
    assert_eq!(tasks("npm test --workspaces", &log.replace("packages/web", "packages/api"), ""), (vec![], false));
    assert_eq!(tasks("npm test -w zed -w web -w api", log, ""), (vec![], false));
}

#[test]
fn nx_accounts_for_nothing_in_its_summary_for_one_project() {
    let log = include_str!("logs/nx.log")
        .replace("for 3 projects failed", "for project app and 2 tasks it depends on failed");
    assert!(!tasks("nx test app", &log, r#""version": "1.0.0","#).1);
}
