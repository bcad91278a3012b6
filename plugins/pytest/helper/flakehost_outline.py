"""Splits a Python file into what runs on import and what runs on a call.

A unit is a function or method, with all that is nested in it. The outline is the rest:
constants, classes, imports, signatures, decorators and docstrings.
"""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_right
from collections import Counter
from typing import Any, Iterable, Iterator  # noqa: UP035

DEFS = (ast.FunctionDef, ast.AsyncFunctionDef)
BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.BoolOp, ast.While, ast.With, ast.For)
LITERALS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
SLOTS = (ast.Name, ast.Attribute)
# The fields that may hold nodes, but for operators and `Load` or `Store`.
FIELDS = {
    kind: [name for name in kind._fields if name not in ("ctx", "op", "ops", "attr")]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
    if kind not in (ast.Name, ast.Constant)
}
CONTAINERS = {"list", "dict", "set", "deque", "defaultdict", "OrderedDict", "Counter"}
CONSTRUCTORS = {"__init__", "__post_init__"}
# Once these have stored a value, Python finds it without calling them.
BYPASSED = {"__get__", "__getattr__", "__missing__"}

# `functools.lru_cache`, `SimpleLazyObject`
CACHING = re.compile(r"cache|memo|lazy|once|reify|singleton|defaultdict", re.IGNORECASE)
# `registry.setdefault`, `store.put`
STORING = re.compile(
    r"(set|add|put|store|save|register|get_or)(_\w+)?|setdefault|append(left)?|extend"
    r"|insert|update|__set(item|attr)__"
)
# Decorators that call their function every time: `pytest.mark.slow`, `size.setter`
PLAIN = re.compile(
    r"(^|\.)(property|[sg]etter|deleter|(static|class|abstract)method|overload|override"
    r"|final|wraps|(async)?contextmanager|fixture|mark\.\w+|patch(\.\w+)?|skip\w*)$"
)


class Nodes:
    """The nodes of some trees by their type, so that one walk serves every question."""

    def __init__(self, roots: Iterable[ast.AST]) -> None:
        self.by_type: dict[type, list[Any]] = {}
        self.add(roots)

    def add(self, roots: Iterable[ast.AST]) -> None:
        by_type, queue = self.by_type, list(roots)
        for node in queue:
            kind = type(node)
            if kind in by_type:
                by_type[kind].append(node)
            else:
                by_type[kind] = [node]
            for field in FIELDS.get(kind, ()):
                child = getattr(node, field, None)
                if type(child) is list:
                    queue += child
                elif child is not None:
                    queue.append(child)

    def join(self, other: Nodes) -> None:
        for kind, nodes in other.by_type.items():
            self.by_type.setdefault(kind, []).extend(nodes)

    def of(self, *kinds: type) -> list[Any]:
        return [node for kind in kinds for node in self.by_type.get(kind, ())]

    def has(self, *kinds: type) -> bool:
        return not self.by_type.keys().isdisjoint(kinds)


def dotted(node: ast.AST) -> str:
    """`a.b.c` for `a.b[0].c()`. It starts with a dot unless its root is a name."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Subscript):
        return dotted(node.value)
    if isinstance(node, ast.Call):
        return dotted(node.func)
    return node.id if isinstance(node, ast.Name) else ""


def is_fresh(value: ast.AST | None) -> bool:
    """Whether an expression makes a new container."""
    is_call = isinstance(value, ast.Call) and dotted(value).split(".")[-1] in CONTAINERS
    return is_call or isinstance(value, LITERALS)


def fresh_targets(nodes: Nodes) -> set[str]:
    """The names and attributes that are only ever given a new container."""
    given = [
        dotted(target)
        for node in nodes.of(ast.Assign, ast.AnnAssign)
        if is_fresh(node.value)
        for target in getattr(node, "targets", None) or [node.target]
        if is_slot(target)
    ]
    if not given:
        return set()
    fresh = Counter(given)
    fresh.subtract(dotted(node) for node in nodes.of(*SLOTS) if is_stored(node))
    fresh.subtract(node.arg for node in nodes.of(ast.arg))
    return {name for name, balance in fresh.items() if balance == 0}


def is_slot(node: ast.AST) -> bool:
    return isinstance(node, SLOTS)


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))


def holders(nodes: Nodes) -> Iterator[str]:
    """The objects that these nodes store something in."""
    for node in nodes.of(ast.Attribute, ast.Subscript):
        if is_stored(node):
            yield dotted(node.value)
    for node in nodes.of(ast.Call):
        holder, _, method = dotted(node).rpartition(".")
        if method in ("setattr", "__setattr__") and len(node.args) == 3:
            yield dotted(node.args[0])
        elif isinstance(node.func, ast.Attribute) and STORING.fullmatch(method):
            yield holder


class Part:
    """A unit, or the outline."""

    def __init__(self) -> None:
        self.trees: list[ast.AST] = []
        # What it reads, calls, or imports under another name.
        self.names: set[str] = set()
        # What it may import, each with the number of its leading dots.
        self.imported: list[tuple[str, int]] = []

    def add(self, trees: Iterable[ast.AST], nodes: Nodes) -> None:
        self.trees += trees
        self.names.update([node.id for node in nodes.of(ast.Name)])
        attributes = {node.attr for node in nodes.of(ast.Attribute)}
        self.names |= attributes
        for node in nodes.of(ast.Import, ast.ImportFrom):
            self.names.update(alias.name for alias in node.names if alias.asname)
            base, level = getattr(node, "module", "") or "", getattr(node, "level", 0)
            inner = [f"{base}.{alias.name}".lstrip(".") for alias in node.names]
            outer = [base] if isinstance(node, ast.ImportFrom) else []
            self.imported += [(name, level) for name in outer + inner]
        for node in nodes.of(ast.Call) if "__import__" in self.names else ():
            if dotted(node) == "__import__":
                name = getattr(node.args[0], "value", None) if node.args else None
                self.imported.append((name if isinstance(name, str) else "*", 0))
        for node in nodes.of(ast.Subscript) if "modules" in attributes else ():
            if dotted(node) == "sys.modules":
                is_own = "__name__" in ast.dump(node.slice) or is_stored(node)
                self.imported += [] if is_own else [("*", 0)]
        if "__subclasses__" in attributes:
            self.imported.append(("*", 0))

    def dump(self) -> list[str]:
        return [ast.dump(tree) for tree in self.trees]

    def strings(self) -> list[str]:
        values = (node.value for node in Nodes(self.trees).of(ast.Constant))
        return [value for value in values if isinstance(value, str)]

    def imports(self, package: str) -> set[str]:
        """The modules that it may import, in full. `*` is any of them."""
        return {absolute(name, package, level) for name, level in self.imported}


def absolute(name: str, package: str, level: int) -> str:
    """The full name of a relative import."""
    base = package.rsplit(".", level - 1)[0] if level else ""
    return ".".join(filter(None, [base, name]))


class Source:
    """A parsed file."""

    def __init__(self, text: str | bytes) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
        self.units: dict[str, Part] = {}
        self.spans: list[tuple[int, int, str]] = []
        # By a function's first line: how it keeps a result for later callers.
        self.keepers: dict[int, str] = {}
        # The first lines of the functions that store in a global or in their class.
        self.registrars: set[int] = set()
        functions: list[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]] = []
        self.find_functions(tree, "", functions)
        self.globals = top_names(tree)
        bodies = [self.take_body(name, function) for name, function in functions]
        self.outline, everything = Part(), Nodes([tree])
        self.outline.add([tree], everything)
        self.cached_names = cached_names(everything)
        for body in bodies:
            everything.join(body)
        self.own = {name for name in fresh_targets(everything) if "." in name}
        for (_, function), whole in zip(functions, bodies):
            whole.add([function])
            for inner in whole.of(*DEFS):
                inside = whole if inner is function else Nodes([inner])
                kind = self.keeping(inner, inside)
                if kind:
                    self.keepers[first_line(inner)] = kind

    def find_functions(
        self,
        node: ast.AST,
        prefix: str,
        found: list[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]],
    ) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, DEFS):
                found.append((prefix + child.name, child))
            elif isinstance(child, ast.ClassDef):
                self.find_functions(child, f"{prefix}{child.name}.", found)
            elif not isinstance(child, ast.expr):
                self.find_functions(child, prefix, found)

    def take_body(
        self, name: str, node: ast.FunctionDef | ast.AsyncFunctionDef
    ) -> Nodes:
        """Moves a function's body out of the outline, into its unit, and returns it."""
        self.spans.append((first_line(node), node.end_lineno or node.lineno, name))
        kept = int(ast.get_docstring(node, clean=False) is not None)
        body = Nodes(node.body[kept:])
        self.units.setdefault(name, Part()).add(node.body[kept:], body)
        # Whether it is a generator shows without a call.
        node.body[kept:] = [ast.Pass()] * body.has(ast.Yield, ast.YieldFrom)
        return body

    def keeping(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, inside: Nodes
    ) -> str | None:
        """Who may use what a call of this function worked out, without running that.

        `module`: whoever imports the file. `name`: whoever names the function.
        `call`: whoever calls it. `self`: whoever calls it on an older object.
        """
        decorators = [dotted(decorator) for decorator in node.decorator_list]
        stores, local = set(holders(inside)), set()
        if stores:
            stores -= {name for name in fresh_targets(inside) if "." not in name}
            local = {n.id for n in inside.of(ast.Name) if is_stored(n)}
            local.update(n.arg for n in inside.of(ast.arg))
        roots = {name.split(".")[0] for name in stores}
        shared = (roots & self.globals) - local
        if shared or roots & {"cls", "mcs"}:
            self.registrars.add(first_line(node))
        if (
            any(map(CACHING.search, decorators))
            or inside.has(ast.Global)
            or shared
            or (stores and node.name in BYPASSED)
        ):
            return "module"
        if not all(map(PLAIN.search, decorators)):
            return "name"
        own = {name for name in stores if name in self.own or name == "self"}
        if any(map(CACHING.search, map(dotted, inside.of(ast.Call)))):
            return "call"
        if not inside.has(*BRANCHES):
            return None
        if stores - own or inside.has(ast.Nonlocal):
            return "call"
        return "self" if own and node.name not in CONSTRUCTORS else None

    def unit_at(self, line: int) -> str | None:
        at = bisect_right(self.spans, (line + 1,)) - 1
        return self.spans[at][2] if at >= 0 and line <= self.spans[at][1] else None

    def drop_trees(self) -> None:
        """Only comparing needs them, and each garbage collection would walk them all."""
        for part in (self.outline, *self.units.values()):
            part.trees = []

    def effects(self) -> list[str]:
        """The outline's statements that can reach beyond the module's own names."""
        found = []
        for node in ast.walk(self.outline.trees[0]):
            if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
                found.append(ast.dump(node))
            elif isinstance(node, (ast.Assign, ast.AugAssign, ast.Delete)):
                targets = (inner for inner in ast.walk(node) if is_stored(inner))
                if any(isinstance(t, (ast.Attribute, ast.Subscript)) for t in targets):
                    found.append(ast.dump(node))
        return found

    def writes_globals(self, unit: str) -> bool:
        lines = (line for line, kind in self.keepers.items() if kind == "module")
        return any(self.unit_at(line) == unit for line in lines)


def cached_names(outline: Nodes) -> set[str]:
    """The functions that an outline hands to a cache, as in `cache(load)`."""
    return {
        dotted(argument).split(".")[-1]
        for call in outline.of(ast.Call)
        if CACHING.search(dotted(call))
        for argument in call.args + [keyword.value for keyword in call.keywords]
        if is_slot(argument)
    }


def first_line(node: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return min([node.lineno] + [decorator.lineno for decorator in node.decorator_list])


def top_names(node: ast.AST) -> set[str]:
    """The names that a module binds other than by importing."""
    found: set[str] = set()
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (*DEFS, ast.ClassDef)):
            found.add(child.name)
        elif isinstance(child, ast.Name) and is_stored(child):
            found.add(child.id)
        else:
            found |= top_names(child)
    return found
