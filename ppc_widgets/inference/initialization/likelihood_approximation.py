"""Estimate a normal approximation to the likelihood of each element of a reparameterized block.

The estimates and precisions define the change of variables in `inference.reparameterization`. Offsets and
steps in this module are on the block's unconstrained scale.
"""

import numpy as np

from ppc_widgets.inference.parameter_blocks import ParameterBlock
from ppc_widgets.inference.posterior import UnconstrainedPosterior

_STEP_FRACTIONS = np.array([1.0, 0.4, 0.15, 0.05, 0.01, 0.001])
_MAX_ITERATIONS = 8
_ELEMENT_BATCH_SIZE = 64


class LikelihoodApproximator:
    """Measures the likelihood of the elements of `block` by finite differences.

    Attributes
    ----------
    row_elements : ndarray or None
        For each row of the density, the index of the element that it depends on, or `block.size` for none. All
        elements can then be perturbed at once. None if a row depends on several elements.
    """

    def __init__(self, posterior: UnconstrainedPosterior, block: ParameterBlock, point: np.ndarray) -> None:
        self.block = block
        self.row_elements = self._find_row_elements(posterior, point)

    def update_approximation(
        self, posterior: UnconstrainedPosterior, point: np.ndarray
    ) -> tuple[UnconstrainedPosterior, float]:
        """Return `posterior` with the block's approximation fitted at `point` by a damped Newton iteration.

        The second result is the root mean square shift of the elements, in conditional standard deviations.
        """
        block = self.block
        initial_values, scales = posterior.evaluate_block_state(block, point)
        offsets = np.zeros(block.size)
        for _ in range(_MAX_ITERATIONS):
            with np.errstate(all="ignore"):
                slopes, precisions = self._estimate_derivatives(posterior, point, offsets, scales)
                estimates = initial_values + offsets + np.nan_to_num(slopes / precisions, posinf=0, neginf=0)
                updated = posterior.replace_block_approximation(block, estimates, precisions)
                new_values, new_scales = updated.evaluate_block_state(block, point)
                steps = new_values - initial_values - offsets
                is_converged = np.abs(steps / new_scales).max() < 0.3 and (new_scales / scales).min() > 0.5
                if is_converged or not np.isfinite(steps).all():
                    break
                fractions = self._find_safe_fractions(posterior, point, offsets, steps, slopes, precisions)
                offsets = offsets + fractions * steps
                scales = new_scales
        else:  # not converged, so take only the safe fraction of the last step
            estimates -= (1 - fractions) * steps / np.maximum(new_scales**2 * precisions, 0.1)
            updated = posterior.replace_block_approximation(block, estimates, precisions)
        shift = np.sqrt(np.mean(((new_values - initial_values) / new_scales) ** 2))
        return (updated, float(shift)) if np.isfinite(shift) else (posterior, 0.0)

    def compute_changes(
        self, posterior: UnconstrainedPosterior, point: np.ndarray, offsets: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        """Return the change in log likelihood when a single element takes its step, for each element of `steps`.

        `steps` has shape (trial, element). The steps start from the block's values at `point` plus `offsets`.
        """
        block = self.block
        if self.row_elements is not None:
            rows = posterior.evaluate_perturbed_rows(
                block, point, np.concatenate([offsets[None], offsets + steps])
            )
            return np.array(
                [np.bincount(self.row_elements, row - rows[0], block.size + 1)[:-1] for row in rows[1:]]
            )
        baseline = posterior.evaluate_perturbed_rows(block, point, offsets[None]).sum()
        changes = np.empty(steps.shape)
        for start in range(0, block.size, _ELEMENT_BATCH_SIZE):
            unit_vectors = np.eye(min(_ELEMENT_BATCH_SIZE, block.size - start), block.size, start)
            for trial, step in enumerate(steps):
                rows = posterior.evaluate_perturbed_rows(block, point, offsets + unit_vectors * step)
                changes[trial, start : start + _ELEMENT_BATCH_SIZE] = rows.sum(axis=1) - baseline
        return changes

    def _find_row_elements(self, posterior: UnconstrainedPosterior, point: np.ndarray) -> np.ndarray | None:
        """Find `row_elements` bit by bit: perturb the elements whose index has that bit set, then the others."""
        size = self.block.size
        _, scales = posterior.evaluate_block_state(self.block, point)
        bit_count = max(size - 1, 1).bit_length()
        bits = (np.arange(size) >> np.arange(bit_count)[:, None]) & 1
        perturbations = np.concatenate([np.zeros((1, size)), bits, 1 - bits]) * scales * 0.1
        rows = posterior.evaluate_perturbed_rows(self.block, point, perturbations)
        depends_on_set, depends_on_clear = np.split(rows[1:] != rows[0], 2)
        if (depends_on_set & depends_on_clear).any():
            return None
        has_element = (depends_on_set | depends_on_clear).all(axis=0)
        return np.where(has_element, (1 << np.arange(bit_count)) @ depends_on_set, size)

    def _estimate_derivatives(
        self, posterior: UnconstrainedPosterior, point: np.ndarray, offsets: np.ndarray, scales: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the slope and the negative curvature of each element's log likelihood, over one of `scales`."""
        forward, backward = self.compute_changes(posterior, point, offsets, np.array([scales, -scales]) / 2)
        slopes = (forward - backward) / scales
        precisions = -4 * (forward + backward) / scales**2
        # Where the log likelihood is linear or convex, this lower bound limits the Newton step.
        min_precisions = np.minimum(np.abs(slopes) / scales, 1 / scales**2) / 20
        return slopes, np.nan_to_num(np.maximum(precisions, min_precisions), posinf=0)

    def _find_safe_fractions(
        self,
        posterior: UnconstrainedPosterior,
        point: np.ndarray,
        offsets: np.ndarray,
        steps: np.ndarray,
        slopes: np.ndarray,
        precisions: np.ndarray,
    ) -> np.ndarray:
        """Return the largest fraction of each of `steps` over which the quadratic approximation holds."""
        trial_steps = _STEP_FRACTIONS[:, None] * steps
        predicted = slopes * trial_steps - precisions * trial_steps**2 / 2
        if self.row_elements is None:  # elements that share rows overshoot together, so they get one fraction
            perturbations = np.concatenate([offsets[None], offsets + trial_steps])
            totals = posterior.evaluate_perturbed_rows(self.block, point, perturbations).sum(axis=1)
            actual = (totals[1:] - totals[0])[:, None]
            predicted = predicted.sum(axis=1, keepdims=True)
        else:
            actual = self.compute_changes(posterior, point, offsets, trial_steps)
        is_safe = actual > predicted - np.abs(predicted) / 2 - 0.5
        return np.where(is_safe.any(axis=0), _STEP_FRACTIONS[np.argmax(is_safe, axis=0)], 0.0)
