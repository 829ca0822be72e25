"""Built-in functions that apply to each element."""

from collections.abc import Callable

from ppc_widgets.distributions.constraints import POSITIVE, PROBABILITY, Support
from ppc_widgets.graph.expression import DType, Expr
from ppc_widgets.graph.ops.elementwise import apply_elementwise, where
from ppc_widgets.runtime.backend import Array, special, xp
from ppc_widgets.runtime.numerics import softplus


def get_arithmetic_dtype(*operands: Expr) -> DType:
    """Return the dtype of an operation on `operands` that maps integers to integers."""
    return "real" if any(operand.dtype == "real" for operand in operands) else "integer"


def _create_unary(
    function: Callable[[Array], Array], dtype: DType = "real", support: Support | None = None
) -> Callable[..., Expr]:
    """Return a built-in that applies `function`, whose results have `dtype` and lie in `support`."""

    def apply_unary(x: Expr) -> Expr:
        return apply_elementwise(function, x, dtype=dtype).replace(support=support)

    return apply_unary


def _create_binary(
    function: Callable[[Array, Array], Array], preserves_integers: bool = False
) -> Callable[..., Expr]:
    def apply_binary(a: Expr, b: Expr) -> Expr:
        return apply_elementwise(
            function, a, b, dtype=get_arithmetic_dtype(a, b) if preserves_integers else "real"
        )

    return apply_binary


def abs_(x: Expr) -> Expr:
    return apply_elementwise(xp.abs, x, dtype=get_arithmetic_dtype(x))


def round_(x: Expr, decimals: int = 0) -> Expr:
    dtype: DType = "real" if decimals > 0 else "integer"
    return apply_elementwise(lambda values: xp.round(values, decimals), x, dtype=dtype)


def clip(x: Expr, lower: Expr, upper: Expr) -> Expr:
    return apply_elementwise(xp.clip, x, lower, upper, dtype=get_arithmetic_dtype(x, lower, upper))


_REAL_UNARY_NAMES = (
    "log log2 log10 log1p expm1 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh square"
)
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: _create_unary(getattr(xp, name)) for name in _REAL_UNARY_NAMES.split()},
    **{name: _create_unary(getattr(xp, name), "integer") for name in ("floor", "ceil", "sign")},
    **{name: _create_binary(getattr(xp, name)) for name in ("arctan2", "hypot", "logaddexp", "power")},
    "exp": _create_unary(xp.exp, support=POSITIVE),
    "abs": abs_,
    "logit": _create_unary(special.logit),
    "inv_logit": _create_unary(special.expit, support=PROBABILITY),
    "probit": _create_unary(special.ndtri),
    "inv_probit": _create_unary(special.ndtr, support=PROBABILITY),
    "erf": _create_unary(lambda x: special.erf(x)),
    "lgamma": _create_unary(special.gammaln),
    "softplus": _create_unary(softplus, support=POSITIVE),
    "minimum": _create_binary(xp.minimum, preserves_integers=True),
    "maximum": _create_binary(xp.maximum, preserves_integers=True),
    "where": where,
    "round": round_,
    "clip": clip,
}
