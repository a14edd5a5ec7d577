"""Stochastic gradient descent on a module, one step at a time, so that it can stop and resume."""

import math
from typing import Any

import numpy as np
import torch

from iclnb.learners import ModuleLearner
from iclnb.results import ConvergenceError
from iclnb.simulation.networks import states, torch_tools, user_module

WARM_UP = 0.05  # the share of the steps over which the learning rate rises
LARGEST_GRADIENT_NORM = 1.0


class Descent:
    """Minimises the mean squared error plus `weight_decay / 2` times the squared matrices."""

    def __init__(self, module: torch.nn.Module, learner: ModuleLearner, weight_decay: float):
        self.module, self.learner, self.weight_decay = module, learner, weight_decay
        self.parameters = user_module.trainable(module)
        self.done = 0
        matrices = [p for p in self.parameters if p.ndim > 1]
        self._decayed: list[torch.nn.Parameter] = []  # by hand, whatever the optimizer
        if learner.optimizer is None:
            groups = [
                {"params": matrices, "weight_decay": weight_decay},
                {"params": [p for p in self.parameters if p.ndim <= 1], "weight_decay": 0.0},
            ]
            fused = all(map(_can_fuse, self.parameters))
            self.optimizer: torch.optim.Optimizer = torch.optim.Adam(
                groups, lr=learner.learning_rate, betas=(0.9, 0.99), fused=fused
            )
        else:
            self.optimizer = users_optimizer(learner, self.parameters)
            self._decayed = matrices if weight_decay else []
        self._peak_rates = [float(group["lr"]) for group in self.optimizer.param_groups]

    @torch.enable_grad()
    def step(self, x: np.ndarray, y: np.ndarray) -> float:
        """Descend on one batch, and give its mean squared error before the step."""
        for group, rate in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = rate * _schedule(self.done, self.learner.steps)
        prediction = user_module.forward(self.module, x, y, self.learner.positions)
        if not prediction.requires_grad:
            raise ValueError(
                "The module's prediction has no gradient. Compute it from the parameters "
                "with torch operations, without detach() or NumPy."
            )
        labels = np.roll(y, -1, axis=1) if self.learner.positions else y[:, 0]
        loss = torch.nn.functional.mse_loss(prediction, prediction.new_tensor(labels))
        require_finite(loss.item(), self.learner, f"at step {self.done + 1}")
        for p in self.parameters:  # the optimizer may know only some of them
            p.grad = None
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, LARGEST_GRADIENT_NORM)
        for p in self._decayed:
            if p.grad is not None:
                p.grad.add_(p.detach(), alpha=self.weight_decay)
        self.optimizer.step()
        self.done += 1
        return loss.item()

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "optimizer": states.as_plain(self.optimizer.state_dict()),
            "generators": torch_tools.generator_states(str(self.parameters[0].device)),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.done = state["done"]
        self.optimizer.load_state_dict(states.from_plain(state["optimizer"]))
        torch_tools.set_generator_states(state["generators"], str(self.parameters[0].device))


def require_finite(loss: float, learner: ModuleLearner, when: str) -> None:
    if not math.isfinite(loss):
        raise ConvergenceError(
            f"The loss of {learner.name!r} is {loss} {when}. Lower learning_rate (now "
            f"{learner.learning_rate:g}), or look in the module for a division by zero."
        )


def _schedule(step: int, steps: int) -> float:
    """A linear rise, times a half cosine that falls to zero."""
    return min(1.0, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def _can_fuse(parameter: torch.Tensor) -> bool:
    """Torch's fused steps refuse complex numbers, and silently misread a view with gaps."""
    return parameter.is_floating_point() and parameter.is_contiguous()


def users_optimizer(
    learner: ModuleLearner, parameters: list[torch.nn.Parameter]
) -> torch.optim.Optimizer:
    """A class is given `learning_rate`. A function sets the rate itself."""
    make: Any = learner.optimizer
    rate = learner.learning_rate
    optimizer = make(list(parameters), **({"lr": rate} if isinstance(make, type) else {}))
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise TypeError(f"optimizer must return a torch.optim.Optimizer, got {optimizer!r:.60}.")
    if isinstance(optimizer, torch.optim.LBFGS):
        raise ValueError("optimizer=LBFGS needs full batches. Use one such as Adam or SGD.")
    groups = optimizer.param_groups
    if not {id(p) for group in groups for p in group["params"]} & set(map(id, parameters)):
        raise ValueError(
            "optimizer holds none of the module's parameters. Make it from its argument, as in "
            "lambda parameters: torch.optim.SGD(parameters, lr=0.1)."
        )
    if not all(_can_fuse(p) for group in groups if group.get("fused") for p in group["params"]):
        raise ValueError(
            "optimizer has fused=True, which needs real, contiguous parameters. Leave it out, or "
            "make each parameter from a tensor's .contiguous()."
        )
    rates = [float(group["lr"]) for group in groups]
    if rate != ModuleLearner.learning_rate and rate not in rates:
        raise ValueError(
            f"learning_rate={rate:g} conflicts with the lr={rates[0]:g} of the optimizer that "
            "your function makes. Set lr in that function, and leave out learning_rate."
        )
    return optimizer
