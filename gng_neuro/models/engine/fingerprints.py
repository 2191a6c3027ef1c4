"""A digest of everything that compiled code can reach: functions, their options, and constants."""

import dis
import hashlib
from collections.abc import Iterator, Mapping
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.types import Type
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

#: Their contents change only with their version, so they are described by name.
_LIBRARIES = ("builtins", "math", "numpy", "numba", "llvmlite")
_CONSTANTS = (int, float, complex, str, bytes, range, slice, type(None), np.dtype, Type)


def _in_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _compile_options(value: Any) -> list[Any]:
    """What a numba decorator was told. Declared types count; those met in calls so far do not."""
    kind = type(value)
    if issubclass(kind, Dispatcher):
        declared = [] if value._can_compile else list(map(str, value.nopython_signatures))
        return [value.targetoptions, value.locals, declared]
    if issubclass(kind, DUFunc):
        return [value._dispatcher.targetoptions, value.types if value._frozen else []]
    return [str(value._sig)] if issubclass(kind, CFunc) else []


class _Description:
    """Walks from a value to all that it reaches, and gives lines of text that are the same in every process."""

    def __init__(self) -> None:
        self.seen: dict[Any, int] = {}
        templates = [*builtin_registry.functions, *builtin_registry.attributes]
        #: What `numba.extending.overload` and its kin have registered, outside numba itself.
        self.overloads = [
            template
            for template in templates
            if hasattr(template, "_overload_func") and not _in_library(template._overload_func.__module__)
        ]

    def of(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[str]:
        """Describe a value. `names` are the attributes that the code which uses it may ask for."""
        yield type(value).__name__
        for part in self._parts(value, names):
            if type(part) is str:
                yield repr(part)
            else:
                yield from self.of(part, names)
        yield "end"

    def _parts(self, value: Any, names: tuple[str, ...]) -> list[Any]:
        if isinstance(value, Enum):
            return [value.name, value.value, type(value)]
        if isinstance(value, np.ndarray | np.generic):
            return [repr(value.dtype), repr(value.tolist())]
        if isinstance(value, _CONSTANTS):
            return [repr(value)]
        if isinstance(value, tuple | list):
            return [*getattr(value, "_fields", ()), *value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, Mapping):
            return list(value.items())
        if not (callable(value) or isinstance(value, ModuleType)):
            return []  # numba cannot read it
        visit = (value, names) if isinstance(value, ModuleType) else id(value)
        if visit in self.seen:
            return [self.seen[visit]]
        self.seen[visit] = len(self.seen)
        overloads = [template._overload_func for template in self.overloads if template.key is value]
        return [*self._definition(value, names), *overloads]

    def _definition(self, value: Any, names: tuple[str, ...]) -> list[Any]:
        """The parts of a module, a class or a function."""
        if isinstance(value, ModuleType):
            if _in_library(value.__name__):
                return [value.__name__]
            return [(name, getattr(value, name)) for name in names if hasattr(value, name)]
        if isinstance(value, type) and issubclass(value, Enum):
            return [(name, member.value) for name, member in value.__members__.items()]
        if hasattr(value, "class_type"):  # a jitclass
            kind = value.class_type
            return [kind.struct, kind.jit_methods, kind.jit_props, kind.jit_static_methods]
        if isinstance(value, type):
            return [value.__name__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})]
        if isinstance(value, FunctionType) and not _in_library(value.__module__):
            return list(self._function(value))
        if hasattr(value, "__wrapped__"):  # by any of numba's decorators
            return [value.__wrapped__, *_compile_options(value)]
        return [str(getattr(value, "__module__", "")), str(getattr(value, "__name__", ""))]

    def _function(self, function: FunctionType) -> Iterator[str]:
        codes = list(_code_objects(function.__code__))
        names = tuple(name for code in codes for name in code.co_names)
        used: list[Any] = [function.__defaults__, function.__kwdefaults__]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        if not str(function.__module__).startswith("gng_neuro."):
            # Loading cached code imports its module, so another script must not share it.
            used.append(function.__module__)
        for code in codes:
            used += [code.co_code, code.co_names, code.co_varnames[: code.co_argcount], code.co_consts]
            loads = [item.argval for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL"]
            used += [function.__globals__.get(name) for name in dict.fromkeys(loads)]
        used += [item._overload_func for item in self.overloads if getattr(item, "_attr", None) in names]
        yield hashlib.sha256("\n".join(self.of(used, names)).encode()).hexdigest()


def fingerprint(*values: Any) -> str:
    """Digest of functions and constants, and of the code and constants that they reach."""
    return hashlib.sha256("\n".join(_Description().of(values)).encode()).hexdigest()[:16]
