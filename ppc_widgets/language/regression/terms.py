"""The values that describe an outcome's regression: its families, their arguments, and the linear terms in each.

A term is identified by its design column, up to shift and scale, and by its groups. Two models therefore share a
term however they spell, order or name it.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.graph.expression import Expr

# The hash of the standardized design column, then for a varying term the hash of its partition of the rows.
type TermKey = tuple[str, ...]
type Terms = Mapping[TermKey, RegressionTerm]

INTERCEPT = "intercept"  # the label of a constant column, which also stands in for its hash
INTERCEPT_KEY: TermKey = (INTERCEPT,)
LOCATION = "mean"  # the key of the argument that holds the linear predictor, whatever its name in the family


@dataclass(frozen=True)
class Regressor:
    """The product of data that a coefficient multiplies, as the statements write it, without shifts and scales.

    Attributes
    ----------
    label : str
        The product with its factor levels, such as "x", "x:g=B" or "intercept".
    variables : tuple of str
        The expression of each multiplicand without its level, such as ("x", "g").
    expression : str
        The product in the model language. It is empty for an intercept, and if no statement shows the product.
    input_names : frozenset of str
        The columns and nodes that the product reads.
    has_level : bool
        Whether a multiplicand is the indicator of a factor level.
    is_intercept : bool
        Whether the design column is constant.
    """

    label: str
    variables: tuple[str, ...]
    expression: str = ""
    input_names: frozenset[str] = frozenset()
    has_level: bool = False
    is_intercept: bool = False

    @property
    def variable(self) -> str:
        """The product without levels, such as "x:g". All terms of one factor share it."""
        return ":".join(self.variables)


INTERCEPT_REGRESSOR = Regressor(INTERCEPT, (INTERCEPT,), is_intercept=True)


@dataclass(frozen=True, eq=False)
class RegressionTerm:
    """One coefficient of a linear predictor, or one vector of coefficients that vary by group.

    Attributes
    ----------
    regressor : Regressor
        What the coefficient multiplies.
    node : str
        The name of the parameter.
    index : int or None
        The element of a vector parameter, or for a varying term the column of a matrix parameter.
    scale : float
        The signed standard deviation of the design column, or its value if it is constant.
    center : float
        The mean of the design column divided by `scale`. Only an intercept can absorb a change in it.
    value : Expr or None
        The coefficient. For a varying term it is the group-level standard deviation, if that is a scalar.
    prior_hash : hashable
        Equal for terms whose priors are equal in the units of the standardized column.
    has_default_prior : bool
        Whether a formula chose the prior.
    groups : tuple of str
        The columns by which the coefficient varies. Empty for a common term.
    is_pooled : bool
        Whether a varying term has a hierarchical prior.
    is_correlated : bool
        Whether a varying term is correlated with the other terms of its groups.
    column : ndarray or None
        The design column of a common term.
    """

    regressor: Regressor
    node: str
    index: int | None
    scale: float
    center: float
    value: Expr | None
    prior_hash: Hashable
    has_default_prior: bool
    groups: tuple[str, ...] = ()
    is_pooled: bool = False
    is_correlated: bool = False
    column: np.ndarray | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """The coefficient as an expression, such as "b" or "b[1]"."""
        if self.index is None or self.groups:
            return self.node
        return f"{self.node}[{self.index}]"

    @property
    def variable(self) -> str:
        """The regressor without factor levels."""
        return self.regressor.variable

    @property
    def is_intercept(self) -> bool:
        """Whether the term is a common or a varying intercept."""
        return self.regressor.is_intercept

    @property
    def description(self) -> str:
        """The variable with its groups, such as "x" or "intercept by county"."""
        if not self.groups:
            return self.variable
        return f"{self.variable} by {':'.join(self.groups)}"


@dataclass(frozen=True, eq=False)
class ArgumentStructure:
    """One argument of an outcome's distribution, decomposed as `inverse_link(terms + offset + nonlinear summands)`.

    Attributes
    ----------
    expr : Expr
        The argument as a function of the parameters.
    link : str
        The name of the link function.
    terms : mapping of TermKey to RegressionTerm
        The summands that are linear in a parameter.
    offset_hash : str
        The hash of the summands that are constant.
    nonlinear_hashes : tuple of str
        The sorted hashes of the other summands.
    outer_hash : str
        The hash of the expression that encloses the inverse link, or "" if there is none.
    """

    expr: Expr
    link: str = "identity"
    terms: Terms = frozendict()
    offset_hash: str = "0"
    nonlinear_hashes: tuple[str, ...] = ()
    outer_hash: str = ""

    @property
    def is_estimated(self) -> bool:
        """Whether the argument depends on a parameter."""
        return bool(self.expr.references)


@dataclass(frozen=True, eq=False)
class OutcomeStructure:
    """The regression of one outcome.

    Attributes
    ----------
    name : str
        The name of the outcome's node.
    families : tuple of type
        The classes of its distribution and of those nested in it, outermost first.
    arguments : mapping of str to ArgumentStructure
        The arguments by name, with the location under `LOCATION`. A repeated name gets primes, as in "sigma'".
    observed_expression : str
        The expression of its `observe` statement.
    columns_hash : str
        The hash of the columns that `observed_expression` reads.
    values_hash : str
        The hash of the values of `observed_expression`.
    """

    name: str
    families: tuple[type[Distribution], ...]
    arguments: Mapping[str, ArgumentStructure]
    observed_expression: str
    columns_hash: str
    values_hash: str

    @property
    def family_names(self) -> tuple[str, ...]:
        """The names of `families`. Models are compared by these, since a user's family can be defined twice."""
        return tuple(family.__name__ for family in self.families)

    @property
    def location(self) -> ArgumentStructure | None:
        """The argument that holds the linear predictor, if the family has one."""
        return self.arguments.get(LOCATION)
