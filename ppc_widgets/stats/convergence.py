"""Rank-normalized R-hat and effective sample sizes (Vehtari and others, 2021), for many quantities at once.

ArviZ computes the same one quantity at a time, which for thousands of parameters takes longer than the fit.
Every function here takes chains of shape (quantity, chain, step).
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from ppc_widgets.runtime.parallel import map_in_threads

_CHUNK_SIZE = 200_000  # values, so that the work stays in the processor's cache


class EssAndRhat(NamedTuple):
    """The bulk ESS, tail ESS and R-hat of each quantity. They are NaN for a constant quantity."""

    bulk_ess: np.ndarray
    tail_ess: np.ndarray
    r_hat: np.ndarray


def compute_ess_and_rhat(chains: np.ndarray, group_count: int) -> EssAndRhat:
    """Return the convergence diagnostics of `chains`, which form `group_count` independent groups.

    R-hat compares the two halves of each group, since the walkers within a group are not independent.
    """
    chunks = _split_into_chunks(chains)
    map_function = map_in_threads if len(chunks) > 1 else map
    parts = map_function(lambda chunk: _compute_chunk_diagnostics(chunk, group_count), chunks)
    return EssAndRhat(*(np.concatenate(values) for values in zip(*parts, strict=True)))


@np.errstate(all="ignore")
def _compute_chunk_diagnostics(chains: np.ndarray, group_count: int) -> EssAndRhat:
    halves = split_chains(chains)
    ranks, sorted_values = _rank_values(halves)
    size = halves[0].size
    # The normal score of each possible rank is computed once, in steps of 0.5 to allow for ties.
    scores = special.ndtri((np.arange(1, size + 0.6, 0.5) - 0.375) / (size + 0.25)).astype(np.float32)[ranks]
    tail_ess = []
    for probability in (0.05, 0.95):
        quantiles = sorted_values[:, int(probability * (size - 1)), None, None]
        tail_ess.append(compute_ess((halves <= quantiles).astype(np.float32)))
    grouped_scores = scores.reshape(len(chains), 2 * group_count, -1)
    return EssAndRhat(
        compute_ess(scores),
        np.fmin(*tail_ess),
        np.fmax(compute_r_hat(grouped_scores), compute_r_hat(np.abs(grouped_scores))),
    )


def compute_mean_ess(chains: np.ndarray) -> np.ndarray:
    """Return the effective sample size of each mean, which a slowly mixing tail puts below the bulk ESS."""
    return np.concatenate([compute_ess(split_chains(chunk)) for chunk in _split_into_chunks(chains)])


def _split_into_chunks(chains: np.ndarray) -> list[np.ndarray]:
    """Return `chains` in groups of quantities that have about `_CHUNK_SIZE` values."""
    step = max(1, _CHUNK_SIZE // max(chains[0].size, 1))
    return [chains[start : start + step] for start in range(0, len(chains), step)]


def split_chains(chains: np.ndarray) -> np.ndarray:
    """Return `chains` with the first and second half of each chain as separate chains."""
    half = chains.shape[-1] // 2
    return np.concatenate([chains[..., :half], chains[..., chains.shape[-1] - half :]], axis=1)


def _rank_values(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return twice the zero-based rank of each value of `chains`, and the sorted values of each quantity.

    The factor of 2 makes the average rank of tied values an integer.
    """
    flat = chains.reshape(len(chains), -1)
    order = np.argsort(flat, axis=1)
    order += np.arange(len(flat))[:, None] * flat.shape[1]
    sorted_values = flat.ravel()[order]
    is_first = np.ones(flat.shape, bool)
    is_first[:, 1:] = sorted_values[:, 1:] != sorted_values[:, :-1]
    tie_starts = np.flatnonzero(is_first)
    tie_lengths = np.diff(tie_starts, append=flat.size)
    ranks = np.empty(flat.size, np.int32)
    ranks[order.ravel()] = np.repeat(2 * (tie_starts % flat.shape[1]) + tie_lengths - 1, tie_lengths)
    return ranks.reshape(chains.shape), sorted_values


def compute_r_hat(chains: np.ndarray) -> np.ndarray:
    """Return the potential scale reduction factor of `chains`, without splitting or rank normalization."""
    length = chains.shape[-1]
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    return np.sqrt((length - 1) / length + chains.mean(axis=-1).var(axis=-1, ddof=1) / within)


def compute_ess(chains: np.ndarray) -> np.ndarray:
    """Return the effective sample size of `chains`, by Geyer's initial monotone sequence."""
    chain_count, length = chains.shape[1:]
    means = chains.mean(axis=-1, keepdims=True)
    fft_length = fft.next_fast_len(2 * length - 1, real=True)
    spectrum = fft.rfft(chains - means, fft_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, fft_length)[:, :length].astype(float) / length
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    pair_sums = correlation[:, 0 : length - 1 : 2] + correlation[:, 1:length:2]
    autocorrelation_time = 2 * np.minimum.accumulate(np.maximum(pair_sums, 0), axis=1).sum(axis=1) - 1
    # The first omitted even lag is still added if its correlation is positive.
    truncation_indices = np.argmax(pair_sums < 0, axis=1)
    first_omitted = correlation[np.arange(len(pair_sums)), 2 * truncation_indices]
    autocorrelation_time += np.where(truncation_indices > 0, np.maximum(first_omitted, 0), 0)
    return chain_count * length / np.maximum(autocorrelation_time, 1 / np.log10(chain_count * length))
