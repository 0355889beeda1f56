"""Reason, act, observe: a model calls tools for a few turns and then answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from urbangrid.chat import Message, RefusedError, Reply, Request
from urbangrid.config.profile import MAX_TOOL_TURNS
from urbangrid.profile.prompts import Answer, opening_messages, parse_answer
from urbangrid.profile.tools import TOOLS, Fault, Step, Task

MAX_CALLS_PER_TURN = 4
MAX_REPLY_TOKENS = 512

Policy = Callable[[Request], Reply]
"""A chat model's `complete`, or anything that answers like it."""


@dataclass
class Trajectory:
    task: Task
    messages: list[Message]
    steps: list[Step] = field(default_factory=list)
    answer: Answer | None = None
    problem: str | None = None
    """Why there is no answer."""


def rollout(
    task: Task,
    policy: Policy,
    *,
    max_tool_turns: int = MAX_TOOL_TURNS,
    temperature: float = 0,
    seed: int | None = None,
    earlier: Mapping[str, Answer] | None = None,
) -> Trajectory:
    """Calls after the last tool turn are refused, and the model has one more chance to answer."""
    trajectory = Trajectory(task, opening_messages(task, max_tool_turns, earlier))
    tools = [TOOLS[name] for name in task.tools]
    for turn in range(max_tool_turns + 2):
        try:
            reply = policy(Request(tuple(trajectory.messages), tools, temperature, seed, MAX_REPLY_TOKENS))
        except RefusedError as error:
            trajectory.problem = f"the model refused: {error}"
            return trajectory
        trajectory.messages.append(reply.message)
        if not reply.tool_calls:
            trajectory.answer = parse_answer(reply.text)
            if trajectory.answer is None:
                trajectory.problem = "the reply was cut off" if reply.truncated else "no valid answer"
            return trajectory
        for index, call in enumerate(reply.tool_calls):
            if turn < max_tool_turns and index < MAX_CALLS_PER_TURN:
                step = task.call(call)
            else:
                step = Step.refused(call, Fault.OVER_LIMIT, "too many tool calls; give your answer now")
            trajectory.steps.append(step)
            trajectory.messages.append(step.message)
    trajectory.problem = "it kept calling tools"
    return trajectory
