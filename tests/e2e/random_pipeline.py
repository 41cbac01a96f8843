"""Random pipelines, each as C with its settings and as a plain computation on whole arrays.

A record is a row of bytes. A call hashes some of the bytes that it may read, with its index, its
position and its parameter, and makes its result of that hash.
"""

from dataclasses import dataclass, field

import numpy as np

WORDS = {1: "uint8_t", 2: "uint16_t", 4: "uint32_t", 8: "uint64_t"}
MULTIPLIER = 2654435761
LARGEST_RECORD = 70_000
LARGEST_GROWTH = 3000  # Bytes that one of the input's may become.


@dataclass
class Type:
    name: str
    size: int
    item: "Type | None" = None  # What it is one array of.


@dataclass
class Records:
    rows: np.ndarray
    messages: np.ndarray  # The one that each belongs to.


@dataclass
class Step:
    name: str
    source: str
    takes: Type
    gives: Type
    each: int = 1
    history: int = 0
    stride: int = 1
    takes_n: bool = False
    takes_params: bool = False
    keeps: int = 0  # Of 16; 0 for a step that is no filter.
    on_cpu: bool = False
    reads: list = field(default_factory=list)  # (records back, byte)

    def code(self):
        arguments = [
            f"const {self.takes.name} *in",
            *["uint32_t i"] * (self.each > 1),
            f"{self.gives.name} *out",
            *["const uint32_t *p"] * self.takes_params,
            *["uint64_t n"] * self.takes_n,
        ]
        terms = [f"((const uint8_t *)&in[-{back}])[{byte}]" for back, byte in self.reads]
        terms += ["i"] * (self.each > 1) + ["*p"] * self.takes_params + ["n"] * self.takes_n
        lines = [f"h = (h + (uint32_t){term}) * {MULTIPLIER}u;" for term in terms]
        lines.append("for (unsigned k = 0; k < sizeof(*out); k++)")
        lines.append("    ((uint8_t *)out)[k] += (h >> 8 + k % 16) + k;")
        lines += [f"return h >> 28 < {self.keeps};"] * (self.keeps > 0)
        body = "".join(f"    {line}\n" for line in ["uint32_t h = 1;", *lines])
        kind = "bool" if self.keeps else "void"
        return f"{kind} {self.name}({', '.join(arguments)})\n{{\n{body}}}\n"

    def settings(self):
        keys = {"from": self.source, "history": self.history, "stride": self.stride}
        keys |= {"each": self.each} if self.each > 1 else {}
        keys |= {"backend": "cpu"} if self.on_cpu else {}
        return [f"step.{self.name}.{key}={value}" for key, value in keys.items()]

    def run(self, given, params):
        """Its results, and the records that it turns down."""
        size = self.takes.size
        count = given.rows.size // size
        rows = given.rows.reshape(-1)[: count * size].reshape(count, size)
        messages = given.messages[(np.arange(1, count + 1) * size - 1) // given.rows.shape[1]]
        n = np.repeat(np.arange(0, count, self.stride), self.each)
        terms = [
            np.where(n >= back, rows[np.maximum(n - back, 0), at], 0) for back, at in self.reads
        ]
        terms += [np.arange(len(n)) % self.each] * (self.each > 1)
        terms += [params[messages[n]]] * self.takes_params + [n] * self.takes_n
        h = np.ones(len(n), np.uint32)
        for term in terms:
            h = (h + term.astype(np.uint32)) * np.uint32(MULTIPLIER)
        k = np.arange(self.gives.size, dtype=np.uint32)
        results = ((h[:, None] >> (8 + k % 16)) + k).astype(np.uint8)
        kept = (h >> 28) < (self.keeps or 16)
        down = n[~kept]
        return Records(results[kept], messages[n[kept]]), Records(rows[down], messages[down])


class Pipeline:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.definitions = []
        self.steps = []
        self.input = self.new_type()
        # What each feed gives, and how many bytes of it for one of the input.
        self.feeds = {"input": (self.input, 1.0)}
        for index in range(self.rng.integers(1, 7)):
            self.add_step(f"s{index}")
        read = {step.source for step in self.steps}
        self.taps = [
            name
            for name in reversed(self.feeds)
            if (name not in read and name[0] == "s" and "." not in name) or self.chance(0.15)
        ]

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def array_of(self, item, length):
        name = f"struct t{len(self.definitions)}"
        self.definitions.append(f"{name} {{ {item.name} a[{length}]; }};\n")
        return Type(name, item.size * length, item)

    def new_type(self):
        size = self.pick(*WORDS)
        word = Type(WORDS[size], size)
        length = self.pick(3, 300, 7000) if self.chance(0.15) else self.pick(1, 2, 3, 4, 5, 8, 11)
        return word if length == 1 else self.array_of(word, length)

    def view_of(self, given):
        if given.item and self.chance(0.2):
            return given.item
        length = self.pick(2, 3, 4, 16, 100)
        if self.chance(0.2) and given.size * length <= LARGEST_RECORD:
            return self.array_of(given, length)
        return given

    def add_step(self, name):
        last = self.steps[-1].name if self.steps else "input"
        source = last if self.chance(0.75) else self.pick(*self.feeds)
        given, growth = self.feeds[source]
        takes = self.view_of(given) if self.steps else given
        step = Step(name, source, takes, self.new_type())
        step.each = self.pick(2, 7, 384) if self.chance(0.2) else 1
        step.history = self.pick(1, 5, 64, 700) if self.chance(0.3) else 0
        step.stride = self.pick(2, 3, 8, 1000) if self.chance(0.2) else 1
        step.takes_n, step.takes_params = self.chance(0.3), self.chance(0.4)
        step.keeps = self.pick(1, 8, 15) if self.chance(0.35) else 0
        step.on_cpu = self.chance(0.12)
        if growth * step.each * step.gives.size / takes.size > LARGEST_GROWTH / self.input.size:
            step.each, step.gives = 1, takes
        step.history = min(step.history, 1_000_000 // takes.size)
        backs = {0, step.history, self.rng.integers(step.history + 1)}
        step.reads = [(back, byte) for back in sorted(backs) for byte in {0, takes.size - 1}]
        self.steps.append(step)
        if step.keeps and step.each == 1:
            self.feeds[f"{name}.filtered"] = (takes, growth)
        self.feeds[name] = (step.gives, growth * step.each * step.gives.size / takes.size)

    def code(self):
        functions = [step.code() for step in self.steps]
        return "".join(["void defaults(uint32_t *p) { *p = 7; }\n", *self.definitions, *functions])

    def settings(self):
        names = ", ".join(step.name for step in self.steps)
        return [f"transform.steps={names}", *(key for s in self.steps for key in s.settings())]

    def messages(self):
        """Random payloads, of very different lengths, and a parameter or None for each."""
        most = max(
            20, min(20_000, int(2e6 / max(g for _, g in self.feeds.values()) / self.input.size))
        )
        counts = [self.pick(0, 1, 2, 3, most // 30, most // 7, most) for _ in range(25)]
        payloads = [self.rng.bytes(count * self.input.size) for count in counts]
        own = self.chance(0.5)
        return payloads, [self.pick(None, 1, 2**31) if own else None for _ in payloads]

    def expected(self, payloads, params):
        """For each tap, a payload for each message."""
        counts = [len(payload) // self.input.size for payload in payloads]
        rows = np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, self.input.size)
        streams = {"input": Records(rows, np.repeat(np.arange(len(counts)), counts))}
        values = np.array([7 if value is None else value for value in params])
        for step in self.steps:
            results = step.run(streams[step.source], values)
            streams[step.name], streams[f"{step.name}.filtered"] = results
        return {
            tap: [
                streams[tap].rows[streams[tap].messages == m].tobytes() for m in range(len(counts))
            ]
            for tap in self.taps
        }
