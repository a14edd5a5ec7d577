"""The plain ways to do the package's work, which benchmark.py times it against."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import scipy.linalg
import torch

from iclnb import ModuleLearner, Problem, sample
from iclnb.harmonics import dimension, harmonic_basis
from iclnb.simulation.sampling.prompts import Chunk
from iclnb.simulation.sampling.stream import standard_normals


def summarise_every_demonstration(chunk: Chunk) -> np.ndarray:
    """v = mean y h(x), with the package's own vectorised float32 h on a whole chunk at once."""
    x, y = chunk.inputs()[:, 1:], chunk.y[:, 1:] / (chunk.y.shape[1] - 1)
    features = harmonic_basis(x.reshape(-1, x.shape[-1]), (1, 2)).reshape(*y.shape, -1)
    return (y[:, None] @ features)[:, 0]


def lbfgs(
    h: np.ndarray,
    v: np.ndarray,
    y: np.ndarray,
    penalty: float,
    exact: np.ndarray,
    distance: float,
) -> None:
    """Full-batch float32 L-BFGS on Eq. (6), until within a relative `distance` of `exact`.

    It is spared the line search, and being told the answer it stops at the first chance.
    """
    queries, summaries, labels = (torch.tensor(a, dtype=torch.float32) for a in (h, v, y))
    weights = torch.zeros(exact.shape, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=1000, tolerance_grad=0, tolerance_change=0
    )

    def loss() -> torch.Tensor:
        if np.linalg.norm(weights.detach().numpy() - exact) <= distance * np.linalg.norm(
            exact
        ):
            raise StopIteration
        optimizer.zero_grad()
        errors = ((queries @ weights) * summaries).sum(dim=1) - labels
        total = errors.square().sum() + penalty * weights.square().sum()
        total.backward()
        return total

    try:
        optimizer.step(loss)
    except StopIteration:
        return
    raise RuntimeError(f"L-BFGS did not come within {distance:.1e} of the solution.")


def dense_normal_equations(
    h: np.ndarray, v: np.ndarray, y: np.ndarray, penalty: float
) -> np.ndarray:
    """Form one triangle of the D^2 x D^2 matrix in float32, and solve by Cholesky."""
    size = h.shape[1] ** 2
    gram, target = np.zeros((size, size), np.float32, order="F"), np.zeros(size)
    for start in range(0, len(y), 2048):
        part = slice(start, start + 2048)
        rows = (h[part, :, None] * v[part, None, :]).reshape(-1, size)
        gram = scipy.linalg.blas.ssyrk(1.0, rows.T, beta=1.0, c=gram, overwrite_c=True)
        target += y[part].astype(np.float32) @ rows
    gram[np.diag_indices(size)] += penalty
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    solution = scipy.linalg.cho_solve(
        factor, target.astype(np.float32), check_finite=False
    )
    return solution.reshape(h.shape[1], -1)


def bare_loop(problem: Problem, learner: ModuleLearner) -> Iterator[None]:
    """A torch loop on 128 batches that are made first. It pauses before each step."""
    prompts = sample(problem, 128 * learner.batch_size)
    x, labels = (torch.tensor(part, dtype=torch.float32) for part in prompts)
    y = torch.cat([0 * labels[:, :1], labels[:, 1:]], dim=1)
    parts = (x, y, labels[:, 0])
    if learner.positions:
        parts = tuple(part.roll(-1, dims=1) for part in (x, y, labels))
    batches = zip(*(part.split(learner.batch_size) for part in parts), strict=True)
    module = learner.build(problem.d)
    weights = list(module.parameters())
    optimizer = torch.optim.Adam(weights, learner.learning_rate, (0.9, 0.99), fused=True)
    for x, y, target in itertools.cycle(batches):
        yield
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(module(x, y), target).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()


def damped_iteration(
    n: float, n_tasks: float, kernel: bool, tolerance: float = 1e-10
) -> float:
    """q_bar from Eq. (40) at Figure 3's defaults, by iterating all its equations at damping 1/2.

    It runs on Python floats, which for one point is several times faster than NumPy.
    """
    d, length, noise, ridge, linear = 32, 1024, 0.01, 1e-3, 0.75
    nu, width = (1.0, d + dimension(2, d)) if kernel else (linear, d)
    kappa, gamma, b, c = (
        n_tasks / width,
        n / (width * n_tasks),
        (1 + noise) * width / length,
        n_tasks / d,
    )
    beta = b * kappa
    hat, q_hat = gamma, 0.0
    for _ in range(10**7):
        zeta = beta + kappa * ridge / hat
        z = (nu - linear + zeta) / linear
        root = math.sqrt((z + 1 - c) ** 2 + 4 * c * z)
        r = 2 / (root + z + 1 - c) / linear
        t = r * r * (1 + (z + 1 + c) / root) / 2
        chi, chi_bar = (1 - zeta * r) / hat, nu * ((1 - kappa) / zeta + kappa * r) / hat
        noise_share = q_hat / hat**2
        m = (nu - zeta + zeta**2 * r) / nu
        q = (nu - 2 * zeta + 3 * zeta**2 * r - zeta**3 * t) / nu
        q += noise_share * (1 + (beta - 2 * zeta) * r + (zeta - beta) * zeta * t)
        q_bar = kappa * (1 - 2 * zeta * r + zeta**2 * t)
        q_bar += (
            nu
            * noise_share
            * ((1 - kappa) * beta / zeta**2 + kappa * (r + (beta - zeta) * t))
        )
        denominator = nu * (1 + chi) + b * chi_bar
        step = gamma * nu / denominator - hat
        q_step = (
            gamma * nu * (1 + noise - 2 * nu * m + nu * q + b * q_bar) / denominator**2
            - q_hat
        )
        if abs(step) <= tolerance * hat and abs(q_step) <= tolerance * q_hat:
            return q_bar
        hat, q_hat = hat + step / 2, q_hat + q_step / 2
    raise RuntimeError(f"Damped iteration did not converge at N={n}, N0={n_tasks}.")


def labelled_cosines(problem: Problem) -> None:
    """The least that a sampler must do for any teacher: one cosine and its label per demonstration.

    A cosine is sqrt(1 - U^(2 / (d - 2))) cos(pi V), for uniform U and V. Nothing is summed.
    """
    bits, size, d = np.random.SFC64(0), 2**16, problem.d
    for _ in range(problem.n_prompts * problem.context // size):
        u, v = bits.random_raw(size).view(np.uint32).astype(np.float32).reshape(2, size)
        u += 0.5
        u *= 2.0**-32
        np.log(u, out=u)
        u *= 2 / (d - 2)
        np.exp(u, out=u)
        np.subtract(1, u, out=u)
        u *= d
        v *= np.pi * 2.0**-32
        np.multiply(np.sqrt(u, out=u), np.cos(v, out=v), out=u)
        labels = problem.teacher(u).astype(np.float32)
        labels += problem.noise**0.5 * standard_normals(bits, size)
