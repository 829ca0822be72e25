"""Adapters that give other SciPy objects the methods of `scipy.stats.rv_continuous` that `ScipyFamily` calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppc_widgets.runtime.backend import Shape


@dataclass(frozen=True)
class RandomVariableAdapter:
    """Wraps a random variable such as `stats.Normal(mu=0, sigma=1)`, or a class of them such as `stats.Normal`."""

    source: Any

    def _get_variable(self, parameters: dict[str, np.ndarray]) -> Any:
        return self.source(**parameters) if isinstance(self.source, type) else self.source

    def support(self, **parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._get_variable(parameters).support()

    def logpdf(self, x: np.ndarray, /, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).logpdf(x)

    def logpmf(self, x: np.ndarray, /, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).logpmf(x)

    def logcdf(self, x: np.ndarray, /, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).logcdf(x)

    def logsf(self, x: np.ndarray, /, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).logccdf(x)

    def mean(self, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).mean()

    def var(self, **parameters: np.ndarray) -> np.ndarray:
        return self._get_variable(parameters).variance()

    def rvs(
        self, *, size: int | Shape, random_state: np.random.Generator, **parameters: np.ndarray
    ) -> np.ndarray:
        """`size` includes the shape of the parameters, whereas the argument of `sample` excludes it."""
        variable = self._get_variable(parameters)
        shape = (size,) if isinstance(size, int) else size
        return variable.sample(shape[: len(shape) - np.ndim(variable.support()[0])], rng=random_state)


@dataclass(frozen=True)
class IndexedAdapter:
    """Wraps a frozen distribution whose parameters are arrays of `shape`.

    Each method takes `index`, the flat index of the parameters for each value. A model treats it as an argument
    of the family, so the parameters stay with their rows when rows are dropped, merged or reordered.
    """

    frozen: Any
    shape: Shape

    def support(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self.frozen.support()
        return self._select_elements(lower, index), self._select_elements(upper, index)

    def logpdf(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return self._evaluate_method(self.frozen.logpdf, x, index)

    def logpmf(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return self._evaluate_method(self.frozen.logpmf, x, index)

    def logcdf(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return self._evaluate_method(self.frozen.logcdf, x, index)

    def logsf(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return self._evaluate_method(self.frozen.logsf, x, index)

    def mean(self, index: np.ndarray) -> np.ndarray:
        return self._select_elements(self.frozen.mean(), index)

    def var(self, index: np.ndarray) -> np.ndarray:
        return self._select_elements(self.frozen.var(), index)

    def rvs(self, index: np.ndarray, size: int, random_state: np.random.Generator) -> np.ndarray:
        return self._evaluate_method(
            lambda table: self.frozen.rvs(size=table.shape, random_state=random_state), np.zeros(size), index
        )

    def _select_elements(self, values: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, self.shape).ravel()[np.asarray(index, dtype=int)]

    def _evaluate_method(
        self, method: Callable[[np.ndarray], np.ndarray], x: np.ndarray, index: np.ndarray
    ) -> np.ndarray:
        """Call `method` once, on a table that has the values of `x` in the columns that `index` names."""
        x, index = np.broadcast_arrays(x, index)
        columns = index.astype(int).ravel()
        counts = np.bincount(columns, minlength=math.prod(self.shape))
        rows = np.empty_like(columns)
        rows[np.argsort(columns)] = np.arange(columns.size) - np.repeat(np.cumsum(counts) - counts, counts)
        table = np.zeros((counts.max(), counts.size))
        table[rows, columns] = x.ravel()
        results = method(table.reshape(len(table), *self.shape))
        return results.reshape(table.shape)[rows, columns].reshape(x.shape)
