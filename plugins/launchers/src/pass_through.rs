//! Launchers whose last words are the command that they start: `uv run pytest`, `timeout 60 go test`.

use flakehost_plugin::drive::program_name;
use flakehost_plugin::launch::{Check, Launcher, Question, Starts};

use crate::package;

pub const FILES: [&str; 2] = ["pyproject.toml", "Pipfile"];

/// One launcher's syntax. Lists are words set apart by spaces. An option that takes a value ends in `=`, and one that
/// stands for all that start so ends in `*`. With an option that is not listed, the launcher is not known.
struct Syntax {
    /// The program and its subcommand.
    start: &'static str,
    /// Options that cannot change what a test does.
    neutral: &'static str,
    /// Options that can.
    other: &'static str,
    /// How many words it takes between its options and the command.
    operands: usize,
}

const fn syntax(start: &'static str, neutral: &'static str, other: &'static str) -> Syntax {
    Syntax { start, neutral, other, operands: 0 }
}

const NPX_NEUTRAL: &str = "-y --yes --no --no-install --offline --prefer-offline -q --quiet -s --silent";
const UV_NEUTRAL: &str = "-q --quiet -v --verbose --frozen --locked --no-sync --offline --no-progress -m --module";
const UV_OTHER: &str = "-p= --python= --with= --with-editable= --with-requirements= --from= --extra= --all-extras \
    --group= --only-group= --all-groups --no-group= --no-default-groups --dev --no-dev --package= --all-packages \
    --project= --no-project --isolated --active --exact --no-editable --env-file= --resolution=";
const COVERAGE_NEUTRAL: &str = "-m --module -a --append -p --parallel-mode --branch --source= --omit= --include= \
    --rcfile= --data-file= --context= --concurrency=";
const NODE_COVERAGE_NEUTRAL: &str =
    "-r= --reporter= -o= --reports-dir= --report-dir= --all -n= --include= -x= --exclude=";
const NODE_COVERAGE_OTHER: &str = "--check-coverage --100 --lines= --branches= --functions= --statements= --per-file";
const NODE_OTHER: &str = "--experimental-* --max-old-space-size= --max_old_space_size= --expose-gc -r= --require= \
    --import= --loader= --env-file= --unhandled-rejections=";

const LAUNCHERS: &[Syntax] = &[
    syntax("env", "", "-u= --unset="),
    syntax("exec", "", ""),
    syntax("command", "", ""),
    syntax("time", "-p -v", ""),
    syntax("nohup", "", ""),
    syntax("nice", "-n= --adjustment=", ""),
    syntax("ionice", "-c= -n= -t", ""),
    syntax("stdbuf", "-i* -o* -e*", ""),
    Syntax {
        operands: 1,
        ..syntax("timeout", "-k= --kill-after= -s= --signal= --foreground -v --verbose --preserve-status", "")
    },
    syntax("xvfb-run", "-a --auto-servernum -d --auto-display -n= --server-num= -e= -w=", "-s= --server-args="),
    syntax("mise exec", "", ""),
    syntax("direnv exec .", "", ""),
    // JavaScript
    syntax("npx", NPX_NEUTRAL, "-p= --package="),
    syntax("npm exec", NPX_NEUTRAL, "--package="),
    syntax("pnpm exec", "", ""),
    syntax("pnpm dlx", "-s --silent", "--package="),
    syntax("yarn exec", "", ""),
    syntax("yarn dlx", "-q --quiet", "-p= --package="),
    syntax("bunx", "", "--bun"),
    syntax("bun x", "", "--bun"),
    syntax("node", "--no-warnings --trace-warnings --no-deprecation --enable-source-maps", NODE_OTHER),
    syntax("cross-env", "", ""),
    syntax("c8", NODE_COVERAGE_NEUTRAL, NODE_COVERAGE_OTHER),
    syntax("nyc", NODE_COVERAGE_NEUTRAL, NODE_COVERAGE_OTHER),
    // Python
    syntax("python", "-m -u -B", "-O -OO -b -bb -s -P -W= -X= -W* -X*"),
    syntax("uv run", UV_NEUTRAL, UV_OTHER),
    syntax("uvx", UV_NEUTRAL, UV_OTHER),
    syntax("poetry run", "", ""),
    syntax("pipenv run", "", ""),
    syntax("pdm run", "", ""),
    syntax("conda run", "--no-capture-output --live-stream", "-n= --name= -p= --prefix="),
    syntax("micromamba run", "", "-n= --name= -p= --prefix="),
    syntax("coverage run", COVERAGE_NEUTRAL, ""),
    // Ruby, PHP, Go, Rust and Swift
    syntax("bundle exec", "", ""),
    syntax("composer exec", "", ""),
    syntax("php", "", "-d= -d*"),
    syntax("go tool", "", ""),
    syntax("cargo", "", "+*"),
    syntax("xcrun", "", "--sdk="),
];

pub fn launch(question: &Question) -> Option<Launcher> {
    let argv = &question.command.argv;
    // `python3.12` is `python`, but its version tells commands apart.
    let unversioned = question.program().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let program = if ["python", "php"].contains(&unversioned) { unversioned } else { question.program() };
    let is_started = |syntax: &&Syntax| {
        let typed = std::iter::once(program).chain(argv.iter().skip(1).map(String::as_str));
        typed.take(syntax.start.split(' ').count()).eq(syntax.start.split(' '))
    };
    let syntax = LAUNCHERS.iter().find(is_started)?;

    let mut at = syntax.start.split(' ').count();
    let is_usual = [program, "python3"].contains(&argv[0].as_str());
    let mut neutral: Vec<usize> = (usize::from(!is_usual)..at).collect();
    let mut has_dashes = false;
    while !has_dashes {
        let word = argv.get(at)?;
        has_dashes = word == "--";
        let words = match option_words(syntax.neutral, word).or(has_dashes.then_some(1)) {
            Some(words) => {
                neutral.extend(at..at + words);
                words
            }
            None if ["env", "cross-env"].contains(&program) && !word.starts_with('-') && word.contains('=') => 1,
            None => match option_words(syntax.other, word) {
                Some(words) => words,
                None if word.starts_with('-') => return None,
                None => break,
            },
        };
        at += words;
    }
    neutral.extend(at..at + syntax.operands);
    at += syntax.operands;
    let started = argv.get(at)?;
    // Cargo's other subcommands are its own, or may run theirs many times.
    if program == "cargo" && !["nextest", "llvm-cov"].contains(&program_name(started)) {
        return None;
    }

    let mut launcher = Launcher::new(Starts::Command(at));
    launcher.neutral = neutral;
    match syntax.start {
        "npx" | "pnpm exec" | "yarn exec" if at == syntax.start.split(' ').count() && !started.contains('@') => {
            launcher.program_folders = package::program_folders(question);
        }
        "bundle exec" => {
            let missing = "Bundler lacks some of the Gemfile's gems; `bundle install` gets them";
            launcher.check = Some(Check::new([&argv[0], "check", "--dry-run"], missing));
        }
        "python" if argv[at - 1] == "-m" => launcher.check = module_check(&argv[0], started),
        "python" if program_name(started) == "manage.py" => launcher.check = module_check(&argv[0], "django"),
        _ => {}
    }
    launcher.transparent = match syntax.start {
        // Without `--`, these take the options that follow for their own.
        "npm exec" | "composer exec" => has_dashes || argv.get(at + 1).is_some_and(|word| word == "--"),
        "pdm run" => !has_script(question, "pyproject.toml", "[tool.pdm.scripts", started),
        "pipenv run" => !has_script(question, "Pipfile", "[scripts", started),
        _ => true,
    };
    Some(launcher)
}

/// Looks for the module without importing it.
fn module_check(python: &str, module: &str) -> Option<Check> {
    const FIND: &str = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
    let module = module.split('.').next()?;
    Some(Check::new([python, "-c", FIND, module], format!("`{python}` has no module `{module}`")))
}

/// How many words the option takes up, when it is in the list.
fn option_words(list: &str, word: &str) -> Option<usize> {
    list.split_whitespace().find_map(|option| match (option.strip_suffix('='), option.strip_suffix('*')) {
        (Some(name), _) if word == name => Some(2),
        (Some(_), _) => word.starts_with(option).then_some(1),
        (_, Some(start)) => (word.starts_with(start) && word != start).then_some(1),
        _ => (word == option).then_some(1),
    })
}

/// Whether a table of scripts may have this name, which then stands for something else than the program.
fn has_script(question: &Question, file: &str, table: &str, name: &str) -> bool {
    let Some(text) = question.project.texts.get(file) else { return false };
    let mut is_inside = false;
    text.lines().map(str::trim).any(|line| {
        if line.starts_with('[') {
            is_inside = line.starts_with(table);
        }
        is_inside && line.split('=').next().is_some_and(|key| key.contains(name))
    })
}
