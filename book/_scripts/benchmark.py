"""Time the package against the baselines of baselines.py, and store benchmark.md.

The two sides of a pair run in this one process, on one thread and the same data, and are checked
to give the same answer. Times are CPU times, which other work on the machine disturbs least.
"""

import itertools
import math
import os
import platform
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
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
    ModuleLearner,
    Problem,
    predict,
    simulate,
)
from iclnb.architectures import Transformer
from iclnb.book.runs import RUNS
from iclnb.features import RAW_INPUTS, FeatureMap
from iclnb.moments import forms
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


def exact_errors() -> Iterator[Pair]:
    problem = PAPER.replace(n_prompts=12_288)

    def run(learner: Any, sampler: str, n_test: float) -> Any:
        forms._probes.cache_clear()  # so that each run is like a first one
        return simulate(problem, learner, n_test=n_test, progress=False, sampler=sampler)

    linear = partial(run, LinearAttention(), "summaries")
    (ours, few, many), (exact, _, sampled) = race(
        *(partial(linear, n_test) for n_test in (math.inf, 64, 32_768))
    )
    gap = exact.generalization - sampled.generalization
    assert abs(gap) < 4 * sampled.generalization_se
    work = "`n_test=inf`, linear attention on summaries, $d=32$, $L=1024$, $N=12{,}288$"
    yield Pair(work, "64 test prompts", ours, few)
    yield Pair("The same", "the default 32,768", ours, many)

    kernel = partial(run, KernelLearner(), "prompts")
    times, (exact, sampled) = race(partial(kernel, math.inf), partial(kernel, 64))
    gap = exact.generalization - sampled.generalization
    assert abs(gap) < 4 * sampled.generalization_se
    yield Pair("The same for the kernel learner, on prompts", "64 test prompts", *times)


def online(d: int, causal: bool, steps: int) -> tuple[Problem, ModuleLearner]:
    problem = Problem(d=d, n_tasks=math.inf, n_prompts=math.inf, context=4 * d)
    build, positions = partial(Transformer, causal=causal), "all" if causal else None
    return problem, ModuleLearner(build, steps, batch_size=32, positions=positions)


def train_online(problem: Problem, learner: ModuleLearner, **options: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return simulate(
            problem, learner, 0, 2, progress=False, checkpoint=folder, **options
        )


def transformer_steps(d: int, causal: bool) -> Iterator[Pair]:
    """At each of our 20 tests, the bare loop takes as many steps as we took since the last."""
    train_online(*online(d, causal, 2))  # torch imports much at its first step
    problem, learner = online(d, causal, 1000)
    bare, turns = baselines.bare_loop(problem, learner), []
    next(bare)

    def take_turn(step: int, model: Any) -> dict:
        if step:
            began = time.process_time()
            list(itertools.islice(bare, learner.steps // 20))
            turns.append((began, time.process_time()))
        return {}

    start = time.process_time()
    train_online(problem, learner, monitor=take_turn)
    whole, (began, ended) = time.process_time() - start, np.transpose(turns)
    ours, theirs = began[1:] - ended[:-1], ended - began
    name = "causal Transformer" if causal else "Transformer"
    work = f"950 steps of a {name}, $d={d}$, $L={4 * d}$"
    yield Pair(work, "a bare torch loop", ours.sum(), theirs[1:].sum())
    work = "The whole call of 1000 steps"
    yield Pair(work, "the same", whole - theirs.sum(), theirs.sum())


def resident_memory(steps: int) -> float:
    """The most that this process holds at any test of a Transformer's training."""
    torch.set_num_threads(1)

    def monitor(step: int, model: Any) -> dict[str, int]:
        return {"resident": psutil.Process().memory_info().rss}

    return train_online(*online(8, False, steps), monitor=monitor).history.resident.max()


def memory_online() -> str:
    lines = ["| Steps of a Transformer online, $d=8$ | resident memory |", "|--:|--:|"]
    for steps in (300, 3000):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            held = process.submit(resident_memory, steps).result()
        lines.append(f"| {steps:,} | {held / 1e6:.0f} MB |")
    return "\n".join(lines)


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
    runs = exact_errors(), *map(transformer_steps, (8, 8, 32), (True, False, False))
    for pair in itertools.chain(
        *draws, *runs, kernel_fits(), linear_fit(), phase_diagram()
    ):
        table.append(pair.row())
        print(table[-1], flush=True)
    OUT.write_text(
        "\n\n".join(["\n".join(table), growth(), memory_online(), hardware()]) + "\n",
        encoding="utf-8",
    )
    print(f"Wrote {OUT}")
