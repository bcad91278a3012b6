//! Finds, in the output of a workspace's launcher, where each package's task starts and which tasks failed.

use std::collections::HashSet;

use flakehost_plugin::drive::{Project, program_name};
use flakehost_plugin::launch::{Exit, Task, TaskLog, Tasks};
use flakehost_plugin::regex::Captures;
use flakehost_plugin::{patterns, text};
use serde_json::Value;

use crate::{package, signals, workspace};

patterns! {
    /// `> @acme/web@1.0.0 test`, with the folder after it under pnpm, or `> test` for a package with no version
    NPM = r"^> (?:(\S+)@\S* )?([\w:.-]+)(?: ((?:/|[A-Z]:\\).*))?\n> (.*)";
    /// `> @acme/web`, before Yarn 1's own first line
    YARN = r"^> (\S+)\nyarn run v";
    /// `> nx run web:test`, or Lerna's `> web:test`
    NX = r"^> (?:nx run )?([^\s:]+):([^\s]+)";
    /// `web:test: cache miss, executing 9fadf65c`, or `::group::web:test` on a line of its own
    TURBO = r"^(?:::group::|##\[group\])?([^\s:]+):(\S+?)(?:: |\n)cache (?:miss|hit|bypass)";
    /// `packages/web test$ jest`
    PNPM = r"^([\w@./-]+) ([\w:.-]+)\$ ";
    /// `[web]: Process started`, from Yarn 2 and later
    YARN_STREAM = r"^\[(\S+)\]: Process started";
    /// `make[1]: Entering directory '/shop/web'`
    MAKE = r"^g?make(?:\[[0-9]+\])?: (Entering|Leaving) directory ['`](.+)'";
    /// `npm error code 3`, `npm error signal SIGSEGV`, `npm error location /shop/web`
    NPM_ERROR = r"^npm (?:error|ERR!) +(?:at )?(code|signal|path|location):? (.+)$";
    /// `/shop/web:`, the line of its error, and `Exit status 3`
    PNPM_FAILURE = r"(?m)^(\S.*):\n.*ERROR.* \S+ ([\w:.-]+): `.*`\nExit status ([0-9]+)$";
    /// `Summary: 1 fails, 2 passes`
    PNPM_SUMMARY = r"(?m)ERR_PNPM_RECURSIVE_FAIL.*\s+^Summary: ([0-9]+) fails";
    /// `web#test:  ERROR  command (/shop/web) /usr/bin/npm run test exited (3)`
    TURBO_FAILURE = r"(?m)^([^\s#]+)#(\S+): .*ERROR.* exited \((-?[0-9]+)\)$";
    /// ` Tasks:    2 successful, 3 total`
    TURBO_SUMMARY = r"(?m)^ *Tasks: +([0-9]+) successful, ([0-9]+) total";
    /// `Running target test for 3 projects failed`, `Failed tasks:`, and a line `- web:test` for each. The summary for one
    /// project does not say which tasks were held back
    NX_FAILURES = r"(?m) for [0-9]+ projects.* failed\s+^ *Failed tasks:\s+((?:^ *- \S+\n?)+)";
}

/// A literal from each line that starts a task, but for those that start with `> `.
const SIGNS: [&str; 4] = ["cache ", "$ ", "]: Process started", " directory "];

/// A line that starts a task, if what it names is a package.
struct Heading<'a> {
    start: usize,
    package: Named<'a>,
    script: &'a str,
    /// Whether a package manager prints it for any script, and so also within another launcher's task.
    is_of_script: bool,
}

enum Named<'a> {
    Name(&'a str),
    Folder(&'a str),
    /// Only the text of the script is shown.
    Unnamed(&'a str),
}

struct Package<'a> {
    path: &'a str,
    names: Vec<String>,
    manifest: Value,
}

struct Packages<'a>(Vec<Package<'a>>);

pub fn read(log: &TaskLog) -> Tasks {
    let program = log.command.argv.first().map_or("", |word| program_name(word));
    let (only, headings) = (workspace::only_package(program, &log.command.argv), headings(log.text));
    let mut tasks = Tasks::default();
    if log.packages.is_empty() {
        tasks.needs_packages = only.is_some() || !headings.is_empty();
        return tasks;
    }
    // Chosen packages run in the order in which they were named.
    let is_unnamed = |heading: &Heading| matches!(heading.package, Named::Unnamed(_));
    if log.command.has_flag(&["-w", "--workspace"])
        && only.is_none()
        && headings.iter().filter(|it| is_unnamed(it)).count() > 1
    {
        return tasks;
    }
    let packages = Packages(log.packages.iter().map(Package::new).collect());
    let only = only.and_then(|(name, script)| {
        Some(Task::new(0, &script, packages.named(&name).or_else(|| packages.at(&name))?.path))
    });
    tasks.list = only.map_or_else(|| packages.tasks(&headings), |task| vec![task]);
    let failures = match program {
        "npm" => npm_failures(log.text, &packages),
        "pnpm" => pnpm_failures(log.text, &packages),
        "turbo" => turbo_failures(log.text, &packages),
        "nx" | "lerna" => nx_failures(log.text, &packages),
        _ => None,
    };
    tasks.is_complete = failures.is_some_and(|failures| {
        failures.into_iter().all(|(package, script, exit)| {
            let is_it = |task: &&mut Task| task.package == package && script.is_none_or(|name| name == task.name);
            tasks.list.iter_mut().rfind(is_it).is_some_and(|task| task.exit.replace(exit).is_none())
        })
    });
    if !packages.bear_out(log.text, &tasks.list) {
        return Tasks::default();
    }
    tasks
}

fn headings(log: &str) -> Vec<Heading<'_>> {
    let mut starts: Vec<usize> = log.match_indices("\n> ").map(|(end, _)| end + 1).chain([0]).collect();
    for sign in SIGNS {
        for line in text::lines_with(log, sign) {
            let start = line.as_ptr().addr() - log.as_ptr().addr();
            // Turborepo names a group on the line before.
            let before = line
                .starts_with("cache ")
                .then(|| log.as_bytes()[..start.saturating_sub(1)].iter().rposition(|&byte| byte == b'\n'));
            starts.push(before.map_or(start, |end| end.map_or(0, |end| end + 1)));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts.into_iter().filter_map(|start| heading(start, text::cut(&log[start..], 1000))).collect()
}

fn heading(start: usize, rest: &str) -> Option<Heading<'_>> {
    fn group<'a>(found: &Captures<'a>, at: usize) -> &'a str {
        found.get(at).map_or("", |part| part.as_str())
    }
    let outer = |package, script| Some(Heading { start, package, script, is_of_script: false });
    if let Some(found) = NPM.captures(rest) {
        let package = match (group(&found, 1), group(&found, 3)) {
            ("", "") => Named::Unnamed(group(&found, 4)),
            (name, "") => Named::Name(name),
            (_, folder) => Named::Folder(folder),
        };
        return Some(Heading { start, package, script: group(&found, 2), is_of_script: true });
    }
    if let Some(found) = [&YARN, &NX, &TURBO, &YARN_STREAM].iter().find_map(|pattern| pattern.captures(rest)) {
        return outer(Named::Name(group(&found, 1)), group(&found, 2));
    }
    if let Some(found) = MAKE.captures(rest) {
        return outer(Named::Folder(if group(&found, 1) == "Entering" { group(&found, 2) } else { "" }), "");
    }
    PNPM.captures(rest).and_then(|found| outer(Named::Folder(group(&found, 1)), group(&found, 2)))
}

impl<'a> Package<'a> {
    fn new(project: &'a Project) -> Self {
        let manifest = package::manifest(project).unwrap_or_default();
        Self { path: &project.dir, names: workspace::names(project).collect(), manifest }
    }

    /// Whether npm prints this script of the package with no name.
    fn has_unnamed(&self, script: &str, text: &str) -> bool {
        let is_unnamed = self.manifest["version"].is_null() || self.manifest["name"].is_null();
        is_unnamed && self.manifest["scripts"][script].as_str().is_some_and(|own| own.lines().next() == Some(text))
    }

    /// The script that `pretest` and `posttest` belong to.
    fn main_script<'s>(&self, script: &'s str) -> &'s str {
        let main = ["pre", "post"].iter().find_map(|when| script.strip_prefix(when));
        main.filter(|main| self.manifest["scripts"][*main].is_string()).unwrap_or(script)
    }
}

impl<'a> Packages<'a> {
    fn named(&self, name: &str) -> Option<&Package<'a>> {
        // A longer path may be a fixture or a build's copy.
        self.0.iter().filter(|it| it.names.iter().any(|own| own == name)).min_by_key(|it| it.path.matches('/').count())
    }

    /// The package in a folder that is given in full, or from the workspace's root, perhaps on another machine.
    fn at(&self, folder: &str) -> Option<&Package<'a>> {
        let folder = folder.replace('\\', "/");
        let folder = folder.trim_start_matches("./").trim_end_matches('/');
        let ends = |whole: &str, end: &str| format!("/{whole}").ends_with(&format!("/{end}"));
        let within = self.0.iter().filter(|it| ends(folder, it.path)).max_by_key(|it| it.path.len());
        within.or_else(|| self.0.iter().find(|it| ends(it.path, folder)))
    }

    /// The packages in the order in which npm goes through them all: by the first pattern that fits, and then by path.
    fn in_npm_order(&self) -> Vec<&Package<'a>> {
        let root = self.0.iter().filter(|it| it.manifest["workspaces"].is_array()).min_by_key(|it| it.path.len());
        let patterns = root.and_then(|root| root.manifest["workspaces"].as_array()).into_iter().flatten();
        let patterns: Vec<&str> = patterns.filter_map(Value::as_str).map(|it| it.trim_start_matches("./")).collect();
        let place = |it: &Package| {
            let path = it.path.strip_prefix(root?.path)?.trim_start_matches('/');
            patterns.iter().position(|pattern| match pattern.split_once('*') {
                Some((start, "")) => {
                    path.strip_prefix(start).is_some_and(|rest| !rest.is_empty() && !rest.contains('/'))
                }
                Some((start, _)) => path.starts_with(start) && !path.is_empty(),
                None => pattern.trim_end_matches('/') == path,
            })
        };
        let mut members: Vec<&Package> = self.0.iter().filter(|it| place(it).is_some()).collect();
        members.sort_by_key(|it| (place(it), it.path));
        root.into_iter().chain(members).collect()
    }

    fn tasks(&self, headings: &[Heading]) -> Vec<Task> {
        let (mut tasks, mut is_within) = (Vec::<Task>::new(), false);
        let (order, mut printed) = (self.in_npm_order(), HashSet::new());
        for Heading { start, package, script, is_of_script } in headings {
            let found = match *package {
                Named::Name(name) => self.named(name),
                Named::Folder("") => {
                    tasks.push(Task::new(*start, "", ""));
                    is_within = false;
                    continue;
                }
                Named::Folder(folder) => self.at(folder),
                Named::Unnamed(_) if is_within => None,
                Named::Unnamed(text) => {
                    let current = tasks.last().and_then(|last| order.iter().position(|it| it.path == last.package));
                    let mut later = order.iter().skip(current.unwrap_or(0)).copied();
                    later.find(|it| it.has_unnamed(script, text) && printed.insert((it.path, *script, text)))
                }
            };
            let Some(found) = found else { continue };
            let name = found.main_script(script);
            let goes_on = |last: &Task| last.package == found.path && (*is_of_script || last.name == name);
            if !tasks.last().is_some_and(goes_on) {
                tasks.push(Task::new(*start, name, found.path));
                is_within = !is_of_script;
            }
        }
        // With some packages left out, the order does not tell which of those with one script ran.
        let is_whole = printed.iter().all(|&(_, script, text)| {
            order.iter().all(|it| !it.has_unnamed(script, text) || printed.contains(&(it.path, script, text)))
        });
        if is_whole { tasks } else { Vec::new() }
    }

    /// Whether npm's word of each failed script stands in a task of that script's package. The root's says nothing.
    fn bear_out(&self, log: &str, tasks: &[Task]) -> bool {
        npm_errors(log).filter(|&(key, _)| key == "path").all(|(_, folder)| {
            let around = tasks.iter().rfind(|task| task.start <= folder.as_ptr().addr() - log.as_ptr().addr());
            self.at(folder).is_none_or(|it| it.path.is_empty() || around.is_some_and(|task| task.package == it.path))
        })
    }
}

/// Each failed task's package, its script if the log names that, and how it ended.
type Failures<'a> = Vec<(&'a str, Option<&'a str>, Exit)>;

fn npm_errors(log: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text::lines_with(log, "npm ").filter_map(|line| NPM_ERROR.captures(line));
    lines.map(|found| found.extract::<2>().1.into())
}

/// npm goes on after a failure, and ends its lines about each with the package's location.
fn npm_failures<'a>(log: &'a str, packages: &Packages<'a>) -> Option<Failures<'a>> {
    let (mut failures, mut exit) = (Failures::new(), None);
    for (key, value) in npm_errors(log) {
        match key {
            "code" => exit = value.parse().ok().map(Exit::Code),
            "signal" => exit = signals::named(value),
            "location" => {
                // A script that starts another by npm fails twice, and the outer one comes last.
                let package = packages.at(value)?.path;
                failures.pop_if(|(last, ..)| *last == package);
                failures.push((package, None, exit.take()?));
            }
            _ => {}
        }
    }
    Some(failures)
}

/// pnpm sums up only when it was told to go on after a failure.
fn pnpm_failures<'a>(log: &'a str, packages: &Packages<'a>) -> Option<Failures<'a>> {
    let summary = PNPM_SUMMARY.captures_iter(log).last()?;
    let failures = PNPM_FAILURE.captures_iter(&log[summary.get_match().end()..]).map(|found| {
        let [folder, script, code] = found.extract().1;
        Some((packages.at(folder)?.path, Some(script), Exit::Code(code.parse().ok()?)))
    });
    failures.collect::<Option<Failures>>().filter(|failures| summary[1].parse() == Ok(failures.len()))
}

fn turbo_failures<'a>(log: &'a str, packages: &Packages<'a>) -> Option<Failures<'a>> {
    let summary = TURBO_SUMMARY.captures_iter(log).last().filter(|_| log.contains("but continuing"))?;
    let failed = summary[2].parse::<usize>().ok()?.checked_sub(summary[1].parse().ok()?)?;
    let failures = TURBO_FAILURE.captures_iter(log).map(|found| {
        let [name, script, code] = found.extract().1;
        Some((packages.named(name)?.path, Some(script), Exit::Code(code.parse().ok()?)))
    });
    failures.collect::<Option<Failures>>().filter(|failures| failures.len() == failed)
}

/// Nx does not say with which code a task exited.
fn nx_failures<'a>(log: &'a str, packages: &Packages<'a>) -> Option<Failures<'a>> {
    let listed = NX_FAILURES.captures_iter(log).last().filter(|_| !log.contains("Tasks not run"))?.get(1)?;
    let failures = listed.as_str().lines().map(|line| {
        let (name, script) = line.trim().strip_prefix("- ")?.split_once(':')?;
        Some((packages.named(name)?.path, Some(script), Exit::Code(1)))
    });
    failures.collect()
}
