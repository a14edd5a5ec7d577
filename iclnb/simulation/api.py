"""`simulate`, `evaluate` and `load`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import overload

from iclnb._checks import count_of_tests, instance, whole
from iclnb.data.problem import Problem, require_drawable
from iclnb.learners import Learner, ModuleLearner, as_learners
from iclnb.results import SAVED_RUN, Simulation
from iclnb.simulation import scoring
from iclnb.simulation.model import Model
from iclnb.simulation.networks.torch_tools import checked_device
from iclnb.simulation.origin import saved_origin
from iclnb.simulation.sampling.source import Source, check_sampler
from iclnb.simulation.simulator import Simulator, check_trainable
from iclnb.simulation.table import trainer_for
from iclnb.simulation.training import Monitor
from iclnb.storage import archive
from iclnb.storage.files import FilePath, as_path


@overload
def simulate(
    problem: Problem,
    learner: Learner,
    seed: int = ...,
    n_test: float = ...,
    device: str = ...,
    progress: bool = ...,
    *,
    sampler: str = ...,
    checkpoint: FilePath | None = ...,
    monitor: Monitor | None = ...,
) -> Simulation: ...
@overload
def simulate(
    problem: Problem,
    learner: Sequence[Learner],
    seed: int = ...,
    n_test: float = ...,
    device: str = ...,
    progress: bool = ...,
    *,
    sampler: str = ...,
    checkpoint: FilePath | None = ...,
    monitor: Monitor | None = ...,
) -> list[Simulation]: ...
def simulate(
    problem: Problem,
    learner: Learner | Sequence[Learner],
    seed: int = 0,
    n_test: float = 32_768,
    device: str = "cpu",
    progress: bool = True,
    *,
    sampler: str = "prompts",
    checkpoint: FilePath | None = None,
    monitor: Monitor | None = None,
) -> Simulation | list[Simulation]:
    """Train on real prompts, and measure both errors of Eq. (2).

    Args:
        problem: One problem, with whole sizes. The paper's learners need finite `n_prompts`.
        learner: One learner, or a list of learners, which then share their prompts.
        seed: Fixes the task pool, the prompts, and the start of a readout or module.
        n_test: The number of test prompts behind each error. `inf` gives the exact expectation,
            for `LinearAttention` and for a `KernelLearner` on harmonics. Only fresh tasks may then
            be sampled, as the standard error shows: those of `TaskLaw.custom`, and those under
            Gaussian inputs whose variance depends on the direction.
        device: The torch device for training. Prompts are always drawn on the CPU.
        progress: Whether long steps show a progress bar.
        sampler: "prompts" draws every demonstration. "summaries" draws a context's summary
            directly: the same law from other random numbers, for learners of degree 1 only,
            with one teacher and inputs on the sphere.
        checkpoint: A folder in which training is stored every few seconds. The same call resumes
            from it, to the same result; a call that would train anything else is refused.
        monitor: `monitor(step, model)` is called at each test during a module's training, and
            returns a dict of numbers, which become columns of `history`. It changes no result.
            With a checkpoint it is first tried at step 0, so that another one is refused.

    Returns:
        One `Simulation` for one learner, and a list for a list.

    Raises:
        MemoryError: At once, if the run would not fit.
        ConvergenceError: If training does not reach its tolerance.
    """
    learners, single = as_learners(learner)
    _check_monitor(monitor, learners)
    settings = seed, n_test, device, progress, sampler
    simulator = Simulator(learners, *settings, keeps_model=True, scratch=False, monitor=monitor)
    for each in learners:
        check_trainable(problem, each, sampler, device, simulator.n_test)
    files = _checkpoint_files(checkpoint, len(learners))
    results = [simulator.run(problem, *run) for run in zip(learners, files, strict=True)]
    return results[0] if single else results


def evaluate(
    result: Simulation,
    problem: Problem,
    seed: int | None = None,
    n_test: float = 32_768,
    *,
    sampler: str | None = None,
) -> Simulation:
    """Measure a trained learner on any problem of the same d, without training it again.

    With the problem of its training, this repeats the errors of `simulate`.

    Args:
        result: What `simulate` or `load` returned.
        problem: Its teacher, laws and test fields count; `n_prompts`, `ridge` and `noise` do not.
        seed: Fixes the test prompts, and the pool `problem.tasks(seed)` behind `memorization`.
            None is the seed of the training, which gives the pool that the learner has seen.
        n_test: The number of test prompts behind each error, or `inf`, as in `simulate`.
        sampler: As in `simulate`. None is the one that the learner was trained with.

    Returns:
        `result` with the errors and order parameters of this problem.
    """
    instance("result", result, Simulation, "what simulate or load returned for one learner")
    model, origin = result.model, result.origin
    if not isinstance(model, Model) or origin is None:
        raise TypeError("result holds no trained model. Use what simulate or load returned.")
    require_drawable(problem)
    seed = origin.seed if seed is None else whole("seed", seed, minimum=0)
    count = count_of_tests(n_test)
    if problem.d != model.d:
        raise ValueError(
            f"The learner was trained at d={model.d}, but the problem has d={problem.d}. "
            "Evaluate it at its own d, or train it again."
        )
    h, sampler = model.summarised_by, origin.sampler if sampler is None else sampler
    check_sampler(sampler, problem, h, origin.learner)
    source = Source(problem, seed, sampler, [] if h is None else [h])
    scoring.reserve(source, h, count, {}, {})
    measured = scoring.score(model, source, count) | model.order_parameters(source)
    return dataclasses.replace(result, **measured)  # type: ignore[arg-type]


def load(path: FilePath, learner: Learner, device: str = "cpu") -> Simulation:
    """Read what `Simulation.save` wrote. No code in the file is run.

    Args:
        path: The file.
        learner: The learner that was trained, which supplies the code: features or a module's
            class. Its name, and its counts and rates of training, need not match.
        device: The torch device for a module.

    Raises:
        ValueError: For another learner, a damaged file, or one from a newer release.
    """
    instance("learner", learner, Learner, "the one that was trained, such as FeatureLearner()")
    path, trainer = as_path("path", path), trainer_for(learner)
    device = checked_device(device)
    stored = archive.read(path, SAVED_RUN, "Restore it from a copy, or train and save again.")
    try:
        origin = saved_origin(stored["origin"], stored["model"], learner)
        model = trainer.restore(stored["model"], origin.seed, device)
    except (ValueError, LookupError, RuntimeError) as error:  # a user's code may not suit this d
        raise ValueError(
            f"{str(path)!r} holds another learner than this one ({error}). Pass the one that "
            "was trained."
        ) from error
    history = stored["history"]
    if history is not None:
        import pandas as pd  # only a module has a history

        history = pd.DataFrame(history)
    return Simulation(
        **stored["scalars"], weights=model.parameters(), model=model, history=history, origin=origin
    )


def _check_monitor(monitor: Monitor | None, learners: list[Learner]) -> None:
    if monitor is not None and not callable(monitor):
        raise TypeError(f"monitor must be a function of (step, model), got {monitor!r:.60}.")
    if monitor is not None and not any(isinstance(each, ModuleLearner) for each in learners):
        raise ValueError("monitor needs a ModuleLearner, as no other has a history. Leave it out.")


def _checkpoint_files(checkpoint: FilePath | None, count: int) -> list[Path | None]:
    if checkpoint is None:
        return [None] * count
    folder = as_path("checkpoint", checkpoint)
    if folder.is_file():
        raise ValueError(f"checkpoint={str(folder)!r} is a file. Name a folder, which may be new.")
    return [folder / f"learner-{number}.npz" for number in range(count)]
