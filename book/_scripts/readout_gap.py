"""Why is the paper's trained feature learner (0.046) 30% above its limit (0.03536)?

For each task pool at Figure 2's size, this stores the errors of the ideal readout at N = infinity
and N = 1.2M, and of the width-64 network: as `simulate` trains it, trained much longer, and
started from another form of the identity. It takes about two CPU-minutes.

It takes two shortcuts, so it is not the paper's experiment. Stage I is not trained: the network
reads the exact minimiser for N = infinity. And a prompt's summary is drawn from its law by the
finite-size theory's sampler, not summed over 1024 demonstrations. Stage II is really trained.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from iclnb import FeatureLearner, Problem, predict
from iclnb.book.runs import RUNS
from iclnb.simulation.attention.readout import ADAMW_RATE, Readout, train_readout
from iclnb.theory.finite import sampling
from iclnb.theory.finite.moments import harmonic_moments

D, N_TASKS, CONTEXT, NOISE = 32, 24, 1024, 0.01
PROBLEM = Problem(
    d=D, n_tasks=N_TASKS, n_prompts=[np.inf, 1.2e6], context=CONTEXT, noise=NOISE
)
SEEDS = range(20)
N_TEST = 32_768
OUT = RUNS / "figure2" / "readout_gap.csv"


def draw_scores(
    weights: np.ndarray, tasks: np.ndarray, contexts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The score and the noiseless label of one prompt for each unit task."""
    n = len(tasks)
    along, across = contexts[:, rng.permutation(contexts.shape[1])[:n], None]
    direction = rng.standard_normal((n, D))
    direction -= np.sum(direction * tasks, axis=1, keepdims=True) * tasks
    v = along * tasks + across * sampling.normalised(direction)
    query = np.sqrt(D) * sampling.unit_vectors(rng, n, D)
    return np.sum(query @ weights * v, axis=1), PROBLEM.teacher(
        np.sum(query * tasks, axis=1)
    )


def train_on(
    readout: Readout, scores: np.ndarray, labels: np.ndarray, steps: int
) -> Readout:
    """The network after `steps` of AdamW, then as many of L-BFGS or until that stalls."""
    u, y = torch.from_numpy(scores / readout.scale), torch.from_numpy(labels)
    start = (readout.slope, readout.offset, readout.output, readout.bias)
    slope, offset, output, bias = parameters = [
        torch.tensor(p, requires_grad=True) for p in start
    ]
    adamw = torch.optim.AdamW(parameters, lr=ADAMW_RATE)
    lbfgs = torch.optim.LBFGS(
        parameters, max_iter=steps, tolerance_change=0, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        adamw.zero_grad()
        value = torch.mean(
            (torch.relu(torch.addr(offset, u, slope)) @ output + bias - y) ** 2
        )
        value.backward()
        return value

    for _ in range(steps):
        adamw.step(loss)
    lbfgs.step(loss)
    return Readout(readout.scale, *(p.detach().numpy() for p in parameters))


def rows(seed: int) -> Iterator[dict[str, object]]:
    ideal = predict(PROBLEM, FeatureLearner(), method="finite", seed=seed)
    fields = ("memorization", "memorization_se", "generalization", "generalization_se")
    for i, n_prompts in enumerate(PROBLEM.n_prompts):
        errors = {name: getattr(ideal, name)[i] for name in fields}
        yield {"readout": "ideal", "n_prompts": n_prompts, **errors}

    rng, pool = np.random.default_rng([1, seed]), PROBLEM.tasks(seed)
    moments = harmonic_moments(PROBLEM.teacher, (1,), pool).pool
    weights = moments.signal @ np.linalg.inv(
        moments.summary(CONTEXT) + NOISE / CONTEXT * np.eye(D)
    )
    noisy, clean = (
        sampling.draw_contexts(PROBLEM.teacher, D, CONTEXT, n, seed) for n in (NOISE, 0)
    )
    seen, fresh = (
        rng.choice(pool, N_TEST) / np.sqrt(D),
        sampling.unit_vectors(rng, N_TEST, D),
    )
    tests = {"memorization": seen, "generalization": fresh}
    test_scores = {
        name: draw_scores(weights, tasks, clean, rng) for name, tasks in tests.items()
    }

    u, y = draw_scores(weights, rng.choice(pool, 8192) / np.sqrt(D), noisy, rng)
    y += np.sqrt(NOISE) * rng.standard_normal(len(y))
    ours = train_readout(u[:1024], y[:1024], seed)
    # The identity as 32 copies of relu(u) - relu(-u). Copies get equal gradients, and stay equal.
    signs = np.tile([1.0, -1.0], 32)
    copies = Readout(1.0, signs, np.zeros(64), signs / 32, np.zeros(1))
    networks = [
        ("ours", 8192, train_readout(u, y, seed)),
        ("ours", 1024, ours),
        ("longer", 1024, train_on(ours, u[:1024], y[:1024], steps=2000)),
        ("copies", 1024, train_on(copies, u[:1024], y[:1024], steps=200)),
    ]
    for kind, n, readout in networks:
        row = {"readout": kind, "n_prompts": np.inf, "readout_prompts": n}
        row["training_loss"] = np.mean((readout(u[:n]) - y[:n]) ** 2)
        for name, (scores, labels) in test_scores.items():
            losses = (readout(scores) - labels) ** 2
            row |= {name: losses.mean(), f"{name}_se": losses.std() / np.sqrt(N_TEST)}
        yield row


if __name__ == "__main__":
    sizes = {
        "d": D,
        "n_tasks": N_TASKS,
        "context": CONTEXT,
        "noise": NOISE,
        "ridge": PROBLEM.ridge,
    }
    table = pd.DataFrame(
        [{"seed": seed, **sizes, **row} for seed in SEEDS for row in rows(seed)]
    )
    table.to_csv(OUT, index=False)
