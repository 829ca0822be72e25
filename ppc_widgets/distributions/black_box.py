"""The base of families that call Python code which JAX cannot trace: the user's functions and SciPy's."""

from ppc_widgets.distributions.metadata import Argument, Link
from ppc_widgets.distributions.univariate import Univariate
from ppc_widgets.runtime.backend import Array

_LINKS_BY_LOCATION_NAME: frozendict[str, Link] = frozendict(
    mu="identity", eta="identity", p="identity", logit="logit", log="log", rate="inverse"
)


def create_black_box_argument(name: str, optional: bool = False) -> Argument:
    """Return an argument without a domain. It is a location if built-in families use `name` for theirs."""
    is_location = name in _LINKS_BY_LOCATION_NAME
    link = _LINKS_BY_LOCATION_NAME.get(name, "identity")
    return Argument(name, None, optional=optional, is_location=is_location, link=link)


class BlackBoxDistribution(Univariate):
    """A family whose arguments are only in `values`, since a name such as `mean` would shadow a method."""

    is_black_box = True

    def __init__(self, /, **values: Array | None) -> None:
        self.values = {name: value for name, value in values.items() if value is not None}
