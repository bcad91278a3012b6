"""A tiny suite for each runner. Every test has an awkward name, and fails only the first time that it runs.

A test counts its runs in the file `$STATE/N`, where N is its place in the list of names.
"""

import json
from collections.abc import Callable

NAMES = [
    "tab\there",
    "line\nbreak",
    'it\'s "quoted" `a` $b',
    "a+b (c) [d] {e} ^.*$|? \\w",
    "one, two; 100% a/b #1",
    "--dash",
    "größe 日本",
    " padded ",
    "x > y::z with it",
]

Files = dict[str, str]


def each(line: Callable[[int, str], str]) -> str:
    """One line for each name, which is given as a string literal that most languages read."""
    return "".join(
        line(at, json.dumps(name, ensure_ascii=False)) + "\n"
        for at, name in enumerate(NAMES)
    )


JS_ACT = """const act = (n) => {
  const file = `${process.env.STATE}/${n}`, first = !fs.existsSync(file);
  fs.appendFileSync(file, "x");
  if (first) throw new Error("refused");
};
"""
PYTHON_ACT = """import os
def act(n):
    path = os.path.join(os.environ["STATE"], str(n))
    first = not os.path.exists(path)
    with open(path, "a") as file:
        file.write("x")
    assert not first, "refused"
"""
RUBY_ACT = """def act(n)
  path = File.join(ENV['STATE'], n.to_s)
  first = !File.exist?(path)
  File.write(path, 'x', mode: 'a')
  raise 'refused' if first
end
"""


def javascript(file: str, imports: str, test: str = "test", after: str = "") -> Files:
    is_module = file.endswith(".mjs")
    head = (
        'import fs from "node:fs"; import process from "node:process";'
        if is_module
        else 'const fs = require("fs");'
    )
    tests = each(
        lambda at, name: (
            f"{test}({name}, {'(t)' if after else '()'} => {{ act({at}); {after} }});"
        )
    )
    return {file: f"{head}\n{imports}\n{JS_ACT}{tests}"}


def jasmine() -> Files:
    return javascript("spec/a.spec.js", "", "it") | {
        "spec/support/jasmine.json": '{"spec_dir": "spec", "spec_files": ["*.js"]}'
    }


def features(steps_file: str, steps: str) -> Files:
    scenarios = (
        f"  Scenario: {name.replace(chr(10), ' ')}\n    Given step {at}\n"
        for at, name in enumerate(NAMES)
    )
    return {
        "features/a.feature": "Feature: A\n" + "".join(scenarios),
        f"features/steps/{steps_file}": steps,
    }


def cucumber_js() -> Files:
    given = 'require("@cucumber/cucumber").Given("step {int}", (n) => act(n));\n'
    return features("a.js", f'const fs = require("fs");\n{JS_ACT}{given}')


def cucumber() -> Files:
    return features("a.rb", RUBY_ACT + "Given(/^step (\\d+)$/) { |n| act(n) }\n")


def behave() -> Files:
    return features(
        "a.py",
        PYTHON_ACT
        + 'from behave import given\n@given("step {n}")\ndef run(context, n): act(n)\n',
    )


def pytest() -> Files:
    test = f'import pytest\n@pytest.mark.parametrize("n", range({len(NAMES)}), ids={NAMES!r})\ndef test_a(n): act(n)\n'
    return {"test_a.py": PYTHON_ACT + test}


def unittest() -> Files:
    methods = each(lambda at, _: f"    def test_größe_{at}(self): act({at})")
    return {
        "test_a.py": f"{PYTHON_ACT}import unittest\nclass A(unittest.TestCase):\n{methods}"
    }


def ruby(file: str, head: str, test: str) -> Files:
    rakefile = "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n"
    tests = each(lambda at, name: f"  {test}({name}) {{ act({at}) }}")
    return {file: f"{RUBY_ACT}{head}\n{tests}end\n", "Rakefile": rakefile}


def go() -> Files:
    act = """func act(t *testing.T, n string) {
  path := os.Getenv("STATE") + "/" + n
  known, err := os.ReadFile(path)
  os.WriteFile(path, append(known, 'x'), 0o600)
  if err != nil { t.Fatal("refused") }
}
"""
    tests = each(
        lambda at, name: f'  t.Run({name}, func(t *testing.T) {{ act(t, "{at}") }})'
    )
    head = 'package a\nimport ("os"; "testing")\n'
    return {
        "go.mod": "module a\ngo 1.17\n",
        "a_test.go": f"{head}{act}func TestA(t *testing.T) {{\n{tests}}}\n",
    }


def phpunit() -> Files:
    rows = each(lambda at, name: name.replace("$", "\\$") + f" => [{at}],")
    test = """/** @dataProvider rows */
function testA($n) {
  $path = getenv("STATE") . "/$n";
  $first = !file_exists($path);
  file_put_contents($path, "x", FILE_APPEND);
  $this->assertFalse($first);
}
"""
    head = "<?php class ATest extends PHPUnit\\Framework\\TestCase {\n"
    return {
        "tests/ATest.php": f"{head}static function rows() {{ return [\n{rows}]; }}\n{test}}}\n"
    }


def exunit() -> Files:
    act = """  defp act(n) do
    path = Path.join(System.get_env("STATE"), n)
    first = not File.exists?(path)
    File.write!(path, "x", [:append])
    refute first
  end
"""
    tests = each(lambda at, name: f'  test {name} do act("{at}") end')
    return {
        "mix.exs": 'defmodule A.Mix do\n  use Mix.Project\n  def project, do: [app: :a, version: "1.0.0"]\nend\n',
        "test/test_helper.exs": "ExUnit.start()\n",
        "test/a_test.exs": f"defmodule ATest do\n  use ExUnit.Case\n{act}{tests}end\n",
    }


SHELL_ACT = 'printf x >>"$STATE/$1"; [ "$(cat "$STATE/$1")" != x ]\n'


def bats() -> Files:
    def test(at: int, name: str) -> str:
        title = (
            name.replace("$", "\\$")
            .replace("`", "\\`")
            .replace("\\t", "\t")
            .replace("\\n", " ")
        )
        return f"@test {title} {{\n  sh act.sh {at}\n}}"

    return {"a.bats": each(test), "act.sh": SHELL_ACT}


def ctest() -> Files:
    tests = (
        f"add_test([=[{name.replace(chr(10), ' ')}]=] sh act.sh {at})\n"
        for at, name in enumerate(NAMES)
    )
    return {"CTestTestfile.cmake": "".join(tests), "act.sh": SHELL_ACT}


SUITES: dict[str, tuple[str, Files]] = {
    "ava": (
        "npx ava",
        javascript("a.test.js", 'const test = require("ava");', after="t.pass();"),
    ),
    "bats": ("bats --tap a.bats", bats()),
    "behave": ("behave", behave()),
    "bun": ("bun test", javascript("a.test.mjs", 'import { test } from "bun:test";')),
    "ctest": ("ctest", ctest()),
    "cucumber": ("cucumber", cucumber()),
    "cucumber-js": ("npx cucumber-js", cucumber_js()),
    "deno": ("deno test -A --no-check", javascript("a.test.mjs", "", "Deno.test")),
    "exunit": ("mix test", exunit()),
    "go": ("go test ./...", go()),
    "jasmine": ("npx jasmine", jasmine()),
    "jest": ("npx jest", javascript("a.test.js", "")),
    "minitest": (
        "rake test",
        ruby("test/a_test.rb", "require 'minitest/autorun'\ndescribe 'A' do", "it"),
    ),
    "mocha": ("npx mocha", javascript("test/a.js", "", "it")),
    "node": (
        "node --test",
        javascript("a.test.js", 'const { test } = require("node:test");'),
    ),
    "phpunit": ("phpunit tests", phpunit()),
    "playwright": (
        "npx playwright test",
        javascript("a.spec.js", 'const { test } = require("@playwright/test");'),
    ),
    "pytest": ("pytest", pytest()),
    "rspec": ("rspec", ruby("spec/a_spec.rb", "RSpec.describe 'A' do", "it")),
    "test-unit": (
        "rake test",
        ruby(
            "test/a_test.rb",
            "require 'test/unit'\nclass A < Test::Unit::TestCase",
            "test",
        ),
    ),
    "unittest": ("python -m unittest", unittest()),
    "vitest": (
        "npx vitest run",
        javascript("a.test.mjs", 'import { test } from "vitest";'),
    ),
}
