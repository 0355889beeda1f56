"""UrbanAgent's equation 1: a weighted sum of outcome, format and process."""

from math import exp
from typing import NamedTuple

from urbangrid.config.training import RewardWeights
from urbangrid.profile.loop import Trajectory
from urbangrid.profile.tools import Fault, Step

_ERROR_SCALE = 2
_MISUSE_COST = 1


class Reward(NamedTuple):
    outcome: float
    """exp(-error / 2) on the scale from 0 to 9.9, and 0 without an answer."""
    format: float
    """1 if it ends in a valid answer, and every call could be read; else 0."""
    process: float
    """1 for a sound call, or where no tool is on offer; less 1 for each misuse, down to -1."""

    def total(self, weights: RewardWeights) -> float:
        return weights.outcome * self.outcome + weights.format * self.format + weights.process * self.process


def reward(trajectory: Trajectory, label: float) -> Reward:
    answer, steps = trajectory.answer, trajectory.steps
    # A repeat is known by its result, so that moving the coordinates by a metre does not hide one.
    different = {(step.call.name, step.message.parts) for step in steps if is_sound(step)}
    credit = bool(different) or not trajectory.task.tools
    return Reward(
        outcome=exp(-abs(answer.prediction - label) / _ERROR_SCALE) if answer else 0,
        format=float(answer is not None and all(step.call.name for step in steps)),
        process=max(credit - _MISUSE_COST * (len(steps) - len(different)), -1),
    )


def is_sound(step: Step) -> bool:
    """That a tool has no data is not the agent's fault."""
    return step.fault in (None, Fault.UNAVAILABLE)
