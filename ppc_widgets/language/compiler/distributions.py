"""Compile the right side of a `~`: find the family, match its arguments and validate them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ppc_widgets.data.columns import round_counts
from ppc_widgets.distributions import (
    FAMILIES,
    Argument,
    Censored,
    Distribution,
    Support,
    create_scipy_family,
    is_scipy_distribution,
)
from ppc_widgets.distributions.scipy_stats import ScipyFamily
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import Coordinates, Expr, create_constant
from ppc_widgets.graph.ops.distribution import build_distribution
from ppc_widgets.graph.ops.elementwise import apply_elementwise, broadcast_to, find_common_coordinates
from ppc_widgets.graph.ops.shape import stack, transpose
from ppc_widgets.language.compiler.expressions import ExpressionCompiler
from ppc_widgets.language.compiler.scope import PythonValue
from ppc_widgets.language.compiler.supports import validate_support
from ppc_widgets.language.syntax.trees import is_none_literal, is_sequence_literal
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.text import format_list, format_suggestion
from ppc_widgets.validation import validate_integer

_MAX_MATRIX_SIZE = 300
_FAMILY_BY_ALIAS = frozendict({alias: name for name, family in FAMILIES.items() for alias in family.aliases})
_INFINITE_LIMITS = frozendict(lower=-np.inf, upper=np.inf)
_DERIVED_NODE_HINT = "For a derived node, write = in place of ~."


class _CompiledArgument(NamedTuple):
    argument: Argument
    value: Expr
    node: ast.expr


@dataclass
class DistributionCompiler:
    """Compiles the distribution of one statement, and collects what its arguments imply about the node's rows.

    Attributes
    ----------
    compiler : ExpressionCompiler
        Compiles the arguments.
    known_shape : tuple of int or None
        The node's shape, if its data or its declaration determine it.
    censoring_limit : Expr or None
        For an observed node, the reference to its censoring times, which `event=` turns into `upper=`.
    missing_masks : list of Expr
        The rows in which an argument is missing, as it is before a lag starts.
    row_arguments : list of Expr
        The batch shape and coordinates of each argument.
    event_arguments : dict of str to ast.expr
        The uncompiled `event=` and `by=` of `Censored`.
    """

    compiler: ExpressionCompiler
    known_shape: Shape | None
    censoring_limit: Expr | None = None
    missing_masks: list[Expr] = field(default_factory=list)
    row_arguments: list[Expr] = field(default_factory=list)
    event_arguments: dict[str, ast.expr] = field(default_factory=dict)

    def compile_distribution(self, node: ast.expr, is_outermost: bool = True) -> Expr:
        """Compile the call `node`. `is_outermost` is false for the base family of a wrapper."""
        with self.compiler.locate_errors(node):
            family, call = self._resolve_family(node)
            if issubclass(family, ScipyFamily) and family.parameter_index is not None:
                return self._compile_frozen_scipy(family, call)
            argument_nodes = self._match_arguments(family, call, is_outermost)
            sizes = {
                argument.name: self._compile_size(family, value)
                for argument, value in argument_nodes
                if argument.kind == "size"
            }
            arguments = self._compile_arguments(family, argument_nodes)
            if is_outermost and self.event_arguments and self.censoring_limit is not None:
                upper = next(argument for argument in family.arguments if argument.name == "upper")
                arguments.append((upper, self.censoring_limit))
            return self._build_distribution(family, arguments, sizes)

    def find_coordinates(self) -> Coordinates | None:
        """Return the coordinates that `row_arguments` share. Raise ModelError if they are misaligned."""
        ndim = max((argument.ndim for argument in self.row_arguments), default=0)
        return find_common_coordinates(self.row_arguments, ndim)

    def _build_distribution(
        self, family: type[Distribution], arguments: Sequence[tuple[Argument, Expr]], sizes: dict[str, int]
    ) -> Expr:
        try:
            return build_distribution(family, arguments, sizes)
        except ModelError:
            raise
        except ValueError:
            self.find_coordinates()  # its error is more specific
            shapes = [
                f"{argument.name} has shape {value.shape}" for argument, value in arguments if value.shape
            ]
            raise ModelError(
                f"The arguments of {family.__name__} do not match: {format_list(shapes)}."
            ) from None

    def _compile_frozen_scipy(self, family: type[ScipyFamily], call: ast.Call) -> Expr:
        """Compile a frozen SciPy distribution whose parameters are arrays."""
        if call.args or call.keywords:
            raise ModelError(f"{ast.unparse(call.func)} is a frozen distribution, and takes no arguments.")
        assert family.parameter_index is not None
        index = create_constant(family.parameter_index)
        self.row_arguments.append(index)
        return build_distribution(family, [(family.arguments[0], index)], {})

    def _resolve_family(self, node: ast.expr) -> tuple[type[Distribution], ast.Call]:
        """Return the family that `node` calls, and the call. A user's family without arguments needs no brackets."""
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        name = call.func.id if isinstance(call.func, ast.Name) else None
        if name is not None and name in FAMILIES:
            if call is not node:
                raise ModelError(f"{name} needs its brackets: {format_signature(FAMILIES[name])}.")
            return FAMILIES[name], call
        if name is not None and self.compiler.resolve_input(name) is None:
            candidates = [*FAMILIES, *self.compiler.scope.namespace.list_names()]
            hint = (
                format_suggestion(_FAMILY_BY_ALIAS.get(name.lower(), name), candidates) or _DERIVED_NODE_HINT
            )
            location = self.compiler.statement.get_location(call.func)
            raise ModelError(f"There is no family named {name}.", hint, location)
        value = None
        if isinstance(call.func, ast.Name | ast.Attribute):
            operand = self.compiler.compile_operand(call.func)
            value = operand.value if isinstance(operand, PythonValue) else None
        if isinstance(value, type) and issubclass(value, Distribution):
            return value, call
        if is_scipy_distribution(value):
            return create_scipy_family(value), call
        hint = format_suggestion(name or "", FAMILIES) or _DERIVED_NODE_HINT
        raise ModelError("A distribution belongs after ~, such as Normal(mu, sigma).", hint)

    def _match_arguments(
        self, family: type[Distribution], call: ast.Call, is_outermost: bool
    ) -> list[tuple[Argument, ast.expr]]:
        """Pair each argument of `call` with its declaration in `family`, and fill `event_arguments`."""
        matched = _match_positional_arguments(family, call.args)
        arguments_by_name = {argument.name: argument for argument in family.arguments}
        for keyword in call.keywords:
            if family is Censored and keyword.arg in ("event", "by") and is_outermost:
                self.event_arguments[keyword.arg] = keyword.value
            elif keyword.arg not in arguments_by_name:
                raise _create_usage_error(family, f"has no argument {keyword.arg}")
            elif any(argument.name == keyword.arg for argument, _ in matched):
                raise _create_usage_error(family, f"is given {keyword.arg} twice")
            elif not is_none_literal(keyword.value):
                matched.append((arguments_by_name[keyword.arg], keyword.value))
        matched_names = {argument.name for argument, _ in matched}
        _validate_required_arguments(family, matched_names)
        if is_outermost and self.event_arguments:
            is_observed = self.censoring_limit is not None
            if "event" not in self.event_arguments or "upper" in matched_names or not is_observed:
                raise ModelError("event= is for an observed node, and replaces upper=. by= requires event=.")
        return matched

    def _compile_size(self, family: type[Distribution], node: ast.expr) -> int:
        size = self.compiler.compile_integer(node)
        return validate_integer(f"The size of {family.__name__}", size, 2, _MAX_MATRIX_SIZE)

    def _compile_arguments(
        self, family: type[Distribution], argument_nodes: Sequence[tuple[Argument, ast.expr]]
    ) -> list[tuple[Argument, Expr]]:
        """Compile, expand and validate all of `argument_nodes` other than sizes."""
        compiled = [
            _CompiledArgument(argument, self._compile_argument(argument, node), node)
            for argument, node in argument_nodes
            if argument.kind != "size"
        ]
        compiled = [entry._replace(value=self._expand_vector(entry, compiled)) for entry in compiled]
        for argument, value, node in compiled:
            if value.dtype != "family":
                with self.compiler.locate_errors(node):
                    self._validate_argument(f"{argument.name} of {family.__name__}", argument, value)
        if len(compiled) > 2:  # a wrapper retains at least one limit
            compiled = [entry for entry in compiled if not _is_infinite_limit(entry.argument, entry.value)]
        return [(entry.argument, entry.value) for entry in compiled]

    def _compile_argument(self, argument: Argument, node: ast.expr) -> Expr:
        if argument.kind != "values":
            return self.compile_distribution(node, is_outermost=False)
        value = self.compiler.compile_numeric(node)
        if argument.domain is not None and argument.domain.integer and value.is_constant:
            counts = create_constant(round_counts(value.array), value.dtype)
            return counts.replace(coordinates=value.coordinates, missing_mask=value.missing_mask)
        return value

    def _expand_vector(self, entry: _CompiledArgument, all_entries: Sequence[_CompiledArgument]) -> Expr:
        """Return the value of `entry`, expanded if it abbreviates a vector.

        A scalar is repeated, and the weight `p` of the first of two mixture components becomes `[p, 1 - p]`.
        """
        argument, value, node = entry
        if argument.event_ndim != 1:
            return value
        if sum(other.argument.kind == "families" for other in all_entries) == 2:
            return self._expand_two_weights(value, node)
        if value.shape or argument.kind != "values":
            return value
        if argument.domain is not None and argument.domain.structure == "ordered":
            return broadcast_to(value, (1,))
        matrix_shapes = [other.value.shape for other in all_entries if other.argument.event_ndim == 2]
        shape = matrix_shapes[0] if matrix_shapes else self.known_shape or ()
        return broadcast_to(value, shape[-1:])

    def _expand_two_weights(self, weights: Expr, node: ast.expr) -> Expr:
        is_explicit_pair = is_sequence_literal(node) or bool(weights.support and weights.support.structure)
        if weights.shape == self.known_shape == (2,) and not is_explicit_pair:
            raise ModelError(
                "With two rows and two components, it is unclear whether these weights go by row or by component.",
                "Write columns(p, 1 - p) for the rows, or [w[0], w[1]] for the components.",
            )
        if weights.shape[-1:] == (2,):
            return weights
        pair = stack([weights, apply_elementwise(lambda weight: 1 - weight, weights)])
        return transpose(pair, [*range(1, pair.ndim), 0])

    def _validate_argument(self, subject: str, argument: Argument, value: Expr) -> None:
        """Validate `value`, called `subject` in errors, and record it in `row_arguments` and `missing_masks`."""
        if value.ndim < argument.event_ndim:
            expected = "a vector" if argument.event_ndim == 1 else "a matrix"
            raise ModelError(f"{subject} must be {expected}, not the shape {value.shape}.")
        batch_shape = value.shape[: value.ndim - argument.event_ndim]
        self.row_arguments.append(Expr(batch_shape, coordinates=value.coordinates if batch_shape else None))
        missing_rows = None
        if value.missing_mask is not None:
            if not value.missing_mask.is_constant:
                raise ModelError(
                    f"{subject} selects rows by a random condition.", "Use where(condition, a, b)."
                )
            missing_rows = create_constant(value.missing_mask.array.reshape(*batch_shape, -1).any(axis=-1))
            self.missing_masks.append(missing_rows)
        if argument.domain is None:
            return
        if not value.is_constant:
            self._validate_random_argument(subject, argument.domain, value)
        elif missing_rows is None:
            validate_support(argument.domain, value.array, subject)
        else:
            element_axes = (1,) * (argument.event_ndim - argument.domain.event_ndim)
            ignored_mask = missing_rows.array.reshape(batch_shape + element_axes)
            validate_support(argument.domain, value.array, subject, ignored_mask)

    def _validate_random_argument(self, subject: str, domain: Support, value: Expr) -> None:
        """Probe `value` at the initial values for constraints that the sampler cannot enforce by rejection."""
        scope = self.compiler.scope
        if domain.integer and value.references <= scope.compiled_names:
            if (evaluate_expression(value, scope.initial_values) % 1 > 0).any():
                raise ModelError(
                    f"{subject} must be an integer, and this varies continuously.", "Wrap it in floor(...)."
                )
        elif domain.structure == "covariance":
            matrix = evaluate_expression(value, scope.initial_values)
            is_square = matrix.shape[-1] == matrix.shape[-2]
            if not is_square or not np.allclose(matrix, np.swapaxes(matrix, -1, -2), atol=0, equal_nan=True):
                raise ModelError(f"{subject} must be {domain.describe()}.")


def format_signature(family: type[Distribution]) -> str:
    """Return the usage of `family`, such as `Normal(mu, sigma)` or `Poisson(rate | log=)`."""
    text = ""
    for argument in family.arguments:
        is_keyword = argument.optional and argument.name not in family.one_of[:1]
        if text:
            text += " | " if is_keyword and argument.name in family.one_of else ", "
        text += f"{argument.name}=" if is_keyword else argument.name
    return f"{family.__name__}({text})"


def _create_usage_error(family: type[Distribution], predicate: str) -> ModelError:
    return ModelError(f"{family.__name__} {predicate}.", f"Write {format_signature(family)}.")


def _match_positional_arguments(
    family: type[Distribution], nodes: Sequence[ast.expr]
) -> list[tuple[Argument, ast.expr]]:
    # Of the mutually exclusive arguments, only the first can be positional.
    arguments = [argument for argument in family.arguments if argument.name not in family.one_of[1:]]
    if arguments and arguments[-1].kind == "families":  # variadic
        arguments += [arguments[-1]] * (len(nodes) - len(arguments))
    if len(nodes) > len(arguments):
        raise _create_usage_error(family, f"is given {len(nodes)} arguments, which is too many")
    return list(zip(arguments, nodes, strict=False))


def _validate_required_arguments(family: type[Distribution], matched_names: set[str]) -> None:
    required_names = [argument.name for argument in family.arguments if not argument.optional]
    if absent_names := [name for name in required_names if name not in matched_names]:
        raise _create_usage_error(family, f"needs {format_list(absent_names)}")
    if family.one_of and len(matched_names.intersection(family.one_of)) != 1:
        raise _create_usage_error(
            family, f"needs exactly one of {format_list(family.one_of, conjunction='or')}"
        )


def _is_infinite_limit(argument: Argument, value: Expr) -> bool:
    """Return whether `value` is `lower=-inf` or `upper=inf`. It is omitted, so that the transform sees no bound."""
    if not argument.optional or not value.is_constant or argument.name not in _INFINITE_LIMITS:
        return False
    return bool(np.all(value.array == _INFINITE_LIMITS[argument.name]))
