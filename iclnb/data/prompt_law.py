"""The one description of how prompts are drawn, which every sampler, theory and store reads."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from iclnb.data.inputs import ON_SPHERE, InputLaw
from iclnb.data.laws import Law
from iclnb.data.tasks import TaskLaw
from iclnb.data.teacher import Teacher

# Their order keys the random streams, so a new split goes last.
SPLITS = ("train", "memorization", "generalization", "readout")
TEST_SPLITS = ("memorization", "generalization")

# What a part of the package can declare that it understands. A new field belongs in none of them.
PAPER_MODEL = frozenset(
    {"d", "context", "Teacher.single", "n_tasks", "noise", "query_noise", "TaskLaw.sphere"}
)
KNOWN_TASKS = PAPER_MODEL | {"TaskLaw.subspace", "TaskLaw.covariance", "TaskLaw.pool"}
ANY_TASKS = PAPER_MODEL | {"task_law"}
ANY_DATA = ANY_TASKS | {"teacher", "InputLaw.gaussian"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class PromptLaw:
    """The law of one split's prompts, Eqs. (1)-(2). `Problem.prompt_law` makes it.

    A new field must default to None. Every part then refuses a law that sets it, until that part
    names the field in its call of `require`.

    Attributes:
        d: The dimension of the inputs.
        context: The number of demonstrations.
        teacher: The link from a projection to its label, or a mixture of links.
        task_law: The law of the tasks.
        n_tasks: The size of the pool that is drawn from it. `inf` is a fresh task for each prompt.
        noise: The variance of the noise on a demonstration's label.
        query_noise: The same for the query's label.
        input_law: The law of the inputs, or None if they are uniform on the sphere.
    """

    d: Any
    context: Any
    teacher: Teacher
    task_law: TaskLaw
    n_tasks: Any
    noise: Any
    query_noise: Any
    input_law: InputLaw | None = None

    def __post_init__(self) -> None:
        if self.input_law == ON_SPHERE:
            object.__setattr__(self, "input_law", None)

    @property
    def has_papers_data(self) -> bool:
        """Whether the inputs lie on the sphere, and all tasks have one link."""
        return self.input_law is None and len(self.teacher.parts) == 1

    def require(self, understood: Collection[str], who: str, remedy: str = "simulate") -> None:
        """Refuse whatever `who` does not understand.

        `understood` names fields, whatever their value, and kinds such as "TaskLaw.subspace".
        """
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            kind = (
                f"{value.family}.{value.kind}" if isinstance(value, Law | Teacher) else field.name
            )
            if value is not None and field.name not in understood and kind not in understood:
                what = "tasks from " if isinstance(value, TaskLaw) else f"{field.name}="
                raise ValueError(f"{who} does not cover {what}{value!r}. Use {remedy}.")

    def pool(self, seed: int) -> np.ndarray | None:
        """The tasks that its prompts choose among, or None if each has a fresh one."""
        if math.isinf(self.n_tasks):
            return None
        return self.task_law.draw_pool(self.n_tasks, self.d, seed)

    def links(self, seed: int) -> np.ndarray:
        """For each task of a finite pool, its link's place in `teacher.parts`."""
        bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(3,)))
        return self.teacher.choose_links(uniforms(bits, self.n_tasks))


def uniforms(bits: np.random.BitGenerator, count: int) -> np.ndarray:
    """`count` float64 numbers in [0, 1)."""
    return (bits.random_raw(count) >> np.uint64(11)) * 2.0**-53
