//! A new flake's unit runs again, whole and by itself, so that a test which its neighbour pollutes is not excused.

use super::{Shop, ruling};

/// `files` hold a polluter, its victim, which passes alone, and a broken test that the command's own filter leaves out.
/// The polluter does its harm only when `PLAN_harm` is set, and the victim is also the planted test `victim`.
fn reruns_the_unit(language: &str, files: &[(&str, &str)], command: &str, runs_of_last: u64) {
    let shop = Shop::new(language);
    files.iter().for_each(|(file, text)| _ = shop.0.write(file, text));
    let polluted = shop.gate("harm=yes", &format!("--retries 1 -- {command}")).expect(1);
    assert!(ruling(&polluted, "victim").starts_with("failed"));
    assert!(ruling(&shop.gate("victim=TP", &format!("-- {command}")).expect(0), "victim").starts_with("retried"));
    assert_eq!(["victim", "last"].map(|key| shop.attempts(key)), [3, runs_of_last]);
}

const SCRIPT: (&str, &str) = (
    "b.test.js",
    "let dirty = false;
     test('polluter', () => { dirty = Boolean(process.env.PLAN_harm); });
     require('./planted.cjs')((title, act) => test(title, () => { if (dirty) throw new Error('dirty'); act(); }), 'victim', 'victim');
     test('broken', () => { throw new Error('left out'); });",
);

#[test]
fn jest_reruns_a_file() {
    reruns_the_unit("javascript", &[SCRIPT], "jest -i --transform '{}' -t 'polluter|victim|last'", 1);
}

#[test]
fn vitest_reruns_a_file() {
    let command = "vitest run --globals --pool threads -t 'polluter|victim|last' b.test z.test";
    reruns_the_unit("javascript", &[SCRIPT], command, 1);
}

#[test]
fn vitest_reruns_everything_in_order_when_an_imported_setting_shares_modules() {
    // With no cache, the larger file goes first. With one, the file that failed would.
    let polluter = format!("test('polluter', () => {{ globalThis.dirty = process.env.PLAN_harm; }}); //{:400}", "");
    let victim = "require('./planted.cjs')((title, act) => test(title, () => { if (globalThis.dirty) throw new Error('dirty'); act(); }), 'victim', 'victim');";
    let files = [
        ("base.mjs", "export default { test: { globals: true, isolate: false, maxWorkers: 1 }, cacheDir: '.cache' };"),
        ("vitest.config.mjs", "export { default } from './base.mjs';"),
        ("b.test.js", &polluter),
        ("c.test.js", victim),
    ];
    reruns_the_unit("javascript", &files, "vitest run", 2);
}

#[test]
fn go_reruns_a_package() {
    let tests = r#"package cart
        import ("os"; "testing")
        var dirty = false
        func TestPolluter(t *testing.T) { dirty = os.Getenv("PLAN_harm") != "" }
        func TestVictim(t *testing.T) { if dirty { t.Fatal("dirty") }; act(t, "victim") }
        func TestBroken(t *testing.T) { t.Fatal("left out") }"#;
    let planted = include_str!("suites/go/shop_test.go").replace("package shop", "package cart");
    let files = [("cart/cart_test.go", tests), ("cart/act_test.go", planted.split("func TestPay").next().unwrap())];
    reruns_the_unit("go", &files, "go test -vet=off -run 'Polluter|Victim|Last' ./...", 1);
}

#[test]
fn cargo_reruns_a_test_binary() {
    let tests = r#"use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
        static DIRTY: AtomicBool = AtomicBool::new(false);
        #[test] fn polluter() { DIRTY.store(std::env::var("PLAN_harm").is_ok(), SeqCst) }
        #[test] fn victim() { assert!(!DIRTY.load(SeqCst)); shop::act("victim") }
        #[test] fn broken() { panic!("left out") }"#;
    reruns_the_unit("rust", &[("tests/my-cart.rs", tests)], "cargo test -- --test-threads=1 --skip broken", 1);
}

#[test]
fn pytest_reruns_everything_whatever_its_cache_would_put_first() {
    let tests = "import os, planted\ndirty = []\ndef test_polluter(): dirty.extend(os.getenv('PLAN_harm', ''))\n\
                 def test_victim(): assert not dirty; planted.act('victim', print)\ndef test_broken(): assert False\n";
    let shop = Shop::new("python");
    shop.0.write("test_b.py", tests);
    for flag in ["--ff", "--lf", "--sw"] {
        shop.gate("harm=yes", &format!("-- pytest -q -k 'not broken' -o cache_dir=.cache{flag} {flag}")).expect(1);
    }
    reruns_the_unit("python", &[("test_b.py", tests)], "pytest -q -k 'not broken'", 2);
}
