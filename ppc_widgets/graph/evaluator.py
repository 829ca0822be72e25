"""`Program`, the one evaluator of expressions. It runs on NumPy arrays, and JAX traces the same code."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from ppc_widgets.graph.expression import Expr, walk_expressions
from ppc_widgets.graph.gradients import call_guarded, find_calls_to_guard
from ppc_widgets.graph.op_metadata import OpFunction
from ppc_widgets.runtime.backend import Array, is_traced

type _PaddingIndex = tuple[slice | None, ...]
type _Operand = tuple[int, _PaddingIndex | None]  # a slot, and the index to apply to its value
# The result's slot, the function, its operands, and the slots that are freed after the call. This is a plain tuple,
# which unpacks faster than a named one.
type _Call = tuple[int, OpFunction, list[_Operand], list[int]]


class Program:
    """The expressions `outputs`, compiled to a flat list of calls. Each subexpression's value has a numbered slot.

    Attributes
    ----------
    outputs : list of int
        The slot of each output.
    input_names : set of str
        The names that `run` reads.
    max_element_count, total_element_count : int
        The maximum and the sum of the sizes of the values that are computed for each draw: memory and cost estimates.
    scan_step_count : int
        The number of sequential steps in all scans.
    """

    def __init__(self, outputs: Sequence[Expr]) -> None:
        self._exprs = list(walk_expressions(outputs))
        slots = {expr: slot for slot, expr in enumerate(self._exprs)}
        self.outputs = [slots[expr] for expr in outputs]
        self._inputs = [(slots[expr], expr.name) for expr in self._exprs if expr.name is not None]
        self.input_names = {name for _, name in self._inputs}

        varying_exprs = [expr for expr in self._exprs if expr.references]
        sizes = [expr.size for expr in varying_exprs]
        self.max_element_count = max([1, *sizes])
        self.total_element_count = sum(sizes)
        self.scan_step_count = sum(expr.metadata.step_count for expr in varying_exprs)

        self._constants = [expr.value for expr in self._exprs]
        self._calls: list[_Call] = []
        last_readers = {slots[arg]: slots[expr] for expr in self._exprs for arg in expr.args}
        for slot, expr in enumerate(self._exprs):
            if expr.function is None:
                continue
            operands = [(slots[arg], _get_padding_index(expr, index)) for index, arg in enumerate(expr.args)]
            if expr.references:
                freed_slots = [
                    operand
                    for operand, _ in operands
                    if last_readers[operand] == slot and operand not in self.outputs
                ]
                self._calls.append((slot, expr.function, operands, freed_slots))
            else:
                _execute_calls([(slot, expr.function, operands, [])], self._constants)

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Return the value of each output. `inputs` has the value of each reference, with a batch axis."""
        values = self._constants.copy()
        for slot, name in self._inputs:
            values[slot] = inputs[name]
        calls = self._build_guarded_calls() if is_traced(*inputs.values()) else self._calls
        _execute_calls(calls, values)
        return [values[slot] for slot in self.outputs]

    def _build_guarded_calls(self) -> list[_Call]:
        """Return the calls, with a gradient guard on each that may meet a non-finite value or derivative."""
        guarded_exprs = find_calls_to_guard(self._exprs)
        calls: list[_Call] = []
        for slot, function, operands, freed_slots in self._calls:
            if self._exprs[slot] in guarded_exprs:
                function = functools.partial(call_guarded, function)
            calls.append((slot, function, operands, freed_slots))
        return calls


def evaluate_expression(expr: Expr, inputs: Mapping[str, Array]) -> Array:
    """Return the value of `expr` for `inputs`. To evaluate it repeatedly, keep a `Program`."""
    return Program([expr]).run(inputs)[0]


def _execute_calls(calls: list[_Call], values: list[Array]) -> None:
    """Run `calls` in order, reading and writing the slots of `values`."""
    with np.errstate(all="ignore"):  # a NaN is a rejected proposal or an undefined replication
        for slot, function, operands, freed_slots in calls:
            values[slot] = function(
                *[values[i] if padding is None else values[i][padding] for i, padding in operands]
            )
            for i in freed_slots:
                values[i] = None


def _get_padding_index(expr: Expr, arg_index: int) -> _PaddingIndex | None:
    """Return the index that inserts axes after the batch axis of an argument, so that its rows broadcast."""
    arg = expr.args[arg_index]
    event_ndim = expr.arg_event_ndims[arg_index]
    if event_ndim is None or not arg.is_array:
        return None
    new_axis_count = (expr.ndim - expr.event_ndim) - (arg.ndim - event_ndim)
    if new_axis_count <= 0:
        return None
    return (slice(None), *[None] * new_axis_count)
