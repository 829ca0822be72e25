"""Entry points for fits that were made outside the package: plain arrays, an emcee run or an ArviZ container."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from ppc_widgets.api.fit import Fit
from ppc_widgets.api.lineup import Lineup
from ppc_widgets.interop.array_import import import_arrays
from ppc_widgets.interop.arviz_import import import_arviz
from ppc_widgets.interop.emcee_import import ParameterNames, SimulateFunction, import_emcee
from ppc_widgets.language.syntax.parser import parse_statement
from ppc_widgets.runtime.rng import Seed


def lineup(
    y: ArrayLike,
    y_rep: ArrayLike,
    show: str | Sequence[str] | None = None,
    replications: int = 19,
    *,
    test: str | Sequence[str] = (),
    data: object = None,
    seed: Seed = None,
    open: bool = False,
) -> Lineup:
    """Make a lineup from an array of data and an array of its replications.

    Each panel comes from another posterior draw, which makes the data look typical, so the lineup is not scored.

    Parameters
    ----------
    y : array_like
        The data.
    y_rep : array_like
        The replications, with shape (draw, *y.shape).
    show : str or sequence of str, optional
        Displays such as "hist(y)". By default displays that suit the data.
    replications : int, default 19
        The number of replicated panels.
    test : str or sequence of str, optional
        Test variables such as "min(y)", whose results are in the lineup's `tests`.
    data : table or mapping, optional
        Other columns for `show` and `test`.
    seed : int or SeedSequence, optional
        Makes the choice of replications and the data's position reproducible.
    open : bool, default False
        Whether the data are labeled from the start.

    Returns
    -------
    Lineup

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> len(ppc.lineup(rng.exponential(size=30), rng.normal(size=(100, 30)), "hist(y)", seed=1).panels)
    20
    """
    texts = [test] if isinstance(test, str) else test
    source = import_arrays(y, y_rep, data, [parse_statement("test", text) for text in texts])
    return Fit(source).lineup(show, replications, seed=seed, open=open)


def from_emcee(
    sampler: object,
    names: ParameterNames,
    simulate: SimulateFunction,
    observed: object,
    discard: float = 0,
    thin: int = 1,
    data: object = None,
) -> Fit:
    """Make a fit from your own emcee run and a function that simulates data.

    Parameters
    ----------
    sampler : emcee.EnsembleSampler or emcee backend
        The finished run.
    names : sequence of str, or mapping
        One name for each dimension, or a mapping from names to indices or slices.
    simulate : callable
        `simulate(params, rng)` takes one draw by name and a NumPy generator, and returns a dict of replicated data.
    observed : table, mapping or array_like
        The real data, under the names that `simulate` returns. It may have other columns too.
    discard : float, default 0
        The number of warm-up steps to drop. It is rounded up.
    thin : int, default 1
        Every `thin`-th step is used.
    data : table or mapping, optional
        More columns for displays and tests.

    Returns
    -------
    Fit
        It has lineups and tests, but nothing that needs a model, such as `loo`.

    Examples
    --------
    >>> import emcee
    >>> sampler = emcee.EnsembleSampler(8, 1, lambda mu: -2 * (mu[0] - 2.25) ** 2)
    >>> state = sampler.run_mcmc(np.random.default_rng(1).normal(size=(8, 1)), 200)
    >>> def simulate(params, rng):
    ...     return {"y": rng.normal(params["mu"], 1, 3)}
    >>> ppc.from_emcee(sampler, ["mu"], simulate, {"y": [1, 2, 6]}, discard=50).chains["mu"].shape
    (8, 150)
    """
    return Fit(import_emcee(sampler, names, simulate, observed, discard, thin, data))


def from_arviz(tree: object, pairs: Mapping[str, str] | None = None, data: object = None) -> Fit:
    """Make a fit from the ArviZ output of PyMC, Bambi, NumPyro or Stan.

    Parameters
    ----------
    tree : xarray.DataTree or InferenceData
        It needs the groups observed_data and posterior_predictive.
    pairs : mapping of str to str, optional
        The replicated variable of each observed one, as in {"y": "y_rep"}, if their names do not show it.
    data : table or mapping, optional
        More columns for displays and tests.

    Returns
    -------
    Fit
        It has lineups and tests, but nothing that needs a model. For that, see `Model.with_draws`.

    Examples
    --------
    >>> result = ppc.from_arviz(fit.to_arviz(seed=1)).test("max(y)", seed=1)
    """
    return Fit(import_arviz(tree, pairs, data))
