"""Link traces: Mahimahi's delivery times, CSV tables of time and rate, and a synthetic one."""

import csv
import itertools
import math
import random
import re
import statistics
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mountain.errors import MountainError

SYNTHETIC = "synthetic"
MAX_FILE_BYTES = 64 << 20
CHANCE_BYTES = 1500
# A step this many times longer than the usual one is a pause in the recording.
GAP_STEPS = 10
MIN_STEP_S = 0.0009
_UNITS_MBIT = {"g": 1e3, "m": 1.0, "k": 1e-3, None: 1e-6}
_UNITS_S = {r"ms(ecs?)?|millis\w*": 1e-3, r"[uµμ]s(ecs?)?|micros\w*": 1e-6, r"min(ute)?s?": 60.0}


@dataclass(frozen=True)
class Deliveries:
    """The milliseconds at which 1500 bytes may pass. It repeats after the last."""

    times_ms: list[int]

    def mean_mbit(self, duration_s: float) -> float:
        laps, rest_ms = divmod(duration_s * 1000, self.times_ms[-1])
        chances = laps * len(self.times_ms) + sum(time <= rest_ms for time in self.times_ms)
        return chances * CHANCE_BYTES * 8 / duration_s / 1e6


@dataclass(frozen=True)
class Rates:
    """Steps of (seconds that it lasts, Mbit/s). It repeats after the last."""

    steps: list[tuple[float, float]]

    def schedule(self, duration_s: float) -> list[tuple[float, float]]:
        """(start in seconds, Mbit/s) of each step that begins within the duration."""
        starts = itertools.accumulate((s for s, _ in itertools.cycle(self.steps)), initial=0.0)
        steps = zip(starts, (rate for _, rate in itertools.cycle(self.steps)), strict=False)
        return list(itertools.takewhile(lambda step: step[0] < duration_s, steps))

    def mean_mbit(self, duration_s: float) -> float:
        steps = [*self.schedule(duration_s), (duration_s, 0)]
        return sum((b[0] - a[0]) * a[1] for a, b in itertools.pairwise(steps)) / duration_s


def load(source: str, *, column: str | None, side: str, seed: int) -> Deliveries | Rates:
    if source == SYNTHETIC:
        return synthetic(seed)
    path = Path(source)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise MountainError(f"{path}: a trace is at most 64 MiB")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MountainError(f"{path}: a trace must be saved as UTF-8 text") from error
    lines = [
        (number, line.strip())
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;"') and not line.lstrip().startswith("#")
    ]
    try:
        if not lines:
            raise ValueError("the trace is empty")
        if re.search(r"[,;\t]", lines[-1][1]):
            return _read_table(lines, column, side)
        return _read_mahimahi(lines)
    except (ValueError, csv.Error) as error:
        raise MountainError(f"{path}: {error}") from error


def synthetic(seed: int) -> Deliveries:
    """Two minutes of a moving phone: a rate that wanders around 6 Mbit/s, with short outages."""
    draw = random.Random(seed)
    times_ms: list[int] = []
    level, credit, outage_until_ms = 0.0, 0.0, 0
    for time_ms in range(1, 120_001):
        if time_ms % 100 == 0:
            level = 0.95 * level + draw.gauss(0, 0.2)
            if draw.random() < 0.005:
                outage_until_ms = time_ms + draw.randint(100, 800)
        if time_ms >= outage_until_ms:
            credit += 5 * math.exp(level) * 125 / CHANCE_BYTES
            if draw.random() < 0.4:  # the radio serves each phone in turns
                times_ms += [time_ms] * int(credit)
                credit %= 1
    return Deliveries(times_ms)


def _read_mahimahi(lines: list[tuple[int, str]]) -> Deliveries:
    times_ms: list[int] = []
    for number, line in lines:
        if not re.fullmatch(r"[0-9]{1,9}", line):
            raise ValueError(f"line {number}: expected whole milliseconds, not {line[:40]!r}")
        if times_ms and int(line) < times_ms[-1]:
            raise ValueError(f"line {number}: the time goes backwards")
        times_ms.append(int(line))
    if not times_ms[-1]:
        raise ValueError("the trace must last at least a millisecond")
    return Deliveries(times_ms)


def _read_table(lines: list[tuple[int, str]], column: str | None, side: str) -> Rates:
    delimiter = next(mark for mark in "\t;," if mark in lines[-1][1])
    cells = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = [
        (number, [cell.strip() for cell in row])
        for (number, _), row in zip(lines, cells, strict=False)
    ]
    header = ["time", "rate"] if rows[0][1][0][:1].isdigit() else rows.pop(0)[1]
    names = [name.lower() for name in header]
    clock = next((i for i, name in enumerate(names) if name.startswith("time")), 0)
    others = [i for i, name in enumerate(names) if name and i != clock]
    if column:
        matches = [i for i, name in enumerate(names) if name == column.lower()]
    elif len(others) == 1:
        matches = others
    else:
        matches = [i for i in others if names[i].startswith((f"{side}load", "rate"))]
    if len(matches) != 1:
        raise ValueError(
            "the first line must name the columns; set trace_column to the rate's "
            f"(found: {', '.join(header)[:200]})"
        )
    index = matches[0]
    to_mbit, to_s = _rate_unit(header[index]), _time_unit(names[clock])

    # Dated rows are a recording, perhaps several joined; a schedule in seconds means its gaps.
    recording = any(re.match(r"\d{4}-", cell) for _, row in rows[:1] for cell in row)
    times_s: list[float] = []
    rates: list[float] = []
    for number, row in rows:
        if len(row) != len(header):
            raise ValueError(f"line {number}: expected {len(header)} columns, not {len(row)}")
        try:
            times_s.append(_time(row[clock]) * to_s)
            rates.append(_number(row[index]) * to_mbit)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
        if not recording and len(times_s) > 1 and times_s[-1] - times_s[-2] < MIN_STEP_S:
            raise ValueError(f"line {number}: the time must advance by a millisecond or more")
    if len(rates) < 2 or not any(rates):
        raise ValueError("a trace needs two rows or more, and a rate above zero")
    lengths_s = [b - a for a, b in itertools.pairwise(times_s)]
    usual_s = statistics.median(lengths_s)
    if usual_s < MIN_STEP_S:
        raise ValueError("the rows must be in order of time, a millisecond or more apart")
    if recording:
        lengths_s = [s if MIN_STEP_S <= s <= GAP_STEPS * usual_s else usual_s for s in lengths_s]
    return Rates(list(zip([*lengths_s, usual_s], rates, strict=True)))


def _rate_unit(title: str) -> float:
    """In Mbit/s, which a column without a unit is taken to be in."""
    if re.search(r"(?i:byte)|B(/s|ps)|[kKMG]i?B(?![A-Za-z])", title):
        raise ValueError(f"the column {title!r} is in bytes; give the rate in Mbit/s")
    unit = re.search(r"(?:([gmk])(?:iga|ega|ilo|(i))?)?b(?:it(?![ _-]?rate)|ps|/s)", title.lower())
    if not unit:
        return 1
    return 1024.0 ** " kmg".index(unit[1]) / 1e6 if unit[2] else _UNITS_MBIT[unit[1]]


def _time_unit(name: str) -> float:
    words = re.findall(r"[^\W\d_]+", name)
    units = (s for unit, s in _UNITS_S.items() if any(re.fullmatch(unit, word) for word in words))
    return next(units, 1)


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text} could be a decimal or thousands; write it with a point")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        raise ValueError(f"expected a number of zero or more, not {text[:40]!r}")
    return float(text.replace(",", "."))


def _time(text: str) -> float:
    if not re.match(r"\d{4}-", text):
        return _number(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
