import pytest
from hypothesis import given
from hypothesis import strategies as st

from urbangrid.benchmark.parsing import parse_reply
from urbangrid.benchmark.scores import score
from urbangrid.benchmark.task import Task


def task(answer, kind="forecast", task_id="t"):
    options = ("Forests", "Water", "Ports", "Airports")
    return Task(task_id=task_id, task=kind, indicator="x", answer=answer, years=(2019, 2020), options=options)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        *[("25", 25), ("-5", -5), ("\u22125.", -5), (".5", 0.5), ("+3.14", 3.14), ("2020", 2020), ("0", 0)],
        *[("1,234", 1234), ("1,234,567.5 people", 1234567.5), ("3,5", 3.5), ("0,125", 0.125)],
        *[("1.2e3", 1200), ("1.5 x 10^3", 1500), ("2.5 million", 2.5e6), ("12k", 12000), ("**42**", 42)],
        ("The PM2.5 level in 2020 is about 12.5 µg/m³.", 12.5),
        ("NO2: 18 ug/m3", 18),
        ("4.2 km/km²", 4.2),
        ("4.2km", 4.2),
        ("6.5/10", 6.5),
        ("I would rate it 7 out of 10", 7),
        ("It rose from 10 to 12, so the answer is 14.", 14),
        ("Answer: 3\nOn second thought, no.\nFinal answer: 4", 4),
        ("**Answer:**\n\n7.5", 7.5),
        ('```json\n{"answer": "-0.25"}\n```', -0.25),
        ('{"answer": 12, "confidence": 0.9}', 12),
        ("<think>Maybe 3, or 4.</think>5", 5),
        ("It was 10, then 12.\n\n14", 14),
        ("so $\\boxed{14}$", 14),
        *[
            (text, None)
            for text in ("", None, "NaN", "inf", "1e999", "unknown", "10-20", "10 or 20", "1.2.3")
        ],
        *[(text, None) for text in ("1\n2", "3/4", "<think>It is 5", "Answer: unknown", "No data for 2020.")],
        *[("\u20135", -5), ("#DIV/0!", None), ("(5)", None), ("5-", None)],
        ("I cannot tell from 1 picture.", None),
        ("Answer: 5\nAnswer: I am not sure", None),
    ],
)
def test_numbers(reply, value):
    parsed = parse_reply(reply, task("1"))
    assert (parsed and float(parsed)) == value


def test_a_stated_unit_is_converted_or_refused():
    assert parse_reply("800 m", task("1"), "km") == "0.8"
    assert parse_reply("45%", task("1"), "share, 0-1") == "0.45"
    assert parse_reply("12 m", task("1"), "m") == "12"
    assert parse_reply("1.2M", task("1"), "people") is None


@given(st.floats(-1e30, 1e30))
def test_any_float_is_read_back(value):
    assert float(parse_reply(str(value), task("1"))) == value


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[("B", "B"), ("b.", "B"), ("(C)", "C"), ("A. Forests", "A"), ("Option D", "D"), ("water", "B")],
        ("ANSWER: A\nWait, that is a lake.\nANSWER: B", "B"),
        ("The answer is C because of the cranes.", "C"),
        ('{"answer": "D"}', "D"),
        ("Cranes line the quay.\nC", "C"),
        *[
            (text, None)
            for text in ("ANSWER: AB", "A or B", "A, B", "A forest covers it", "E", "I can't say")
        ],
        ("A. Forests\nB. Water", None),
    ],
)
def test_letters(reply, letter):
    assert parse_reply(reply, task("A")) == letter


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        ("Positive, no change.", "positive, no change"),
        ("2018 to 2019: stable\n2019 to 2020: negative", "no change, negative"),
        ('{"answer": ["negative", "no_change"]}', "negative, no change"),
        ('{\n"answer": [\n"negative",\n"positive"\n]\n}', "negative, positive"),
        ("It looks negative at first.\nAnswer: positive, positive", "positive, positive"),
        *[(text, None) for text in ("positive", "positive, negative, positive", "positive or negative")],
    ],
)
def test_trend_labels(reply, labels):
    assert parse_reply(reply, task("positive, positive", "trend")) == labels


@pytest.mark.parametrize(
    ("reply", "answer", "error"), [("25", "5", 20), ("5", "-5", 10), ("33.14", "3.14", 30)]
)
def test_numbers_are_not_compared_as_text(reply, answer, error):
    assert score([task(answer)], {"t": parse_reply(reply, task(answer))})["rmse"] == pytest.approx(error)


def test_refusals_score_nothing_and_are_counted():
    tasks = [task("ABCD"[number % 4], task_id=str(number)) for number in range(100)]
    row = score(tasks, {t.task_id: parse_reply("I cannot answer that.", t) for t in tasks})
    assert (row["accuracy"], row["macro_f1"], row["unparsed"], row["chance"]) == (0, 0, 100, 0.25)
