#!/usr/bin/env python3
"""with-npm-registry.py FOLDER COMMAND...: runs a command for which npm knows only the packages in a folder.

They are served on the loopback, so that npm chooses among the optional dependencies as it does for a user.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

replies: dict[str, bytes] = {}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = replies.get(unquote(self.path[1:]))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the command's output."""


def publish(package: Path, address: str) -> None:
    with tarfile.open(package) as archive:
        file = archive.extractfile("package/package.json")
        if file is None:
            sys.exit(f"{package} is not an npm package")
        manifest = json.load(file)
    name, version = manifest["name"], manifest["version"]
    manifest["dist"] = {"tarball": address + package.name}
    listing = {
        "name": name,
        "dist-tags": {"latest": version},
        "versions": {version: manifest},
    }
    replies[name] = json.dumps(listing).encode()
    replies[package.name] = package.read_bytes()


def main(folder: str, *command: str) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    address = f"http://127.0.0.1:{server.server_port}/"
    for package in Path(folder).glob("*.tgz"):
        publish(package, address)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as cache:
        settings = {"registry": address, "noproxy": "127.0.0.1", "cache": cache}
        settings |= dict.fromkeys(["audit", "fund", "update_notifier"], "false")
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().startswith("npm_config_")
        }
        return subprocess.call(
            command,
            env=env | {f"npm_config_{key}": value for key, value in settings.items()},
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
