"""Makes a virtual environment that sees the packages of the Python that runs this, and takes every install itself.

An environment within the checkout gets its overlay at the same place in the worktree. One outside gets an overlay, first
on PATH, when a setup could install into it or when it leads to the checkout.
"""

import glob
import os
import re
import shlex
import site
import subprocess
import sys
import sysconfig

HELPERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "python")
sys.path.insert(0, HELPERS)

import flakehost_imports as imports

BIN = "Scripts" if os.name == "nt" else "bin"
# `#!/usr/bin/python3`, or the two lines by which pip starts a Python with a long path
PYTHON_SCRIPT = re.compile(
    rb"#!/bin/sh\n'''exec' [^\n]*\n' '''\n|#![^\n]*python[0-9.]*\n"
)


def package_folders() -> "list[str]":
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in user + site.getsitepackages() if os.path.isdir(folder)]


def leads_to_checkout() -> bool:
    """Whether a package of this environment was installed from the checkout."""
    patterns = ["*.pth", "*.egg-link", "*.dist-info/direct_url.json"]
    paths = [
        path
        for folder in package_folders()
        for it in patterns
        for path in glob.glob(f"{glob.escape(folder)}/{it}")
    ]
    checkout = re.compile(
        re.escape(imports.CHECKOUT.replace(" ", "%20")) + r"(?![\w.-])"
    )
    for path in paths:
        with open(path, encoding="utf-8", errors="replace") as file:
            if checkout.search(file.read().replace(" ", "%20")):
                return True
    return False


def write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def add_programs(overlay: str, python: str) -> None:
    """Copies the scripts that start this Python, to start the overlay's. A virtual environment's other programs are linked."""
    start = f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n".encode()
    for path in glob.glob(
        os.path.join(glob.escape(sysconfig.get_path("scripts")), "*")
    ):
        copy = os.path.join(overlay, BIN, os.path.basename(path))
        if (
            os.path.lexists(copy)
            or not os.path.isfile(path)
            or not os.access(path, os.R_OK | os.X_OK)
        ):
            continue
        with open(path, "rb") as file:
            head = file.read(4096)
            first = PYTHON_SCRIPT.match(head)
            if first:
                write(copy, start + head[first.end() :] + file.read())
                os.chmod(copy, 0o755)
            elif sys.prefix != sys.base_prefix and os.name != "nt":
                os.symlink(path, copy)


def make(overlay: str) -> None:
    import venv

    venv.EnvBuilder(symlinks=os.name != "nt").create(overlay)
    write(os.path.join(overlay, ".gitignore"), b"*\n")
    python = os.path.join(overlay, BIN, "python")
    ask = [python, "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = subprocess.check_output(ask, text=True).strip()
    start = f"sys.path.append({HELPERS!a}); import flakehost_imports; sys.path.pop(); flakehost_imports.start()"
    lines = [
        f"import site; site.addsitedir({folder!a})" for folder in package_folders()
    ] + [f"import sys; {start}"]
    # The name sorts last, so that what the setup installs comes first.
    write(os.path.join(packages, "~flakehost.pth"), "\n".join(lines).encode())
    add_programs(overlay, python)


def main() -> None:
    is_installed, prefix = leads_to_checkout(), os.path.abspath(sys.prefix)
    if imports.is_inside(prefix, imports.CHECKOUT) and prefix != imports.CHECKOUT:
        overlay = imports.WORKTREE + prefix[len(imports.CHECKOUT) :]
    elif is_installed or "--has-setup" in sys.argv:
        overlay = imports.OVERLAY
    else:
        return
    if is_installed and "--runs-python" in sys.argv:
        reason = (
            f"the project is installed in {prefix} from the checkout, and the command keeps flakehost from redirecting "
            "its imports. Start the tests without `-I`, `-E` or a PYTHONPATH of their own"
        )
        write(imports.NOT_LOADED, reason.encode())
    if not os.path.exists(overlay) and "--not-on-path" not in sys.argv:
        make(overlay)


main()
