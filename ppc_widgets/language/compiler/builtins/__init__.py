"""The built-in functions of the language. Each takes compiled arguments and returns an expression.

The Python signature is the one that users call, so function and parameter names are part of the language. A
parameter's name also determines how its argument is compiled: to a `Column` for `COLUMN_PARAMETERS`, to an `int` for
`INTEGER_PARAMETERS`, and otherwise to an `Expr`. To add a function, add it to the `FUNCTIONS` of one of the modules.
"""

from collections.abc import Callable

from ppc_widgets.graph.expression import Expr
from ppc_widgets.language.compiler.builtins import arrays, elementwise, reductions, time_series

INTEGER_PARAMETERS = ("k", "axis", "ddof", "length", "decimals")
COLUMN_PARAMETERS = ("by", "order")
FUNCTIONS: frozendict[str, Callable[..., Expr]] = frozendict(
    elementwise.FUNCTIONS | reductions.FUNCTIONS | time_series.FUNCTIONS | arrays.FUNCTIONS
)
