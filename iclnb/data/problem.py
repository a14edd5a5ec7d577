"""The learning problem of Section 2.1: sizes, noise, ridge, teacher, tasks and inputs."""

import dataclasses
from typing import Any

import numpy as np

from iclnb._checks import Final, instance, is_number, whole
from iclnb.data.inputs import InputLaw
from iclnb.data.prompt_law import SPLITS, TEST_SPLITS, PromptLaw
from iclnb.data.tasks import SPHERE, Pool, TaskLaw
from iclnb.data.teacher import PAPER_TEACHER, Teacher

SIZES = ("d", "n_tasks", "n_prompts", "context", "test_context")
NUMERIC_FIELDS = (*SIZES, "noise", "ridge", "test_noise")
# The fields that say how a learner is trained, and play no part in any prompt.
TRAINING_FIELDS = ("n_prompts", "ridge")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Problem(Final):
    """One in-context learning problem, or an array of them.

    For `predict`, numeric fields may be arrays that broadcast together, and need not be whole.
    The paper's learners can be trained on finitely many prompts only.

    Attributes:
        d: Input dimension, at least 2.
        n_tasks: N_0, the size of the task pool. `inf` is a fresh task for every prompt.
        n_prompts: N, the number of training prompts. `inf` is unlimited training.
        context: L, the demonstrations in a training prompt.
        test_context: The demonstrations in a test prompt. None follows `context`.
        noise: Delta, the variance of the noise on training labels, Eq. (1).
        ridge: lambda; the penalty on the summed loss is `lambda N_0 |W|^2`, Eq. (7).
        teacher: The link function, or a `Teacher.mixture` of them; by default Eq. (24).
        task_law: The law from which the pool is drawn; by default uniform on the sphere.
        test_task_law: The law of the tasks behind `generalization`. None follows `task_law`, but
            is the sphere after `TaskLaw.pool`.
        test_noise: The variance of the noise on a test prompt's demonstrations. The label of its
            query has none.
        input_law: The law of the inputs. None is uniform on the sphere.
        test_input_law: The same in the test prompts of both errors. None follows `input_law`.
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
    input_law: InputLaw | None = None
    test_input_law: InputLaw | None = None

    _instead_of_a_subclass = "For your own tasks, pass task_law=TaskLaw.custom or TaskLaw.pool."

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
        for name in ("input_law", "test_input_law"):
            if (law := getattr(self, name)) is not None:
                instance(name, law, InputLaw, "InputLaw.gaussian(c) or InputLaw.sphere()")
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
    def test_length(self) -> Any:
        """The test length in use, which is `test_context`, or `context` if that is None."""
        return self.context if self.test_context is None else self.test_context

    def prompt_law(self, split: str) -> PromptLaw:
        """The law of one split's prompts. In a test, a field `test_x` takes the place of `x`."""
        if not isinstance(split, str) or split not in SPLITS:
            raise ValueError(f"split must be one of {SPLITS}, got {split!r}.")
        # Every field is passed on, so that one which PromptLaw lacks is an error.
        given = {name: value for name, value in vars(self).items() if value is not None}
        tests = {name[5:]: given.pop(name) for name in list(given) if name.startswith("test_")}
        law = {name: value for name, value in given.items() if name not in TRAINING_FIELDS}
        if split not in TEST_SPLITS:
            return PromptLaw(**law, query_noise=self.noise)
        if split == "generalization":
            tests |= {"task_law": self.test_law, "n_tasks": np.inf}
        else:
            tests["task_law"] = self.task_law
        return PromptLaw(**law | tests, query_noise=0.0)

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

    def links(self, seed: int = 0) -> list[Teacher]:
        """The link of each task of `tasks(seed)`. They differ only under a `Teacher.mixture`."""
        whole("n_tasks", self.n_tasks)
        links = self.prompt_law("train").links(whole("seed", seed, minimum=0))
        return [self.teacher.parts[link][1] for link in links]

    def _key(self) -> tuple[Any, ...]:
        values = vars(self).values()
        return tuple((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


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


def penalty(
    ridge: Any,
    n_tasks: Any,
    n_prompts: Any,
    remedy: str = "Set ridge=0 or n_prompts=inf, or use a finite n_tasks",
) -> Any:
    """lambda N_0 of Eq. (7). It is 0 without a ridge, and beside the loss of unlimited prompts."""
    value = ridge * np.where((ridge > 0) & np.isfinite(n_prompts), n_tasks, 0)
    if np.isinf(value).any():
        raise ValueError(
            "With n_tasks=inf and finitely many prompts, the penalty ridge * n_tasks of Eq. (7) "
            f"is infinite. {remedy}."
        )
    return value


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
    for name in ("noise", "ridge", "test_noise"):
        if np.ndim(value := getattr(problem, name)):
            raise ValueError(
                f"{name} must be a single number here, got {value!r}. Use sweep for a grid."
            )
