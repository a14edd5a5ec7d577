"""The learning problem of Section 2.1: sizes, noise, ridge, teacher and tasks."""

import dataclasses
from typing import Any

import numpy as np

from iclnb._checks import instance, is_number, whole
from iclnb.data.tasks import SPHERE, Pool, TaskLaw
from iclnb.data.teacher import PAPER_TEACHER, Teacher

SIZES = ("d", "n_tasks", "n_prompts", "context", "test_context")
NUMERIC_FIELDS = (*SIZES, "noise", "ridge", "test_noise")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """One in-context learning problem, or an array of them.

    For `predict`, numeric fields may be arrays that broadcast together, and need not be whole.
    The paper's learners can be trained on finite sizes only.

    Attributes:
        d: Input dimension, at least 2.
        n_tasks: N_0, the size of the task pool. `inf` is a fresh task for every prompt.
        n_prompts: N, the number of training prompts. `inf` is unlimited training.
        context: L, the demonstrations in a training prompt.
        test_context: The demonstrations in a test prompt. None follows `context`.
        noise: Delta, the variance of the noise on training labels, Eq. (1).
        ridge: lambda; the penalty on the summed loss is `lambda N_0 |W|^2`, Eq. (7).
        teacher: The link function; by default Eq. (24).
        task_law: The law from which the pool is drawn; by default uniform on the sphere.
        test_task_law: The law of the tasks behind `generalization`. None follows `task_law`, but
            is the sphere after `TaskLaw.pool`.
        test_noise: The variance of the noise on a test prompt's demonstrations. The label of its
            query has none.
    """

    d: Any
    n_tasks: Any
    n_prompts: Any
    context: Any
    test_context: Any = None
    noise: Any = 0.01
    ridge: Any = 1e-3
    teacher: Teacher = PAPER_TEACHER
    task_law: TaskLaw = SPHERE
    test_task_law: TaskLaw | None = None
    test_noise: Any = 0.0

    def __post_init__(self) -> None:
        instance("teacher", self.teacher, Teacher, "Teacher(function, normalize=True)")
        shapes = {}
        for name in NUMERIC_FIELDS:
            if name != "test_context" or self.test_context is not None:
                object.__setattr__(self, name, _checked(name, getattr(self, name)))
                shapes[name] = np.shape(getattr(self, name))
        try:
            np.broadcast_shapes(*shapes.values())
        except ValueError:
            arrays = {name: shape for name, shape in shapes.items() if shape}
            raise ValueError(
                f"The shapes {arrays} do not broadcast together. For a grid, give each "
                "field its own axis, as in values[:, None]."
            ) from None
        self._check_laws()

    def _check_laws(self) -> None:
        for name in ("task_law", "test_task_law"):
            if (law := getattr(self, name)) is not None or name == "task_law":
                instance(name, law, TaskLaw, "TaskLaw.subspace(rank) or TaskLaw.pool(vectors)")
                law.check(name, self.d)
        if isinstance(self.task_law, Pool):
            self.task_law.check_size("task_law", self.n_tasks)

    @property
    def test_law(self) -> TaskLaw:
        """The law of fresh test tasks in use: `test_task_law`, or what None stands for."""
        if self.test_task_law is not None:
            return self.test_task_law
        return SPHERE if isinstance(self.task_law, Pool) else self.task_law

    @property
    def has_given_pool(self) -> bool:
        """Whether the user chose the pool's very tasks, so that no law describes it."""
        return isinstance(self.task_law, Pool) or type(self).tasks is not Problem.tasks

    @property
    def test_length(self) -> Any:
        """The test length in use, which is `test_context`, or `context` if that is None."""
        return self.context if self.test_context is None else self.test_context

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some fields changed."""
        known = [field.name for field in dataclasses.fields(self)]
        if unknown := [name for name in changes if name not in known]:
            raise TypeError(f"Problem has no field {unknown[0]!r}. Use one of {', '.join(known)}.")
        return dataclasses.replace(self, **changes)

    def tasks(self, seed: int = 0) -> np.ndarray:
        """The task pool, of shape (n_tasks, d). A smaller pool is a prefix of a larger one."""
        n_tasks, d = whole("n_tasks", self.n_tasks), whole("d", self.d)
        return self.task_law.draw_pool(n_tasks, d, whole("seed", seed, minimum=0))

    def _key(self) -> tuple[Any, ...]:
        values = [getattr(self, field.name) for field in dataclasses.fields(self)]
        hashable = [(v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values]
        return (type(self).tasks, *hashable)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def training_pool(problem: Problem, seed: int) -> np.ndarray:
    """The pool as both routes and stored sweeps take it: `problem.tasks(seed)`.

    What a subclass returns from `tasks` is checked and scaled as by `TaskLaw.pool`.
    """
    if type(problem).tasks is Problem.tasks:
        return problem.tasks(seed)
    given, name = Pool(problem.tasks(seed)), f"{type(problem).__name__}.tasks({seed})"
    given.check(name, problem.d)
    given.check_size(name, problem.n_tasks)
    return given.tasks


def _checked(name: str, value: Any) -> Any:
    """A numeric field as an int (a whole size), a float or a read-only float64 array."""
    try:
        # Element by element for a list, as NumPy would turn a True among numbers into 1.
        array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    except ValueError:
        array = np.asarray(None)
    kind = array.dtype.kind
    if not (kind in "iuf" or (kind == "O" and all(map(is_number, array.flat)))):
        raise TypeError(f"{name} must be a number or an array of numbers, got {value!r}.")
    array = array.astype(np.float64)

    if name == "d":
        valid, wanted = array >= 2, "at least 2"
    elif name in SIZES:
        valid, wanted = array > 0, "positive"
    else:
        valid, wanted = array >= 0, "zero or positive"
    if name not in ("n_tasks", "n_prompts"):
        valid, wanted = valid & np.isfinite(array), f"finite and {wanted}"
    if not valid.all():
        raise ValueError(f"{name} must be {wanted}, got {array[~valid][0]:g}.")

    if array.ndim:
        array.flags.writeable = False
        return array
    number = float(array)
    return int(number) if name in SIZES and number.is_integer() else number


def require_drawable(problem: Problem) -> None:
    """Refuse a problem whose prompts cannot be drawn. `n_prompts` plays no part."""
    require_single(problem, ("d", "n_tasks", "context", "test_context"), unlimited=("n_tasks",))


def require_single(
    problem: Problem, sizes: tuple[str, ...] = SIZES, unlimited: tuple[str, ...] = ()
) -> None:
    """Refuse arrays, and `sizes` that are not whole. Those in `unlimited` may be inf."""
    instance("problem", problem, Problem, "Problem(d=..., n_tasks=..., ...)")
    for name in sizes:
        value = getattr(problem, name)
        infinite = isinstance(value, float) and value == np.inf
        if value is not None and not (infinite and name in unlimited):
            try:
                whole(name, value)
            except ValueError as error:
                takers = "predict and a ModuleLearner take" if infinite else "predict takes"
                raise ValueError(f"{error} Only {takers} such sizes.") from None
    if problem.n_tasks == np.inf and problem.has_given_pool:
        raise ValueError(
            f"{type(problem).__name__}.tasks gives the pool, so n_tasks must be its size, not inf. "
            "For fresh tasks use a plain Problem, with a task_law."
        )
    for name in ("noise", "ridge", "test_noise"):
        if np.ndim(value := getattr(problem, name)):
            raise ValueError(
                f"{name} must be a single number here, got {value!r}. Use sweep for a grid."
            )
