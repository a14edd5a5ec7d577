"""The moments and the typical prompts for any law of inputs, of tasks and of links."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from iclnb.data.inputs import ON_SPHERE
from iclnb.data.problem import Problem
from iclnb.data.prompt_law import TEST_SPLITS, PromptLaw
from iclnb.data.tasks import Pool
from iclnb.features import FeatureMap
from iclnb.moments import BATCHES, by_link, feature_moment, mixed, prompt_moments, spread_tasks
from iclnb.moments.forms import TaskMoments
from iclnb.theory.finite import custom
from iclnb.theory.finite.labels import TaskLabels
from iclnb.theory.finite.moments import Moments
from iclnb.theory.finite.ridge import Regression, Sample
from iclnb.theory.finite.sampling import generator
from iclnb.theory.finite.whitening import WEAKEST, whiten

# Exact moments are formed before they are whitened, which squares the ratio of two sizes.
_WEAKEST_HARMONIC = 1e-5
_TASKS, _SAMPLES, _SAMPLE_SIZE, _PROMPTS_AT_ONCE = 1024, 4, 4096, 256
_LONGEST_DRAWN = 128  # a longer context is drawn at this length, and its noise is scaled down

_Estimate = tuple[np.ndarray, TaskMoments]  # E[h h^T] and the rest, for whitened features


class GeneralLaw:
    """What points share that have one d and pool. `problem` is one of them.

    Attributes:
        moments: From everything, then for a jackknife if something had to be sampled.
    """

    def __init__(self, problem: Problem, h: FeatureMap, seed: int) -> None:
        # The moments are those of one clean demonstration, so splits may share them.
        laws = [
            dataclasses.replace(problem.prompt_law(split), context=1, noise=0, query_noise=0)
            for split in ("train", *TEST_SPLITS)
        ]
        self.law, self.h, self.seed = laws[0], h, seed
        self._normals = _even_normals(problem.d, h, seed)
        points = _inputs(self.law, self._normals).reshape(-1, problem.d)
        self._white = whiten(h, points, _WEAKEST_HARMONIC if h.degrees else WEAKEST)
        known = {law: self._exact(law) if h.degrees else self._sampled(law) for law in set(laws)}

        self.moments = []
        for i in range(max(map(len, known.values()))):
            (gram, pool), (test_gram, seen), (_, fresh) = (
                known[law][i % len(known[law])] for law in laws
            )
            basis = custom.eigenbasis(gram, self._white)
            pool, seen, fresh = (each.in_basis(basis) for each in (pool, seen, fresh))
            variances, nothing = np.sum(gram @ basis * basis, axis=0), basis[:0]
            shared = len(self._white.matrix), variances, pool, fresh, None, nothing, nothing
            shift = seen, basis.T @ test_gram @ basis
            self.moments.append(Moments(*shared, self._white.neglected, shift))
            if not i:
                self._to_basis = self._white.matrix @ basis

    def _exact(self, law: PromptLaw) -> list[_Estimate]:
        white, degrees = self._white.matrix, self.h.degrees
        gram = white.T @ feature_moment(law, degrees) @ white
        parts = [each.in_basis(white) for each in prompt_moments(law, degrees, self.seed)]
        others = [parts[:i] + parts[i + 1 :] for i in range(len(parts)) if len(parts) > 1]
        return [(gram, mixed(each)) for each in (parts, *others)]

    def _sampled(self, law: PromptLaw) -> list[_Estimate]:
        rng, d, parts = generator(self.seed, "tasks"), law.d, by_link(law, self.seed)
        count = max(_TASKS, custom.TASKS_PER_FEATURE * self.h.dimension(d)) // BATCHES
        labels = []
        for _, teacher, tasks in parts:
            if isinstance(tasks, Pool):
                labels.append(TaskLabels(teacher, tasks.tasks / math.sqrt(d), sampled=False))
            else:
                rows = np.stack([spread_tasks(tasks, count, d, rng) for _ in range(BATCHES)], 1)
                labels.append(TaskLabels(teacher, rows.reshape(-1, d), sampled=True))
        estimates = custom.estimates(self.h, self._white, _inputs(law, self._normals), labels)
        return [(gram, mixed(each, [part[0] for part in parts])) for gram, each, _ in estimates]

    def samples(self, regression: Regression, context: float, noise: float) -> Iterator[Sample]:
        """Independent sets of training prompts, drawn in full."""
        law, h, rng = self.law, self.h, generator(self.seed, "summaries")
        if (pool := law.pool(self.seed)) is None:
            tasks = spread_tasks(law.task_law, _TASKS, law.d, rng)
            links = law.teacher.choose_links(rng.random(len(tasks)))
        else:
            tasks, links = pool[:_TASKS] / math.sqrt(law.d), law.links(self.seed)[:_TASKS]
        x = _inputs(law, self._normals[0, :8192])
        means = law.teacher.labels(tasks @ x.T, links[:, None]) @ h(x) @ self._to_basis / len(x)

        length = int(np.clip(round(context), 1, _LONGEST_DRAWN))
        for _ in range(_SAMPLES):
            which, drawn = rng.permutation(max(_SAMPLE_SIZE, len(tasks))) % len(tasks), []
            for rows in np.array_split(which, len(which) // _PROMPTS_AT_ONCE):
                x = _inputs(law, rng.standard_normal((len(rows), length + 1, law.d)))
                y = law.teacher.labels(np.einsum("nld,nd->nl", x, tasks[rows]), links[rows, None])
                noisy = y[:, 1:] + math.sqrt(noise) * rng.standard_normal(y[:, 1:].shape)
                v = h.summarise(x[:, 1:], np.ones_like(noisy), noisy)
                drawn.append((h(x[:, 0]) @ self._to_basis, y[:, 0], v @ self._to_basis))
            (queries, labels, v), t = map(np.concatenate, zip(*drawn, strict=True)), means[which]
            yield regression.drawn(t, t + math.sqrt(length / context) * (v - t), queries, labels)


def _inputs(law: PromptLaw, normals: np.ndarray) -> np.ndarray:
    return (law.input_law or ON_SPHERE).points(normals)


def _even_normals(d: int, h: FeatureMap, seed: int) -> np.ndarray:
    """Independent batches of Sobol's points, whose averages converge faster than random ones."""
    from scipy.stats.qmc import MultivariateNormalQMC  # only now, as it is slow to import

    rng, batches = generator(seed, "features"), 1 if h.degrees else BATCHES
    count = 2 ** math.ceil(math.log2(custom.points_needed(h.dimension(d)) / BATCHES))
    return np.stack(
        [MultivariateNormalQMC(np.zeros(d), rng=rng).random(count) for _ in range(batches)]
    )
