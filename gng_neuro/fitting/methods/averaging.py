"""Participants' posteriors, averaged over the uncertainty of the group prior.

In a small group, quite different priors fit about equally well, and the best one alone gives intervals that are too
narrow and estimates that depend on the seed. Each learner gets a pool of draws under the best prior, a wider one and a
much wider one, which reaches the remote peaks that could pull a group SD up. A Markov chain then moves among these
draws and over the group level, and needs no likelihood.
"""

import numpy as np

from gng_neuro.fitting.methods.hierarchy import Hierarchy, starting_hyper
from gng_neuro.fitting.methods.importance import Effort, Posteriors, Sampler
from gng_neuro.fitting.methods.pools import sweep
from gng_neuro.models.engine.compiling import compiled
from gng_neuro.models.engine.threads import in_threads

_N_CHAINS = 2
_WARM_UP = 0.1  # share of a chain's length
_WIDER = 1.2  # the nearer pool's SDs over the best prior's, before the uncertainty of its mean is added
_BUDGET = 12  # of draws, per effective one
_SWEEPS = 4096
_RUGGED_WORK = 2_000_000  # sweeps times learners: a remote peak's share changes slowly along the chain


@compiled
def pooled_chain(
    hierarchy: Hierarchy,
    pool: np.ndarray,
    hyper: np.ndarray,
    stride: int,
    n_kept: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each learner's values, shape (N, K, `n_kept`), at every `stride`th sweep. `hyper` is moved along."""
    size, n_people = len(hyper), pool.shape[3]
    present = np.ones((1, n_people), np.bool_)
    own = pool.copy()
    held = own[0]
    draws = np.empty((n_people, size, n_kept), np.float32)
    for record in range(-int(_WARM_UP * n_kept), n_kept):
        sweep(hierarchy, own[1:], present, hyper, held, stride, rng)
        for n in range(n_people):
            for k in range(size):
                draws[n, k, max(record, 0)] = held[0, k, n]
    return draws


def _pool(priors: list[tuple[np.ndarray, np.ndarray]], samples: list[Posteriors]) -> np.ndarray:
    """Draws under several priors (mean, SD) as one pool, shape (members, 1, K + 1, learners).

    The last row is the log weight that leaves only the likelihood: one over the mixture of prior / evidence.
    """
    draws = np.concatenate([found.draws for found in samples], axis=2)
    parts = []
    for (mean, sd), found in zip(priors, samples, strict=True):
        standard = (draws - mean[:, None].astype(np.float32)) / sd[:, None].astype(np.float32)
        height = np.log(found.draws.shape[2] / sd.prod()) - found.log_evidence + samples[0].log_evidence
        parts.append(height[:, None].astype(np.float32) - 0.5 * np.einsum("nkm,nkm->nm", standard, standard))
    highest = np.max(parts, axis=0)
    log_weights = -highest - np.log(np.exp(parts - highest).sum(axis=0))
    return np.concatenate([draws, log_weights[:, None]], axis=1).T[:, None].copy()


def average_over_priors(
    sampler: Sampler,
    learners: np.ndarray,
    hierarchy: Hierarchy,
    best: tuple[np.ndarray, np.ndarray],
    under_best: Posteriors,
    n_kept: int,
    seed: int,
) -> np.ndarray:
    """Draws (learners, K, `n_kept`) over all plausible group priors, given the `best` (mean, SD) and draws under it."""
    mean, sd = best
    declared_sd = hierarchy.width[:, 1]
    near = np.hypot(_WIDER * sd, 2 * declared_sd / np.sqrt(len(learners)))
    priors = [best, (mean, near), (mean, np.hypot(near, declared_sd))]
    n_draws = under_best.draws.shape[2] // 2
    samples = [under_best]
    for prior in priors[1:]:
        sampler.scout(learners, *prior)
        samples.append(sampler.sample(learners, *prior, Effort(n_draws, n_draws, _BUDGET)))
    pool = _pool(priors, samples)
    start = starting_hyper(hierarchy, mean, sd)
    n_sweeps = max(_RUGGED_WORK // len(learners) if sampler.rugged else 0, _SWEEPS)

    n_each = n_kept // _N_CHAINS

    def run(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        return pooled_chain(hierarchy, pool, start.copy(), max(n_sweeps // n_each, 1), n_each, rng)

    return np.concatenate(in_threads(run, range(_N_CHAINS), sampler.n_jobs), axis=2)
