#!/usr/bin/env python3
"""Compare the replies recorded by the GitHub stand-in with GitHub's OpenAPI description.

FLAKEHOST_REPLIES=DIR cargo test -p flakehost --test cli github
scripts/check-replies.py OPENAPI.json DIR
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator  # type: ignore[import-untyped, unused-ignore]

Json = Any

# Any operation can answer so, but the description seldom lists it.
GENERAL_STATUSES = {301, 307, 400, 401, 403, 404, 410}
# A description that is cut down to Actions and issues lacks this operation.
OPTIONAL_PATH = re.compile(r"/repos/[^/]+/[^/]+/contents/.+")


def with_nulls(node: Json) -> Json:
    """Turn OpenAPI's `nullable` into JSON Schema."""
    if isinstance(node, list):
        return [with_nulls(item) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {key: with_nulls(value) for key, value in node.items()}
    return (
        {"anyOf": [{"type": "null"}, plain]} if node.get("nullable") is True else plain
    )


def resolved(spec: Json, node: Json) -> Json:
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return spec["components"][kind][name]


def operation_of(spec: Json, method: str, path: str) -> Json:
    for template in sorted(spec["paths"], key=lambda template: template.count("{")):
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return spec["paths"][template].get(method.lower())
    return None


def mismatches(spec: Json, holder: Json, value: Json) -> Iterator[str]:
    schema = (
        resolved(spec, holder)
        .get("content", {})
        .get("application/json", {})
        .get("schema")
    )
    if schema is not None:
        validator = Draft4Validator(
            {"allOf": [schema], "components": spec["components"]}
        )
        for error in validator.iter_errors(value):
            yield f"{error.json_path}: {(error.context or [error])[-1].message[:200]}"


def problems(spec: Json, exchange: Json) -> Iterator[str]:
    path = re.sub(r"^/repositories/\d+", "/repos/owner/repo", exchange["path"])
    operation = operation_of(spec, exchange["method"], path)
    if operation is None:
        if not OPTIONAL_PATH.fullmatch(path):
            yield "no such operation"
        return
    parameters = {
        resolved(spec, parameter)["name"]
        for parameter in operation.get("parameters", [])
    }
    for name in exchange["query"].keys() - parameters:
        yield f"unknown parameter {name}"
    yield from mismatches(spec, operation.get("requestBody", {}), exchange["request"])
    response = operation["responses"].get(str(exchange["status"]))
    if response is not None:
        yield from mismatches(spec, response, exchange["body"])
    elif exchange["status"] not in GENERAL_STATUSES:
        yield f"unknown status {exchange['status']}"


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    spec = with_nulls(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    files = Path(sys.argv[2]).glob("*.jsonl")
    lines = {line for file in files for line in file.read_bytes().splitlines()}
    found = {
        f"{exchange['method']} {re.sub(r'[0-9]+', 'N', exchange['path'])}: {problem}"
        for exchange in map(json.loads, lines)
        for problem in problems(spec, exchange)
    }
    print(
        *sorted(found), f"{len(lines)} replies checked, {len(found)} problems", sep="\n"
    )
    return 1 if found or not lines else 0


if __name__ == "__main__":
    sys.exit(main())
