"""The built-in families, by the names that models use."""

from collections.abc import Mapping

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.metadata import FormulaFamily

_families: dict[str, type[Distribution]] = {}


def register_family[T: Distribution](family: type[T]) -> type[T]:
    """Make the class `family` available in the model language and as an attribute of `ppc_widgets`."""
    _families[family.__name__] = family
    return family


def collect_families() -> Mapping[str, type[Distribution]]:
    """Return the registered families, sorted by name."""
    return frozendict(sorted(_families.items()))


def collect_formula_families() -> Mapping[str, FormulaFamily]:
    """Return the values of a formula's `family=` option that the registered families declare, by name."""
    entries = [*family.formula_families for family in collect_families().values()]
    return frozendict({entry.name: entry for entry in entries})
