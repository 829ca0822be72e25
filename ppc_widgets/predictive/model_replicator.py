"""Replications that are simulated from a model's graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.draws import count_draws
from ppc_widgets.graph.expression import has_untraceable_call
from ppc_widgets.graph.simulation import Simulator
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.language.compiler.design_statements import (
    compile_held_sums,
    describe_design,
    find_redrawn_nodes,
)
from ppc_widgets.language.replication_design import ReplicationDesign
from ppc_widgets.predictive.replicator import Replicator, SimulatedBatch, choose_batch_size
from ppc_widgets.predictive.variable_length import create_variable_length_simulator
from ppc_widgets.runtime.rng import BatchRng
from ppc_widgets.text import format_list

_MAX_BATCH_SIZE = 500
_MAX_PYTHON_CALL_BATCH_SIZE = 50  # a user's function is called once for each replication
_RECURRENT_BATCH_FACTOR = 8  # a loop pays for each time step once for the whole batch


class ModelReplicator(Replicator):
    """Simulates the nodes of `scope.graph` that `design` redraws, given `draws` of the others."""

    def __init__(self, scope: CheckScope, draws: Mapping[str, np.ndarray], design: ReplicationDesign) -> None:
        graph = scope.graph
        self.scope = scope
        self.draws = draws
        self.count = count_draws(draws)
        self.redrawn = find_redrawn_nodes(graph, design)
        self.outputs = list(self.redrawn)
        constrained_draws = compile_held_sums(scope.copy_scope(), design.held_sums, self.redrawn)
        clauses = [f"{statement.get_source(statement.expression)} held" for statement in design.held_sums]

        self.variable_length = create_variable_length_simulator(
            scope.copy_scope(), design.stopping_rules, self.redrawn
        )
        variable_nodes: list[str] = []
        element_count = 1
        if self.variable_length is not None:
            variable_nodes = self.variable_length.nodes
            if constrained_draws.keys() & variable_nodes:
                raise ModelError(
                    f"{format_list(variable_nodes)} cannot both vary in length and have its sums held."
                )
            self.has_variable_length = True
            self.outputs.append(self.variable_length.length_node)
            clauses.append(self.variable_length.describe_lengths())
            element_count = 4 * self.variable_length.row_count

        fixed_nodes = [name for name in self.redrawn if name not in variable_nodes]
        self._simulator = Simulator(graph, fixed_nodes, constrained_draws)
        self.description = describe_design(graph, self.redrawn, clauses)

        element_count = max(self._simulator.max_element_count, element_count)
        if graph.recurrent_nodes:
            element_count = max(1, element_count // _RECURRENT_BATCH_FACTOR)
        calls_python = has_untraceable_call(
            node.distribution
            for name, node in graph.random.items()
            if node.distribution and name in self.redrawn
        )
        max_batch_size = _MAX_PYTHON_CALL_BATCH_SIZE if calls_python else _MAX_BATCH_SIZE
        self.batch_size = min(max_batch_size, choose_batch_size(element_count))
        holds_gil = calls_python or bool(graph.recurrent_nodes) or self.has_variable_length
        self.uses_threads = not holds_gil and self.batch_size < _MAX_BATCH_SIZE

    def simulate_batch(
        self, inputs: Mapping[str, Any], draw_indices: np.ndarray, rng: BatchRng
    ) -> SimulatedBatch:
        values = self._simulator.run(inputs, rng)
        undefined = self._simulator.find_undefined(values, rng.size)
        if self.variable_length is None:
            return SimulatedBatch(values, self.scope, undefined)
        padded_values, scope, failed = self.variable_length.simulate({**inputs, **values}, rng)
        return SimulatedBatch({**values, **padded_values}, scope, undefined | failed)
