"""The families of distributions, with their supports and transforms.

To add a family, write its class in the module of its kind, decorate it with `register_family`, and add a case to
`tests/distributions/test_table.py`. It is then in `FAMILIES`, in the model language and in `ppc_widgets`. A class is
exported here only if another package treats it specially.
"""

# Importing a module registers its families, so every module of families is imported here.
from ppc_widgets.distributions import bounded, improper, positive  # noqa: F401
from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.categorical import Categorical
from ppc_widgets.distributions.censored import Censored
from ppc_widgets.distributions.constraints import Support
from ppc_widgets.distributions.custom import family
from ppc_widgets.distributions.discrete import Bernoulli, Binomial, Poisson
from ppc_widgets.distributions.location_scale import Normal, StudentT
from ppc_widgets.distributions.metadata import AlternativeFamily, Argument, FormulaFamily, NestedFamily
from ppc_widgets.distributions.mixtures import Mixture
from ppc_widgets.distributions.multivariate import Dirichlet, Multinomial, MvNormal
from ppc_widgets.distributions.registry import collect_families, collect_formula_families
from ppc_widgets.distributions.rounded import Rounded
from ppc_widgets.distributions.scipy_stats import create_scipy_family, is_scipy_distribution
from ppc_widgets.distributions.truncated import Truncated

__all__ = [
    "FAMILIES",
    "FORMULA_FAMILIES",
    "AlternativeFamily",
    "Argument",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Censored",
    "Dirichlet",
    "Distribution",
    "FormulaFamily",
    "Mixture",
    "Multinomial",
    "MvNormal",
    "NestedFamily",
    "Normal",
    "Poisson",
    "Rounded",
    "StudentT",
    "Support",
    "Truncated",
    "create_scipy_family",
    "family",
    "is_scipy_distribution",
]

FAMILIES = collect_families()
FORMULA_FAMILIES = collect_formula_families()
