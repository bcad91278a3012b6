//! Each excuse and each refusal, with each of the main runners.

use super::{Shop, ruling};

struct Runner {
    language: &'static str,
    command: &'static str,
    /// The command, stopping at the first failure.
    fail_fast: &'static str,
    /// The id of `pay`.
    pay: &'static str,
    /// How often `pay`, `more`, `ship` and `last` run when `pay` is a new flake, and when it is a known one.
    costs: [[u64; 4]; 2],
    /// Whether a test can skip itself as it runs.
    skips: bool,
    /// A file for one more test, with its text.
    new_test: (&'static str, &'static str),
}

const WHOLE_COMMAND: [[u64; 4]; 2] = [[3, 2, 2, 2], [2, 1, 1, 1]];
/// `last` is in another file or test binary than the rest.
const FIRST_UNIT: [[u64; 4]; 2] = [[3, 2, 2, 1], [2, 2, 2, 1]];

fn excuses_and_refuses(Runner { language, command, fail_fast, pay, costs, skips, new_test }: Runner) {
    let shop = Shop::new(language);
    let gate = |plan: &str, options: &str| shop.gate(plan, &format!("{options} -- {command}"));

    let unseen = gate("pay=TP", "--fail-on-new-flakes").expect(3);
    assert_eq!(unseen.json()["tests"][0]["id"], pay);
    let cost = || ["pay", "more", "ship", "last"].map(|key| shop.attempts(key));
    assert_eq!(cost(), costs[0]);
    let seen = ruling(&gate("pay=TP", "--fail-on-new-flakes").expect(0), "pay");
    assert!(seen.starts_with("retried: it passed on attempt 2") && seen.contains("is a known flake"), "{seen}");
    assert_eq!(cost(), costs[1]);

    shop.quarantine(pay);
    assert!(ruling(&gate("pay=T", "--retries 0").expect(0), "pay").starts_with("quarantined"));
    shop.0.write(".flake.toml", shop.0.read(".flake.toml") + "[[never_flaky]]\ntest = '*hip'\n");
    let barred = gate("pay=NP more=NP ship=TP", "--retry-on 'no reply'").expect(1);
    barred.says("has a new signature").says("matches no retry-on pattern").says("[[never_flaky]]");
    assert_eq!(["pay", "more", "ship"].map(|key| shop.attempts(key)), [1, 1, 1]);
    shop.0.write(".flake.toml", "");

    let failed = gate("ship=N", "--retries 1").expect(1);
    assert_eq!(ruling(&failed, "ship"), "failed: it failed all 2 attempts");
    if skips {
        gate("pay=TS", "--retries 1").expect(1).says("the retry skipped it, which is no pass");
    }
    gate("pay=TP ship=TP", "--max-failures 1").expect(1).says("a mass failure is not retried");
    let crashed = gate("pay=TP ship=KP", "--retries 1").expect(1).stdout;
    assert!(crashed.contains("crash") || crashed.contains("failed outside its tests"), "{crashed}");

    let stopped = shop.gate("pay=TP last=N", &format!("--retries 1 -- {fail_fast}")).expect(1);
    assert!(ruling(&stopped, "last").starts_with("failed") && shop.attempts("pay") > 0);

    let (file, text) = new_test;
    shop.0.write(file, text);
    assert!(ruling(&gate("new=PT", "--burn-in 2").expect(3), "new").starts_with("new-flake: it is new"));
    assert_eq!(["new", "ship"].map(|key| shop.attempts(key)), [2, 1]);
    shop.0.write(file, text.replace('(', "(("));
    assert_eq!(gate("pay=TP", "").expect(1).says("failed outside its tests").json()["runs"], 1);
}

#[test]
fn pytest() {
    excuses_and_refuses(Runner {
        language: "python",
        command: "pytest -q",
        fail_fast: "pytest -qx",
        pay: r#"test_a.py::test_pay[it's "a+b" [1]]"#,
        costs: WHOLE_COMMAND,
        skips: true,
        new_test: ("test_b.py", "from planted import act\ndef test_new(): act('new', print)\n"),
    });
}

#[test]
fn unittest() {
    excuses_and_refuses(Runner {
        language: "python",
        command: "python -m unittest discover -s cases -p 'check*'",
        fail_fast: "python -m unittest discover -f -s cases -p 'check*'",
        pay: "check_a.Shop.test_pay",
        costs: WHOLE_COMMAND,
        skips: true,
        new_test: (
            "cases/check_b.py",
            "import unittest, planted\nclass B(unittest.TestCase):\n def test_new(self): planted.act('new', print)\n",
        ),
    });
}

const NEW_SCRIPT: (&str, &str) = ("b.test.js", "require('./planted.cjs')(test, 'new', 'new');\n");

#[test]
fn jest() {
    excuses_and_refuses(Runner {
        language: "javascript",
        command: "jest -i --transform '{}'",
        // With no cache, the larger file goes first.
        fail_fast: "jest -i --transform '{}' --bail --no-cache",
        pay: r#"a.test.js > the (shop) pay it's "a+b" [1] $.*"#,
        costs: FIRST_UNIT,
        skips: true,
        new_test: NEW_SCRIPT,
    });
}

#[test]
fn vitest() {
    excuses_and_refuses(Runner {
        language: "javascript",
        command: "vitest run --globals --no-isolate --maxWorkers=1",
        fail_fast: "vitest run --globals --no-isolate --maxWorkers=1 --bail 1 --no-cache",
        pay: r#"a.test.js > the (shop) > pay it's "a+b" [1] $.*"#,
        costs: WHOLE_COMMAND,
        skips: true,
        new_test: NEW_SCRIPT,
    });
}

const NEW_BINARY: (&str, &str) = ("tests/b.rs", "#[test]\nfn new() { shop::act(\"new\") }\n");

#[test]
fn cargo_test() {
    excuses_and_refuses(Runner {
        language: "rust",
        command: "cargo test -q -- --test-threads=1",
        // With a variable in the command, flakehost cannot add `--no-fail-fast`.
        fail_fast: "'cargo test $NO_FLAGS'",
        pay: "größe::pay",
        costs: FIRST_UNIT,
        skips: false,
        new_test: NEW_BINARY,
    });
}

#[test]
fn nextest() {
    excuses_and_refuses(Runner {
        language: "rust",
        command: "cargo nextest run",
        fail_fast: "cargo nextest run --fail-fast -j1",
        pay: "shop größe::pay",
        costs: [[2, 1, 1, 1]; 2],
        skips: false,
        new_test: NEW_BINARY,
    });
}

#[test]
fn go_test() {
    excuses_and_refuses(Runner {
        language: "go",
        command: "go test -vet=off ./...",
        fail_fast: "go test -vet=off -failfast ./...",
        pay: r#"example.com/shop::TestPay/it's_"a+b"_[1]"#,
        costs: [[3, 2, 2, 2], [2, 2, 2, 2]],
        skips: true,
        new_test: ("b_test.go", "package shop\nimport \"testing\"\nfunc TestNew(t *testing.T) { act(t, \"new\") }\n"),
    });
}
