"""CuPy's array operations, from pinned memory, a batch at a time while the next is uploaded. Keys
and windows are indices: nothing is hashed, and no window closes before the end."""

import cupy
import cupyx
import numpy as np

from data import BINS, CAMPAIGNS, SECOND_NS
from jobs import DAY_US, SLIDE_US, SLIDES, WEIGHT, WINDOW_US, columns, filled, slid

BATCH_BYTES = 16 << 20
LARGEST = np.uint64(2**64 - 1)

# No array operation carries a value along, so this has a thread for each key.
smooth = cupy.ElementwiseKernel(
    "int64 first, int64 end, raw int64 order, raw float64 price",
    "float64 average, raw float64 averages",
    f"""
    double known = average;
    for (long long k = first; k < end; k++) {{
        long long at = order[k];
        known = known != 0 ? known + {WEIGHT} * (price[at] - known) : price[at];
        averages[at] = known;
    }}
    average = known;
    """,
    "smooth",
)


class Batches:
    """Gives each batch as rows of 64-bit words. The work is on the current stream."""

    def __init__(self, job):
        words = job.records.view(np.uint64).reshape(len(job.records), -1)
        self.fields, self.size = job.records.dtype.fields, BATCH_BYTES // job.records.itemsize
        self.words = cupyx.empty_pinned(words.shape, np.uint64)
        self.words[:] = words
        self.buffers = cupy.empty((3, self.size, words.shape[1]), np.uint64)
        self.up, self.down = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))

    def upload(self, number):
        words = self.words[number * self.size :][: self.size]
        buffer = self.buffers[number % len(self.buffers), : len(words)]
        buffer.set(words, stream=self.up)
        return buffer, self.up.record()

    def __iter__(self):
        work, count = cupy.cuda.get_current_stream(), -(-len(self.words) // self.size)
        flying = [self.upload(number) for number in range(min(count, len(self.buffers)))]
        for number in range(count):
            batch, uploaded = flying.pop(0)
            work.wait_event(uploaded)
            yield batch
            if number + len(self.buffers) < count:
                self.up.wait_event(work.record())
                flying.append(self.upload(number + len(self.buffers)))

    def field(self, batch, name):
        dtype, offset = self.fields[name]
        return batch.view(dtype)[:, offset // dtype.itemsize]

    def mapped(self, job, apply):
        """Returns work that downloads what apply gives for each batch, beside the next."""
        results = cupyx.empty_pinned(len(self.words) * job.query.result.itemsize, np.uint8)

        def work():
            size, flying = 0, []
            for batch in self:
                rows = apply(batch)
                self.down.wait_event(cupy.cuda.get_current_stream().record())
                rows.data.copy_to_host_async(results.ctypes.data + size, rows.nbytes, self.down)
                size += rows.nbytes
                flying.append(rows)
            self.down.synchronize()
            return columns(results[:size].view(job.query.result))

        return work


class Cells:
    """A place for each key in each window."""

    def __init__(self, job, batches, length, keys, time="time_us", slides=1):
        self.batches, self.length, self.keys, self.time = batches, length, keys, time
        self.first = int(job.records[time].min()) // length + 1 - slides
        self.count = (int(job.records[time].max()) // length + 1 - self.first) * keys

    def table(self, value=0):
        return cupy.full(self.count, value, np.uint64)

    def of(self, batch, keys):
        times = self.batches.field(batch, self.time)
        return place(times, keys, self.length, self.first, self.keys)

    def answer(self, used, **tables):
        found = filled(cupy.flatnonzero(used), self.length, self.keys, **tables)
        found["window_start"] += self.first * self.length
        return {name: column.get() for name, column in found.items()}


place = cupy.ElementwiseKernel(
    "uint64 time, uint64 key, uint64 length, uint64 first, uint64 keys",
    "int64 cell",
    "cell = (time / length - first) * keys + key",
    "place",
)


def bars(job, batches):
    """Positive doubles are in the order of their bits, and CuPy's atomic maximum of doubles has
    only a float's precision."""
    cells = Cells(job, batches, SECOND_NS, job.keys, "time_ns")

    def work():
        first, low = cells.table(LARGEST), cells.table(LARGEST)
        last, high, opens, closes, volume = (cells.table() for _ in range(5))
        for batch in batches:
            symbol, time, price, size = (batch[:, k] for k in range(4))
            at = cells.of(batch, symbol)
            cupy.minimum.at(first, at, time)
            cupy.maximum.at(last, at, time)
            cupy.minimum.at(low, at, price)
            cupy.maximum.at(high, at, price)
            cupy.add.at(volume, at, size)
            for times, prices in (first, opens), (last, closes):
                ends = cupy.flatnonzero(times[at] == time)
                prices[at[ends]] = price[ends]
        prices = {"open": opens, "high": high, "low": low, "close": closes}
        return cells.answer(volume, volume=volume, **{k: v.view("f8") for k, v in prices.items()})

    return work


def average(job, batches):
    averages, keys = cupy.zeros(job.keys), cupy.arange(job.keys + 1, dtype=np.uint32)

    def apply(batch):
        symbol = batches.field(batch, "symbol").astype(np.uint32)
        order = cupy.argsort(symbol)
        bounds = cupy.searchsorted(symbol[order], keys)
        ticks = cupy.empty((len(batch), 2), np.uint64)
        ticks[:, 0] = batches.field(batch, "time_ns")
        price = batches.field(batch, "price")
        smooth(bounds[:-1], bounds[1:], order, price, averages, ticks.view("f8")[:, 1])
        return ticks

    mapped = batches.mapped(job, apply)

    def work():
        averages.fill(0)
        return mapped()

    return work


def histogram(job, batches):
    """bincount waits for the GPU twice a batch, which add.at does not."""

    def work():
        counts = cupy.zeros(BINS, np.uint64)
        for batch in batches:
            cupy.add.at(counts, batches.field(batch, "energy"), 1)
        counts = counts.get()
        return filled(np.flatnonzero(counts), 0, BINS, count=counts)

    return work


def yahoo(job, batches):
    cells, campaigns = Cells(job, batches, WINDOW_US, job.keys), cupy.asarray(CAMPAIGNS, np.uint64)

    def work():
        counts = cells.table()
        for batch in batches:
            views = batch[batches.field(batch, "event_type") == 0]
            cupy.add.at(counts, cells.of(views, campaigns[batches.field(views, "ad")]), 1)
        return cells.answer(counts, count=counts)

    return work


def q1(job, batches):
    def apply(batch):
        results = batch.copy()
        results[:, 2] = batch[:, 2] * 908 // 1000
        return results

    return batches.mapped(job, apply)


def q2(job, batches):
    def apply(batch):
        return cupy.ascontiguousarray(batch[batch[:, 0] % 123 == 0][:, ::2])

    return batches.mapped(job, apply)


def q5(job, batches):
    cells = Cells(job, batches, SLIDE_US, job.keys, slides=SLIDES)

    def work():
        counts = cells.table()
        for batch in batches:
            cupy.add.at(counts, cells.of(batch, batches.field(batch, "auction")), 1)
        counts = slid(counts.reshape(-1, job.keys)).ravel()
        return cells.answer(counts, count=counts)

    return work


def q7(job, batches):
    cells = Cells(job, batches, WINDOW_US, 1)

    def work():
        highest = cells.table()
        for batch in batches:
            cupy.maximum.at(highest, cells.of(batch, 0), batches.field(batch, "price"))
        return cells.answer(highest, price=highest)

    return work


def q17(job, batches):
    cells = Cells(job, batches, DAY_US, job.keys)

    def work():
        counts, low, high, sums = cells.table(), cells.table(LARGEST), cells.table(), cells.table()
        for batch in batches:
            at = cells.of(batch, batches.field(batch, "auction"))
            price = batches.field(batch, "price")
            cupy.add.at(counts, at, 1)
            cupy.minimum.at(low, at, price)
            cupy.maximum.at(high, at, price)
            cupy.add.at(sums, at, price)
        return cells.answer(counts, count=counts, low=low, high=high, sum=sums)

    return work


# Each returns the work to time, which ends with the answer in the host's memory.
QUERIES = {
    query.__name__: query for query in (bars, average, histogram, yahoo, q1, q2, q5, q7, q17)
}


def measure(job, seconds):
    with cupy.cuda.Stream(non_blocking=True):
        rate, answer = job.best_rate(QUERIES[job.name](job, Batches(job)), seconds)
    job.check_peer(answer)
    return {"records_per_second": rate}
