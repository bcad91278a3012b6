"""Reads and writes, one level deep, each kind of object that can hold state.

Nothing is copied deeply, and an object's own methods are avoided: reading a lazy proxy
must not wake it. No module is imported that the tests might find newly loaded.
"""

from __future__ import annotations

import os
import sys
import threading
from collections import OrderedDict, deque
from contextlib import suppress
from itertools import count, islice
from operator import is_
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, Callable, Iterator  # noqa: UP035

ABSENT: Any = object()
PLAIN = {type(None), bool, int, float, complex, str, bytes}
# Classes that are values, and whose repr is safe to call.
VALUE_MODULES = {"datetime", "decimal", "fractions", "pathlib", "uuid", "zoneinfo"}
LARGEST = 100_000
SHOWN_ITEMS = 20
SHOWN_DEPTH = 3
SHOWN_LENGTH = 10_000
# What Python and the runners note on modules, classes and loggers for themselves.
BOOKKEEPING = {
    "__abstractmethods__",
    "__annotations__",
    "__builtins__",
    "__dict__",
    "__loader__",
    "__slotnames__",
    "__spec__",
    "__weakref__",
    "_abc_impl",
    "_classSetupFailed",
    "_class_cleanups",
    "_pytest_diamond_inheritance_warning_shown",
    "pytestmark",
    "tearDown_exceptions",
}


def is_a(value: object, module: str, name: str) -> bool:
    """Whether the value is of this class, which is not imported just to ask."""
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return isinstance(kind, type) and issubclass(type(value), kind)


def is_same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) is tuple:
        return len(one) == len(other) and (
            all(map(is_, one, other)) or all(map(is_same, one, other))
        )
    return type(one) in PLAIN and bool(one == other)


def show(value: Any, depth: int = SHOWN_DEPTH) -> str:
    kind = type(value)
    if kind in PLAIN or str(kind.__module__).partition(".")[0] in VALUE_MODULES:
        return repr(value)[:SHOWN_LENGTH]
    if issubclass(kind, (type, FunctionType)):
        return f"<{'function' if kind is FunctionType else 'class'} {value.__name__}>"
    if is_a(value, "enum", "Enum"):
        return f"{kind.__name__}.{value._name_}"
    if depth and issubclass(kind, dict):
        pairs = islice(dict.items(value), SHOWN_ITEMS)
        shown = (f"{show(key, 1)}: {show(item, depth - 1)}" for key, item in pairs)
        return "{" + ", ".join(shown) + "}"
    if depth and kind in (list, tuple, set, frozenset):
        items = [show(item, depth - 1) for item in islice(value, SHOWN_ITEMS)]
        if kind in (set, frozenset):
            return "{" + ", ".join(sorted(items)) + "}" if items else "set()"
        return ("[{}]" if kind is list else "({})").format(", ".join(items))
    return f"<{kind.__name__}>"


class Holder:
    """Some slots, each with a value."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def read(self) -> dict[Any, Any]:
        raise NotImplementedError

    def write(self, slot: Any, value: Any) -> None:
        raise NotImplementedError

    def suffix(self, slot: Any) -> str:
        """What follows the holder's name to name a slot."""
        return f".{slot}"

    def show(self, value: Any) -> str | None:
        return show(value)


class Attributes(Holder):
    """Those of a module, an instance or a function."""

    def attributes(self) -> dict[Any, Any]:
        is_local = issubclass(type(self.target), threading.local)
        base: Any = threading.local if is_local else object
        attributes: dict[Any, Any] = base.__getattribute__(self.target, "__dict__")
        return attributes

    def read(self) -> dict[Any, Any]:
        return dict(self.attributes())

    def write(self, slot: Any, value: Any) -> None:
        if value is ABSENT:
            del self.attributes()[slot]
        else:
            self.attributes()[slot] = value


class ClassAttributes(Holder):
    def read(self) -> dict[Any, Any]:
        return dict(type.__getattribute__(self.target, "__dict__"))

    def write(self, slot: Any, value: Any) -> None:
        if value is ABSENT:
            type.__delattr__(self.target, slot)
        else:
            type.__setattr__(self.target, slot, value)


class Slots(Holder):
    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.members = {
            name: member
            for base in type(target).__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if type(member) is MemberDescriptorType
        }

    def read(self) -> dict[Any, Any]:
        values = {}
        for name, member in self.members.items():
            with suppress(AttributeError):
                values[name] = member.__get__(self.target)
        return values

    def write(self, slot: Any, value: Any) -> None:
        if value is ABSENT:
            self.members[slot].__delete__(self.target)
        else:
            self.members[slot].__set__(self.target, value)


class Closure(Holder):
    """The variables that a function keeps between calls, and its default arguments."""

    def cells(self) -> dict[str, Any]:
        return dict(
            zip(self.target.__code__.co_freevars, self.target.__closure__ or ())
        )

    def read(self) -> dict[Any, Any]:
        code, defaults = self.target.__code__, self.target.__defaults__ or ()
        parameters = code.co_varnames[: code.co_argcount]
        values = dict(zip(reversed(parameters), reversed(defaults)))
        values.update(self.target.__kwdefaults__ or {})
        for name, cell in self.cells().items():
            with suppress(ValueError):
                values[name] = cell.cell_contents
        return values

    def write(self, slot: Any, value: Any) -> None:
        if value is ABSENT:
            del self.cells()[slot].cell_contents
        else:
            self.cells()[slot].cell_contents = value

    def suffix(self, slot: Any) -> str:
        return f".<locals>.{slot}"


class Items(Holder):
    def read(self) -> dict[Any, Any]:
        target = self.target
        return target.copy() if type(target) is dict else dict(dict.items(target))

    def write(self, slot: Any, value: Any) -> None:
        base: Any = OrderedDict if issubclass(type(self.target), OrderedDict) else dict
        if value is ABSENT:
            base.__delitem__(self.target, slot)
        else:
            base.__setitem__(self.target, slot, value)

    def suffix(self, slot: Any) -> str:
        return f"[{show(slot)}]"


class Environment(Holder):
    def read(self) -> dict[Any, Any]:
        return dict(self.target)

    def write(self, slot: Any, value: Any) -> None:
        if value is ABSENT:
            del self.target[slot]
        else:
            self.target[slot] = value
        if slot == "TZ":
            with suppress(KeyError, AttributeError):
                sys.modules["time"].tzset()

    def suffix(self, slot: Any) -> str:
        return str(slot)


class Whole(Holder):
    """Something that is read and put back in one piece."""

    def __init__(
        self,
        get: Callable[[], Any],
        put: Callable[[Any], object],
        text: Callable[[Any], str | None] = lambda _: None,
    ) -> None:
        self.get, self.put, self.text = get, put, text

    def read(self) -> dict[Any, Any]:
        return {None: self.get()}

    def write(self, slot: Any, value: Any) -> None:
        self.put(value)

    def suffix(self, slot: Any) -> str:
        return ""

    def show(self, value: Any) -> str | None:
        return self.text(value)


class Cache(Whole):
    def suffix(self, slot: Any) -> str:
        return ".cache_info()"


def collection(target: Any, base: Any) -> Whole:
    def get() -> tuple[Any, ...]:
        items = base.__iter__(target)
        return tuple(sorted(items, key=id) if base is set else items)

    def put(items: tuple[Any, ...]) -> None:
        base.clear(target)
        (base.update if base is set else base.extend)(target, items)

    return Whole(get, put, lambda items: show((set if base is set else list)(items)))


def counter(target: Any, rebind: Callable[[Any], None]) -> Whole:
    """A count cannot be wound back, so whatever holds it gets a new one."""

    def put(text: str) -> None:
        rebind(count(*map(int, text[len("count(") : -1].split(","))))

    return Whole(lambda: repr(target), put, str)


def memory_database(connection: Any) -> Whole:
    def put(dump: tuple[str, ...]) -> None:
        copy = sys.modules["sqlite3"].connect(":memory:")
        copy.executescript("\n".join(dump))
        connection.rollback()
        copy.backup(connection)
        copy.close()

    def get() -> tuple[str, ...]:
        factory, connection.row_factory = connection.row_factory, None
        try:
            # One in a file is left to the guard of the user's files.
            if any(row[2] for row in connection.execute("PRAGMA database_list")):
                raise ValueError
            return tuple(connection.iterdump())
        finally:
            connection.row_factory = factory

    return Whole(get, put)


def stream(target: Any) -> Whole:
    def put(state: tuple[Any, int]) -> None:
        target.seek(0)
        target.truncate()
        target.write(state[0])
        target.seek(state[1])

    return Whole(lambda: (target.getvalue(), target.tell()), put)


def array(target: Any) -> Whole:
    def put(data: bytes) -> None:
        flat = sys.modules["numpy"].frombuffer(data, target.dtype)
        target[...] = flat.reshape(target.shape)

    return Whole(target.tobytes, put)


def numpy_generator(target: Any) -> Whole:
    def get() -> tuple[Any, ...]:
        name, keys, *rest = target.get_state()
        return (name, tuple(keys.tolist()), *rest)

    return Whole(get, target.set_state)


def special(value: Any, rebind: Callable[[Any], None]) -> Whole | None:
    """The holder for an object that keeps its state out of Python's sight."""
    kind = type(value)
    if kind is count:
        return counter(value, rebind)
    if kind.__name__ == "_lru_cache_wrapper":
        return Cache(lambda: value.cache_info().currsize, lambda _: value.cache_clear())
    if kind.__name__ == "ContextVar":
        return Whole(lambda: value.get() if has_value(value) else None, value.set, show)
    if kind.__name__ in ("StringIO", "BytesIO"):
        return stream(value)
    if is_a(value, "random", "Random"):
        return Whole(value.getstate, value.setstate)
    if is_a(value, "sqlite3", "Connection"):
        return memory_database(value)
    if is_a(value, "numpy.random", "RandomState"):
        return numpy_generator(value)
    if is_a(value, "numpy", "ndarray") and value.size <= LARGEST:
        return None if value.dtype.hasobject else array(value)
    return None


def has_value(variable: Any) -> bool:
    try:
        variable.get()
    except LookupError:
        return False
    return True


def holders_of(value: Any, rebind: Callable[[Any], None]) -> Iterator[Holder]:
    """The ways in which an object may hold state. One that does not apply fails to read."""
    kind = type(value)
    if issubclass(kind, type):
        yield ClassAttributes(value)
        return
    if issubclass(kind, dict) and dict.__len__(value) <= LARGEST:
        yield Items(value)
    bases: tuple[Any, ...] = (list, set, deque, bytearray)
    for base in bases:
        if issubclass(kind, base) and base.__len__(value) <= LARGEST:
            yield collection(value, base)
    if kind is dict or kind in bases:
        return
    if kind is FunctionType:
        yield Closure(value)
    elif kind is not ModuleType:
        whole = special(value, rebind)
        if whole:
            yield whole
        if hasattr(kind, "__slots__"):
            yield Slots(value)
    yield Attributes(value)


def settings() -> Iterator[tuple[str, Whole]]:
    """What the interpreter and the C library keep for the whole process."""

    def umask() -> int:
        mask = os.umask(0o077)
        os.umask(mask)
        return mask

    yield "os.umask()", Whole(umask, os.umask, oct)
    limit = Whole(sys.getrecursionlimit, sys.setrecursionlimit, show)
    yield "sys.getrecursionlimit()", limit
    locale = sys.modules.get("_locale")
    if locale:
        every, use = locale.LC_ALL, locale.setlocale
        yield "locale", Whole(lambda: use(every), lambda name: use(every, name), show)


def module_settings(name: str, module: Any) -> Iterator[tuple[str, Holder]]:
    """The same for modules that may be imported later."""
    if name == "socket":
        get, put = module.getdefaulttimeout, module.setdefaulttimeout
        yield "socket.getdefaulttimeout()", Whole(get, put, show)
    if name == "decimal":
        for field in ("prec", "rounding"):
            yield f"decimal.getcontext().{field}", decimal_setting(module, field)


def decimal_setting(decimal: Any, name: str) -> Whole:
    return Whole(
        lambda: getattr(decimal.getcontext(), name),
        lambda value: setattr(decimal.getcontext(), name, value),
        show,
    )
