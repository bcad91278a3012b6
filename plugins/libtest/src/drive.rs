//! Steers `cargo test` through cargo's arguments, and through the test binaries' own after `--`.

use std::collections::BTreeSet;

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Isolation, Request, Snippet, Unsupported, Want, remove_flags, remove_options,
};

use crate::target;

/// The exit code of a test binary whose tests failed, which cargo passes on.
const TESTS_FAILED: i32 = 101;

const CARGO_OPTIONS: &str = "-p --package --exclude --bin --example --test --bench -F --features -j --jobs --profile \
    --target --target-dir --manifest-path --lockfile-path --message-format --color --config -Z";
const BINARY_OPTIONS: &str = "--test-threads --skip --format --color --logfile --shuffle-seed -Z";
const TARGET_OPTIONS: [&str; 4] = ["--bin", "--example", "--test", "--bench"];
const TARGET_FLAGS: [&str; 7] = ["--lib", "--bins", "--examples", "--tests", "--benches", "--all-targets", "--doc"];

/// Unlocks `--shuffle-seed` in the test binaries alone: set for cargo too, the variable would change the build.
const UNLOCK: &str = "--config=target.'cfg(all())'.runner=['env','RUSTC_BOOTSTRAP=1']";

/// The index of the first word after `cargo test`.
pub fn start(command: &Command) -> Option<usize> {
    let cargo = command.find(&["cargo", "cross"])?;
    let is_global = |at: usize| {
        command.argv[at].starts_with(['+', '-'])
            || ["--color", "--config", "-Z", "-C"].contains(&&*command.argv[at - 1])
    };
    let subcommand = (cargo + 1..command.argv.len()).find(|&at| !is_global(at))?;
    ["test", "t"].contains(&&*command.argv[subcommand]).then_some(subcommand + 1)
}

/// The file and item of a doctest's id.
fn doctest(test: &TestId) -> Option<(&str, &str)> {
    test.as_str().split_once(" - ").filter(|(file, _)| file.ends_with(".rs") || file.ends_with(".md"))
}

/// Removes the words that are neither an option nor its value.
fn remove_filters(words: &mut Vec<String>, options: &str) {
    let mut is_value = false;
    words.retain(|word| {
        std::mem::replace(&mut is_value, options.split(' ').any(|option| option == word)) || word.starts_with('-')
    });
}

/// A command in its three parts: `cargo test`, cargo's arguments, and the binaries'.
struct Words {
    program: Vec<String>,
    cargo: Vec<String>,
    binary: Vec<String>,
}

impl Words {
    fn new(command: &Command) -> Option<Self> {
        let command = if command.argv.is_empty() { &Command::new(["cargo", "test"]) } else { command };
        let (program, rest) = command.argv.split_at(start(command)?);
        let mut parts = rest.splitn(2, |word| word == "--").map(<[String]>::to_vec);
        Some(Self { program: program.to_vec(), cargo: parts.next()?, binary: parts.next().unwrap_or_default() })
    }

    fn names_targets(&self) -> bool {
        let cargo = Command::new(&self.cargo);
        cargo.has_flag(&TARGET_FLAGS) || cargo.has_flag(&TARGET_OPTIONS)
    }

    fn leave_out_doctests(&mut self) {
        if !self.names_targets() {
            self.cargo.push("--tests".into());
        }
    }

    fn select(&mut self, tests: &[TestId]) {
        remove_filters(&mut self.cargo, CARGO_OPTIONS);
        remove_filters(&mut self.binary, BINARY_OPTIONS);
        remove_options(&mut self.binary, &["--skip"]);
        remove_flags(&mut self.binary, &["--exact"]);
        let doctests = tests.iter().filter_map(doctest).count();
        if doctests == 0 {
            self.binary.push("--exact".into());
        } else if doctests == tests.len() {
            remove_flags(&mut self.cargo, &TARGET_FLAGS);
            remove_options(&mut self.cargo, &TARGET_OPTIONS);
            self.cargo.push("--doc".into());
        }
        // rustdoc splits a filter at spaces, and a doctest's full name holds its line number, so filter by one word.
        self.binary.extend(tests.iter().map(|test| match doctest(test) {
            Some((file, "(crate)")) => file.rsplit('/').next().unwrap_or(file).to_owned(),
            Some((_, item)) => item.split(' ').max_by_key(|word| word.len()).unwrap_or(item).to_owned(),
            None => test.to_string(),
        }));
    }

    /// Replaces the user's targets with these test binaries. Their filters of names stay.
    fn select_binaries(&mut self, groups: &[String]) -> Result<(), Unsupported> {
        let flags: Option<BTreeSet<String>> = groups.iter().map(|group| target::flag(group)).collect();
        let flags = flags.filter(|flags| flags.len() == 1 || !flags.is_empty() && !flags.contains("--doc"));
        let flags = flags.ok_or_else(|| Unsupported::new("cargo test cannot select these test binaries together"))?;
        remove_flags(&mut self.cargo, &TARGET_FLAGS);
        remove_options(&mut self.cargo, &TARGET_OPTIONS);
        self.cargo.extend(flags);
        Ok(())
    }

    fn set_threads(&mut self, count: u32) {
        remove_options(&mut self.binary, &["--test-threads"]);
        self.binary.push(format!("--test-threads={}", count.max(1)));
    }

    /// `-q` prints a dot for a pass.
    fn name_passes(&mut self) {
        let cargo = Command::new(&self.program).find(&["cargo", "cross"]).unwrap_or(0);
        let mut global = self.program.split_off(cargo);
        for words in [&mut global, &mut self.cargo, &mut self.binary] {
            remove_flags(words, &["-q", "--quiet"]);
        }
        self.program.extend(global);
        remove_options(&mut self.binary, &["--format"])
            .into_iter()
            .filter(|format| format != "terse")
            .for_each(|format| self.binary.push(format!("--format={format}")));
    }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let Some(mut words) = Words::new(&request.command).filter(|_| !request.command.sealed) else {
        return through_environment(request);
    };
    let workers =
        request.wants.iter().find_map(|want| if let Want::Workers(count) = want { Some(*count) } else { None });
    let mut invocation = Invocation::default().fails_with([TESTS_FAILED]);
    invocation.isolation = Isolation::Group("test binary".into());
    if let Some(seed) = invocation.earlier_seed(request)
        && remove_flags(&mut words.binary, &["--shuffle"])
    {
        words.binary.push(format!("--shuffle-seed={seed}"));
    }
    for want in request.changes() {
        match want {
            Want::Units(groups) => words.select_binaries(groups)?,
            Want::Only(tests) | Want::Sequence(tests) if tests.is_empty() => {
                return Err(Unsupported::new("cargo test cannot select no tests"));
            }
            Want::Only(tests) | Want::Sequence(tests) => {
                let has_doctests = tests.iter().any(|test| doctest(test).is_some());
                if matches!(want, Want::Sequence(_)) {
                    if (has_doctests && tests.len() > 1) || !tests.is_sorted_by(|a, b| a < b) || workers > Some(1) {
                        return Err(Unsupported::new("cargo test can run a sequence only in the order of its names"));
                    }
                    words.set_threads(1);
                }
                words.select(tests);
                if !has_doctests && !request.for_people {
                    words.leave_out_doctests();
                }
            }
            Want::Shuffled(seed) if cfg!(unix) => {
                words.leave_out_doctests();
                words.cargo.push(UNLOCK.into());
                words.binary.extend(["-Zunstable-options".into(), format!("--shuffle-seed={seed}")]);
                words.set_threads(workers.unwrap_or(1));
            }
            Want::Workers(count) => words.set_threads(*count),
            Want::List => words.binary.push("--list".into()),
            _ => return Err(Unsupported::want("cargo test", want)),
        }
    }
    if words.cargo.iter().any(|word| word == UNLOCK) && words.cargo.iter().any(|word| word == "--doc") {
        return Err(Unsupported::new("cargo test cannot shuffle doctests"));
    }
    // By default cargo stops at the first binary that fails, which would cost a gate a second whole run.
    if request.keep_going || (request.gating && !words.binary.iter().any(|word| word == "--fail-fast")) {
        remove_flags(&mut words.binary, &["--fail-fast"]);
        if !words.cargo.iter().any(|word| word == "--no-fail-fast") {
            words.cargo.push("--no-fail-fast".into());
        }
    }
    if !request.for_people {
        words.name_passes();
    }
    let dashes = (!words.binary.is_empty()).then(|| "--".to_owned());
    invocation.args(words.program).args(words.cargo).args(dashes).args(words.binary);
    Ok(invocation)
}

fn through_environment(request: &Request) -> Result<Invocation, Unsupported> {
    let mut invocation = Invocation::new(&request.command.argv).fails_with([TESTS_FAILED]);
    invocation.drop_seed(request);
    for want in request.changes() {
        let Want::Workers(count) = want else { return Err(Unsupported::want("a wrapped cargo test", want)) };
        invocation.env("RUST_TEST_THREADS", EnvMode::Set, count.max(&1).to_string());
    }
    Ok(invocation)
}

pub fn skip_snippet(tests: &[TestId]) -> Option<Snippet> {
    let (doctests, plain): (Vec<&TestId>, Vec<&TestId>) = tests.iter().partition(|test| doctest(test).is_some());
    let skips: String = plain.iter().map(|test| format!(", \"--skip\", {:?}", test.as_str())).collect();
    let mut note = "Run `cargo test-stable`. To skip a test everywhere, mark it #[ignore] instead.".to_owned();
    if !doctests.is_empty() {
        let names: Vec<&str> = doctests.iter().map(|test| test.as_str()).collect();
        note += &format!(" A doctest can only be skipped in place, with ```ignore: {}.", names.join(", "));
    }
    let text = format!("[alias]\ntest-stable = [\"test\", \"--\", \"--exact\"{skips}]\n");
    (!tests.is_empty()).then(|| Snippet::new(".cargo/config.toml", text, note))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driven(command: &str, want: Want) -> Result<String, Unsupported> {
        drive(&Request::new(Command::new(command.split_whitespace()), vec![want])).map(|found| found.argv.join(" "))
    }

    fn ids(ids: &[&str]) -> Vec<TestId> {
        ids.iter().map(|&id| id.into()).collect()
    }

    #[test]
    fn only_replaces_filters_and_keeps_flags() {
        assert_eq!(
            driven("cargo +beta test -q -p shop pay -- --skip slow --nocapture cart", Want::Only(ids(&["a::b"])))
                .unwrap(),
            "cargo +beta test -p shop --tests -- --nocapture --exact a::b"
        );
        assert_eq!(driven("", Want::Only(ids(&["src/lib.rs - Cart::add"]))).unwrap(), "cargo test --doc -- Cart::add");
    }

    #[test]
    fn a_sequence_must_be_in_name_order() {
        let sorted = driven("cargo test --lib", Want::Sequence(ids(&["a", "b"])));
        assert_eq!(sorted.unwrap(), "cargo test --lib -- --test-threads=1 --exact a b");
        assert!(driven("cargo test", Want::Sequence(ids(&["b", "a"]))).is_err());
        assert!(driven("cargo test", Want::Sequence(ids(&["a", "a"]))).is_err());
    }

    #[test]
    fn other_cargo_commands_are_not_recognized() {
        assert_eq!(start(&Command::new(["cargo", "nextest", "run", "test"])), None);
        assert_eq!(start(&Command::new(["cargo", "--color", "never", "t"])), Some(4));
    }
}
