"""Small edits to Python source, of the kinds that break tests."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from random import Random

SWAPPED: dict[type[ast.operator], ast.operator] = {
    ast.Add: ast.Sub(),
    ast.Sub: ast.Add(),
    ast.Mult: ast.Add(),
}


@dataclass
class Edit:
    file: Path
    kind: str
    node: ast.expr
    replacement: str

    def applied(self, source: bytes) -> bytes:
        lines, node = source.splitlines(keepends=True), self.node
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: (node.end_lineno or 1) - 1]))
        end += node.end_col_offset or 0
        return source[:start] + f"({self.replacement})".encode() + source[end:]

    def __str__(self) -> str:
        return f"{self.file.name}:{self.node.lineno}, {self.kind}"


def within(file: Path, node: ast.AST, in_function: bool) -> Iterator[Edit]:
    if isinstance(node, ast.JoinedStr) or is_docstring(node):
        return
    if isinstance(node, (ast.If, ast.IfExp)):
        yield Edit(file, "condition", node.test, f"not ({ast.unparse(node.test)})")
    elif isinstance(node, ast.Return) and node.value:
        yield Edit(file, "result", node.value, "None")
    elif isinstance(node, ast.BinOp) and type(node.op) in SWAPPED:
        swapped = ast.BinOp(node.left, SWAPPED[type(node.op)], node.right)
        yield Edit(file, "operator", node, ast.unparse(swapped))
    elif isinstance(node, ast.Constant) and isinstance(node.value, (int, str)):
        value = node.value
        other = value + "x" if isinstance(value, str) else value + 1
        kind = "constant" if in_function else "constant read on import"
        yield Edit(
            file, kind, node, repr(not value if isinstance(value, bool) else other)
        )
    body = (
        node.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else []
    )
    for child in ast.iter_child_nodes(node):
        yield from within(file, child, in_function or child in body)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def shuffled(files: list[Path], rng: Random) -> list[Edit]:
    """Every edit of these files, in random order, with the kinds taking turns."""
    kinds: dict[str, list[Edit]] = {}
    for file in sorted(files):
        for edit in within(file, ast.parse(file.read_bytes()), in_function=False):
            kinds.setdefault(edit.kind, []).append(edit)
    for edits in kinds.values():
        rng.shuffle(edits)
    return [edit for turn in zip_longest(*kinds.values()) for edit in turn if edit]
