//! The judgement of what was seen of a run's processes.

use super::*;

fn expected() -> Expected {
    Expected {
        variables: vec![("TZ".into(), "Asia/Kolkata".into())],
        arguments: Vec::new(),
        offline: false,
        paused: false,
        false_clock: false,
        log: None,
        uses_daemon: false,
        dir: PathBuf::new(),
        argv: vec!["launcher".into()],
        wrapper_words: 0,
    }
}

/// Programs of which each starts the next, given as their command and time zone.
fn chain(programs: &[(&str, &str)]) -> Vec<Program> {
    let program = |(at, &(command, zone)): (usize, &(&str, &str))| {
        let mut program = Program::default();
        (program.pid, program.parent) = (at as u32 + 1, at.checked_sub(1));
        program.argv = command.split(' ').map(String::from).collect();
        program.env = Some([("TZ".into(), zone.into())].into());
        program
    };
    programs.iter().enumerate().map(program).collect()
}

fn judge(expected: &Expected, programs: &[Program]) -> Arrival {
    expected.judge(programs, Some(1), &|program| program.argv[0] == "runner")
}

const OURS: &str = "Asia/Kolkata";

#[test]
fn the_runner_and_its_descendants_decide() {
    let judged = |programs| judge(&expected(), &chain(programs));
    assert_eq!(judged(&[("launcher", "UTC"), ("runner", OURS)]), Arrival::Arrived);
    assert_eq!(judged(&[("launcher", OURS), ("runner", "UTC")]), Arrival::Missed("TZ did not reach `runner`".into()));
    assert_eq!(judged(&[("runner", OURS), ("worker", "UTC")]), Arrival::Doubtful("TZ did not reach `worker`".into()));
    assert_eq!([judged(&[]), judged(&[("env -i t", OURS)])], [Arrival::Unobserved, Arrival::Unobserved]);
}

#[test]
fn a_connection_is_a_doubt_only_when_no_runner_was_seen() {
    let connected = |command| {
        let mut programs = chain(&[(command, OURS)]);
        (programs[0].samples, programs[0].connected_samples) = (10, 8);
        judge(&expected(), &programs)
    };
    assert!(matches!(connected("container run runner"), Arrival::Doubtful(_)));
    assert_eq!(connected("runner"), Arrival::Arrived);
}

#[test]
fn what_starts_the_runner_is_a_launcher() {
    let launchers = |programs| expected().launchers(&chain(programs), &|program| program.argv[0] == "runner");
    assert_eq!(launchers(&[("launcher", OURS), ("runner", OURS), ("test", OURS)]), [1].into());
    assert_eq!(launchers(&[("script", OURS), ("test", OURS)]), [].into());
}

#[test]
fn our_own_wrapper_and_its_helpers_are_no_evidence() {
    let mut wrapped = expected();
    wrapped.wrap(&["sh", "-c", "ip link up && exec \"$@\""]);
    let mut programs = chain(&[("sh", "UTC"), ("ip link up", "UTC"), ("launcher", OURS)]);
    programs[0].argv.clone_from(&wrapped.argv);
    assert_eq!([judge(&wrapped, &programs[..2]), judge(&wrapped, &programs)], [Arrival::Unobserved, Arrival::Arrived]);
}

#[test]
fn a_seed_must_be_among_the_runners_arguments() {
    let seeded = Expected { arguments: vec!["--seed=7".into()], ..expected() };
    let judged = |runner| judge(&seeded, &chain(&[("launcher --seed=7", OURS), (runner, OURS)]));
    assert_eq!(judged("runner --seed=7"), Arrival::Arrived);
    assert!(matches!(judged("runner"), Arrival::Doubtful(_)));
}

#[test]
fn setting_a_variable_is_told_from_reading_it() {
    for script in ["export TZ=UTC", "a; unset LANG TZ", "os.environ['TZ'] = 'UTC'", "process.env.TZ = 'UTC'"] {
        assert!(assigns(script, "TZ"), "{script}");
    }
    for script in [r#"[ "$TZ" = UTC ]"#, r#"[ "${TZ:-}" = UTC ]"#, "MY_TZ=1 TZDIR=/", "ENV['TZ'] == 'UTC'"] {
        assert!(!assigns(script, "TZ"), "{script}");
    }
}
