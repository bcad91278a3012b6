"""What the benchmarks share: the binary, the peers, published packages and the docs."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
FIGURES = "<!-- figures -->"

Command = Sequence[str | Path]


def parser(description: str | None, page: str) -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = made.add_argument
    add("--binary", type=Path, help="measure this program instead of building one")
    work = cache / "flakehost-bench"
    add("--work", type=Path, default=work, help="default: %(default)s")
    add("--update-docs", action="store_true", help=f"put the figures in docs/{page}")
    made.set_defaults(page=ROOT / "docs" / page)
    return made


def publish(args: argparse.Namespace, text: str, marker: str = FIGURES) -> None:
    print(text)
    if args.update_docs:
        before, _, after = args.page.read_text().split(marker)
        args.page.write_text(f"{before}{marker}\n{text}\n{marker}{after}")


def binary(args: argparse.Namespace) -> Path:
    if args.binary:
        return Path(args.binary).resolve()
    cargo = "cargo build --release --locked -p flakehost --message-format json-render-diagnostics"
    built = subprocess.check_output(cargo.split(), cwd=ROOT, text=True)
    programs = (json.loads(line).get("executable") for line in built.splitlines())
    return Path(next(filter(None, programs)))


def install(work: Path, packages: list[str], python: str = sys.executable) -> Path:
    """The folder of programs of a virtual environment that has these packages."""
    venv = work.resolve() / f"venv-{packages[0].partition('=')[0]}"
    stamp = venv / "-".join(packages)
    if not stamp.exists():
        say(f"installing {', '.join(packages)} in {venv}")
        subprocess.run([python, "-m", "venv", "--clear", venv], check=True)
        pip: Command = [venv / "bin" / "pip", "install", "--disable-pip-version-check"]
        subprocess.run([*pip, "-q", *packages], check=True)
        stamp.touch()
    return venv / "bin"


def commit(folder: Path) -> None:
    """Makes a folder a git repository of one commit."""
    (folder / ".gitignore").write_text("__pycache__\n.*\n")
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for git in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Add"]):
        subprocess.run(["git", *git], cwd=folder, check=True)


@dataclass
class Package:
    """The source of a published package, as a git repository of one commit."""

    folder: Path
    programs: Path

    @classmethod
    def unpack(cls, work: Path, programs: Path, name: str, version: str) -> "Package":
        work = work.resolve()
        downloads = work / "downloads" / f"{name}-{version}"
        if not any(downloads.glob("*.tar.gz")):
            pip: Command = [programs / "pip", "download", "-q", "--no-deps"]
            wanted: Command = [
                "--no-binary",
                name,
                "-d",
                downloads,
                f"{name}=={version}",
            ]
            subprocess.run([*pip, "--disable-pip-version-check", *wanted], check=True)
        package = cls(work / "packages" / name, programs)
        shutil.rmtree(package.folder, ignore_errors=True)
        package.folder.mkdir(parents=True)
        tar: Command = ["tar", "-xzf", next(downloads.glob("*.tar.gz"))]
        subprocess.run([*tar, "--strip-components=1"], cwd=package.folder, check=True)
        commit(package.folder)
        return package

    def run(
        self, *command: str | Path, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        env = {"PATH": f"{self.programs}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )


def table(heads: list[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in [heads, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]])


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(
        r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else ""
    )
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Measured on {platform.system()} with {os.cpu_count()} cores of "
        f"{model[1] if model else platform.machine()}, {memory:.0f} GiB and Python {platform.python_version()}."
    )


def say(text: str) -> None:
    print(text, file=sys.stderr)


def fail(text: str) -> NoReturn:
    say(text)
    sys.exit(2)
