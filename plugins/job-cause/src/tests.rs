//! One log for each way that a cause is worded, and the logs that must not be excused.

use flakehost_plugin::JOB_CAUSES;
use flakehost_plugin::phrases::{self, Phrases};

use super::*;

const EXIT: &str = "Process completed with exit code 1.";

fn cause(log: &str) -> Option<String> {
    JobCause.classify(&Failure::job(log)).map(|cause| cause.category)
}

fn assert_causes(cases: &[(&str, &str)]) {
    let found = cases.iter().map(|(want, log)| (*want, *log, cause(&format!("{log}\n{EXIT}\n"))));
    let wrong: Vec<_> = found.filter(|(want, _, got)| got.as_deref() != Some(want)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Each line of `examples.txt`, after the cause that its heading names.
fn examples() -> Vec<(&'static str, &'static str)> {
    let sections = include_str!("../examples.txt").split("\n## ").skip(1).map(str::lines);
    let section = |mut lines: std::str::Lines<'static>| {
        let category = lines.next().unwrap();
        lines.filter(|line| !line.is_empty()).map(move |line| (category, line.split_once(" => ").unwrap().1))
    };
    sections.flat_map(section).collect()
}

#[test]
fn every_phrase_has_an_example() {
    let all = rules::RULES.iter().flat_map(|rule| phrases::split(rule.phrases).map(|phrase| (rule.category, phrase)));
    let mut without: Vec<(&str, &str)> = all.collect();
    let phrases = Phrases::new(without.iter().map(|&(category, phrase)| ((category, phrase), phrase)));
    for (category, line) in examples() {
        phrases.find(line).filter(|found| found.0 == category).for_each(|found| without.retain(|own| *own != found));
    }
    assert!(without.is_empty(), "{without:#?}");
}

#[test]
fn the_pattern_of_every_sign_is_valid() {
    for phrase in line::SIGNS.iter().flat_map(|(_, list)| phrases::split(list)) {
        // Meeting its literal compiles a phrase's pattern, and a bad one panics.
        let literal = phrase.trim_start_matches('^').split('~').next().unwrap();
        assert!(Phrases::new([((), phrase)]).find(literal).count() == 1 || phrase.contains('~'), "{phrase}");
    }
}

#[test]
fn every_example_has_its_cause() {
    let found =
        examples().into_iter().map(|(want, line)| (want, line, Line::read(line).rule.map(|rule| rule.category)));
    let wrong: Vec<_> = found.filter(|(want, _, got)| *got != Some(want)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_cause_is_named() {
    let cases = [
        ("network", "curl: (6) Could not resolve host: example.org"),
        ("network", "error: RPC failed; curl 56 GnuTLS recv error (-9)\nfatal: early EOF"),
        ("network", "dial tcp: lookup example.org on 127.0.0.1:53: server misbehaving"),
        ("package-registry", "npm error code ECONNRESET\nnpm error network aborted"),
        ("package-registry", "main.go:5:2: a.example/b@v1.0.0: Get \"https://m.example/b/@v/v1.0.0.zip\": i/o timeout"),
        (
            "package-registry",
            "> Could not GET 'https://m.example/a.pom'. Received status code 502 from server: Bad Gateway",
        ),
        (
            "package-registry",
            "WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by 'ReadTimeoutError': /simple/six/\n\
             ERROR: No matching distribution found for six",
        ),
        ("rate-limited", "Error response from daemon: toomanyrequests: You have reached your pull rate limit."),
        ("runner-lost", "The runner has received a shutdown signal.\nThe operation was canceled."),
        ("runner-environment", "docker: Cannot connect to the Docker daemon at unix:///var/run/docker.sock."),
        ("runner-environment", "Error: ENOSPC: System limit for number of file watchers reached"),
        ("job-timeout", "12 passed in 3s\nERROR: Job failed: execution took longer than 1h0m0s seconds"),
        (
            "out-of-memory",
            "c++: fatal error: Killed signal terminated program cc1plus\nninja: build stopped: subcommand failed.",
        ),
        (
            "out-of-memory",
            "error: could not compile `app`\n  process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)",
        ),
        (
            "out-of-memory",
            "java.lang.OutOfMemoryError: Metaspace\n[ERROR] The forked VM terminated without properly saying goodbye.",
        ),
        (
            "disk-full",
            "a.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device\ncompilation terminated.",
        ),
        (
            "disk-full",
            "error: failed to write: No space left on device\nerror: could not compile `a` due to 1 previous error",
        ),
        (
            "package-registry",
            "Execution failed for task ':compileJava'.\n> Could not GET 'https://m.example/a'.\n> Read timed out",
        ),
        ("service-startup", "dependency failed to start: container app-db-1 is unhealthy"),
        ("service-startup", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
        ("worker-crash", "Gradle build daemon disappeared unexpectedly (it may have been killed or may have crashed)"),
        ("ci-service", "Failed to CreateArtifact: Unable to make request: ETIMEDOUT"),
        ("ai-provider", "openai.RateLimitError: Error code: 429"),
        ("unknown", "Error: the moon is in the wrong phase"),
        ("build", "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'."),
    ];
    assert_causes(&cases);
    let unnamed: Vec<_> = JOB_CAUSES.iter().filter(|name| !cases.iter().any(|(want, _)| want == *name)).collect();
    assert_eq!(unnamed, [&"many-tests"], "the host counts tests");
}

#[test]
fn a_build_error_is_never_infrastructure() {
    assert_causes(&[
        ("build", "error[E0425]: cannot find value `x`\ncurl: (28) Operation timed out"),
        (
            "build",
            "error: unused import\n --> src/a.rs:1:5\nerror: could not compile `a`\ncurl: (28) Operation timed out",
        ),
        ("build", "> app@1.0.0 format:check\nsrc/a.js"),
        ("build", "./net.go:12:2: undefined: ECONNRESET"),
        ("build", "a.c:1:2: error: unknown name 'out of memory'"),
        ("build", "  3:7  error  'ETIMEDOUT' is never used  no-unused-vars"),
        ("build", "app.py:1:1: F401 'os' imported but unused\nThe action 'Lint' has timed out after 5 minutes."),
        (
            "build",
            "WARNING: Retrying (Retry(total=4)) after connection broken: /simple/sxi/\nERROR: No matching distribution found for sxi",
        ),
        ("build", "npm error code E404\ncurl: (7) Failed to connect to example.org"),
        (
            "build",
            "[ERROR] Could not resolve dependencies for project a:b:jar:1: Could not find artifact a:c:jar:9 in central",
        ),
    ]);
}

#[test]
fn words_that_ended_nothing_are_no_cause() {
    assert_causes(&[
        ("unknown", "warning: spurious network error (2 tries remaining): Timeout was reached"),
        ("unknown", "Error: read ECONNRESET\nadded 12 packages in 3s"),
        ("unknown", "  ✓ survives out of memory (OOM)\ntest_a.py::test_io[no space left on device] PASSED"),
        ("unknown", "$ make lint\nclean\n$ ./deploy"),
        ("unknown", "+ grep 'Connection refused' server.log"),
        ("unknown", "Connection refused\nKeyError: 'port'"),
        ("unknown", "AssertionError: expected 200, got 503 Service Unavailable"),
        ("unknown", "> 12 |   fail('socket hang up')"),
        ("unknown", "Failed to save cache: Cache service responded with 503"),
        ("unknown", &format!("Connection reset by peer\n{}", "working\n".repeat(REACH))),
    ]);
}

#[test]
fn a_log_that_shows_no_failure_has_no_cause() {
    for log in
        ["", "hello\n", "Error: No space left on device\n[INFO] BUILD SUCCESS\n", "connection refused\na\nb\nc\n"]
    {
        assert_eq!(cause(log), None, "{log}");
    }
    assert_eq!(JobCause.classify(&Failure::test("Error: read ECONNRESET")), None);
}

#[test]
fn the_evidence_is_the_deciding_line() {
    let unknown =
        JobCause.classify(&Failure::job(&format!("Error: first\nfatal: bad object\ntidying\n{EXIT}\n"))).unwrap();
    assert_eq!(unknown.evidence, "fatal: bad object");

    let mut lost = Failure::job("");
    lost.annotations.push("The hosted runner lost communication with the server.".into());
    let cause = JobCause.classify(&lost).unwrap();
    assert_eq!((&*cause.category, &cause.evidence), ("runner-lost", &lost.annotations[0]));
    assert!(cause.hint.starts_with("Rerun"));
}
