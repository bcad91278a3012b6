//! Steers Minitest by its options: on the command line, or through Rake's `TESTOPTS`.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Project, Request, Unsupported, Want, remove_flags, remove_options,
};

pub const COVERAGE_SETTINGS: [&str; 3] = [".simplecov", "test/test_helper.rb", "test/helper.rb"];

flakehost_plugin::patterns! {
    /// `minimum_coverage 90`, but not in a comment
    THRESHOLD = r"(?m)^[^#\n]*\b(?:minimum_coverage|maximum_coverage_drop|refuse_coverage_drop)";
}

pub fn usual(project: &Project) -> &'static str {
    match (project.has("bin/rails"), project.has("Gemfile")) {
        (true, _) => "bin/rails test",
        (_, true) => "bundle exec rake test",
        _ => "rake test",
    }
}

pub fn is_test_task(word: &str) -> bool {
    word == "test" || word.starts_with("test:")
}

pub fn is_test_file(path: &str) -> bool {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    file.ends_with("_test.rb") || file.starts_with("test_") && file.ends_with(".rb")
}

/// The index from which the words reach Minitest itself.
pub fn direct(command: &Command) -> Option<usize> {
    let after = |programs: &[&str], is_last: fn(&str) -> bool| {
        let at = command.find(programs)?;
        Some(at + 1 + command.argv.iter().skip(at).position(|word| is_last(word))?)
    };
    after(&["rails"], |word| word == "t" || is_test_task(word)).or_else(|| after(&["ruby", "jruby"], is_test_file))
}

/// A filter for exactly these tests. It is spelled so that no shell between Rake and Ruby can misread it.
fn filter(tests: &[TestId]) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || matches!(c, '_' | '#' | ':') || !c.is_ascii() => c.to_string(),
        _ => format!("\\x{:02x}", u32::from(c)),
    };
    let names: Vec<String> = tests.iter().map(|test| test.as_str().chars().map(escape).collect()).collect();
    format!("--name=/^(?:{})$/", names.join("|"))
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = usual(&request.project).split(' ').map(String::from).collect();
    }
    let at = direct(&command).filter(|_| !command.sealed);
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    // SimpleCov checks its thresholds only once every test has passed, and has no switch for them.
    invocation.goes_on = request.project.texts.values().any(|text| THRESHOLD.is_match(text));
    let mut args = at.map(|at| invocation.argv.split_off(at)).unwrap_or_default();
    // A sealed command may drop `TESTOPTS`. That is harmless only for a selection, since more tests then run.
    let options_arrive = !command.sealed && !command.argv.iter().any(|word| word.starts_with("TESTOPTS="));
    let alone =
        request.wants.iter().any(|want| matches!(want, Want::Only(tests) | Want::Sequence(tests) if tests.len() == 1));
    let mut options = Vec::new();
    if !options_arrive {
        invocation.drop_seed(request);
    } else if let Some(seed) = invocation.earlier_seed(request) {
        remove_options(&mut args, &["-s", "--seed"]);
        options.push(format!("--seed={seed}"));
    }
    for want in request.changes() {
        match want {
            Want::Sequence(tests) if tests.len() != 1 => return Err(Unsupported::want("Minitest", want)),
            Want::Only(tests) | Want::Sequence(tests) => {
                remove_options(&mut args, &["-n", "--name", "-i", "--include"]);
                // Rails runs what a line number selects as well as what the name does.
                for word in args.iter_mut() {
                    word.truncate(word.find(".rb:").map_or(word.len(), |at| at + 3));
                }
                options.push(filter(tests));
            }
            // One seed serves both the order and `rand`.
            Want::RandomSeed(_) if !alone => {
                return Err(Unsupported::new("Minitest's seed also changes the order of tests"));
            }
            Want::Shuffled(seed) | Want::RandomSeed(seed) if options_arrive => {
                remove_options(&mut args, &["-s", "--seed"]);
                options.push(format!("--seed={seed}"));
            }
            Want::Workers(count) if options_arrive => {
                ["MT_CPU", "PARALLEL_WORKERS"]
                    .iter()
                    .for_each(|name| _ = invocation.env(name, EnvMode::Set, count.to_string()));
            }
            _ => return Err(Unsupported::want("Minitest", want)),
        }
    }
    if request.keep_going {
        remove_flags(&mut args, &["-f", "--fail-fast"]);
    }
    if !request.for_people {
        options.push("--verbose".into());
    }
    if at.is_some() {
        invocation.args(args).args(options);
    } else if !options.is_empty() {
        // Rake hands the variable to a shell. Double quotes work in cmd.exe too.
        let quoted = |option: &String| if option.contains('/') { format!("\"{option}\"") } else { option.clone() };
        invocation.env("TESTOPTS", EnvMode::AppendWords, options.iter().map(quoted).collect::<Vec<_>>().join(" "));
    }
    Ok(invocation)
}
