"""Time the package against the baselines of baselines.py, and store benchmark.md.

The two sides of a pair run in this one process, on one thread and the same data, and are checked
to give the same answer. Times are CPU times, which other work on the machine disturbs least.
"""

import itertools
import math
import os
import platform
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import baselines
import numpy as np
import psutil
import torch
from scipy import stats
from threadpoolctl import threadpool_limits

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    predict,
    simulate,
)
from iclnb.book.runs import RUNS
from iclnb.features import RAW_INPUTS, FeatureMap
from iclnb.simulation.attention.design import Design
from iclnb.simulation.attention.ridge import fit_ridge
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.sampling.direct import DirectStream
from iclnb.simulation.sampling.prompts import PromptStream
from iclnb.simulation.sampling.stream import Stream, standard_normals
from iclnb.simulation.sampling.summaries import Summaries

OUT = RUNS / "benchmark.md"
PAPER = Problem(d=32, n_tasks=24, n_prompts=4096, context=1024)
KERNEL = KernelLearner().feature_map


class Pair(NamedTuple):
    work: str
    against: str
    ours: float
    theirs: float

    def row(self) -> str:
        ratio = self.theirs / self.ours
        result = f"{ratio:.3g}× faster" if ratio >= 1 else f"{1 / ratio:.3g}× the time"
        times = f"{self.ours:.3g} | {self.theirs:.3g}"
        return f"| {self.work} | {self.against} | {times} | {result} |"


def race(*sides: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    """Each side's best CPU time, and its result.

    The sides take turns, so that a slow spell of the machine meets them all. There are up to five
    rounds, and none begins once twelve seconds are spent.
    """
    rounds: list[list[float]] = []
    while len(rounds) < 5 and np.sum(rounds) < 12:
        clock, results = [time.process_time()], []
        for work in sides:
            results.append(work())
            clock.append(time.process_time())
        rounds.append(np.diff(clock))
    return np.min(rounds, axis=0).tolist(), results


def distance(found: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def draw(
    problem: Problem, feature_map: FeatureMap, sampler: type[Stream] = PromptStream
) -> Summaries:
    drawn = Summaries(
        sampler(problem.prompt_law("train"), "train", seed=0), [feature_map], np.float32
    )
    drawn.extend(problem.n_prompts)
    return drawn


def fit(drawn: Summaries, problem: Problem, **settings: Any) -> np.ndarray:
    ((feature_map, v),), n = drawn.v.items(), problem.n_prompts
    design, penalty = (
        Design(drawn.x0[:n], v[:n], feature_map, settings=SolverSettings(**settings)),
        problem.ridge * problem.n_tasks,
    )
    return fit_ridge(design, drawn.y0[:n], penalty, drawn.task[:n]).weights


def context_summaries() -> Iterator[Pair]:
    stream = PromptStream(PAPER.prompt_law("train"), "train", seed=0)
    numbers = range(math.ceil(PAPER.n_prompts / stream.chunk_size))
    count = stream.chunk_size * (PAPER.context + 1) * (PAPER.d + 1)

    plain, chunk = baselines.summarise_every_demonstration, stream.chunk(0, np.float32)
    generator = torch.Generator().manual_seed(0)

    (ours, theirs, normals, torch_normals), (drawn, v, _, _) = race(
        lambda: draw(PAPER, KERNEL),
        lambda: [plain(stream.chunk(i, np.float32)) for i in numbers],
        lambda: [standard_normals(stream.bits(i), count).size for i in numbers],
        lambda: [torch.randn(count, generator=generator).numel() for _ in numbers],
    )
    assert distance(np.concatenate(v), drawn.v[KERNEL]) < 1e-5
    work = "Drawing and summarising 4096 prompts, $d=32$, $L=1024$"
    yield Pair(work, "$h$ on every demonstration", ours, theirs)
    yield Pair("The same", "its normals alone", ours, normals)
    yield Pair("The same", "as many of torch's normals", ours, torch_normals)

    times, _ = race(
        lambda: [chunk.summarise(KERNEL) for _ in numbers],
        lambda: [plain(chunk) for _ in numbers],
    )
    yield Pair("Summarising alone", "$h$ on every demonstration", *times)


def direct_summaries(d: int) -> Iterator[Pair]:
    problem = PAPER.replace(d=d, n_prompts=2048)
    (ours, theirs, floor), (direct, whole, _) = race(
        lambda: draw(problem, RAW_INPUTS, DirectStream),
        lambda: draw(problem, RAW_INPUTS),
        lambda: baselines.labelled_cosines(problem),
    )
    # The two draw other numbers from one law, so only their averages agree.
    norms = [np.sum(each.v[RAW_INPUTS] ** 2, axis=1) for each in (direct, whole)]
    assert abs(stats.ttest_ind(*norms).statistic) < 4
    work = f'`sampler="summaries"`, 2048 prompts of degree 1, $d={d}$, $L=1024$'
    yield Pair(work, '`sampler="prompts"`', ours, theirs)
    yield Pair("The same", "drawing and labelling $L$ cosines alone", ours, floor)


def kernel_fits() -> Iterator[Pair]:
    weights = KERNEL.dimension(16) ** 2
    above = Problem(d=16, n_tasks=12, n_prompts=4 * weights, context=512)
    below = above.replace(n_prompts=round(0.8 * weights))
    drawn, n = draw(above, KERNEL), above.n_prompts

    exact = fit(drawn, above, tolerance=1e-8)
    error = distance(fit(drawn, above), exact)
    data = (
        KERNEL(drawn.x0[:n]),
        drawn.v[KERNEL][:n],
        drawn.y0[:n],
        above.ridge * above.n_tasks,
    )
    times, _ = race(
        lambda: fit(drawn, above), lambda: baselines.lbfgs(*data, exact, error)
    )
    yield Pair("Kernel fit, $d=16$, $N=4D^2$", "full-batch L-BFGS in torch", *times)

    times, fits = race(
        lambda: fit(drawn, below), lambda: fit(drawn, below, largest_core=0)
    )
    assert distance(*fits) < 2e-3
    yield Pair("Kernel fit, $d=16$, $N=0.8D^2$", "no preconditioner", *times)


def linear_fit() -> Iterator[Pair]:
    problem = Problem(d=100, n_tasks=200, n_prompts=30_000, context=200)
    raw, n = LinearAttention().feature_map, problem.n_prompts
    drawn = draw(problem, raw)
    data = drawn.x0[:n], drawn.v[raw][:n], drawn.y0[:n], problem.ridge * problem.n_tasks
    times, fits = race(
        lambda: fit(drawn, problem), lambda: baselines.dense_normal_equations(*data)
    )
    assert distance(*fits) < 1e-3
    work = "Linear attention fit, $d=100$, $N=30{,}000$"
    yield Pair(work, "dense normal equations", *times)


def phase_diagram() -> Iterator[Pair]:
    prompts, pools = np.geomspace(100, 1e7, 100), np.geomspace(2, 512, 100)
    grid = PAPER.replace(n_prompts=prompts, n_tasks=pools[:, None])
    points = [
        (n, pool, k)
        for k in (True, False)
        for pool in pools.tolist()
        for n in prompts.tolist()
    ]
    times, (results, q_bar) = race(
        lambda: predict(grid, [KernelLearner(), FeatureLearner()], check_domain=False),
        lambda: [baselines.damped_iteration(*point) for point in points],
    )
    np.testing.assert_allclose(q_bar, np.ravel([r.q_bar for r in results]), rtol=1e-5)
    yield Pair("Phase diagram, 100 × 100", "damped iteration, point by point", *times)


def growth() -> str:
    """Time and peak memory of a whole `simulate`, at N and 10 N, and at L and 10 L."""
    kernel = Problem(d=16, n_tasks=12, n_prompts=60_000, context=256)
    linear = Problem(d=64, n_tasks=128, n_prompts=30_000, context=256)
    runs = [
        (kernel, KernelLearner(), "prompts"),
        (kernel.replace(n_prompts=600_000), KernelLearner(), "prompts"),
        (linear, LinearAttention(), "summaries"),
        (linear.replace(n_prompts=300_000), LinearAttention(), "summaries"),
        (linear.replace(context=2560), LinearAttention(), "summaries"),
    ]
    lines = [
        "| Learner | Sampler | $d$ | $L$ | $N$ | time | peak memory |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for problem, learner, sampler in runs:
        tracemalloc.start()
        start = time.process_time()
        simulate(problem, learner, n_test=1024, progress=False, sampler=sampler)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = f"{problem.d} | {problem.context:,} | {problem.n_prompts:,}"
        cost = f"{seconds:.1f} s | {peak / 1e6:.0f} MB"
        lines.append(f"| {learner.name} | {sampler} | {sizes} | {cost} |")
    return "\n".join(lines)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [
        line.split(":")[1].strip() for line in lines if line.startswith("model name")
    ]
    return (
        f"Measured on {names[0] if names else platform.processor()}, on one of its "
        f"{os.cpu_count()} cores, under a load average of {psutil.getloadavg()[1]:.0f}; Python "
        f"{platform.python_version()}, NumPy {np.__version__}, torch {torch.__version__}."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    table = [
        "| Work | Against | ours (s) | theirs (s) | Result |",
        "|---|---|--:|--:|---|",
    ]
    draws = context_summaries(), direct_summaries(32), direct_summaries(256)
    for pair in itertools.chain(*draws, kernel_fits(), linear_fit(), phase_diagram()):
        table.append(pair.row())
        print(table[-1], flush=True)
    OUT.write_text(
        "\n\n".join(["\n".join(table), growth(), hardware()]) + "\n", encoding="utf-8"
    )
    print(f"Wrote {OUT}")
