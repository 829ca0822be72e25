"""Infer the shape, coordinates, initial conditions and initial value of a random node from its distribution."""

from collections.abc import Collection, Mapping

import numpy as np

from ppc_widgets.data.columns import format_position
from ppc_widgets.distributions import Dirichlet, Distribution, transforms
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.builders import pad_distribution
from ppc_widgets.graph.evaluator import Program, evaluate_expression
from ppc_widgets.graph.expression import Coordinates, Expr, get_event_shape
from ppc_widgets.graph.nodes import Observation
from ppc_widgets.graph.ops.distribution import get_distribution_op, iterate_distributions
from ppc_widgets.graph.ops.elementwise import find_common_coordinates, union_masks
from ppc_widgets.language.compiler.declarations import Declaration, validate_broadcast_shape
from ppc_widgets.language.compiler.distributions import DistributionCompiler
from ppc_widgets.runtime.backend import Shape


def infer_layout(
    compiler: DistributionCompiler,
    distribution: Expr,
    declaration: Declaration | None,
    observation: Observation | None,
) -> tuple[Shape, Coordinates | None]:
    """Return the shape and coordinates of the node whose `distribution` was compiled by `compiler`.

    Raise ModelError if they differ among the distribution's arguments, the `declaration` and the `observation`.
    """
    declared_coordinates = declaration.coordinates if declaration else None
    argument_coordinates = compiler.find_coordinates()
    if argument_coordinates and compiler.known_shape is not None and not distribution.event_ndim:
        # A misalignment is reported before a mismatch of shapes, since its message is more specific.
        node_axes = Expr(compiler.known_shape, coordinates=declared_coordinates)
        argument_axes = Expr(distribution.shape, coordinates=argument_coordinates)
        find_common_coordinates([argument_axes, node_axes], node_axes.ndim)
    shape = _infer_shape(compiler.compiler.statement.name, distribution, declaration, observation)
    if compiler.known_shape is not None:
        batch_shape = shape[: len(shape) - distribution.event_ndim]
        compiler.row_arguments.append(
            Expr(batch_shape, coordinates=declared_coordinates if batch_shape else None)
        )
    return shape, compiler.find_coordinates() or declared_coordinates


def evaluate_prototypes(
    distribution: Expr, shape: Shape, initial_values: Mapping[str, np.ndarray], data_names: Collection[str]
) -> tuple[Distribution, Distribution]:
    """Evaluate the `distribution` of a node of `shape`, and raise ModelError if it is invalid at any parameters.

    Returns
    -------
    prototype : Distribution
        Its value at `initial_values`.
    nan_prototype : Distribution
        Its value with NaN for all nodes other than `data_names`.
    """
    layers = list(iterate_distributions(pad_distribution(distribution, len(shape))))
    prototypes = Program(layers).run(initial_values)
    for layer, prototype in zip(layers[::-1], prototypes[::-1], strict=True):
        prototype.validate_structure()
        with np.errstate(all="ignore"):
            if not layer.references and not np.all(prototype.is_valid()):
                raise ModelError(f"In {get_distribution_op(layer).family.__name__}, {prototype.requirement}.")
    nan_values = {
        name: initial_values[name] * (1 if name in data_names else np.nan) for name in distribution.references
    }
    return prototypes[0], evaluate_expression(layers[0], nan_values)


def find_initial_conditions(
    name: str, missing_masks: list[Expr], batch_shape: Shape, observation: Observation | None
) -> np.ndarray | None:
    """Return the mask of the rows of the node `name` that the likelihood conditions on, or None if there are none.

    Those are the rows in `missing_masks`, where an argument is undefined because its lag has not started. Raise
    ModelError unless `observation` has values for them.
    """
    union = union_masks(missing_masks, batch_shape)
    if union is None:
        return None
    mask = union.array != 0
    if observation is None:
        raise ModelError(
            f"{name} is not observed, so its first values cannot be held. Give each lag a start=."
        )
    if mask.all():
        raise ModelError(f"Every row of {name} comes before its lag has started, so nothing is left to fit.")
    if observation.missing_mask is not None:
        is_unavailable = mask & observation.missing_mask.reshape(*mask.shape, -1).any(axis=-1)
        if is_unavailable.any():
            position = format_position(int(np.argmax(is_unavailable)), mask.shape)
            raise ModelError(
                f"{name} is missing in {position}, which later rows are conditioned on.",
                "Begin the series with a recorded value, also after each gap in order=, or give each lag a start=.",
            )
    return mask


def compute_initial_value(prototype: Distribution, shape: Shape) -> np.ndarray:
    """Return a value of `shape`, with a batch axis, near the center of the distribution `prototype`.

    A continuous value is offset from the center, since expressions tend to divide by zero at round numbers.
    """
    support = prototype.support
    with np.errstate(all="ignore"):
        if support.integer:
            center = np.nan if prototype.is_black_box else np.round(prototype.mean())
            fallback = 0.0 if support.lower is None else support.lower
            return np.broadcast_to(np.where(np.isfinite(center), center, fallback), (1, *shape))
        unconstrained_shape = transforms.get_unconstrained_shape(support, shape)
        loc_scale = None if support.structure else prototype.get_unconstrained_loc_scale()
        loc, scale = loc_scale or (0.0, 1.0)
        offsets = np.linspace(0.05, 0.15, int(np.prod(unconstrained_shape))).reshape(1, *unconstrained_shape)
        return transforms.constrain(support, loc + np.minimum(scale, 1.0) * offsets)


def _infer_shape(
    name: str, distribution: Expr, declaration: Declaration | None, observation: Observation | None
) -> Shape:
    shape = distribution.shape
    if declaration is not None:
        shape = _append_event_shape(declaration.shape, distribution)
    if observation is not None:
        if declaration is not None and shape != observation.values.shape:
            raise ModelError(
                f"{name} is declared with shape {shape}, but its data have shape {observation.values.shape}."
            )
        shape = observation.values.shape
    validate_broadcast_shape(
        name, distribution.shape, shape, "its data" if observation else "its declaration"
    )
    if get_distribution_op(distribution).family is Dirichlet and shape[-1] < 2:
        raise ModelError(f"{name} needs two or more categories.")
    return shape


def _append_event_shape(declared_shape: Shape, distribution: Expr) -> Shape:
    """Return `declared_shape` followed by the event shape of `distribution`, unless it already ends with that."""
    event_ndim = distribution.event_ndim
    event_shape = get_event_shape(distribution.shape, event_ndim)
    if len(declared_shape) >= event_ndim:
        declared_sizes = get_event_shape(declared_shape, event_ndim)
        if all(size in (1, declared) for size, declared in zip(event_shape, declared_sizes, strict=True)):
            return declared_shape
    return declared_shape + event_shape
