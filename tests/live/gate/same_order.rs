//! A runner that shuffles reruns its unit in the order of the first run.

use super::Shop;

const NAMES: [char; 9] = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i'];

/// Writes `file`, where `TESTS` becomes one `test` for each `NAME`. Each appends its name to `$STATE/order`, and `e`
/// fails once. Returns that log after a gate.
fn order_of(language: &str, (file, frame): (&str, &str), test: &str, command: &str) -> String {
    let shop = Shop::new(language);
    let tests: String = NAMES.iter().map(|name| test.replace("NAME", &name.to_string()) + "\n").collect();
    shop.0.write(file, frame.replace("TESTS", &tests));
    let done = shop.gate("", &format!("-- {command}")).expect(0);
    assert_eq!(done.json()["runs"], 3);
    std::fs::read_to_string(shop.0.outside("state/order")).unwrap()
}

#[track_caller]
fn assert_repeated(order: &str) {
    assert_eq!(order[..NAMES.len()], order[order.len() - NAMES.len()..], "{order}");
}

const SCRIPT: (&str, &str) = (
    "order.test.js",
    "const fs = require('fs'), log = `${process.env.STATE}/order`;
     function act(name) {
       fs.appendFileSync(log, name);
       if (name === 'e' && fs.readFileSync(log, 'utf8').split('e').length === 2) throw new Error('busy');
     }
     TESTS",
);

#[test]
fn jest_vitest_and_bun() {
    for command in [
        "jest -i --transform '{}' --randomize order",
        "vitest run --globals --pool threads --sequence.shuffle order",
        "bun test --randomize order",
    ] {
        assert_repeated(&order_of("javascript", SCRIPT, "test('NAME', () => act('NAME'));", command));
    }
}

#[test]
fn rspec_and_minitest() {
    let act = "def act(name)\n log = \"#{ENV['STATE']}/order\"\n File.write(log, name, mode: 'a')\n\
               raise 'busy' if name == 'e' && File.read(log).count('e') == 1\nend\n";
    let spec = format!("{act}RSpec.describe 'order' do\nTESTS end");
    assert_repeated(&order_of("go", ("spec/a_spec.rb", &spec), "it('NAME') { act('NAME') }", "rspec --order rand"));
    let test = format!("require 'minitest/autorun'\n{act}class OrderTest < Minitest::Test\nTESTS end");
    assert_repeated(&order_of("go", ("a_test.rb", &test), "def test_NAME; act('NAME'); end", "ruby a_test.rb"));
}

#[test]
fn go_test() {
    let frame = r#"package order
        import ("os"; "strings"; "testing")
        func act(t *testing.T, name string) {
            log := os.Getenv("STATE") + "/order"
            seen, _ := os.ReadFile(log)
            os.WriteFile(log, append(seen, name...), 0o644)
            if name == "e" && !strings.Contains(string(seen), "e") { t.Fatal("busy") }
        }
        TESTS"#;
    let test = r#"func Test_NAME(t *testing.T) { act(t, "NAME") }"#;
    assert_repeated(&order_of("go", ("order/a_test.go", frame), test, "go test -vet=off -shuffle=on ./..."));
}

#[test]
fn phpunit() {
    let frame = r"<?php class OrderTest extends PHPUnit\Framework\TestCase {
        function act($name) {
            file_put_contents($log = getenv('STATE') . '/order', $name, FILE_APPEND);
            $this->assertFalse($name == 'e' && substr_count(file_get_contents($log), 'e') == 1);
        }
        TESTS }";
    let test = "function test_NAME() { $this->act('NAME'); }";
    let command = "phpunit --order-by=random OrderTest.php";
    assert_repeated(&order_of("go", ("OrderTest.php", frame), test, command));
}

#[test]
fn pytest_keeps_any_plugin_s_order_and_the_split_among_workers() {
    let frame = "import os, random\ndef pytest_collection_modifyitems(items): random.Random(os.getppid() if WORKER else None).shuffle(items)\n\
                 WORKER = os.getenv('PYTEST_XDIST_WORKER', '')\n\
                 def act(name):\n with open(os.environ['STATE'] + '/order', 'a') as log: log.write(WORKER + name + ' ' * bool(WORKER))\n \
                 assert name != 'e' or open(log.name).read().count('e') > 1\nTESTS";
    let (file, test) = (("order/conftest.py", frame), "def test_NAME(): act('NAME')");
    let command = "pytest -q order -o python_files=conftest.py";
    assert_repeated(&order_of("python", file, test, command));

    let log = order_of("python", file, test, &format!("{command} -n2"));
    let split = |run: &[&str]| {
        let of = |worker| run.iter().filter_map(|entry| entry.strip_prefix(worker)).collect::<String>();
        std::collections::BTreeSet::from(["gw0", "gw1"].map(of))
    };
    let entries: Vec<&str> = log.split_whitespace().collect();
    assert_eq!(split(&entries[..NAMES.len()]), split(&entries[entries.len() - NAMES.len()..]), "{log}");
}
