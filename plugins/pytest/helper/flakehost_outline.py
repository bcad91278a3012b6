"""Splits a Python file into what runs on import and what runs on a call.

A unit is a function or method, with all that is nested in it. The outline is the rest:
constants, classes, imports, signatures, decorators and docstrings.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections import Counter
from typing import Iterable, Iterator  # noqa: UP035

DEFS = (ast.FunctionDef, ast.AsyncFunctionDef)
BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.BoolOp, ast.While, ast.With, ast.For)
LITERALS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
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


def fresh_targets(nodes: Iterable[ast.AST]) -> set[str]:
    """The names and attributes that are only ever given a new container."""
    fresh: Counter[str] = Counter()
    for node in nodes:
        if isinstance(node, ast.Assign) and is_fresh(node.value):
            fresh.update(dotted(target) for target in node.targets if is_slot(target))
        elif isinstance(node, ast.AnnAssign) and is_fresh(node.value):
            fresh[dotted(node.target)] += is_slot(node.target)
        elif is_slot(node) and is_stored(node):
            fresh[dotted(node)] -= 1
        elif isinstance(node, ast.arg):
            fresh[node.arg] -= 1
    return {name for name, balance in fresh.items() if balance == 0}


def is_slot(node: ast.AST) -> bool:
    return isinstance(node, (ast.Name, ast.Attribute))


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))


def holders(node: ast.AST) -> Iterator[str]:
    """The object that this node stores something in, if it does."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and is_stored(node):
        yield dotted(node.value)
    elif isinstance(node, ast.Call):
        holder, _, method = dotted(node).rpartition(".")
        if method in ("setattr", "__setattr__") and len(node.args) == 3:
            yield dotted(node.args[0])
        elif isinstance(node.func, ast.Attribute) and STORING.fullmatch(method):
            yield holder


class Part:
    """A unit, or the outline."""

    def __init__(self) -> None:
        self.nodes: list[ast.AST] = []

    def walk(self) -> Iterator[ast.AST]:
        return (inner for node in self.nodes for inner in ast.walk(node))

    def dump(self) -> list[str]:
        return [ast.dump(node) for node in self.nodes]

    def names(self) -> set[str]:
        """What it reads, calls, or imports under another name."""
        found = set()
        for node in self.walk():
            if isinstance(node, ast.Name):
                found.add(node.id)
            elif isinstance(node, ast.Attribute):
                found.add(node.attr)
            elif isinstance(node, ast.alias) and node.asname:
                found.add(node.name)
        return found

    def strings(self) -> list[str]:
        values = (node.value for node in self.walk() if isinstance(node, ast.Constant))
        return [value for value in values if isinstance(value, str)]

    def imports(self, package: str) -> set[str]:
        """The modules that it may import, in full. `*` is any of them."""
        found: set[str] = set()
        for node in self.walk():
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = absolute(node.module or "", package, node.level)
                found.add(base)
                found.update(f"{base}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Call) and dotted(node) == "__import__":
                name = getattr(node.args[0], "value", None) if node.args else None
                found.add(name if isinstance(name, str) else "*")
            elif isinstance(node, ast.Subscript) and dotted(node) == "sys.modules":
                is_own = "__name__" in ast.dump(node.slice) or is_stored(node)
                found.update(() if is_own else ["*"])
            elif isinstance(node, ast.Attribute) and node.attr == "__subclasses__":
                found.add("*")
        return found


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
        self.own = {name for name in fresh_targets(ast.walk(tree)) if "." in name}
        functions: list[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]] = []
        self.find_functions(tree, "", functions)
        self.globals = top_names(tree)
        for name, function in functions:
            self.take_body(name, function)
        self.outline = Part()
        self.outline.nodes.append(tree)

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
    ) -> None:
        """Moves a function's body out of the outline, into its unit."""
        inside = list(ast.walk(node))
        last = max(getattr(inner, "lineno", 0) for inner in inside)
        self.spans.append((first_line(node), last, name))
        for inner in inside:
            kind = self.keeping(inner) if isinstance(inner, DEFS) else None
            if kind and isinstance(inner, DEFS):
                self.keepers[first_line(inner)] = kind
        kept = int(ast.get_docstring(node) is not None)
        self.units.setdefault(name, Part()).nodes.extend(node.body[kept:])
        # Whether it is a generator shows without a call.
        yields = any(isinstance(inner, (ast.Yield, ast.YieldFrom)) for inner in inside)
        node.body[kept:] = [ast.Pass()] * yields

    def keeping(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> str | None:
        """Who may use what a call of this function worked out, without running that.

        `module`: whoever imports the file. `name`: whoever names the function.
        `call`: whoever calls it. `self`: whoever calls it on an older object.
        """
        inside = list(ast.walk(node))
        decorators = [dotted(decorator) for decorator in node.decorator_list]
        fresh = {name for name in fresh_targets(inside) if "." not in name}
        local = {n.id for n in inside if isinstance(n, ast.Name) and is_stored(n)}
        local.update(n.arg for n in inside if isinstance(n, ast.arg))
        stores = {name for n in inside for name in holders(n)} - fresh
        roots = {name.split(".")[0] for name in stores}
        if roots & ((self.globals - local) | {"cls", "mcs"}):
            self.registrars.add(first_line(node))
        if (
            any(map(CACHING.search, decorators))
            or any(isinstance(n, ast.Global) for n in inside)
            or roots & (self.globals - local)
            or (stores and node.name in BYPASSED)
        ):
            return "module"
        if not all(map(PLAIN.search, decorators)):
            return "name"
        own = stores & (self.own | {"self"})
        calls = (dotted(n) for n in inside if isinstance(n, ast.Call))
        if any(map(CACHING.search, calls)):
            return "call"
        if not any(isinstance(n, BRANCHES) for n in inside):
            return None
        if stores - own or any(isinstance(n, ast.Nonlocal) for n in inside):
            return "call"
        return "self" if own and node.name not in CONSTRUCTORS else None

    def unit_at(self, line: int) -> str | None:
        return next(
            (name for low, high, name in self.spans if low <= line <= high), None
        )

    def cached_names(self) -> set[str]:
        """The functions that the outline hands to a cache, as in `cache(load)`."""
        calls = [node for node in self.outline.walk() if isinstance(node, ast.Call)]
        return {
            dotted(argument).split(".")[-1]
            for call in calls
            if CACHING.search(dotted(call))
            for argument in call.args + [keyword.value for keyword in call.keywords]
            if is_slot(argument)
        }

    def effects(self) -> list[str]:
        """The outline's statements that can reach beyond the module's own names."""
        found = []
        for node in self.outline.walk():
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
