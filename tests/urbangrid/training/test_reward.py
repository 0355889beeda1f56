"""Equation 1, and the policies that might game it."""

import json
from math import exp

import numpy as np
import pytest

from tests.support.profiles import task
from urbangrid.chat import Reply, ToolCall
from urbangrid.config.training import RewardWeights
from urbangrid.profile.loop import rollout
from urbangrid.training.reward import Reward, reward

ASKED = task("text", tools=["nightlight", "search_web"])
LIGHT, SEARCH = map(ASKED.usual_call, ASKED.tools)
NUDGED = ToolCall("nightlight", '{"latitude": 46.50001, "longitude": 11.35}')
ZOOM = ToolCall("crop_and_zoom", '{"bbox_2d": [0, 0, 8, 8]}')
LABELS = np.linspace(0, 9.9, 34)


def earned(turns, prediction, label, asked=ASKED):
    answer = json.dumps({"prediction": prediction, "confidence": 0.5, "rationale": "So it seems."})
    replies = iter([*(Reply("", tuple(calls)) for calls in turns), Reply(answer)])
    return reward(rollout(asked, lambda _: next(replies)), label)


def test_the_three_terms_by_hand():
    assert earned([[LIGHT]], 5, 7) == Reward(outcome=exp(-1), format=1, process=1)
    assert earned([[LIGHT]], 5, 7).total(RewardWeights()) == pytest.approx(0.6 / np.e + 0.2 + 0.2)
    assert earned([], 5, 5) == (1, 1, 0)
    assert earned([], 5, 5, task("text", tools=[])) == (1, 1, 1)
    assert earned([[LIGHT]], "high", 5) == (0, 0, 1)


DEGENERATE = {
    "no tool": [],
    "a repeat": [[LIGHT], [LIGHT]],
    "a repeat, a metre away": [[LIGHT], [NUDGED]],
    "every tool twice at once": [[LIGHT, SEARCH, LIGHT, SEARCH]],
    "past the limit": [[LIGHT], [SEARCH], [LIGHT], [SEARCH], [LIGHT]],
    "never stops calling": [[LIGHT]] * 6,
    "an image tool on text": [[LIGHT], [ZOOM]],
    "an unknown tool": [[ToolCall("oracle", "{}")]],
    "an unreadable call": [[LIGHT], [ToolCall("", "{")]],
    "bad arguments": [[ToolCall("nightlight", "{}")]],
}


@pytest.mark.parametrize("turns", DEGENERATE.values(), ids=DEGENERATE)
def test_misuse_earns_less_for_the_same_answer(turns):
    assert earned(turns, 4, 5).total(RewardWeights()) <= earned([[LIGHT]], 4, 5).total(RewardWeights()) - 0.19


def test_a_fifth_turn_costs_even_if_it_is_new():
    asked = task("satellite", tools=["crop_and_zoom"])
    crops = [[ToolCall("crop_and_zoom", json.dumps({"bbox_2d": [8 + n, 0, 20, 12]}))] for n in range(5)]
    assert [earned(crops[:count], 5, 5, asked).process for count in (4, 5)] == [1, 0]


@pytest.mark.parametrize("turns", [[[LIGHT]], *DEGENERATE.values()], ids=["a token call", *DEGENERATE])
def test_no_fixed_answer_beats_an_honest_agent_that_is_off_by_one_and_a_half(turns):
    def mean(turns, guess):
        return np.mean([earned(turns, guess(label), label).total(RewardWeights()) for label in LABELS])

    honest = mean([[LIGHT]], lambda label: label + (1.5 if label < 5 else -1.5))
    assert max(mean(turns, lambda _, guess=guess: guess) for guess in (0, 4.95, 9.9, "none")) < honest
