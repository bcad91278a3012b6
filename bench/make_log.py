"""Writes the GitHub Actions log of a monorepo's job, with stamps, groups and colour.

After the installs and a `cargo test` that passes, one step runs `go test -v`, `pytest
-v` with live logging and `jest --verbose`, each of which has three failures. Every
test is named, and most of the bytes are what the tested code logs.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import words

Lines = Iterator[str]

RUST, GO, PYTHON, JEST = 4000, 12_000, 16_000, 8000
TESTS = RUST + GO + PYTHON + JEST
HOME = "/home/runner/work/shop/shop"


def paint(code: str, text: object) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"


class Job:
    def __init__(self, scale: int) -> None:
        self.scale, self.rng = scale, Random(2)
        self.failed: list[str] = []
        self.logged = [words.chatter(self.rng) for _ in range(50_000)]

    def lines(self) -> Lines:
        yield "Current runner version: '2.331.0'"
        yield from ["##[group]Operating System", "Ubuntu", "24.04.3", "##[endgroup]"]
        yield from ["##[group]Run actions/checkout@v5", "with:", "  fetch-depth: 0"]
        yield from ["##[endgroup]", "[command]/usr/bin/git fetch --prune origin"]
        for number in range(2000 * self.scale):
            branch = words.phrase(number).replace("_", "-")
            yield f" * [new branch]      {branch} -> origin/{branch}"
        yield from step("sudo apt-get install -y $(cat packages.txt)", self.apt())
        yield from step("pip install -r requirements.txt", self.pip())
        yield from step("npm ci --loglevel http", self.npm())
        yield from step("cargo test --workspace", self.cargo())
        yield from step("make -k test", self.make())
        yield "##[error]Process completed with exit code 2."
        yield from ["Post job cleanup.", "[command]/usr/bin/git version"]
        yield "Cleaning up orphan processes"

    def packages(self, count: int) -> Iterator[tuple[str, str]]:
        for number in range(count * self.scale):
            version = ".".join(str(self.rng.randrange(20)) for _ in range(3))
            yield "-".join(words.module(number)), version

    def chatter(self, mean: float) -> list[str]:
        return self.rng.choices(self.logged, k=int(self.rng.expovariate(1 / mean)))

    def pick_failures(self, tests: int) -> set[int]:
        return set(self.rng.sample(range(tests), 3))

    def apt(self) -> Lines:
        for name, version in self.packages(800):
            yield f"Get:1 http://mirror.example/ubuntu noble/main amd64 lib{name} amd64 {version} [214 kB]"
            yield "\r".join(f"(Reading database ... {n}%" for n in range(5, 101, 5))
            yield f"Unpacking lib{name}:amd64 ({version}) ...\r"
            yield f"Setting up lib{name}:amd64 ({version}) ...\r"

    def pip(self) -> Lines:
        for name, version in self.packages(600):
            yield f"Collecting {name}=={version} (from -r requirements.txt (line 12))"
            yield f"  Downloading {name}-{version}-py3-none-any.whl (1.2 MB)"
            yield f"     {paint('90', '━' * 40)} {paint('32', '1.2/1.2 MB')} {paint('31', '88.1 MB/s')}"

    def npm(self) -> Lines:
        for name, version in self.packages(4000):
            url = f"https://packages.example/{name}/-/{name}-{version}.tgz"
            yield f"npm http fetch GET 200 {url} {self.rng.randrange(900)}ms (cache miss)"

    def cargo(self) -> Lines:
        for name, version in self.packages(900):
            yield f"{paint('1;32', '  Downloaded')} {name} v{version}"
            yield f"{paint('1;32', '   Compiling')} {name} v{version}"
        yield f"{paint('1;32', '    Finished')} `test` profile [unoptimized] target(s) in 4m 02s"
        for binary in range(RUST * self.scale // 100):
            name = "_".join(words.module(binary))
            yield f"{paint('1;32', '     Running')} tests/{name}.rs (target/debug/deps/{name}-8348ca7a80742723)"
            yield from ["", "running 100 tests"]
            for test in range(binary * 100, binary * 100 + 100):
                yield f"test {name}::{words.phrase(test)} ... {paint('32', 'ok')}"
            counts = "100 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out"
            yield from ["", f"test result: ok. {counts}; finished in 0.41s", ""]

    def make(self) -> Lines:
        for target, lines in enumerate([self.go(), self.pytest(), self.jest()]):
            yield from lines
            yield f"make: *** [Makefile:{target * 3 + 8}: test-{target}] Error 1"

    def go(self) -> Lines:
        yield "go test -v ./..."
        failing = self.pick_failures(GO * self.scale)
        for number in range(GO * self.scale // 50):
            area, file = words.module(number)
            package = f"example.com/shop/{area}/{file}"
            tests = range(number * 50, number * 50 + 50)
            for test in tests:
                name = "Test" + words.phrase(test).title().replace("_", "")
                yield f"=== RUN   {name}"
                for line in self.chatter(7.5):
                    yield f"    {file}_test.go:{test % 400}: {line}"
                if test in failing:
                    self.failed.append(f"{package}::{name}")
                    yield f"    {file}_test.go:88: context deadline exceeded"
                status = "FAIL" if test in failing else "PASS"
                yield f"--- {status}: {name} ({self.rng.expovariate(20):.2f}s)"
            passed = failing.isdisjoint(tests)
            yield "PASS" if passed else "FAIL"
            yield f"{'ok  ' if passed else 'FAIL'}\t{package}\t2.513s"
        yield "FAIL"

    def pytest(self) -> Lines:
        count = PYTHON * self.scale
        failing = self.pick_failures(count)
        yield "pytest -v --color=yes -o log_cli=true"
        yield paint("1", " test session starts ".center(80, "="))
        yield "platform linux -- Python 3.12.8, pytest-9.2.0, pluggy-1.7.0"
        yield from [f"rootdir: {HOME}", f"collecting ... collected {count} items", ""]
        for test in range(count):
            status = paint("31", "FAILED") if test in failing else paint("32", "PASSED")
            status += paint("32", f" [{100 * (test + 1) // count:3}%]")
            logged = self.chatter(9)
            yield f"{words.pytest_id(test)} {'' if logged else status}"
            if logged:
                yield paint("1", " live log call ".center(80, "-"))
                for line in logged:
                    level = paint("32", f"{self.rng.choice(words.LEVELS):8}")
                    yield f"{level} shop.core:service.py:{len(line)} {line}"
                yield status
        yield from ["", " FAILURES ".center(80, "=")]
        messages = {test: words.failure(test, self.rng) for test in sorted(failing)}
        for test, message in messages.items():
            file, *names = words.pytest_id(test).split("::")
            yield paint("1;31", f" {'.'.join(names)} ".center(100, "_"))
            yield from ["", ">       assert wait_for(order).state == 'paid'"]
            yield from (paint("1;31", f"E       {it}") for it in message.splitlines())
            yield from ["", f"{paint('1;31', file)}:88: Error"]
        yield paint("1;36", " short test summary info ".center(80, "="))
        for test, message in messages.items():
            self.failed.append(words.pytest_id(test))
            yield f"{paint('31', 'FAILED')} {self.failed[-1]} - {message.splitlines()[0]}"
        footer = f" 3 failed, {count - 3} passed in 912.44s (0:15:12) "
        yield paint("31", footer.center(80, "="))

    def jest(self) -> Lines:
        count = JEST * self.scale
        failing, failed_files = self.pick_failures(count), 0
        yield "npx jest --verbose --colors"
        for number in range(count // 20):
            area, name = words.module(number)
            file, tests = (
                f"src/{area}/{name}.test.ts",
                range(number * 20, number * 20 + 20),
            )
            for line in self.chatter(30):
                yield from [f"  {paint('2', 'console.log')}", f"    {line}", ""]
                yield from [
                    paint("2", f"      at log (src/{area}/{name}.ts:41:13)"),
                    "",
                ]
            failed = sorted(failing.intersection(tests))
            failed_files += bool(failed)
            badge = paint("7;1;31", " FAIL ") if failed else paint("7;1;32", " PASS ")
            yield from [f"{badge} {paint('1', file)}", f"  {area}"]
            titles = {test: words.phrase(test).replace("_", " ") for test in tests}
            for test, title in titles.items():
                mark = paint("31", "✕") if test in failed else paint("32", "✓")
                yield f"    {mark} {paint('2', f'{title} ({self.rng.randrange(1, 90)} ms)')}"
            for test in failed:
                self.failed.append(f"{file} > {area} {titles[test]}")
                yield from ["", paint("1;31", f"  ● {area} › {titles[test]}"), ""]
                yield '    thrown: "Exceeded timeout of 5000 ms for a test."'
                yield from ["", paint("2", f"      at Object.<anonymous> ({file}:9:3)")]
            yield ""
        files = count // 20
        yield f"Test Suites: {failed_files} failed, {files - failed_files} passed, {files} total"
        yield f"Tests:       3 failed, {count - 3} passed, {count} total"
        yield from ["Snapshots:   0 total", "Time:        311.2 s"]


def step(command: str, output: Iterable[str]) -> Lines:
    yield from [f"##[group]Run {command}", paint("36;1", command)]
    yield from ["shell: /usr/bin/bash -e {0}", "env:", "  CI: true", "##[endgroup]"]
    yield from output


def make(folder: Path, scale: int) -> dict[str, list[str]]:
    """Writes 45 MB for each unit of scale. Returns the failed tests' ids."""
    job = Job(scale)
    with (folder / "job.log").open("w", encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(job.lines()):
            seconds, ticks = divmod(number * 41_237, 10**7)
            clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            file.write(f"2026-01-05T{clock}.{ticks:07}Z {line}\n")
    return {"failed": sorted(job.failed)}
