//! Steers PHPUnit and the front ends that pass its flags on.

use flakehost_plugin::drive::{
    Command, Invocation, Project, Request, Unsupported, WORKER_SPLIT, Want, program_name, remove_flags, remove_options,
};

use flakehost_plugin::regex::Regex;

use crate::{ids, paratest};

flakehost_plugin::patterns! {
    /// `failOnRisky="true"`
    FAIL_ON = r"failOn\w+=.true";
    /// `stopOnFailure="true"`
    STOP_ON = r"stopOn\w+=.true";
    /// `executionOrder="depends,defects"` or `--order-by=defects`
    CACHED_ORDER = r"(?:executionOrder=.|--order-by[= ])[\w,-]*(?:defects|duration)";
    /// `testdox="true"`
    TESTDOX = r"testdox=.true";
}

pub const CONFIGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

/// The index of the last word that names the runner.
pub fn program(command: &Command) -> Option<usize> {
    let artisan =
        command.find(&["artisan"]).map(|at| at + 1).filter(|&at| command.argv.get(at).is_some_and(|w| w == "test"));
    artisan.or(command.find(&["phpunit", "simple-phpunit", "paratest", "pest"]))
}

pub fn usual_program(project: &Project) -> &'static str {
    match (project.has("composer.json"), project.mentions("composer.json", "\"pestphp/pest\"")) {
        (_, true) => "vendor/bin/pest",
        (true, _) => "vendor/bin/phpunit",
        _ => "phpunit",
    }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let usual = Command::new([usual_program(&request.project)]);
    let command = if request.command.argv.is_empty() && !request.command.sealed { &usual } else { &request.command };
    // PHPUnit exits 1 for a failed assertion, and 2 for a test that threw.
    let mut run = Invocation::new(&command.argv).fails_with([1, 2]);
    // Pest checks `--min` only once every test has passed.
    run.goes_on = command.has_flag(&["--min"]) || can_fail_silently(request);
    let Some(program) = program(command).filter(|_| !command.sealed) else {
        return run.unsteered(request, "PHPUnit takes no options from the environment");
    };
    if request.no_thresholds && !request.is_plain() && can_fail_silently(request) {
        return Err(Unsupported::new(
            "PHPUnit's failOn… and stopOn… settings can hide a second reason for the failure",
        ));
    }
    let mut args = run.argv.split_off(program + 1);
    if request.keep_going {
        args.retain(|word| !word.starts_with("--stop-on-") && word != "--bail");
    }
    if request.no_thresholds {
        remove_options(&mut args, &["--min"]);
    }
    let parallel = command.find(&["paratest"]).is_some() || command.has_flag(&["--parallel"]);
    if let Some(seed) = run.earlier_seed(request) {
        remove_options(&mut args, &["--random-order-seed"]);
        args.push(format!("--random-order-seed={seed}"));
    }
    if request.earlier_order().is_some() {
        let reads_cache =
            [&command.argv.join(" ")].into_iter().chain(configs(request)).any(|text| CACHED_ORDER.is_match(text));
        if reads_cache {
            // The cache would put a failed test before its polluter.
            args.push("--do-not-cache-result".into());
            run.order_not_kept = Some("the order that PHPUnit's result cache gave".into());
        } else if parallel {
            run.order_not_kept = Some(WORKER_SPLIT.into());
        }
    }
    for want in request.changes() {
        match want {
            // The host can answer a rejection, and a person with a printed command cannot.
            Want::Only(_) | Want::Sequence(_)
                if parallel && !paratest::can_filter(&request.project).unwrap_or(!request.for_people) =>
            {
                return Err(Unsupported::want("ParaTest before version 7", want));
            }
            Want::Only(tests) if request.gating => select(&mut args, tests.iter().map(ids::class_pattern)),
            Want::Only(tests) => select(&mut args, tests.iter().map(ids::pattern)),
            Want::Sequence(tests) if tests.len() == 1 => select(&mut args, tests.iter().map(ids::pattern)),
            Want::Reversed if !parallel => order(&mut args, "reverse"),
            Want::Shuffled(seed) if !parallel => {
                order(&mut args, "random");
                args.push(format!("--random-order-seed={}", u64::from(*seed) + 1));
            }
            Want::Workers(count) if parallel => args.push(format!("--processes={count}")),
            Want::Workers(1) => {}
            other => return Err(Unsupported::want("PHPUnit", other)),
        }
    }
    // There is one JUnit log, so a plain run leaves the user's alone; and a container cannot reach the scratch folder.
    let has_log =
        command.has_flag(&["--log-junit"]) || CONFIGS.iter().any(|file| request.project.mentions(file, "junit"));
    let local = program == 0 || program_name(&command.argv[0]).starts_with("php");
    if !request.for_people && local && (!has_log || !request.is_plain()) {
        remove_options(&mut args, &["--log-junit"]);
        args.push(format!("--log-junit={}", request.scratch_path("phpunit.xml")));
        run.reports.push("phpunit.xml".into());
    }
    run.args(args);
    Ok(run)
}

/// The texts that may hold PHPUnit's settings.
fn configs(request: &Request) -> impl Iterator<Item = &String> {
    CONFIGS.iter().chain(&["composer.json"]).filter_map(|file| request.project.texts.get(*file))
}

/// Whether a run can fail, or stop, without its output saying so. Then only the whole suite can show a pass.
fn can_fail_silently(request: &Request) -> bool {
    let configured = |pattern: &Regex| configs(request).any(|text| pattern.is_match(text));
    let flagged = |start| request.command.argv.iter().any(|word| word.starts_with(start));
    let testdox = flagged("--testdox") || configured(&TESTDOX);
    flagged("--fail-on-") || configured(&FAIL_ON) || testdox && (flagged("--stop-on-") || configured(&STOP_ON))
}

fn select(args: &mut Vec<String>, patterns: impl Iterator<Item = String>) {
    remove_options(args, &["--filter"]);
    let mut patterns: Vec<String> = patterns.collect();
    patterns.dedup();
    args.extend(["--filter".into(), format!("/{}/", patterns.join("|"))]);
}

fn order(args: &mut Vec<String>, by: &str) {
    remove_options(args, &["--order-by", "--random-order-seed"]);
    remove_flags(args, &["--random-order", "--reverse-order"]);
    args.push(format!("--order-by={by}"));
}

#[test]
fn selects_exactly() {
    let only = vec![Want::Only(vec![r#"A\B::c with data set "d/e""#.into()])];
    let run = drive(&Request::new(Command::new(["phpunit", "--filter=x"]), only)).unwrap();
    assert_eq!(run.argv[1..3], ["--filter", r#"/^A\\B::c with data set "d\/e"$/"#]);
    let only = vec![Want::Only(vec!["A::b with data set \"c\td\"".into()])];
    let run = drive(&Request::new(Command::new(["phpunit"]), only)).unwrap();
    assert_eq!(run.argv[2], r#"/^A::b with data set "c\W+d"$/"#);
}

#[test]
fn a_strict_suite_is_retried_whole() {
    let mut request = Request::new(Command::new(["phpunit"]), vec![Want::Only(vec!["A::b".into()])]);
    request.no_thresholds = true;
    assert!(drive(&request).is_ok());
    request.project.texts.insert("phpunit.xml".into(), r#"<phpunit failOnRisky="true"/>"#.into());
    assert!(drive(&request).is_err());
}

#[test]
fn the_host_is_asked_for_every_file_of_settings() {
    let reads = flakehost_plugin::Plugin::info(&crate::PhpUnit).reads;
    assert!(CONFIGS.iter().chain(&paratest::FILES).all(|file| reads.iter().any(|read| read == file)));
}
