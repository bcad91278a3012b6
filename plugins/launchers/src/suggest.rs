//! The test command that a project declares for a launcher: a script, a target or an environment.

use flakehost_plugin::drive::{Project, Suggestion};
use flakehost_plugin::{Confidence, patterns};

use crate::{hatch, make, package};

const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
pub const FILES: [&str; 7] =
    [JUSTFILES[0], JUSTFILES[1], JUSTFILES[2], "noxfile.py", "Rakefile", "composer.json", "Taskfile.yml"];

/// What projects call the target that runs their tests, the likeliest first.
const TARGETS: [&str; 3] = ["test", "tests", "check"];

patterns! {
    /// `test *args: build`, `@test:`
    RECIPE = r"(?m)^@?([\w-]+)(?: [^:\n]*)?:(?:[^=]|$)";
    /// `def tests(session):`
    SESSION = r"(?m)^def (tests?|unit|unit_tests|pytest)\(";
    /// `task :test do`, `Rake::TestTask.new`, `task test: :build`
    RAKE_TASK = r#"TestTask|task\W+test\b"#;
}

pub fn suggest(project: &Project) -> Option<Suggestion> {
    let text = |files: &[&str]| files.iter().find_map(|file| project.texts.get(*file)).map_or("", String::as_str);
    let target = |program: &str, has: &dyn Fn(&str) -> bool| {
        TARGETS.into_iter().find(|name| has(name)).map(|name| format!("{program} {name}"))
    };
    let has_tox = project.mentions("tox.ini", "[testenv")
        || project.has("tox.toml")
        || project.mentions("pyproject.toml", "[tool.tox");
    let has_rake = RAKE_TASK.is_match(text(&["Rakefile"]));
    let composer: serde_json::Value = serde_json::from_str(text(&["composer.json"])).unwrap_or_default();
    let others = [
        target("make", &|name| make::has_target(text(&make::FILES), name)),
        target("just", &|name| RECIPE.captures_iter(text(&JUSTFILES)).any(|found| &found[1] == name)),
        target("task", &|name| project.mentions("Taskfile.yml", &format!("  {name}:"))),
        has_tox.then(|| "tox -e py".into()),
        SESSION.captures(text(&["noxfile.py"])).map(|found| format!("nox -R -s {}", &found[1])),
        hatch(project),
        has_rake.then(|| if project.has("Gemfile") { "bundle exec rake test" } else { "rake test" }.into()),
        (!composer["scripts"]["test"].is_null()).then(|| "composer test".into()),
    ];
    let mut commands = node(project).into_iter().chain(others.into_iter().flatten());
    Some(Suggestion::new(&commands.next()?, Confidence::Sure)?.or(commands))
}

fn hatch(project: &Project) -> Option<String> {
    let all = hatch::environments(project)?;
    let script = |environment: &str| {
        let scripts = all.get(environment)?.get("scripts")?;
        ["test", "run"]
            .into_iter()
            .find(|name| scripts.get(name).is_some() && (*name, environment) != ("run", "default"))
    };
    let named = || ["test", "tests"].into_iter().find_map(|it| Some(format!("hatch run {it}:{}", script(it)?)));
    let usual = || all.contains_key("hatch-test").then(|| "hatch test".into());
    script("default").map(|name| format!("hatch run {name}")).or_else(named).or_else(usual)
}

/// The root's `test` script, or else that of every package of a workspace. npm can stand in for a missing manager.
fn node(project: &Project) -> Vec<String> {
    let Some(manifest) = package::manifest(project) else { return Vec::new() };
    let declared = manifest["packageManager"].as_str().unwrap_or("");
    let locks =
        [("pnpm", "pnpm-lock.yaml"), ("pnpm", "pnpm-workspace.yaml"), ("yarn", "yarn.lock"), ("bun", "bun.lock")];
    let found = locks.into_iter().find(|(name, lock)| declared.starts_with(name) || project.has(lock));
    let manager = found.map_or("npm", |(name, _)| name);
    let exec = match manager {
        "pnpm" => "pnpm exec",
        "yarn" => "yarn",
        _ => "npx",
    };
    let is_workspace = !manifest["workspaces"].is_null() || project.has("pnpm-workspace.yaml");
    let has_script = manifest["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
    let by_npm = if has_script { "npm test" } else { "npm test --workspaces --if-present" };
    let own = match manager {
        "bun" if has_script => "bun run test".into(),
        _ if has_script => format!("{manager} test"),
        _ if ["turbo.json", "turbo.jsonc"].iter().any(|file| project.mentions(file, "\"test\"")) => {
            format!("{exec} turbo run test")
        }
        _ if project.has("nx.json") => format!("{exec} nx run-many -t test"),
        _ if !is_workspace => return Vec::new(),
        "pnpm" => "pnpm -r test".into(),
        // Without `-v`, Yarn does not say whose output is whose.
        "yarn" if project.has(package::YARN_SETTINGS) => "yarn workspaces foreach -A -vv run test".into(),
        // Yarn 1 fails at the first package that has no such script.
        _ => by_npm.into(),
    };
    [own].into_iter().chain((has_script || !manifest["workspaces"].is_null()).then(|| by_npm.into())).collect()
}
