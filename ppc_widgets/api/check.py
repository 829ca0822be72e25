"""`Check`: the result of a `%%ppcheck` cell, and the cache that lets an unchanged cell reuse its fit."""

from collections import OrderedDict
from collections.abc import Mapping

import numpy as np

from ppc_widgets.api.fit import Fit
from ppc_widgets.api.lineup import Lineup
from ppc_widgets.api.model import Model
from ppc_widgets.checks.result import TestResult
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.probes import probe_density
from ppc_widgets.language.check_context import CheckContext
from ppc_widgets.lineups.generator import ReplicationPanelGenerator
from ppc_widgets.predictive.external import ExternalContext
from ppc_widgets.predictive.source import ModelSource, PredictiveSource
from ppc_widgets.runtime.picklable import Picklable

_MAX_CACHED_FITS = 32
_MAX_CACHED_BYTES = 500_000_000
_fit_cache: OrderedDict[tuple[bytes, int | None], Fit] = OrderedDict()  # the most recently used is last


class Check(Picklable):
    """A model's `show` and `test` statements, carried out.

    Parameters
    ----------
    model : Model
        The model to check. For an external or stacked fit, `fit.model` or an extension of it.
    replications : int, default 19
        The number of replicated panels in the lineup.
    seed : int, optional
        Makes the fit, the lineup and the tests reproducible.
    open : bool, default False
        Whether the lineup labels the data from the start.
    fit : Fit, optional
        Reused if it is a fit of the same model, data and functions.

    Attributes
    ----------
    model : Model
    lineup : Lineup

    Examples
    --------
    >>> check = ppc.Check(model.extend("test largest = max(y)"), seed=1)
    >>> list(check.tests)
    ['largest']
    """

    def __init__(
        self,
        model: Model | ExternalContext,
        replications: int = 19,
        seed: int | None = None,
        open: bool = False,
        fit: Fit | None = None,
    ) -> None:
        self.model = model
        context = _get_context(model)
        if (
            fit is not None
            and fit.predictive_source.context.identity == context.identity
            and _is_current(fit, context)
        ):
            self._lazy_fit = _LazyFit(model, seed, _adapt_fit(fit, model))
            generator = ReplicationPanelGenerator(
                self.fit.predictive_source, context.statements, context.design, seed
            )
        elif isinstance(model, Model):
            self._lazy_fit = _LazyFit(model, seed)
            source = ModelSource.create_unfitted(model.compiled)
            generator = ReplicationPanelGenerator(
                source, context.statements, context.design, seed, self._lazy_fit.get_source
            )
        else:
            raise ModelError(f"model describes {model.origin.description}, so fit= must be that fit.")
        self.lineup = Lineup(generator, replications, seed, open)

    @property
    def fit(self) -> Fit:
        """The model's fit. A prior check makes it only when this is read."""
        return self._lazy_fit.get_fit()

    @property
    def tests(self) -> Mapping[str, TestResult]:
        """The results of the `test` and `discrepancy` statements, by name."""
        return self.lineup.tests

    def __repr__(self) -> str:
        return "<Check with .model, .fit, .lineup and .tests>"


class _LazyFit:
    """The fit of `model`, which is made on first use unless `fit` is given."""

    def __init__(self, model: Model | ExternalContext, seed: int | None, fit: Fit | None = None) -> None:
        self._model = model
        self._seed = seed
        self._fit = fit

    def get_fit(self) -> Fit:
        if self._fit is None:
            assert isinstance(self._model, Model)
            self._fit = _fit_with_cache(self._model, self._seed)
        return self._fit

    def get_source(self) -> PredictiveSource:
        return self.get_fit().predictive_source


def _get_context(model: Model | ExternalContext) -> CheckContext:
    return model.compiled if isinstance(model, Model) else model


def _is_current(fit: Fit, context: CheckContext) -> bool:
    """Return whether the functions in `context` still give the densities that they gave when `fit` was made.

    Their results can depend on files, the environment or other state that no digest of their code covers.
    """
    densities = probe_density(context.graph, fit.predictive_source.draws.flat)
    return np.array_equal(fit.density_probe, densities, equal_nan=True)


def _adapt_fit(fit: Fit, model: Model | ExternalContext) -> Fit:
    """Return the draws of `fit` as a fit of `model`, which differs from its own model in its checks at most."""
    if fit.model is model:
        return fit
    source = fit.predictive_source.replace_context(_get_context(model))
    return Fit(source, model if isinstance(model, Model) else None)


def _fit_with_cache(model: Model, seed: int | None) -> Fit:
    # The key is not `identity`, since a function's variables may have changed since the model was compiled.
    key = model.compiled.fingerprint + model.compiled.namespace.compute_digest(include_code=True), seed
    if key in _fit_cache and _is_current(_fit_cache[key], model.compiled):
        fit = _adapt_fit(_fit_cache[key], model)
    else:
        fit = model.fit(seed=seed)
    _fit_cache[key] = fit
    _fit_cache.move_to_end(key)
    while len(_fit_cache) > 1 and (
        len(_fit_cache) > _MAX_CACHED_FITS or _count_cached_bytes() > _MAX_CACHED_BYTES
    ):
        _fit_cache.popitem(last=False)
    return fit


def _count_cached_bytes() -> int:
    all_draws = [fit.predictive_source.draws for fit in _fit_cache.values()]
    return sum(
        values.nbytes
        for draws in all_draws
        for values in (*draws.chains.values(), *draws.graph.data.values())
    )
