"""Compiles small loops over rows of floats, with the LLVM bindings that Numba is built on.

A row lives in SIMD registers, its width fixed at compile time, which Numba cannot express. A
loop compiles in milliseconds, less than Numba takes to import, so nothing is cached on disk.
"""

import ctypes
from collections.abc import Callable
from functools import cache, reduce
from itertools import accumulate
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import binding, ir

from crowdfit._core.arrays import Array

Value = Any  # an LLVM value: an index, a number, a SIMD vector, or the address of an array
Row = list[Value]  # the vectors that hold one row
Combine = Callable[[Value, Value], Value]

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
        self._width = width
        # Left to itself, LLVM would pad an odd width and shuffle it at every load and store.
        sizes = [4] * (width // 4) + [size for size in (2, 1) if width & size]
        self._offsets = [INDEX(offset) for offset in accumulate(sizes[:-1], initial=0)]
        self.zero_row: Row = [ir.VectorType(_NUMBER, size)(None) for size in sizes]

    def fold(
        self, start: Value, stop: Value, initial: Row, step: Callable[[Value, Row], Row]
    ) -> Row:
        """From ``initial``, ``row = step(index, row)`` for ``start <= index < stop``."""
        before = self.block
        test, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        carried = [self.phi(value.type) for value in (start, *initial)]
        index, *row = carried
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        stepped = [self.add(index, INDEX(1)), *step(index, row)]
        for value, first, following in zip(carried, [start, *initial], stepped, strict=True):
            value.add_incoming(first, before)
            value.add_incoming(following, self.block)
        self.branch(test)
        self.position_at_end(after)
        return row

    def for_each(self, start: Value, stop: Value, step: Callable[[Value], Any]) -> None:
        """``step(index)`` for ``start <= index < stop``."""
        self.fold(start, stop, [], lambda index, _: step(index) or [])

    def get_index(self, array: Value, position: Value) -> Value:
        """``array[position]``, for an array of integers."""
        return self.sext(self.load(self._at(array, position), typ=self._elements[array]), INDEX)

    def set_number(self, array: Value, position: Value, number: Value) -> None:
        """``array[position] = number``."""
        self.store(number, self._at(array, position))

    def get_row(self, array: Value, position: Value) -> Row:
        """``array[position, :]``."""
        places = zip(self._row_at(array, position), self.zero_row, strict=True)
        return [self.load(address, align=8, typ=part.type) for address, part in places]

    def set_row(self, array: Value, position: Value, row: Row) -> None:
        """``array[position, :] = row``."""
        for address, part in zip(self._row_at(array, position), row, strict=True):
            self.store(part, address, align=8)

    def pairwise(self, combine: Combine, left: Row, right: Row) -> Row:
        """Combine two rows, element by element."""
        return list(map(combine, left, right))

    def across(self, combine: Combine, row: Row) -> Value:
        """Reduce a row to one number, from left to right."""
        numbers = [self.extract_element(part, lane) for part in row for lane in _lanes(part)]
        return reduce(combine, numbers)

    def larger(self, left: Value, right: Value) -> Value:
        """The larger of two numbers."""
        return self.select(self.fcmp_ordered(">", left, right), left, right)

    def filled_row(self, number: Value) -> Row:
        """A row that holds ``number`` throughout."""
        return [
            reduce(lambda part, lane: self.insert_element(part, number, lane), _lanes(zero), zero)
            for zero in self.zero_row
        ]

    def _at(self, array: Value, position: Value) -> Value:
        return self.gep(array, [position], source_etype=self._elements[array])

    def _row_at(self, array: Value, position: Value) -> list[Value]:
        first = self.mul(position, INDEX(self._width))
        return [self._at(array, self.add(first, offset)) for offset in self._offsets]


def _lanes(vector: Value) -> list[Value]:
    return [_LANE(lane) for lane in range(vector.type.count)]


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
