//! pytest's command line.

use flakehost_plugin::drive::{Command, program_name, remove_flags, remove_options};

/// Long options that take no value. Any other may, as plugins add their own.
const FLAGS: &str = "--quiet --verbose --exitfirst --showlocals --strict-markers --strict-config --strict --no-header \
    --no-summary --disable-warnings --doctest-modules --full-trace --runxfail --cache-clear --no-cov --cov-branch \
    --cov-append --forked --ff --failed-first --nf --new-first --continue-on-collection-errors --noconftest --pyargs";

/// Options whose value can look like a test's path.
const PATH_OPTIONS: &str = "--cov --ignore --ignore-glob --rootdir --confcutdir --basetemp --junitxml --junit-xml \
    --cov-config --config-file --doctest-glob --override-ini --log-file --ds --html --rerun-exclude-path";

/// The index of pytest's first argument.
pub fn start(command: &Command) -> Option<usize> {
    let is_pytest = |word: &str| word == "-mpytest" || ["pytest", "py.test", "pytest-3"].contains(&program_name(word));
    let is_a_value =
        |at: usize| at > 0 && ["--with", "install", "--group", "--extra", "-e"].contains(&&*command.argv[at - 1]);
    (0..command.argv.len()).find(|&at| is_pytest(&command.argv[at]) && !is_a_value(at)).map(|at| at + 1)
}

/// Whether the launcher keeps our environment or our files from pytest.
pub fn is_isolated(launcher: &[String]) -> bool {
    const PROGRAMS: [&str; 8] = ["docker", "docker-compose", "podman", "kubectl", "ssh", "sudo", "tox", "vagrant"];
    let is_python = launcher.iter().any(|word| program_name(word).starts_with("python"));
    launcher.iter().any(|word| {
        PROGRAMS.contains(&program_name(word))
            || word.starts_with("PYTHONPATH=")
            || (is_python && ["-I", "-E", "-Im"].contains(&word.as_str()))
    })
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Whether this word may be an option that takes the next word as its value.
pub fn may_take_value(word: &str) -> bool {
    match word.strip_prefix('-') {
        Some("-") | None => false,
        Some(long) if long.starts_with('-') => !word.contains('=') && !is_listed(FLAGS, word),
        Some(letters) => {
            ["k", "m", "p", "c", "o", "r", "W", "n"].contains(&letters.trim_start_matches(['q', 'v', 's', 'x', 'l']))
        }
    }
}

/// Removes the paths, ids and filters by which the user chose tests. `-m` stays, as suites also read it as a mode.
pub fn remove_selection(args: &mut Vec<String>) {
    let mut previous = String::new();
    args.retain(|word| {
        let looks_like_tests = word.contains("::")
            || word.ends_with(".py")
            || word.split('/').any(|part| ["test", "tests"].contains(&part));
        let is_unknown = previous.starts_with("--") && !is_listed(PATH_OPTIONS, &previous) && previous != "--deselect";
        let is_value = may_take_value(&previous) && !(is_unknown && looks_like_tests);
        previous.clone_from(word);
        word.starts_with('-') || is_value
    });
    remove_options(args, &["-k", "--deselect", "--splits", "--group", "--shard-id", "--num-shards"]);
    remove_flags(args, &["--lf", "--last-failed", "--sw", "--stepwise", "--pyargs", "--"]);
    args.retain(|word| !word.starts_with("-k"));
}

/// Removes xdist's options. Returns whether there was one.
pub fn remove_workers(args: &mut Vec<String>) -> bool {
    let before = args.len();
    remove_options(args, &["-n", "--numprocesses", "--dist", "--maxprocesses"]);
    args.retain(|word| !word.starts_with("-n"));
    args.len() < before
}
