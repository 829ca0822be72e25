"""The classes of a model's nodes.

| class | statement |
| --- | --- |
| `RandomNode` | `y ~ Normal(mu, 1)`, observed or not |
| `DeterministicNode` | `mu = a + b*x`, inlined into the expressions that use it |
| `RecurrentNode` | `v = lag(w + r*v, start=1)`, which depends on its own past |
| `CensoringNode` | the censoring times that `event=` implies |
| `LengthNode` | the number of rows of a replication whose length varies |
| `ExternalNode` | a parameter or an outcome of a fit that another library made |
"""

from dataclasses import dataclass, field
from typing import ClassVar, override

import numpy as np

from ppc_widgets.distributions import Categorical, Distribution
from ppc_widgets.errors import Location, ModelError
from ppc_widgets.graph.expression import Expr


@dataclass(frozen=True, eq=False)
class Observation:
    """The data that a node is conditioned on.

    Attributes
    ----------
    values : ndarray
        The values, with an arbitrary valid fill value at the missing elements.
    missing_mask : ndarray or None
        True at the missing elements. None if there are none.
    indicator_of : tuple of str and bool, or None
        For `observe r = missing(y)`: the name of `y`, and whether the value 1 means missing.
    """

    values: np.ndarray
    missing_mask: np.ndarray | None = None
    indicator_of: tuple[str, bool] | None = None

    def to_nan_array(self) -> np.ndarray:
        """Return a float copy of `values` with NaN at the missing elements."""
        if self.missing_mask is None:
            return self.values.astype(float)
        return np.where(self.missing_mask, np.nan, self.values)


@dataclass(frozen=True, eq=False)
class _BaseNode:
    """What can be asked of every node. A subclass redeclares a field with `init=False` in order to set it.

    Attributes
    ----------
    name : str
        The node's name in the graph.
    value : Expr
        What the name stands for in other expressions: a reference, or the formula of a `DeterministicNode`.
    location : Location
        The statement that defines the node.
    observation : Observation or None
        The node's data, if it is observed.
    owner_name : str or None
        For an auxiliary node, which the user did not write, the node that it belongs to.
    """

    name: str
    value: Expr
    location: Location
    observation: Observation | None = field(default=None, init=False)
    owner_name: str | None = field(default=None, init=False)

    @property
    def definition(self) -> Expr:
        """The right side of the node's statement: its distribution, its recursion or its value."""
        return self.value

    @property
    def parents(self) -> frozenset[str]:
        """The names that the node's distribution or recursion refers to. A deterministic node is inlined: none."""
        return frozenset()

    @property
    def missing_mask(self) -> np.ndarray | None:
        return self.observation.missing_mask if self.observation else None

    @property
    def axis_labels(self) -> tuple[str, ...] | None:
        """The labels along the first axis, or None if it has none."""
        return self.value.coordinates.names if self.value.coordinates else None

    @property
    def category_labels(self) -> tuple[object, ...]:
        """The labels of a Categorical node's values, or their codes if it has no labels. Empty for other nodes."""
        return ()

    @property
    def is_nominal(self) -> bool:
        """Whether the values are codes of three or more unordered categories, whose mean has no meaning."""
        return len(self.category_labels) > 2

    def require_numeric(self, function: str) -> None:
        """Raise ModelError if `function`, which uses this node's mean, would average category codes."""
        if self.is_nominal:
            raise ModelError(
                f"{function}({self.name}) is undefined: {self.name} is Categorical, and the mean of its codes"
                " depends on the order of the categories.",
                f"Use the indicator of one category, such as {self.name} == {self.category_labels[0]!r}.",
            )


@dataclass(frozen=True, eq=False)
class RandomNode(_BaseNode):
    """A node with a distribution: a parameter, or an outcome if it has an `observation`.

    Attributes
    ----------
    distribution : Expr
        An expression of dtype "family".
    prototype : Distribution
        `distribution` evaluated at the graph's initial values, for questions about its family and support.
    has_constant_support : bool
        Whether the support is the same in every draw.
    initial_condition_mask : ndarray or None
        True at the rows that are conditioned on, and not modeled, because a lag has no value there.
    row_weights : ndarray or None
        The power of each row's likelihood, which cross-validation sets.
    length_node_name : str or None
        The random node that gives this node's number of rows.
    """

    distribution: Expr
    prototype: Distribution
    observation: Observation | None = field(default=None, kw_only=True)
    has_constant_support: bool = field(default=True, kw_only=True)
    initial_condition_mask: np.ndarray | None = field(default=None, kw_only=True)
    row_weights: np.ndarray | None = field(default=None, kw_only=True)
    length_node_name: str | None = field(default=None, kw_only=True)

    @property
    @override
    def definition(self) -> Expr:
        return self.distribution

    @property
    @override
    def parents(self) -> frozenset[str]:
        if self.length_node_name is None:
            return self.distribution.references
        return self.distribution.references | {self.length_node_name}

    @property
    @override
    def category_labels(self) -> tuple[object, ...]:
        if not isinstance(self.prototype, Categorical):
            return ()
        labels = self.value.categories or ()
        return (*labels, *range(len(labels), self.prototype.probabilities.shape[-1]))


@dataclass(frozen=True, eq=False)
class CensoringNode(RandomNode):
    """The censoring times of the node `owner_name`. Replications sample them, but they have no density."""

    observation: Observation = field(kw_only=True)
    owner_name: str = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class _NonRandomNode(_BaseNode):
    """A node without a distribution. Its constants let `node.distribution is None` narrow the type `Node`."""

    distribution: ClassVar[None] = None
    prototype: ClassVar[None] = None
    initial_condition_mask: ClassVar[None] = None
    length_node_name: ClassVar[None] = None


@dataclass(frozen=True, eq=False)
class DeterministicNode(_NonRandomNode):
    """A named function of other nodes. `value` is its formula, so no expression refers to its name."""


@dataclass(frozen=True, eq=False)
class RecurrentNode(_NonRandomNode):
    """A function of other nodes and of its own past. `value` is a reference, and `recursion` is its formula."""

    recursion: Expr

    @property
    @override
    def definition(self) -> Expr:
        return self.recursion

    @property
    @override
    def parents(self) -> frozenset[str]:
        return self.recursion.references


@dataclass(frozen=True, eq=False)
class LengthNode(_NonRandomNode):
    """The number of rows of the padded node `owner_name` in each replication."""

    owner_name: str = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class ExternalNode(_NonRandomNode):
    """A variable of an external fit, which has values but no distribution. `labels` name its first axis."""

    observation: Observation | None = field(default=None, kw_only=True)
    labels: tuple[str, ...] | None = field(default=None, kw_only=True)

    @property
    @override
    def axis_labels(self) -> tuple[str, ...] | None:
        return super().axis_labels or self.labels


type Node = RandomNode | DeterministicNode | RecurrentNode | LengthNode | ExternalNode
type ObservedNode = RandomNode | ExternalNode
