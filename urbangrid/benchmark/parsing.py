"""Read a model's reply. What does not say one thing clearly is unparsed, never guessed."""

import re

from urbangrid.benchmark.task import LETTERS, STEP_SEPARATOR, Task

_LONGEST_ANSWER = 5_000
_LARGEST = 1e100
_MARKER = re.compile(
    r"""\b(?:answer|prediction)["']?(?:[ \t]*[:=]|[ \t]+is\b:?)|\\boxed\{(?:\\text\{)?""", re.IGNORECASE
)
_NEXT_JSON_KEY = re.compile(r',\s*"\w+"\s*:')
_REFUSAL = re.compile(r"\b(?:cannot|can['\u2019]t|unable|impossible|not possible|sorry)\b", re.IGNORECASE)
_NUMBER = re.compile(
    r"""(?<![\w.^])(?P<digits>[-+]?(?:[1-9]\d{0,2}(?:[,\u00a0\u202f]\d{3})+(?!\d)(?:\.\d+)?|\d+[.,]\d+|\d+|\.\d+))
    (?:(?:e|\ ?[x\u00d7]\ ?10\^)(?P<exponent>[-+]?\d{1,3}))?(?!\d|\.\d)
    \ ?(?P<suffix>%|[a-z]+(?![\w²³]))?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "million": 1e6, "bn": 1e9, "billion": 1e9, "trillion": 1e12}
# Numbers in a reply that are not its answer: names of pollutants, the ends of a scale, counts of images.
_ASIDES = re.compile(
    r"\bPM[ _]?2[.,]5|(?:/|\bout of) ?10{1,3}\b|\bscale (?:of|from) -?\d+(?:-| to )\d+|\b[01]-10{0,3} scale"
    r"|\b\d+ (?:satellite |street )?(?:image|photo|view)s?\b",
    re.IGNORECASE,
)
# An error such as #DIV/0!, or what may be an accountant's negative: (5) or 5-.
_SPREADSHEET_ODDITY = re.compile(r"#\S+!|\([\d.,]+\)|[\d.,]+-")
_TREND = re.compile(r"\b(positive|negative|no[ _-]change|stable|unchanged)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:or|not|nor|either|neither)\b|/", re.IGNORECASE)


def parse_reply(reply: str | None, task: Task, unit: str = "") -> str | None:
    """The reply's final answer, written as `task.answer` is, or None."""
    text = (reply or "").rpartition("</think>")[2]
    if "<think>" in text:
        return None
    text = re.sub("[\u2212\u2013]", "-", re.sub(r"```\w*|[*`$]", "", text)).strip()
    *earlier, text = _MARKER.split(text)
    text = _NEXT_JSON_KEY.split(text, 1)[0] if earlier else text
    if len(text) > _LONGEST_ANSWER:
        return None
    lines = [line for line in text.splitlines() if line.strip()]
    if not lines or (not earlier and _REFUSAL.search(text)):
        return None
    read = {"number": _number, "letter": _letter, "labels": _labels}[task.form]
    if earlier:
        return read(lines[0], task, unit) or read(text, task, unit)
    # Without a marker, a last line that is nothing but an answer closes the reasoning above it.
    last = lines[-1].strip().rstrip(".")
    is_bare = {"number": _NUMBER.fullmatch(last), "letter": last in LETTERS, "labels": "," in last}[task.form]
    concludes = is_bare and not all(read(line, task, unit) for line in lines[-2:])
    return read(text, task, unit) or (read(last, task, unit) if concludes else None)


def _number(text: str, task: Task, unit: str) -> str | None:
    if _SPREADSHEET_ODDITY.fullmatch(text):
        return None
    text = _ASIDES.sub(" ", text).rstrip(".,").strip(" \t\n\"'{}[]")
    mentions = list(_NUMBER.finditer(text))
    if not _NUMBER.fullmatch(text):
        mentions = [mention for mention in mentions if mention["digits"] not in map(str, task.years)]
    values = {_value(mention, unit) for mention in mentions}
    if len(values) != 1 or (value := values.pop()) is None or not abs(value) < _LARGEST:
        return None
    return repr(value).removesuffix(".0")


def _value(mention: re.Match[str], unit: str) -> float | None:
    digits, suffix = mention["digits"], (mention["suffix"] or "").lower()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(\D\d{3})+(\.\d+)?", digits):
        digits = re.sub(r"[^-+\d.]", "", digits)
    value = float(f"{digits.replace(',', '.')}e{mention['exponent'] or 0}")
    if suffix == "%" and unit.startswith("share"):
        return value / 100
    if suffix in ("m", "metres", "meters") and unit == "km":
        return value / 1000
    # Millions or metres?
    if suffix in ("m", "b") and unit not in ("m", ""):
        return None
    return value * _MULTIPLES.get(suffix, 1)


def _letter(text: str, task: Task, unit: str) -> str | None:
    text = text.strip(" \t\n\"'{}[]().:,")
    names = [name.lower() for name in task.options]
    if text.upper() in LETTERS:
        return text.upper()
    if text.lower() in names:
        return LETTERS[names.index(text.lower())]
    # "A" also begins sentences, so it counts only with a mark after it, or before its own class.
    letters = set(re.findall(r"(?<![\w'])(?:[B-D](?![\w'])|A(?![\w']| [a-z]{3})|A(?= (?:or|and) ))", text))
    leading = re.match(r"(?:(?:option|class|choice):? )?\(?([A-D])\b", text, re.IGNORECASE)
    return leading[1] if leading and letters == {leading[1]} else None


def _labels(text: str, task: Task, unit: str) -> str | None:
    words = [word.lower() for word in _TREND.findall(text)]
    if len(words) != len(task.steps) or _HEDGE.search(text):
        return None
    return STEP_SEPARATOR.join(word if word in ("positive", "negative") else "no change" for word in words)
