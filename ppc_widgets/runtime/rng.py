"""Random streams: one seed from the user gives an independent stream for each purpose."""

import hashlib
import zlib
from dataclasses import dataclass

import numpy as np

from ppc_widgets.validation import validate_integer

type Seed = int | np.random.SeedSequence | None


@dataclass(frozen=True)
class BatchRng:
    """The random generator for a batch of simulations.

    Attributes
    ----------
    rng : numpy.random.Generator
        The batch's stream.
    size : int
        The number of simulations in the batch.
    shared_seed : int or None
        If all replications use one posterior draw, a seed that is the same in all their batches.
    """

    rng: np.random.Generator
    size: int
    shared_seed: int | None = None

    def __len__(self) -> int:
        return self.size


def derive_seed(seed: Seed, purpose: str) -> np.random.SeedSequence:
    """Return the child of `seed` that is labeled `purpose`. A `seed` of None takes entropy from the system.

    The label is hashed into the stream, so a change of its spelling changes seeded results.
    """
    return derive_child_seed(_create_seed_sequence(seed), zlib.crc32(purpose.encode()))


def derive_child_seed(seed: np.random.SeedSequence, index: int) -> np.random.SeedSequence:
    """Return child `index` of `seed`. Unlike `SeedSequence.spawn`, repeated calls return the same child."""
    return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, index))


def salt_seed(seed: Seed, salt: bytes) -> np.random.SeedSequence:
    """Return a seed that depends on both `seed` and `salt`. A `seed` of None takes entropy from the system."""
    root = _create_seed_sequence(seed)
    entropy = np.array(root.entropy, dtype=object).ravel().tolist()
    salt_entropy = int.from_bytes(hashlib.sha256(salt).digest())
    return np.random.SeedSequence([salt_entropy, *entropy], spawn_key=root.spawn_key)


def create_rng(seed: Seed, purpose: str) -> np.random.Generator:
    """Return a generator for the child of `seed` that is labeled `purpose`."""
    return np.random.Generator(np.random.SFC64(derive_seed(seed, purpose)))


def _create_seed_sequence(seed: Seed) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else validate_integer("seed", seed, 0))
