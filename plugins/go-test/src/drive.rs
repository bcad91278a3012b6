//! Steers `go test`, directly or through gotestsum.

use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Isolation, Project, Request, Unsupported, Want, program_name, remove_flags,
    remove_options,
};
use flakehost_plugin::{TestId, regex};

/// The flags of `go test` that take a value in the next word.
const TAKES_VALUE: &str = "C asmflags bench benchtime blockprofile blockprofilerate buildmode compiler count covermode \
    coverpkg coverprofile cpu cpuprofile exec fuzz fuzzminimizetime fuzztime gccgoflags gcflags installsuffix ldflags \
    list memprofile memprofilerate mod modfile mutexprofile mutexprofilefraction o outputdir overlay p parallel pgo \
    pkgdir run shuffle skip tags timeout toolexec trace vet";
/// Those that take none. Any other flag is the test binary's own, and ends the list of packages.
const SWITCHES: &str = "a artifacts asan benchmem buildvcs c cover failfast fullpath json linkshared modcacherw msan n \
    race short trimpath v work x";

/// Which program runs the tests, and the index of its first argument.
pub enum Runner {
    Go(usize),
    Gotestsum(usize),
}

impl Runner {
    pub fn of(command: &Command) -> Option<Self> {
        let is_go_test = |pair: &[String]| matches!(program_name(&pair[0]), "go" | "richgo") && pair[1] == "test";
        let go = || command.argv.windows(2).position(is_go_test).map(|at| Self::Go(at + 2));
        command.find(&["gotestsum"]).map(|at| Self::Gotestsum(at + 1)).or_else(go)
    }
}

/// The arguments of `go test`.
#[derive(Default)]
struct Arguments {
    /// Each flag's bare name, and its words.
    flags: Vec<(String, Vec<String>)>,
    packages: Vec<String>,
    /// What goes to the test binary untouched.
    rest: Vec<String>,
}

impl Arguments {
    fn of(words: Vec<String>) -> Self {
        let (mut arguments, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-').trim_start_matches("test.");
            let name = flag.split('=').next().unwrap_or(flag).to_owned();
            let is_in = |list: &str| list.split(' ').any(|known| known == name);
            if !word.starts_with('-') {
                if arguments.rest.is_empty() { &mut arguments.packages } else { &mut arguments.rest }.push(word);
            } else if is_in(TAKES_VALUE) || is_in(SWITCHES) {
                let value = if is_in(TAKES_VALUE) && !word.contains('=') { words.next() } else { None };
                arguments.flags.push((name, [word].into_iter().chain(value).collect()));
            } else {
                arguments.rest.push(word);
                if name == "args" || name.is_empty() {
                    arguments.rest.extend(words.by_ref());
                }
            }
        }
        arguments
    }

    fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|(known, _)| known == name)
    }

    fn remove(&mut self, name: &str) {
        self.flags.retain(|(known, _)| known != name);
    }

    fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.remove(name);
        self.flags.push((name.into(), vec![format!("-{name}={value}")]));
    }

    fn select(&mut self, tests: &[TestId], project: &Project) {
        if !tests.iter().any(is_whole_package) {
            self.set("run", pattern(tests));
        }
        ["bench", "fuzz"].iter().for_each(|name| self.remove(name));
        self.select_packages(tests.iter().map(|test| split(test).0), project);
    }

    /// Replaces the user's packages with these, unless one of them cannot be named.
    fn select_packages<'a>(&mut self, paths: impl Iterator<Item = Option<&'a str>>, project: &Project) {
        // A partial run must not overwrite the whole suite's profile.
        self.remove("coverprofile");
        match paths.map(|path| package(path, project)).collect::<Option<Vec<_>>>() {
            Some(packages) if !packages.is_empty() => self.packages = packages,
            _ => return,
        }
        self.packages.sort();
        self.packages.dedup();
    }
}

/// The argument that names a package, from the path in a test's id.
fn package(package: Option<&str>, project: &Project) -> Option<String> {
    let package = package.filter(|package| *package != "command-line-arguments" && !package.starts_with("_/"))?;
    let module =
        project.texts.get("go.mod").and_then(|text| text.lines().find_map(|line| line.strip_prefix("module ")));
    let module = module.and_then(|rest| rest.split_whitespace().next()).map(|name| name.trim_matches('"'));
    // gotestsum's console names a package by its folder in the module.
    let root = |path: &str| path.split('/').next().unwrap_or(path).to_owned();
    let is_folder = module.is_some_and(|module| root(module) != root(package)) && !root(package).contains('.');
    Some(if is_folder { format!("./{package}") } else { package.to_owned() })
}

/// `import/path::*` stands for all the tests of a package.
fn is_whole_package(test: &TestId) -> bool {
    split(test).1 == "*"
}

fn split(test: &TestId) -> (Option<&str>, &str) {
    test.as_str().split_once("::").map_or((None, test.as_str()), |(package, name)| (Some(package), name))
}

/// The top-level tests that hold these. After `if !t.Run(…) { return }`, the rest of one has not run.
fn outermost(tests: &[TestId]) -> Vec<TestId> {
    let top = |test| {
        let (package, name) = split(test);
        crate::package::id(package.unwrap_or(""), name.split('/').next().unwrap_or(name)).into()
    };
    tests.iter().map(top).collect()
}

/// The value of `-run` for exactly these tests. Go splits it at `|` and `/`, and matches each level by itself.
pub fn pattern(tests: &[TestId]) -> String {
    let exact =
        |name: &str| name.split('/').map(|part| format!("^{}$", regex::escape(part))).collect::<Vec<_>>().join("/");
    let mut patterns: Vec<String> = tests.iter().map(|test| exact(split(test).1)).collect();
    patterns.sort();
    patterns.dedup();
    if patterns.is_empty() { "^$".into() } else { patterns.join("|") }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    if request.command.sealed {
        return sealed(request);
    }
    let usual = Command::new(["go", "test", "./..."]);
    let command = if request.command.argv.is_empty() { &usual } else { &request.command };
    let runner = Runner::of(command).ok_or_else(|| Unsupported::new("the command is not `go test` or gotestsum"))?;
    let (Runner::Go(at) | Runner::Gotestsum(at)) = runner;
    let mut invocation = Invocation::new(&command.argv[..at]).fails_with([1]);
    invocation.isolation = Isolation::Group("package".into());
    let mut words = command.argv[at..].to_vec();
    let mut own = Vec::new();
    if let Runner::Gotestsum(_) = runner {
        let dashes = words.iter().position(|word| word == "--");
        own = words.drain(..dashes.unwrap_or(words.len())).collect();
        words.drain(..words.len().min(1));
        if own.iter().any(|word| word.starts_with("--raw-command")) {
            return Err(Unsupported::new("gotestsum runs a raw command"));
        }
    }
    let mut arguments = Arguments::of(words);
    if let Runner::Gotestsum(_) = runner {
        let listed = remove_options(&mut own, &["--packages"]);
        if listed.is_empty() && arguments.packages.is_empty() && !command.argv.iter().any(|word| word == "--") {
            arguments.packages.push("./...".into());
        }
        arguments.packages.extend(listed.iter().flat_map(|list| list.split_whitespace().map(String::from)));
    }
    steer(&mut arguments, request)?;
    if let Some(seed) = invocation.earlier_seed(request) {
        arguments.set("shuffle", seed);
    }
    if let Runner::Gotestsum(_) = runner {
        gotestsum(own, &mut arguments, request, &mut invocation);
    } else if !request.for_people && !arguments.has("json") {
        arguments.set("v", true);
    }
    let Arguments { flags, packages, rest } = arguments;
    invocation.args(flags.into_iter().flat_map(|(_, words)| words)).args(packages).args(rest);
    Ok(invocation)
}

fn steer(arguments: &mut Arguments, request: &Request) -> Result<(), Unsupported> {
    // Any explicit count switches the result cache off.
    if !arguments.has("count") || request.no_retries {
        arguments.set("count", 1);
    }
    // The output does not show that `-failfast` left tests unrun, so such a run could pass for a whole one.
    if request.keep_going || !request.for_people {
        arguments.remove("failfast");
        if !request.for_people {
            arguments.set("failfast", false);
        }
    }
    let is_listable = |want: &Want| match want {
        Want::Only(tests) => tests.iter().all(is_whole_package),
        other => *other == Want::List,
    };
    for want in request.changes() {
        match want {
            Want::Units(packages) => {
                arguments.select_packages(packages.iter().map(|path| Some(path.as_str())), &request.project)
            }
            Want::Only(tests) if request.gating => arguments.select(&outermost(tests), &request.project),
            Want::Only(tests) => arguments.select(tests, &request.project),
            Want::Sequence(tests) if tests.len() == 1 => arguments.select(tests, &request.project),
            Want::Shuffled(seed) => arguments.set("shuffle", seed),
            Want::Repeat(times) => arguments.set("count", times),
            Want::Workers(workers) => ["p", "parallel"].iter().for_each(|name| arguments.set(name, workers)),
            Want::List if request.wants.iter().all(is_listable) => arguments.set("list", "^(Test|Example|Fuzz)"),
            _ => return Err(Unsupported::want("go test", want)),
        }
    }
    Ok(())
}

/// The `go` command, build flags and packages of the user's command, for another subcommand than `test`.
pub fn build_context(command: &Command) -> Option<(Vec<String>, Vec<String>)> {
    const BUILD_FLAGS: [&str; 8] = ["C", "asan", "mod", "modfile", "msan", "overlay", "race", "tags"];
    let (launcher, mut arguments) = match Runner::of(command).filter(|_| !command.sealed)? {
        Runner::Go(at) => (command.argv[..at - 1].to_vec(), Arguments::of(command.argv[at..].to_vec())),
        Runner::Gotestsum(at) => {
            let mut parts = command.argv[at..].splitn(2, |word| word == "--").map(<[String]>::to_vec);
            let (mut own, passed) = (parts.next()?, parts.next());
            let listed = remove_options(&mut own, &["--packages"]);
            let usual = (listed.is_empty() && passed.is_none()).then(|| "./...".to_owned());
            let mut arguments = Arguments::of(passed.unwrap_or_default());
            arguments.packages.extend(listed.iter().flat_map(|list| list.split_whitespace().map(String::from)));
            arguments.packages.extend(usual);
            (vec!["go".into()], arguments)
        }
    };
    arguments.flags.retain(|(name, _)| BUILD_FLAGS.contains(&name.as_str()));
    Some((launcher, arguments.flags.into_iter().flat_map(|(_, words)| words).chain(arguments.packages).collect()))
}

/// Adds gotestsum's own arguments, and the `--` after them.
fn gotestsum(mut own: Vec<String>, arguments: &mut Arguments, request: &Request, invocation: &mut Invocation) {
    if request.no_retries {
        remove_flags(&mut own, &["--rerun-fails"]);
    }
    if request.keep_going || !request.for_people {
        remove_options(&mut own, &["--max-fails"]);
    }
    if !request.is_plain() {
        // The user's reports describe their whole suite.
        remove_options(&mut own, &["--junitfile", "--jsonfile"]);
    }
    let given = Command::new(&own);
    if given.has_flag(&["--rerun-fails"]) {
        // gotestsum refuses to rerun with either of these among the arguments of `go test`.
        arguments.remove("failfast");
        let packages = std::mem::take(&mut arguments.packages);
        own.push(format!("--packages={}", if packages.is_empty() { ".".into() } else { packages.join(" ") }));
    }
    if !request.for_people {
        if given.has_flag(&["--jsonfile"]) {
            own.push("--format=standard-verbose".into());
        } else {
            own.push(format!("--jsonfile={}", request.scratch_path("go-test.json")));
            invocation.reports.push("go-test.json".into());
        }
    }
    invocation.args(own).args(["--"]);
}

/// Flags on the command line beat `GOFLAGS`, so accept only a selection: if it is overridden, more tests run.
fn sealed(request: &Request) -> Result<Invocation, Unsupported> {
    let mut flags = vec!["-count=1".to_owned()];
    let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
    invocation.drop_seed(request);
    for want in request.changes() {
        match want {
            Want::Only(tests) if request.gating => flags.push(format!("-run={}", pattern(&outermost(tests)))),
            Want::Only(tests) if !pattern(tests).contains(['"', '\'', ' ']) => {
                flags.push(format!("-run={}", pattern(tests)))
            }
            _ => return Err(Unsupported::want("go test, inside another command,", want)),
        }
    }
    if !request.for_people {
        // A plain `-v` would reach `go build` and `go vet` too.
        flags.extend(["-test.v".into(), "-failfast=false".into()]);
        invocation.env("GOTESTSUM_FORMAT", EnvMode::Set, "standard-verbose");
    }
    invocation.env("GOFLAGS", EnvMode::AppendWords, flags.join(" "));
    Ok(invocation)
}
