"""Stacking of predictive distributions (Yao and others, 2018)."""

import numpy as np
lazy from scipy.optimize import minimize


def compute_stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    """Return the mixture weights that maximize the log score, from `pointwise` log densities (model, unit)."""
    densities = np.exp(pointwise - pointwise.max(axis=0))
    model_count = len(pointwise)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # With the sum of the weights as a penalty, the optimum sums to 1 without a constraint.
        mixture = np.maximum(weights @ densities, 1e-100)
        return weights.sum() - np.log(mixture).mean(), 1 - (densities / mixture).mean(axis=1)

    result = minimize(
        compute_loss_and_gradient,
        np.full(model_count, 1 / model_count),
        jac=True,
        bounds=[(1e-12, None)] * model_count,
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    return result.x / result.x.sum()
