//! Flakes that a retry alone cannot reach, and that must not fail a build.

use super::Shop;

/// A script whose hook is the planted test `hook`, and whose second test is the planted test `ship`.
fn with_hook(hook: &str) -> String {
    format!(
        "const plant = require('./planted.cjs');
         plant((_, act) => {hook}(act), '', 'hook');
         describe('cart', () => {{ it('adds', () => {{}}); plant(it, 'ship', 'ship'); }});"
    )
}

fn excuses_a_flaky_hook(hook: &str, command: &str) {
    let shop = Shop::new("javascript");
    shop.0.write("hook.test.js", with_hook(hook));
    let run = shop.0.sh(&format!("PLAN_hook=TP flakehost run -n 2 --json -- {command}")).expect(3);
    assert!(run.verdicts().iter().all(|verdict| verdict.ends_with(" flaky")), "{:?}", run.verdicts());
    shop.gate("hook=TP", &format!("-- {command}")).expect(0);
    shop.gate("hook=TP ship=N", &format!("--retries 1 -- {command}")).expect(1);
}

#[test]
fn mocha_s_hooks() {
    for hook in ["before", "beforeEach", "afterEach", "after"] {
        excuses_a_flaky_hook(hook, "mocha hook.test.js");
    }
}

#[test]
fn a_hook_of_a_whole_vitest_file() {
    excuses_a_flaky_hook("beforeAll", "vitest run --globals --pool threads hook");
}

#[test]
fn jest_s_after_all() {
    excuses_a_flaky_hook("afterAll", "jest -i --transform '{}' hook");
}

#[test]
fn a_hook_that_bun_reports_without_a_name() {
    let shop = Shop::new("javascript");
    shop.0.write("hook.test.js", with_hook("beforeAll"));
    shop.gate("hook=TP", "-- bun test hook").expect(0);
    shop.gate("hook=TP ship=N", "--retries 1 -- bun test hook").expect(1);
}

#[test]
fn filters_in_mocha_s_configuration() {
    let shop = Shop::new("javascript");
    shop.0.write("b.js", "const plant = require('./planted.cjs'); plant(it, 'pay', 'pay'); plant(it, 'ship', 'ship');");
    for settings in [r#"{"grep": "ship", "invert": true}"#, r#"{"fgrep": "pay"}"#] {
        shop.0.write(".mocharc.json", settings);
        shop.gate("pay=TP ship=N", "-- mocha b.js").expect(0);
        assert_eq!(shop.attempts("ship"), 0);
    }
}

#[test]
fn a_serial_step_that_needs_those_before_it() {
    let shop = Shop::new("javascript");
    let steps = "const { test } = require('@playwright/test'), plant = require('./planted.cjs');
        test.describe.serial('order', () => {
          let cart;
          test('fills', () => { cart = []; });
          plant((title, act) => test(title, () => { cart.push(1); act(); }), 'pay', 'pay');
          plant(test, 'ship', 'ship');
        });";
    shop.0.write("order.spec.js", steps);
    shop.gate("pay=TP", "-- playwright test order").expect(0);
    shop.gate("pay=TP ship=N", "--retries 1 -- playwright test order").expect(1);
}

#[test]
fn exunit_s_setup_all() {
    let shop = Shop::new("go");
    shop.0.write(
        "mix.exs",
        "defmodule Shop.MixProject do\n use Mix.Project\n def project, do: [app: :shop, version: \"0.1.0\"]\nend",
    );
    shop.0.write("test/test_helper.exs", "ExUnit.start()");
    let tests = r#"defmodule CartTest do
        use ExUnit.Case
        setup_all do: if(File.mkdir(System.get_env("STATE") <> "/hook") == :ok, do: raise("busy"), else: :ok)
        test "adds", do: :ok
      end"#;
    shop.0.write("test/cart_test.exs", tests);
    assert_eq!(shop.gate("", "-- mix test").expect(0).json()["tests"][0]["id"], "test adds (CartTest)");
}
