//! Selects the packages that depend on a change, by `go list`.

use std::collections::{BTreeMap, BTreeSet};

use flakehost_plugin::drive::{Invocation, Unsupported};
use flakehost_plugin::reach::{Answer, Group, Question, Stage};

use crate::drive;

const MARK: &str = "flakehost|";
/// A line for each package outside the standard library. No import path holds a `|` or a comma.
const FORMAT: &str = "{{if not .Standard}}flakehost|{{.ImportPath}}|{{.DepOnly}}|{{len .TestGoFiles}}{{len .XTestGoFiles}}\
    |{{join .Imports \",\"}}|{{join .TestImports \",\"}},{{join .XTestImports \",\"}}\
    |{{join .EmbedFiles \",\"}}|{{.Dir}}{{end}}";

struct Package<'a> {
    /// Whether the user's command names it.
    named: bool,
    has_tests: bool,
    imports: Vec<&'a str>,
    test_imports: Vec<&'a str>,
    embeds: Vec<&'a str>,
    /// From the repository's root.
    dir: Option<String>,
}

pub fn reach(question: &Question) -> Result<Answer, Unsupported> {
    if question.stage != Stage::Select {
        return Ok(Answer::default());
    }
    let is_config = |name: &str| ["go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt"].contains(&name);
    if let Some(answer) = question.changed_config(is_config) {
        return Ok(answer);
    }
    let Some(reply) = question.replies.first() else {
        let context = drive::build_context(&question.request.command);
        let (go, arguments) = context.ok_or_else(|| Unsupported::new("the `go test` command is out of reach"))?;
        // `-C` must be the first flag, and packages come last.
        let (first, rest) = arguments.split_at(arguments.first().filter(|word| *word == "-C").map_or(0, |_| 2));
        let mut invocation = Invocation::new(go);
        invocation.args(["list"]).args(first).args(["-e", "-deps", "-test", "-f", FORMAT]).args(rest);
        return Ok(Answer::probe(invocation, None));
    };
    let packages = packages(question, &reply.output);
    if !reply.succeeded || packages.is_empty() || packages.contains_key("command-line-arguments") {
        return Err(reply.failure("`go list`"));
    }
    Ok(select(question, &packages))
}

fn packages<'a>(question: &Question, output: &'a str) -> BTreeMap<&'a str, Package<'a>> {
    // `shop/cart [shop/cart.test]` is `shop/cart`, built for a test.
    let plain = |path: &'a str| path.split(' ').next().unwrap_or(path);
    let list = |text: &'a str| text.split(',').filter(|item| !item.is_empty());
    let mut packages = BTreeMap::new();
    for line in output.lines().filter_map(|line| line.strip_prefix(MARK)) {
        let fields: Vec<&str> = line.splitn(7, '|').collect();
        let [path, dep_only, tests, imports, test_imports, embeds, dir] = fields[..] else { continue };
        let is_variant = path.contains(' ');
        if path.ends_with(".test") && tests == "00" || (is_variant && plain(path).ends_with("_test")) {
            continue;
        }
        let package = Package {
            named: dep_only == "false" && !is_variant,
            has_tests: tests != "00",
            imports: list(imports).map(plain).collect(),
            test_imports: list(test_imports).map(plain).collect(),
            embeds: list(embeds).collect(),
            dir: question.relative(dir),
        };
        if !is_variant || !packages.contains_key(plain(path)) {
            packages.insert(plain(path), package);
        }
    }
    packages
}

/// A package, and all that it or its tests import.
fn closure<'a>(packages: &BTreeMap<&'a str, Package<'a>>, start: &'a str) -> BTreeSet<&'a str> {
    let (mut seen, mut pending) = (BTreeSet::new(), [&[start], &packages[start].test_imports[..]].concat());
    while let Some(path) = pending.pop() {
        if seen.insert(path) {
            pending.extend(packages.get(path).into_iter().flat_map(|package| &package.imports));
        }
    }
    seen
}

impl Package<'_> {
    /// The path from its folder of a file that is built into it or into its tests.
    fn holds<'p>(&self, path: &'p str) -> Option<&'p str> {
        let dir = self.dir.as_deref()?;
        let inner = if dir.is_empty() { path } else { path.strip_prefix(dir)?.strip_prefix('/')? };
        ((inner.ends_with(".go") && !inner.contains('/')) || self.embeds.contains(&inner)).then_some(inner)
    }
}

fn select(question: &Question, packages: &BTreeMap<&str, Package>) -> Answer {
    let holders: Vec<(&str, &str)> = (question.paths())
        .flat_map(|path| packages.iter().filter_map(move |(&name, package)| package.holds(path).map(|_| (name, path))))
        .collect();
    let mut answer = Answer::default();
    for (&name, package) in packages.iter().filter(|(_, package)| package.named) {
        let (id, used, picked) = (format!("{name}::*"), closure(packages, name), answer.picks.len());
        for &(holder, path) in &holders {
            if holder == name {
                answer.pick(&id, format!("its package has {path}"));
            } else if used.contains(holder) && !path.ends_with("_test.go") {
                answer.pick(&id, format!("imports {path}"));
            } else {
                continue;
            }
            // A package with no tests is only built, and a test may still run it as a program.
            if package.has_tests {
                answer.account_for(path);
            }
        }
        let is_launcher = |other: &Package| ["os/exec", "testing"].iter().all(|path| other.imports.contains(path));
        let helpers = package.test_imports.iter().filter_map(|path| packages.get(path));
        let launches = package.test_imports.contains(&"os/exec") || helpers.into_iter().any(is_launcher);
        if launches && !question.changes.is_empty() {
            answer.pick(&id, "its tests start another process");
        }
        if let Some(path) = question.paths().find(|path| !path.ends_with(".go")).filter(|_| package.has_tests)
            && (package.test_imports.iter().chain(&package.imports))
                .any(|path| ["os", "io/ioutil", "embed"].contains(path))
        {
            answer.pick(&id, format!("reads files, and {path} may be one"));
        }
        if package.has_tests || answer.picks.len() > picked {
            answer.groups.push(Group::new(id, format!("{name}::")));
        }
    }
    answer
}
