//! The factors that work through the preloaded library, and pauses of tests that have process groups of their own.

use serde_json::Value;

use crate::diagnose::{confirms, planted};
use crate::support::Project;

#[track_caller]
fn always_fails(project: &Project, found: &Value) {
    for _ in 0..5 {
        project.sh(found["repro"].as_str().unwrap()).says("FAILED").expect(101);
    }
}

#[test]
fn the_order_of_a_rust_set_is_confirmed_and_verified_in_a_folder_with_a_space() {
    let example = Project::copy_of("examples/flaky-crate");
    let project = Project::new();
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs", ".flake.toml"] {
        project.write(&format!("my shop/{file}"), example.read(file));
    }
    let sh = |command: &str| project.sh(&format!("cd 'my shop' && {command}"));
    sh("git init -q && echo target > .gitignore && cargo test --no-run").expect(0);
    let found = sh("flakehost diagnose lists_tags --factor hash-seed --json --budget 20m").expect(0).json();
    for _ in 0..10 {
        sh(found["repro"].as_str().unwrap()).expect(101).says("lists_tags");
    }
    sh("flakehost verify tests::lists_tags").expect(3);
    project.write("my shop/src/lib.rs", example.read("src/lib.rs").replace("HashSet", "BTreeSet"));
    sh("flakehost verify tests::lists_tags").expect(0).says("confirmed trigger");
}

#[test]
fn a_late_thread_is_confirmed_only_for_a_failure_that_happens_without_it() {
    let project = planted("rust");
    let found = project.sh("flakehost diagnose native::waits --factor delay --json --budget 20m -- cargo test --lib");
    assert_eq!(found.expect(3).json()["status"], "inconclusive");

    project.sh("touch \"$STATE/slow\"").expect(0);
    let found = confirms(&project, "native::waits --factor delay -- cargo nextest run", "delay");
    assert!(found["finding"].as_str().unwrap().contains("new threads start 200 ms late"), "{found:#}");
}

#[test]
fn the_order_of_files_is_confirmed() {
    let project = planted("rust");
    always_fails(&project, &confirms(&project, "native::lists --factor file-order -- cargo test --lib", "file-order"));
}

#[test]
fn a_uuid_is_seeded_and_forked_workers_still_draw_their_own() {
    let test = "import os, unittest, uuid\n\
        class Ids(unittest.TestCase):\n    def test_id(self):\n        read, write = os.pipe()\n        \
        if not os.fork():\n            os.write(write, uuid.uuid4().bytes)\n            os._exit(0)\n        \
        own = uuid.uuid4()\n        self.assertNotEqual(os.read(read, 16), own.bytes)\n        \
        self.assertTrue(own.hex[0].isdigit())\n";
    let project = Project::new();
    project.write("test_ids.py", test).write(".gitignore", "__pycache__").commit();
    confirms(&project, "test_id --factor random-seed -- python -m unittest", "random-seed");
}

#[test]
fn node_s_own_runner_is_seeded() {
    let test = "require('node:test')('rolls', () => require('node:assert').ok(Math.random() < 0.6));\n";
    let project = Project::new();
    project.write("dice.test.js", test).commit();
    confirms(&project, "rolls --factor random-seed -- node --test", "random-seed");
}

#[test]
fn a_factor_is_not_tried_where_the_library_is_not_loaded() {
    let project = planted("rust");
    let diagnose = |launcher: &str| {
        let options = "--json --budget 20m --factor file-order";
        project
            .sh(&format!("flakehost diagnose native::counts {options} -- {launcher} cargo test --lib"))
            .expect(3)
            .json()
    };
    assert_eq!(diagnose("")["ruled_out"][0], "file-order");
    assert_eq!(diagnose("env -u LD_PRELOAD")["not_tried"][0]["factor"], "file-order");
}

#[test]
fn pauses_reach_the_tests_of_nextest() {
    confirms(&planted("rust"), "planted::cpu_load --factor cpu-load -- cargo nextest run", "cpu-load");
}
