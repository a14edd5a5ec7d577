"""Stage II, Eq. (13): fit a ReLU network of width 64 to the scores of frozen attention.

The paper names the width, the identity as the start, and the optimisers. The rest is our choice.
"""

from dataclasses import dataclass

import numpy as np
import torch

WIDTH = 64
ADAMW_STEPS, ADAMW_RATE, ADAMW_BATCH = 200, 3e-3, 1024
# On few prompts the loss is rough: more L-BFGS steps would lower no test error, but would magnify
# rounding until the result depended on the machine. More prompts earn more steps.
PROMPTS_PER_LBFGS_STEP, FEWEST_LBFGS_STEPS, MOST_LBFGS_STEPS = 64, 16, 80


@dataclass(frozen=True)
class Readout:
    """The function u -> sum_j output_j relu(slope_j u / scale + offset_j) + bias."""

    scale: float
    slope: np.ndarray
    offset: np.ndarray
    output: np.ndarray
    bias: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        hidden = np.maximum(scores[..., None] / self.scale * self.slope + self.offset, 0)
        return hidden @ self.output + self.bias


@torch.enable_grad()
def train_readout(scores: np.ndarray, labels: np.ndarray, seed: int) -> Readout:
    """AdamW, then full-batch L-BFGS, each for a fixed number of steps."""
    # Scores are huge at the interpolation peak and tiny under a strong ridge.
    scale = float(np.sqrt(np.mean(scores**2))) or 1.0
    u, y = torch.from_numpy(scores / scale), torch.from_numpy(labels)

    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))
    slope, offset = rng.uniform(-1, 1, (2, WIDTH))
    output = np.zeros(WIDTH)
    # relu(u) - relu(-u) = u: two units make the identity, and the others start silent.
    slope[:2], offset[:2], output[:2] = (1, -1), 0, (1, -1)
    start = (slope, offset, output, np.zeros(1))
    parameters = [torch.tensor(p, device="cpu", requires_grad=True) for p in start]

    def loss(rows: slice) -> torch.Tensor:
        slope, offset, output, bias = parameters
        prediction = torch.relu(torch.addr(offset, u[rows], slope)) @ output + bias
        return torch.sum((prediction - y[rows]) ** 2)

    batches = [slice(i, i + ADAMW_BATCH) for i in range(0, len(u), ADAMW_BATCH)]
    adamw = torch.optim.AdamW(parameters, lr=ADAMW_RATE)
    for step in range(ADAMW_STEPS):
        adamw.zero_grad()
        loss(batches[step % len(batches)]).backward()
        adamw.step()

    steps = min(max(len(u) // PROMPTS_PER_LBFGS_STEP, FEWEST_LBFGS_STEPS), MOST_LBFGS_STEPS)
    lbfgs = torch.optim.LBFGS(parameters, max_iter=steps, line_search_fn="strong_wolfe")

    def full_batch() -> float:
        lbfgs.zero_grad()
        total = 0.0
        for rows in batches:
            part = loss(rows) / len(u)
            part.backward()
            total += part.item()
        return total

    lbfgs.step(full_batch)
    return Readout(scale, *(p.detach().numpy() for p in parameters))
