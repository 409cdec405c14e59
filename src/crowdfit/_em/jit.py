"""Compiles small loops over rows of floats, with the LLVM bindings that Numba is built on.

A row becomes one SIMD value whose width is fixed at compile time, which Numba cannot express. A
loop compiles in milliseconds, less than Numba takes to import, so nothing is cached on disk.
"""

import ctypes
from collections.abc import Callable
from functools import cache, reduce
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import binding, ir

from crowdfit._core.arrays import Array

Value = Any  # an LLVM value: an index, a number, a row, or the address of an array

INDEX = ir.IntType(64)
_LANE = ir.IntType(32)
_NUMBER = ir.DoubleType()
_ELEMENTS = {"int64": INDEX, "int32": _LANE, "float64": _NUMBER}
_compiling = Lock()


class Code(ir.IRBuilder):
    """LLVM's instruction builder, with loops and with arrays whose rows hold ``width`` floats."""

    def __init__(self, function: ir.Function, elements: list[ir.Type], width: int) -> None:
        super().__init__(function.append_basic_block())
        self._elements = dict(zip(function.args, elements, strict=True))
        self.zero_row = ir.VectorType(_NUMBER, width)(None)
        self._lanes = [_LANE(lane) for lane in range(width)]

    def fold(
        self, start: Value, stop: Value, initial: Value, step: Callable[[Value, Value], Value]
    ) -> Value:
        """From ``initial``, ``value = step(index, value)`` for ``start <= index < stop``."""
        before = self.block
        test, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        index, value = self.phi(INDEX), self.phi(initial.type)
        index.add_incoming(start, before)
        value.add_incoming(initial, before)
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        stepped = step(index, value)
        value.add_incoming(stepped, self.block)
        index.add_incoming(self.add(index, INDEX(1)), self.block)
        self.branch(test)
        self.position_at_end(after)
        return value

    def for_each(self, start: Value, stop: Value, step: Callable[[Value], None]) -> None:
        """``step(index)`` for ``start <= index < stop``."""
        self.fold(start, stop, start, lambda index, unchanged: step(index) or unchanged)

    def get_index(self, array: Value, position: Value) -> Value:
        """``array[position]``, for an array of integers."""
        return self.sext(self.load(self._at(array, position), typ=self._elements[array]), INDEX)

    def set_number(self, array: Value, position: Value, number: Value) -> None:
        """``array[position] = number``."""
        self.store(number, self._at(array, position))

    def get_row(self, array: Value, position: Value) -> Value:
        """``array[position, :]``."""
        return self.load(self._row_at(array, position), align=8, typ=self.zero_row.type)

    def set_row(self, array: Value, position: Value, row: Value) -> None:
        """``array[position, :] = row``."""
        self.store(row, self._row_at(array, position), align=8)

    def across(self, row: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Reduce a row to one number, from left to right."""
        return reduce(combine, [self.extract_element(row, lane) for lane in self._lanes])

    def larger(self, left: Value, right: Value) -> Value:
        """The larger of two numbers."""
        return self.select(self.fcmp_ordered(">", left, right), left, right)

    def filled_row(self, number: Value) -> Value:
        """A row that holds ``number`` throughout."""
        row = self.zero_row
        for lane in self._lanes:
            row = self.insert_element(row, number, lane)
        return row

    def _at(self, array: Value, position: Value) -> Value:
        return self.gep(array, [position], source_etype=self._elements[array])

    def _row_at(self, array: Value, position: Value) -> Value:
        return self._at(array, self.mul(position, INDEX(len(self._lanes))))


def run(emit: Callable[..., None], width: int, *arguments: int | Array) -> None:
    """Run, without the GIL, the code that ``emit(code, *arguments)`` writes.

    Arrays must be contiguous, and the caller answers for their sizes: no index is checked.
    """
    dtypes = tuple([each.dtype if isinstance(each, np.ndarray) else None for each in arguments])
    with _compiling:
        function, _ = _compile(emit, width, dtypes)
    function(*[_address(each) if isinstance(each, np.ndarray) else each for each in arguments])


def _address(array: Array) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("A compiled loop needs contiguous arrays.")
    return array.ctypes.data


@cache
def _compile(
    emit: Callable[..., None], width: int, dtypes: tuple[np.dtype[Any] | None, ...]
) -> tuple[Callable[..., None], Any]:
    """The function, and the engine that owns its code and so must stay alive."""
    module = ir.Module()
    module.triple = binding.get_process_triple()
    types = [INDEX if dtype is None else ir.PointerType() for dtype in dtypes]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), types), emit.__name__)
    elements = [INDEX if dtype is None else _ELEMENTS[str(dtype)] for dtype in dtypes]
    code = Code(function, elements, width)
    emit(code, *function.args)
    code.ret_void()

    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), _this_machine())
    engine.finalize_object()
    c_types = [ctypes.c_int64 if dtype is None else ctypes.c_void_p for dtype in dtypes]
    return ctypes.CFUNCTYPE(None, *c_types)(engine.get_function_address(function.name)), engine


def _this_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # some platforms do not list them
        features = ""
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(binding.get_host_cpu_name(), features, jit=True)
