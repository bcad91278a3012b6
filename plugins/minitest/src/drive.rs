//! Steers Minitest by its options: on the command line, or through Rake's `TESTOPTS`.

use flakehost_plugin::TestId;
use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Project, Request, Unsupported, Want, remove_flags, remove_options,
};
use flakehost_plugin::shared::ruby;

pub fn usual(project: &Project) -> &'static str {
    match (project.has("bin/rails"), project.has("Gemfile")) {
        (true, _) => "bin/rails test",
        (_, true) => "bundle exec rake test",
        _ => "rake test",
    }
}

/// The index from which the words reach Minitest itself.
pub fn direct(command: &Command) -> Option<usize> {
    let rails = command.find(&["rails"]).and_then(|at| {
        Some(at + 1 + command.argv.iter().skip(at).position(|word| word == "t" || ruby::is_test_task(word))?)
    });
    rails.or_else(|| ruby::after_test_file(command))
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = usual(&request.project).split(' ').map(String::from).collect();
    }
    let at = direct(&command).filter(|_| !command.sealed);
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    invocation.goes_on = ruby::has_threshold(&request.project);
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
                options.push(format!("--name=/^{}$/", ruby::any_of(tests.iter().map(TestId::as_str))));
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
    } else {
        ruby::add_test_options(&mut invocation, &options);
    }
    Ok(invocation)
}
