"""Compilation, automatic differentiation and loops with JAX."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
lazy import jax

from ppc_widgets.runtime.backend import Array, enable_tracing

_MAX_CACHED_EXECUTABLES = 16
_executables: dict[bytes, Callable[..., list[Array]]] = {}  # by program digest, the least recently used first


def scan[State](
    step: Callable[[State, list[Array]], tuple[State, list[Array]]],
    state: State,
    series: list[Array],
    length: int,
    use_jax: bool,
) -> list[Array]:
    """Run a recurrence along the first axis of `series`, like `jax.lax.scan`, and return its stacked outputs.

    Parameters
    ----------
    step : callable
        Maps the state and one slice of each series to the next state and a list of outputs.
    state : object
        The initial state.
    series : list of arrays
        The inputs, each with a first axis of size `length`.
    length : int
        The number of steps.
    use_jax : bool
        Whether `step` meets tracers. Otherwise a Python loop runs.
    """
    if use_jax:
        return jax.lax.scan(step, state, series, length=length)[1]
    outputs = []
    for index in range(length):
        state, output = step(state, [values[index] for values in series])
        outputs.append(output)
    return [np.stack(values) for values in zip(*outputs, strict=True)]


def repeat_step[State](step: Callable[[State], State], state: State, count: Array) -> State:
    """Apply `step` to `state` `count` times, while tracing. `count` may be a tracer."""
    return jax.lax.fori_loop(0, count, lambda _, current_state: step(current_state), state)


def compute_values_and_gradients(function: Callable[[Array], Array], points: Array) -> tuple[Array, Array]:
    """Return `function(points)` and its gradient at each row, while tracing. The rows must be independent."""
    values, compute_vjp = jax.vjp(function, points)
    return values, compute_vjp(np.ones(len(points)))[0]


def compile_function(function: Callable[..., Any], *example_args: object) -> Callable[..., Any]:
    """Compile `function` for arguments shaped like `example_args`. The result takes and returns NumPy arrays.

    The arrays that `function` closes over are passed as arguments, not embedded in the program. Large constants
    would slow the compiler down, and this way a model is compiled once for all data sets of one shape.
    """
    with enable_tracing():
        closed_jaxpr, result_shapes = jax.make_jaxpr(function, return_shape=True)(*example_args)
        constants = jax.device_put([np.asarray(value) for value in closed_jaxpr.consts])
        program = jax.jit(lambda constants, flat: jax.core.eval_jaxpr(closed_jaxpr.jaxpr, constants, *flat))
        executable = _compile_cached(program.lower(constants, jax.tree.leaves(example_args)))
    result_structure: Any = jax.tree.structure(result_shapes)

    def run_executable(*args: object) -> Any:
        with enable_tracing():
            outputs = executable(constants, jax.tree.leaves(args))
            return result_structure.unflatten([np.asarray(output) for output in outputs])

    return run_executable


def _compile_cached(lowered: jax.stages.Lowered) -> Callable[..., list[Array]]:
    """Compile `lowered`, or return the cached executable of an identical program."""
    digest = hashlib.sha256(lowered.as_text().encode()).digest()
    executable = _executables.pop(digest, None)
    if executable is None:
        try:
            # XLA's fused loops run these reductions twice as fast as the YNN library that it would call.
            executable = lowered.compile({"xla_cpu_experimental_ynn_fusion_type": ""})
        except jax.errors.JaxRuntimeError:  # a build without that experimental option
            executable = lowered.compile()
    _executables[digest] = executable
    for evicted_digest in list(_executables)[:-_MAX_CACHED_EXECUTABLES]:
        _executables.pop(evicted_digest, None)
    return executable
