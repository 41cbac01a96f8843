"""Random steps with a state, windows or bins, each as C with its settings and as a plain loop."""

import collections
import math

import numpy as np

MASK = 2**64 - 1
FACTOR = 1000003
TIME_TYPES = {"int64_t": "<i8", "double": "<f8", "uint32_t": "<u4"}
KEYS = [[], ["small"], ["name"], ["wide"], ["name", "small", "wide"]]
CELL = np.dtype([("start", "<f8"), ("end", "<f8"), ("hash", "<u8"), ("power", "<u8")])
BINS = 5

# A cell is a polynomial in its calls' values, so it tells of any call that is out of order.
CODE = """
struct record {{ {time} time; uint64_t wide; int16_t small; char name[5]; uint8_t value; }};
struct cell {{ double window_start, window_end; uint64_t hash, power; }};

bool sift(const struct record *in, struct record *out) {{ *out = *in; return in->value % 5 != 0; }}

static void add(struct cell *cell, uint64_t value)
{{
    cell->hash = cell->hash * {factor} + value;
    cell->power = (cell->power ? cell->power : 1) * {factor};
}}

bool state(const struct record *in, {i} struct cell *kept, struct cell *out, uint64_t n)
{{
    add(kept, in->value + n + {index});
    *out = *kept;
    return {keeps};
}}

void window(const struct record *in, {i} struct cell *out, uint64_t n)
{{
    add(out, in->value + n + {index});
}}

void merge(struct cell *into, const struct cell *later)
{{
    into->hash = into->hash * later->power + later->hash;
    into->power *= later->power;
}}

int32_t bins(const struct record *in, {i} {weight} uint64_t n)
{{
    {weigh}
    return (in->value + n + {index}) % 7 - 1;
}}

void total(const struct cell *in, struct cell *out) {{ add(out, in->hash); }}
"""


class Cell:
    def __init__(self):
        self.hash, self.power = 0, 1

    def add(self, value):
        self.hash = (self.hash * FACTOR + value) & MASK
        self.power = self.power * FACTOR & MASK

    def merge(self, later):
        self.hash = (self.hash * int(later["power"]) + int(later["hash"])) & MASK
        self.power = self.power * int(later["power"]) & MASK

    def row(self, start=0, end=0):
        return (start, end, self.hash, self.power)


def totals(results, cells, position=0):
    for n, value in enumerate(np.frombuffer(results, CELL)["hash"].tolist(), position):
        cells[n // 7].add(value)
    return np.array([cell.row(7 * k, 7 * k + 7) for k, cell in cells.items()], CELL).tobytes()


class Job:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.kind = ["state", "window", "window", "bins"][seed % 4]
        self.time_type = self.pick(*TIME_TYPES)
        self.key = [] if self.kind == "bins" else self.pick(*KEYS)
        self.each = self.pick(1, 1, 1, 3)
        self.stride = self.pick(1, 1, 1, 2)
        self.sifts = self.chance(0.3)
        self.max_keys = self.pick(None, None, 6) if self.key else None
        self.filters = self.kind == "state" and self.chance(0.4)
        self.expire = self.pick(None, 30, 500) if self.kind == "state" and self.key else None
        self.weight = self.pick(None, None, "float", "int64_t") if self.kind == "bins" else None
        self.by = self.pick("time", "time", "time", "records", "message", "all")
        self.slide = self.pick(4, 50, 700)
        self.slides = self.pick(1, 1, 3) if self.by in ("time", "records") else 1
        self.lateness = self.pick(0, 10, 200) if self.by == "time" else 0
        self.merges = self.kind == "window" and (self.slides > 1 or self.chance(0.5))
        self.totals = self.kind == "window" and self.by != "message" and self.chance(0.3)
        self.dropped = collections.Counter()

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    @property
    def keeps_messages(self):
        return self.kind == "state" or self.by == "message"

    def code(self):
        return CODE.format(
            time=self.time_type,
            factor=FACTOR,
            i="uint32_t i," if self.each > 1 else "",
            index="i" if self.each > 1 else "0",
            keeps="in->value % 3 != 0" if self.filters else "true",
            weight=f"{self.weight} *weight," if self.weight else "",
            weigh="*weight = in->value - 100;" if self.weight else "",
        )

    def settings(self):
        keys = {"key": ", ".join(self.key), "max_keys": self.max_keys, "stride": self.stride}
        keys |= {"each": self.each if self.each > 1 else None, "expire": self.expire}
        keys |= {"time": "time" if self.expire else None, "merge": "merge" if self.merges else None}
        if self.kind != "state":
            unit = " records" if self.by == "records" else ""
            has_length = self.by in ("time", "records")
            keys["window"] = f"{self.slide * self.slides}{unit}" if has_length else self.by
            keys["slide"] = f"{self.slide}{unit}" if self.slides > 1 else None
            keys["time"], keys["lateness"] = ("time" if self.by == "time" else None), self.lateness
            keys["bins"] = BINS if self.kind == "bins" else None
        steps = ["sift"] * self.sifts + [self.kind] + ["total"] * self.totals
        return [
            f"transform.steps={', '.join(steps)}",
            *(f"step.{self.kind}.{name}={value}" for name, value in keys.items() if value),
            *["step.total.window=7 records"] * self.totals,
        ]

    def messages(self):
        counts = [self.pick(0, 1, 2, 40, 40, 300, 3000) for _ in range(20)]
        count = sum(counts)
        fields = [("time", TIME_TYPES[self.time_type]), ("wide", "<u8"), ("small", "<i2")]
        records = np.zeros(count, np.dtype([*fields, ("name", "S5"), ("value", "u1")], align=True))
        keys = self.rng.zipf(self.pick(1.1, 1.5, 4), count) % self.pick(1, 10, 2000)
        records["wide"] = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        records["small"] = keys % 9 - 4
        records["name"] = [b"\xe9" * (key % 2) + b"%d" % (key % 50) for key in keys]
        records["value"] = self.rng.integers(0, 256, count)
        times = np.cumsum(self.rng.integers(0, 3, count)) + self.rng.integers(0, 900, count) * (
            self.rng.random(count) < self.pick(0, 0.001)
        )
        times -= self.rng.integers(0, self.pick(1, 20, 300), count)
        records["time"] = times + (300 if self.time_type == "uint32_t" else -1000)
        if self.time_type == "double":
            records["time"] += self.rng.integers(0, 4, count) / 4
        return np.split(records, np.cumsum(counts)[:-1])

    def calls(self, messages):
        """The message, position, time, key and value of each record that gets a call."""
        position = 0
        self.bounds = []
        for number, records in enumerate(messages):
            kept = records[records["value"] % 5 != 0] if self.sifts else records
            self.bounds.append((position, position + len(kept)))
            columns = (kept[name].tolist() for name in ["time", "value", *self.key])
            for time, value, *key in zip(*columns, strict=True):
                if position % self.stride == 0:
                    yield number, position, time, tuple(key), value
                position += 1

    def run_state(self, messages):
        results = [[] for _ in messages]
        states, seen, latest = {}, {}, -math.inf
        for number, n, time, key, value in self.calls(messages):
            latest = max(latest, time)
            if self.expire and (self.max_keys or key in states):
                for old in list(states) if self.max_keys else [key]:
                    if latest - seen[old] >= self.expire:
                        del states[old]
            if key not in states and len(states) == self.max_keys:
                self.dropped["too_many_keys"] += 1
                continue
            seen[key] = latest
            for i, cell in enumerate(states.setdefault(key, [Cell() for _ in range(self.each)])):
                cell.add(value + n + i)
                if not self.filters or value % 3:
                    results[number].append(cell.row())
        return [np.array(rows, CELL).tobytes() for rows in results]

    def fill_panes(self, messages):
        """For each pane and key, the calls in order."""
        panes, latest = collections.defaultdict(dict), -math.inf
        for number, n, time, key, value in self.calls(messages):
            pane = {"time": time // self.slide, "records": n // self.slide, "message": number}
            pane = int(pane.get(self.by, 0))
            late = self.by == "time" and latest - self.lateness >= (pane + 1) * self.slide
            latest = max(latest, time)
            if late:
                self.dropped["late"] += 1
            elif key not in panes[pane] and len(panes[pane]) == self.max_keys:
                self.dropped["too_many_keys"] += 1
            else:
                panes[pane].setdefault(key, []).append((n, value))
        return panes

    def histogram(self, start, end, calls):
        bound = "<f8" if self.time_type == "double" and self.by == "time" else "<i8"
        kind = {None: "<u8", "float": "<f4", "int64_t": "<i8"}[self.weight]
        fields = [("start", bound), ("end", bound), ("outside", "<u8"), ("bins", kind, BINS)]
        record = np.zeros(1, np.dtype(fields, align=True))
        record["start"], record["end"] = start, end
        for n, value in calls:
            for index in ((value + n + i) % 7 - 1 for i in range(self.each)):
                if 0 <= index < BINS:
                    record["bins"][0, index] += np.dtype(kind).type(
                        value - 100 if self.weight else 1
                    )
                else:
                    record["outside"] += 1
        return record.tobytes()

    def accumulators(self, start, end, calls):
        cells = [Cell() for _ in range(self.each)]
        for n, value in calls:
            for i, cell in enumerate(cells):
                cell.add(value + n + i)
        return np.array([cell.row(start, end) for cell in cells], CELL).tobytes()

    def windows(self, panes):
        """Each one's last pane, its bounds if it has a length, and its panes."""
        for last in sorted({pane + later for pane in panes for later in range(self.slides)}):
            first = last + 1 - self.slides
            bounds = (first * self.slide, (last + 1) * self.slide)
            parts = [panes.get(pane, {}) for pane in range(first, last + 1)]
            yield last, bounds if self.by in ("time", "records") else None, parts

    def run_windows(self, messages):
        results = [b""] * len(messages)
        for last, length, parts in self.windows(self.fill_panes(messages)):
            whole = (0, self.bounds[-1][1])
            bounds = self.bounds[last] if self.by == "message" else length or whole
            for key in sorted({key for part in parts for key in part}):
                calls = [call for part in parts for call in part.get(key, [])]
                make = self.histogram if self.kind == "bins" else self.accumulators
                results[last if self.by == "message" else 0] += make(*bounds, calls)
        return results

    def expected(self, messages):
        """A payload for each message; or, if windows outlast messages, all in the first."""
        results = self.run_state(messages) if self.kind == "state" else self.run_windows(messages)
        return [totals(results[0], collections.defaultdict(Cell))] if self.totals else results

    def merged(self, start, end, values):
        """The results of one key's slides, as a state file has them."""
        if self.kind == "bins":
            record = np.zeros(1, values[0].dtype)
            record["window_start"], record["window_end"] = start, end
            for name in ("outside", "bins"):
                record[name] = sum(value[name] for value in values)
            return record.tobytes()
        cells = [Cell() for _ in range(self.each)]
        for value in values:
            for cell, later in zip(cells, value, strict=True):
                cell.merge(later)
        return np.array([cell.row(start, end) for cell in cells], CELL).tobytes()

    def held_back(self, steps):
        """What the end of the input would make of the steps of a state file."""
        step = steps[self.kind]
        panes, results = collections.defaultdict(dict), b""
        for entry in [*step["store"]["closed"], *step["store"]["open"]]:
            panes[int(entry["time"])][entry["key"].item() if self.key else ()] = entry["cells"]
        for last, bounds, parts in self.windows(panes):
            if last >= step["store"]["time"]["next_window"]:
                for key in sorted({key for part in parts for key in part}):
                    values = [part[key] for part in parts if key in part]
                    results += self.merged(*bounds or (0, step["position"]), values)
        if not self.totals:
            return results
        total = steps.get("total", {"position": 0, "store": {"open": []}})
        cells = collections.defaultdict(Cell)
        for entry in total["store"]["open"]:
            cells[int(entry["time"])].merge(entry["cells"][0])
        return totals(results, cells, total["position"])
