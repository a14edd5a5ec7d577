"""On random problems, every theory either refuses or agrees with training.

ICLNB_CASES=3000 runs that many cases, and ICLNB_CASES=1200:3000 resumes at case 1200. A case
takes half a second on average. Its number fixes it, so append to no list of options here.
Each case also has a twin, with Gaussian inputs or a mixture of teachers.
"""

import math
import os
import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from iclnb import (
    BayesOptimal,
    ConvergenceError,
    FeatureLearner,
    InputLaw,
    KernelLearner,
    LinearAttention,
    MessagePassing,
    Problem,
    TaskLaw,
    Teacher,
    predict,
    simulate,
)
from iclnb.learners import Learner

CASES = range(*map(int, os.environ.get("ICLNB_CASES", "20").split(":")))
TWIN = 10**6  # is added to a case's number
ONCE_WRONG = (4, 64, 905, 1280, 1360, 1506, 1775, 1834, 1862, 2865, TWIN + 17)
# Off by a factor of 1.4 to 1.7 and not refused, both for teachers with heavy tails.
KNOWN_MISSES = {(2093, "asymptotic"), (2335, "finite")}
TESTS = ("memorization", "generalization")
SEEDS = 8
REMEDY = re.compile(r"\b(Use|use|Set|Raise|Pass|Smooth|Centre|Shorten|Train|Try) ")

FUNCTIONS = {
    "relu": lambda t: np.maximum(t, 0),
    "tanh": np.tanh,
    "sign": np.sign,
    "step": lambda t: 1.0 * (t > 1),
    "abs": np.abs,
    "wave": lambda t: np.sin(2 * t),
    "exp": np.exp,
    "exp(2t)": lambda t: np.exp(2 * t),
}
SERIES = {
    "linear": {1: 1},
    "paper": {1: 3**0.5, 2: 1},
    "cubic": {1: -0.6, 3: 0.8},
    "quartic": {1: 0.8, 4: 0.6},
    "even": {2: 1},
    "faint": {1: 0.1, 2: 1},
}
STAGE_ONES = [np.tanh, lambda v: v + v**3 / 3, lambda v: np.logaddexp(0, 2 * v) / 2 - 0.5]


class Case(NamedTuple):
    problem: Problem
    learner: Learner
    sampler: str


@cache
def teacher(name):
    if name in SERIES:
        return Teacher.from_hermite(SERIES[name], normalize=True)
    return Teacher(FUNCTIONS[name], normalize=True)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def between(rng, low, high):
    """A whole number, uniform in its logarithm."""
    return max(round(low * (high / low) ** rng.random()), 1)


def corners(rng, n, d):
    return rng.choice([-1.0, 1.0], (n, d))


def cluster(rng, n, d):
    return 1 + rng.standard_normal((n, d))


def draw_law(rng, d, rows):
    root = rng.standard_normal((d, d))
    return pick(
        rng,
        TaskLaw.subspace(between(rng, 1, d)),
        TaskLaw.covariance(np.arange(1.0, d + 1) ** -pick(rng, 0.5, 1, 3)),
        TaskLaw.covariance(root @ root.T),
        TaskLaw.pool(pick(rng, corners, cluster)(rng, rows, d)),
        TaskLaw.custom(pick(rng, corners, cluster)),
    )


def draw_learner(rng):
    """A learner, a dimension at which it trains quickly, and its number of features."""
    kind, d = rng.random(), pick(rng, 2, 3, 4, 6, 8, 12, 16, 16, 24, 24, 32)
    if kind < 0.4:
        return LinearAttention(), d, d
    if kind < 0.65:
        degrees, most = pick(rng, ((1, 2), 8), ((1, 2), 8), ((2,), 8), ((1, 3), 4), ((1, 2, 3), 4))
        learner, d = KernelLearner(degrees), int(rng.integers(2, most + 1))
        return learner, d, learner.feature_map.dimension(d)
    if kind < 0.73:
        d, width = min(d, 12), between(rng, 1, 16)
        mix = rng.standard_normal((d, width)) / math.sqrt(d)
        bend, scales = pick(rng, np.tanh, np.cos, FUNCTIONS["relu"]), rng.lognormal(size=width)
        return KernelLearner(features=lambda x: scales * bend(x @ mix)), d, width
    if kind < 0.91:
        return FeatureLearner(), d, d
    if kind < 0.96:
        return FeatureLearner(pick(rng, *STAGE_ONES)), min(d, 16), min(d, 16)
    return MessagePassing(pick(rng, 1, 2, 4, None)), pick(rng, 2, 8, 32, 32), 1


def draw_twin(number):
    rng, (problem, learner, _) = np.random.default_rng([21, number]), draw_case(number)
    d, root = problem.d, rng.standard_normal((problem.d, pick(rng, problem.d, 2)))
    decay = np.arange(1.0, d + 1) ** -pick(rng, 0.5, 1, 3)
    laws = [*map(InputLaw.gaussian, (None, decay, root @ root.T / len(root.T))), InputLaw.sphere()]
    links = [problem.teacher, teacher(pick(rng, *FUNCTIONS, *SERIES))]
    twin = problem.replace(input_law=pick(rng, *laws), test_input_law=pick(rng, *[None] * 4, *laws))
    if twin.input_law == InputLaw.sphere() or rng.random() < 0.3:
        twin = twin.replace(teacher=Teacher.mixture(links, 0.1 + rng.random(2)))
    return Case(twin, learner, "prompts")


@cache
def draw_case(number):
    if number >= TWIN:
        return draw_twin(number - TWIN)
    rng = np.random.default_rng([18, number])
    learner, d, width = draw_learner(rng)
    n_tasks = pick(rng, 1, between(rng, 1, 4 * d), *[between(rng, d / 2, 8 * d)] * 3, 2000, np.inf)
    loads = (between(rng, width**2 / 10, 10 * width**2), between(rng, 2 * width**2, 8000))
    n_prompts = min(pick(rng, between(rng, 1, 30), width**2, *3 * loads), 8000)
    longest = min(2000, 500_000 // n_prompts)
    context = min(pick(rng, between(rng, 1, 8), *[between(rng, d / 2, 32 * d)] * 4, 2000), longest)
    laws = {}
    if rng.random() < 0.35:
        laws["task_law"] = law = draw_law(rng, d, int(min(n_tasks, 200)))
        n_tasks = len(law.tasks) if law.kind == "pool" else n_tasks
    if rng.random() < 0.25:
        laws["test_task_law"] = pick(rng, TaskLaw.sphere(), *[draw_law(rng, d, 5)] * 3)
    problem = Problem(
        d=d,
        n_tasks=n_tasks,
        n_prompts=n_prompts,
        context=context,
        test_context=pick(rng, None, None, between(rng, 1, 500)),
        noise=pick(rng, 0, 0.01, 0.01, 0.25, 4),
        test_noise=pick(rng, 0, 0, 0.01, 1),
        ridge=0 if math.isinf(n_tasks) else pick(rng, 0, 1e-6, 1e-3, 1e-3, 0.1, 0.1, 100),
        teacher=teacher(pick(rng, *FUNCTIONS, *SERIES, "paper", "paper", "linear", "relu")),
        **laws,
    )
    by_summaries = isinstance(learner, LinearAttention | FeatureLearner) and rng.random() < 0.8
    return Case(problem, learner, "summaries" if by_summaries else "prompts")


@cache
def trained(number, seed):
    problem, learner, sampler = draw_case(number)
    n_test = 512 if isinstance(learner, MessagePassing) else 4096
    return errors(simulate(problem, learner, seed, n_test, progress=False, sampler=sampler))


def errors(result):
    """Both errors, and below them their standard errors."""
    return np.array([[getattr(result, name + part) for name in TESTS] for part in ("", "_se")])


def rate(problem, learner, method):
    """The gap that a method may leave at these sizes, as the logarithm of a factor."""
    if isinstance(learner, MessagePassing):
        return min(0.1 + 4 / min(problem.d, problem.test_length), math.log(2))
    if method == "finite":
        weights = learner.feature_map.dimension(problem.d) ** 2
        return min(0.1 + 1 / min(problem.n_prompts, weights), math.log(2))
    tasks = problem.task_law.draw(4096, problem.d, np.random.default_rng(0))
    directions = problem.d**2 / np.sum((tasks.T @ tasks / len(tasks)) ** 2)
    sizes = directions, problem.n_tasks, problem.n_prompts, problem.context
    return min(0.1 + 4 / min(sizes), math.log(2))


def compare(number, learner, method):
    """The gaps from theory to training and their tolerances, as logarithms; None if refused.

    One seed settles it if the gaps are within the rate and three standard errors. Otherwise the
    means over all seeds are compared, with three times the spread from seed to seed.
    """
    problem, trainee, _ = draw_case(number)
    # Errors are compared above a floor, which for a trained readout is the price of its fit.
    power, runs = sum(p * link.power(problem.d) for p, link in problem.teacher.parts), []
    floor = 1e-3 * power
    if isinstance(trainee, FeatureLearner):
        floor = 20 * (power + problem.noise) / trainee.readout_prompts
    for seed in range(SEEDS):
        try:
            if seed == 0 or method == "finite":
                theory = errors(predict(problem, learner, method, seed))
            runs.append([theory, trained(number, seed)])
        except (ValueError, ConvergenceError) as refusal:
            assert REMEDY.search(str(refusal)), f"This names no remedy: {refusal}"
            if seed == 0:
                return None
        if np.isinf(theory).any():  # the mean over training sets, at the peak without a ridge
            assert problem.ridge == 0 and math.sqrt(problem.n_prompts).is_integer()
            return None
        values, standard_errors = np.transpose(runs, (2, 1, 0, 3))  # by route, seed and test
        values, allowed = values + floor, rate(problem, trainee, method)
        gaps = np.log(values[0].mean(axis=0) / values[1].mean(axis=0))
        chance = np.hypot(*standard_errors / values).mean(axis=0)
        if seed == 0 and (np.abs(gaps) <= allowed + 3 * chance.clip(max=0.1)).all():
            break
    return gaps, allowed + 3 * np.maximum(chance, np.log(values[0] / values[1]).std(axis=0))


@pytest.mark.parametrize("method", ["asymptotic", "finite"])
@pytest.mark.parametrize("number", sorted({*CASES, *ONCE_WRONG, *(TWIN + n for n in CASES)}))
def test_a_theory_refuses_or_agrees_with_training(number, method, request):
    if (number, method) in KNOWN_MISSES:
        request.applymarker(pytest.mark.xfail(strict=True, reason="far off, and not refused"))
    if found := compare(number, draw_case(number).learner, method):
        gaps, tolerances = found
        assert (np.abs(gaps) <= tolerances).all(), draw_case(number)


@pytest.mark.filterwarnings("error")
def test_equations_that_break_down_give_their_own_error_and_no_warning():
    with pytest.raises(ConvergenceError, match="larger ridge"):
        predict(*draw_case(317)[:2], "finite")


@pytest.mark.parametrize("number", CASES[9::10])
def test_no_learner_beats_the_bayes_error(number):
    if found := compare(number, BayesOptimal(), "asymptotic"):
        gaps, tolerances = found
        assert gaps[1] <= tolerances[1], draw_case(number)
