"""Resolution of definitions that refer to each other. A cycle through `lag` becomes a scan over time steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import override

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import apply_function, apply_unvectorized
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr, create_reference, has_untraceable_call, walk_expressions
from ppc_widgets.graph.op_metadata import Op, OpMetadata
from ppc_widgets.graph.ops.elementwise import broadcast_to
from ppc_widgets.graph.ops.row_selection import create_row_rewriter, gather_rows
from ppc_widgets.graph.ops.time_series import Lag, Timeline, TimeSeriesOp
from ppc_widgets.graph.rewriting import substitute_references
from ppc_widgets.graph.traversal import sort_dependency_groups
from ppc_widgets.runtime.backend import Array, is_traced, xp
from ppc_widgets.runtime.jit import scan
from ppc_widgets.text import format_list

type _Histories = list[list[Array]]  # for each carried variable, its last values, oldest first


def resolve_definitions(definitions: Mapping[str, Expr]) -> dict[str, Expr]:
    """Return expressions with the values of `definitions` that refer to none of its names."""
    resolved: dict[str, Expr] = {}
    for names in sort_dependency_groups({name: expr.references for name, expr in definitions.items()}):
        exprs = substitute_references([definitions[name] for name in names], resolved)
        members = dict(zip(names, exprs, strict=True))
        is_recurrent = any(not expr.references.isdisjoint(names) for expr in exprs)
        resolved.update(ScanOp(members).build_outputs() if is_recurrent else members)
    return resolved


@dataclass(frozen=True)
class _CarriedVariable:
    """A value that the scan carries from one step to a later one."""

    depth: int  # the number of steps that it is kept for
    initial_value: float
    update: Expr  # its value in the current step


class ScanOp(Op):
    """Computes `members`, definitions that depend on their own past, one step at a time for all series at once.

    The constructor rewrites each definition as an expression for one step. Its references are the other members, the
    carried variables, and inputs: the subexpressions that involve no member, which are computed before the scan.
    """

    def __init__(self, members: Mapping[str, Expr]) -> None:
        self.members = members
        self._timeline = self._find_timeline()
        self._grid = self._timeline.build_grid()
        self._step_shape = self._grid.shape[1:]
        self._series_inputs: dict[str, Expr] = {}  # sliced at each step
        self._fixed_inputs: dict[str, Expr] = {}  # the same at each step
        self._carried: dict[str, _CarriedVariable] = {}
        self._rewrite_for_step = create_row_rewriter(self._rewrite_leaf, should_descend=self._involves_member)

        step_definitions = {
            name: broadcast_to(self._rewrite_for_step(expr, 0), self._step_shape)
            for name, expr in members.items()
        }
        step_values = resolve_definitions(step_definitions)
        updates = [broadcast_to(variable.update, self._step_shape) for variable in self._carried.values()]
        outputs = [*(step_values[name] for name in members), *substitute_references(updates, step_values)]
        self._step_program = Program(outputs)
        self._metadata = OpMetadata(
            is_traceable=not has_untraceable_call(outputs), step_count=len(self._grid)
        )

    @property
    @override
    def metadata(self) -> OpMetadata:
        return self._metadata

    def build_outputs(self) -> dict[str, Expr]:
        """Return each member's value as a slice of one call of this operation."""
        inputs = [*self._series_inputs.values(), *self._fixed_inputs.values()]
        shape = self._timeline.shape
        stacked = apply_unvectorized(self, inputs, (len(self.members), *shape))
        return {
            name: apply_unvectorized(
                lambda values, index=index: values[:, index], [stacked], shape, expr.dtype
            )
            for index, (name, expr) in enumerate(self.members.items())
        }

    @override
    def __call__(self, *inputs: Array) -> Array:
        batch_size = max(map(len, inputs), default=1)
        state_shape = (batch_size, *self._step_shape)
        member_count = len(self.members)
        series_count = len(self._series_inputs)
        series = [xp.swapaxes(values, 0, 1) for values in inputs[:series_count]]
        fixed_values = dict(zip(self._fixed_inputs, inputs[series_count:], strict=True))

        def run_step(histories: _Histories, slices: list[Array]) -> tuple[_Histories, list[Array]]:
            past_values = {name: history[0] for name, history in zip(self._carried, histories, strict=True)}
            current_values = dict(zip(self._series_inputs, slices, strict=True))
            outputs = self._step_program.run({**fixed_values, **past_values, **current_values})
            outputs = [x if len(x) == batch_size else xp.broadcast_to(x, state_shape) for x in outputs]
            updates = outputs[member_count:]
            next_histories = [[*history[1:], new] for history, new in zip(histories, updates, strict=True)]
            return next_histories, outputs[:member_count]

        initial_histories = [
            [np.full(state_shape, variable.initial_value)] * variable.depth
            for variable in self._carried.values()
        ]
        results = scan(run_step, initial_histories, series, len(self._grid), is_traced(*inputs))
        return xp.stack([self._timeline.restore_row_order(xp.swapaxes(x, 0, 1)) for x in results], axis=1)

    def _find_timeline(self) -> Timeline:
        """Return the timeline that all recurrent operations share, or raise ModelError."""
        timelines = [
            expr.function.timeline
            for expr in walk_expressions(self.members.values())
            if isinstance(expr.function, TimeSeriesOp) and self._involves_member(expr)
        ]
        if not timelines or any(expr.shape != timelines[0].shape for expr in self.members.values()):
            raise self._create_error("must all have one shape")
        if not all(timelines[0].has_same_order(other) for other in timelines):
            raise self._create_error("must use the same by= and order= throughout")
        return timelines[0]

    def _involves_member(self, expr: Expr) -> bool:
        return not expr.references.isdisjoint(self.members)

    def _create_error(self, requirement: str) -> ModelError:
        return ModelError(
            f"A loop through lag is computed one step at a time, so the nodes in it "
            f"({format_list(self.members)}) {requirement}."
        )

    def _rewrite_leaf(self, expr: Expr, event_ndim: int | None) -> Expr:
        """Return the value of `expr` in one step."""
        if not self._involves_member(expr):
            return self._add_input(expr, event_ndim)
        if event_ndim == 0 and expr.name is not None:
            return create_reference(expr.name, self._step_shape)
        if event_ndim != 0 or not isinstance(expr.function, TimeSeriesOp):
            raise self._create_error("may use only lag, cumsum, diff and built-in functions of single values")
        operand = self._rewrite_for_step(expr.args[0], 0)
        name = f"<carried {len(self._carried)}>"
        past_value = create_reference(name, self._step_shape)
        if isinstance(expr.function, Lag):
            # The initial value is only a fill value: the first rows are masked, or replaced by start=.
            self._carried[name] = _CarriedVariable(expr.function.steps, 1.0, operand)
            return past_value
        cumulative_sum = apply_function(xp.add, [past_value, operand])
        self._carried[name] = _CarriedVariable(1, 0.0, cumulative_sum)
        return cumulative_sum

    def _add_input(self, expr: Expr, event_ndim: int | None) -> Expr:
        """Register `expr`, which involves no member, as an input. Return its value in one step."""
        name = f"<input {len(self._series_inputs) + len(self._fixed_inputs)}>"
        if event_ndim is not None:
            expr = gather_rows(expr, event_ndim, self._timeline.shape, self._grid)
            if expr.ndim == event_ndim + self._grid.ndim:
                self._series_inputs[name] = expr
                return create_reference(name, expr.shape[1:], expr.dtype)
        if not expr.references:
            return expr
        self._fixed_inputs[name] = expr
        return create_reference(name, expr.shape, expr.dtype)
