//! Each service's and tool's way of wrapping the same output.

use proptest::prelude::*;

use super::*;

const OUTPUT: &str = "collected 2\n\n  ✓ adds\nFAILED divides\n";
const STAMP: &str = "2026-01-02T03:04:05.1234567Z ";

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

fn failed(log: &Log) -> Vec<&str> {
    log.failed.iter().map(|range| &log.text[range.clone()]).collect()
}

fn script(command: &str, output: &str) -> String {
    format!("##[group]Run {command}\n\x1b[36;1m{command}\x1b[0m\nshell: /bin/bash -e {{0}}\n##[endgroup]\n{output}")
}

#[test]
fn every_stamp_is_removed() {
    for (prefix, has_date) in [
        (STAMP, true),
        ("\u{feff}2026-01-02T03:04:05.1234567Z ", true),
        ("unit (3.12)\tRun tests\t2026-01-02T03:04:05.1234567Z ", true),
        ("2026-01-02T03:04:05.123456Z 01O ", true),
        ("\x1b_bk;t=1767323045123\x07", true),
        ("[2026-01-02T03:04:05.123Z] ", true),
        ("03:04:05  ", false),
        ("[03:04:05]W:\t ", false),
    ] {
        for end in ["\n", "\r\n"] {
            let log = clean(prefixed(prefix, OUTPUT).replace('\n', end));
            assert_eq!(failed(&log), [OUTPUT], "{prefix:?}");
            assert_eq!(log.started.map(|time| time.as_second()), has_date.then_some(1_767_323_045), "{prefix:?}");
        }
    }
}

#[test]
fn colour_goes_even_when_mangled() {
    for escape in ["\x1b", "^[", "←", "?", ""] {
        let raw = "<[1;31mFAILED<[0m wait[1m] [5ms] [main]\n[<[34mINFO<[m] <[32mok<[0m\n".replace('<', escape);
        assert_eq!(plain(raw), "FAILED wait[1m] [5ms] [main]\n[INFO] ok\n", "{escape:?}");
    }
    assert_eq!(plain("\x1b]8;;file:a\x1b\\a\x1b]8;;\x07 \x1b]never closed\nb\x1b".into()), "a ]never closed\nb\n");
    assert_eq!(plain("\x1b[8mha:////4A==\x1b[0m+ make\n".into()), "+ make\n");
}

#[test]
fn redrawn_text_goes_unless_it_is_a_failure() {
    assert_eq!(plain("10%\r50%\r   \rdone\r\x1b[K\nFAIL a\r1/2\r2/2\r\r\n\r\n".into()), "done\nFAIL a\n2/2\n\n");
    assert_eq!(plain("a\rb\r".into()), "a\nb\n");
}

#[test]
fn a_harness_is_left_alone() {
    let text = "a.py:8: AssertionError\nerror: expected\nerror: again\nerror: > thrice\n  12 | let a\n  13 | let b\n\
                [INFO] Process exited with code 1\n[gw0] PASSED a\n[1/4] step\n#1 0x4005 in main\n--- FAIL: TestA\n\
                2026-01-02T03:04:05.123Z INFO up\ntest_wait[0m] \\x1b[31mred\\x1b[0m \\x1b[0m\n\
                page-1 | 90 | 80\npage-1 | 90 | 80\npage-1 | 90 | 80\ntest result: ok\n\
                db-1  | FAILED a\ndb-1  | FAILED b\ndb-1  | FAILED c\n";
    assert_eq!(clean(text.into()).text, text);
    let quoted = prefixed(STAMP, &script("make", "##[error]Process completed with exit code 1.\nFAILED a\n"));
    assert_eq!(local(quoted.clone()).text, plain(quoted));
}

#[test]
fn only_the_failed_step_of_an_actions_job_is_evidence() {
    let raw = [
        script("echo FAILED early", "##[error]only an annotation\n"),
        script("make test", "##[group]Run my suite\nFAILED a\n##[endgroup]\n##[error]first@second\n"),
        "##[error]Process completed with exit code 1.\nPost job cleanup.\n##[error]Cache failed\n".into(),
    ];
    for prefix in [STAMP.to_owned(), format!("unit\tUNKNOWN STEP\t{STAMP}")] {
        let log = clean(prefixed(&prefix, &raw.concat()).replace('@', &format!("\n{}", prefix.replace(STAMP, ""))));
        assert_eq!(log.text, "only an annotation\nRun my suite\nFAILED a\nProcess completed with exit code 1.\n");
        assert_eq!(failed(&log), ["Run my suite\nFAILED a\nProcess completed with exit code 1.\n"]);
        assert_eq!(log.annotations, ["first\nsecond", "Process completed with exit code 1."]);
        assert_eq!(log.succeeded, Some(false));
    }
}

#[test]
fn an_actions_job_is_green_only_once_it_has_finished() {
    let cut_off = prefixed(STAMP, &(script("make", "built\n") + &script("make test", OUTPUT)));
    let log = clean(cut_off.clone());
    assert_eq!((failed(&log), log.succeeded), (vec![OUTPUT], None));
    let log = clean(cut_off + STAMP + "Cleaning up orphan processes\n");
    assert_eq!((failed(&log), log.succeeded, log.text.clone()), (vec![], Some(true), format!("built\n{OUTPUT}")));
}

#[test]
fn one_jobs_clean_up_does_not_hide_the_next_job() {
    let green = prefixed(&format!("lint\tUNKNOWN STEP\t{STAMP}"), "fine\nPost job cleanup.\n");
    let log = clean(green + &prefixed(&format!("unit\tUNKNOWN STEP\t{STAMP}"), "##[error]No runner\n"));
    assert_eq!((failed(&log), log.succeeded), (vec!["No runner\n"], Some(false)));
}

#[test]
fn the_other_services_have_steps_too() {
    let azure = "##[section]Starting: Build\nbuilt\n##[section]Starting: Test\nScript contents:\necho FAILED\n\
                 ===== Starting Command Output =====\nboom\n##[error]Bash exited with code '1'.\n##[section]Finishing: Test\n";
    assert_eq!(failed(&clean(prefixed(STAMP, azure))), ["boom\nBash exited with code '1'.\n"]);

    let gitlab = "section_start:1:get_sources\r\x1b[0Kcloned\nsection_start:2:step_script\r\x1b[0Kboomsection_end:3:step_script\r\
                  \x1b[0Ksection_start:3:after_script[collapsed=true]\r\x1b[0Ktidy\nERROR: Job failed: exit code 1\n";
    let log = clean(gitlab.into());
    assert_eq!((failed(&log), &*log.text), (vec!["boom\n"], "cloned\nboom\n"));
    assert_eq!(log.annotations, ["ERROR: Job failed: exit code 1"]);

    let travis = "travis_time:start:1\r\x1b[0Kwarm\ntravis_time:start:2\r\x1b[0Kboom\nThe command \"make\" exited with 2.\n\
                  travis_time:start:3\r\x1b[0KFAILED b\nThe command \"true\" exited with 0.\nDone. Your build exited with 1.\n";
    assert_eq!(failed(&clean(travis.into())), ["boom\nThe command \"make\" exited with 2.\n"]);

    let jenkins = clean("[Pipeline] sh\nok\nFinished: SUCCESS\n".into());
    assert_eq!((&*jenkins.text, jenkins.succeeded), ("ok\nFinished: SUCCESS\n", Some(true)));
}

#[test]
fn interleaved_streams_are_put_together() {
    for (tags, first, last, own) in [
        (["db-1     | ", "tests-1  | "], "up", "down", ""),
        (["db     | ", "tests  | "], "up", "down", "Attaching to db, tests\n"),
        (["#8 0.512 ", "#9 13.07 "], "up", "down", ""),
        (["@acme/api:test: ", "web:test:unit: "], "cache miss, executing 1a2b", "down", ""),
        (["@acme/api: ", "web: "], "> jest", "down", "lerna notice cli v8\n"),
        (["libs/api test: ", "apps/web test: "], "up", "Done", "Scope: 2 of 3 workspace projects\n"),
        (["[0] ", "[web] "], "up", "npm test exited with code 1", ""),
        (["[api]: ", "[web]: "], "up", "Process exited (exit code 1), completed in 2s", ""),
        (["[CI/api]   | ", "[CI/web]   | "], "up", "down", ""),
    ] {
        let stream = format!("{first}\n{OUTPUT}{last}\n");
        let raw: String = stream
            .lines()
            .flat_map(|line| tags.map(|tag| format!("{tag}{line}").trim_end().to_owned() + "\n"))
            .collect();
        // The line with which a launcher starts a task keeps its tag.
        let [one, other] = tags.map(|tag| if first.starts_with("cache") { tag } else { "" });
        let expected = format!("{own}{one}{stream}{other}{stream}end\n");
        assert_eq!(local(format!("{own}{raw}end\n")).text, expected, "{tags:?}");
    }
    assert_eq!(local("web test$ jest\nweb test: FAIL a\n".into()).text, "web test$ jest\nFAIL a\n");
}

#[test]
fn steps_survive_being_cleaned_in_chunks() {
    let noise = prefixed(STAMP, &"x".repeat(999)).repeat(lines::CHUNK / 500);
    let log = clean(noise + &prefixed(STAMP, &script("make", "boom\n##[error]The operation was canceled.\n")));
    assert_eq!(failed(&log), ["boom\nThe operation was canceled.\n"]);
    assert_eq!(clean("é".repeat(lines::CHUNK)).text.len(), 2 * lines::CHUNK + 1);
}

#[test]
fn a_chunk_does_not_end_inside_a_line_or_a_message_that_goes_on() {
    let stamp = "2026-01-02T03:04:05.123456Z 01O";
    let split = format!("{stamp} FAILED \n{stamp}+test_a\n").repeat(lines::CHUNK / 10);
    assert_eq!(clean(split).text, "FAILED test_a\n".repeat(lines::CHUNK / 10));
    let message = format!("{STAMP}ok\n{STAMP}##[warning]one\ntwo\nthree\n").repeat(lines::CHUNK / 10);
    assert_eq!(clean(message).text, "ok\n".repeat(lines::CHUNK / 10));
}

#[test]
fn a_long_log_is_the_same_read_in_parts_as_read_whole() {
    let job = prefixed(STAMP, &script("make", "\x1b[31mé boom\x1b[0m\r\n##[error]The operation was canceled.\n"));
    let body = [job.as_bytes(), b"no stamp, no UTF-8: \xff\xc3\n"].concat().repeat((3 << 20) / job.len());
    let file = tempfile::NamedTempFile::new().unwrap();
    for (start, end) in [("", ""), ("\u{feff}", "no line end")] {
        std::fs::write(&file, [start.as_bytes(), &body, end.as_bytes()].concat()).unwrap();
        let raw = crate::source::open(file.path()).unwrap().remove(0).text;
        let mut long = LongLog::open(file.path()).unwrap().unwrap();
        let in_parts = clean_long(&mut long).unwrap();
        assert_eq!(long.hash(), xxhash_rust::xxh3::xxh3_128(raw.as_bytes()));
        assert!(format!("{in_parts:?}") == format!("{:?}", clean(raw)), "{start:?} {end:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{job}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for start in [&utf16[..], b"<testsuite>\n", b"\x1f\x8b\n", &[b'\r'; 1 << 20], &[0; 1 << 10]] {
        std::fs::write(&file, [start, &body].concat()).unwrap();
        assert!(LongLog::open(file.path()).unwrap().is_none());
    }
}

#[test]
fn a_pasted_line_gets_its_spaces_back_and_a_title_keeps_its_own() {
    let raw = "8~tests,~2~failures\n~ ~ ok 1 pays\nok 2 costs 5~€\n".replace('~', "\u{a0}");
    assert_eq!(clean(raw.clone()).text, "8 tests, 2 failures\n    ok 1 pays\nok 2 costs 5\u{a0}€\n");
    assert_eq!(local(raw.clone()).text, raw);
}

#[test]
fn an_excerpt_has_the_errors_and_nothing_personal() {
    let raw = format!("quiet\nerror: ada@example.org cannot open /home/ada/key\n{}", "a\nb\nc\nd\ne\nf\n");
    assert_eq!(excerpt(&clean(raw)), "error: [redacted] cannot open ~/key\nb\nc\nd\ne\nf\n");
}

const PIECES: &[&str] = &[
    STAMP,
    "2026-01-02T03:04:05.123456Z 01O+",
    "2026-01-02T03:04:05.123456Z 01O ",
    "03:04:05 ",
    "a\tb\t",
    "\n",
    "\n",
    "\n",
    "\r",
    "\x1b",
    "[",
    "]",
    "0m",
    "[0m",
    "←",
    "é",
    "\u{feff}",
    " ",
    "\x07",
    "_bk;t=1767323045123",
    "##[group]Run a",
    "##[endgroup]",
    "##[error]",
    "Process completed with exit code",
    "##[section]Starting: ",
    "= Starting Command Output =",
    "Post job cleanup.",
    "section_start:1:step_script",
    "travis_time:start",
    "\" exited with ",
    "Job succeeded",
    "a-1 | ",
    "#1 0.1 ",
    "a b$ ",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_cleaned(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40), prefix in prop::sample::select(&PIECES[..6])) {
        for raw in [pieces.concat(), prefixed(prefix, &pieces.concat())] {
            let log = clean(raw);
            prop_assert!(!log.text.contains(['\x1b', '\r']));
            prop_assert!(log.failed.iter().all(|range| log.text.get(range.clone()).is_some()));
        }
    }
}
