/* The jobs on WindFlow's GPU operators: windflow JOB WAY IN OUT SECONDS
 *
 * The sources go through IN again and again. The results of the first pass go to OUT, and the last
 * line printed is the records a second. */
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <optional>
#include <pthread.h>
#include <sched.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <unordered_map>
#include <vector>

#include <windflow.hpp>
#include <windflow_gpu.hpp>

#include "windflow_jobs.cuh"

using Clock = std::chrono::steady_clock;

constexpr size_t BLOCK = 4096;      /* Records that a source takes at a time. */
constexpr size_t BATCH = 256 << 10; /* Records. */

static struct {
	const char *in, *out;
	double seconds;
	size_t sources, sinks;
} options;

static void require(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

template <typename Record>
struct Input {
	const Record *records;
	size_t count, batch;
	pthread_barrier_t warm;
	Clock::time_point start;
	std::atomic<uint64_t> timed{0};

	Input()
	{
		int fd = open(options.in, O_RDONLY);
		require(fd >= 0, options.in);
		size_t size = lseek(fd, 0, SEEK_END);
		void *bytes = mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
		require(bytes != MAP_FAILED, options.in);
		records = static_cast<const Record *>(bytes);
		count = size / sizeof(Record);
		batch = std::clamp<size_t>(count / options.sources / 4, 1, BATCH);
		pthread_barrier_init(&warm, nullptr, options.sources);
	}

	double elapsed() const
	{
		return std::chrono::duration<double>(Clock::now() - start).count();
	}

	/* One source's work. If they do not share out the blocks, each sees them all. */
	template <typename Send>
	void feed(size_t source, bool shared_out, uint64_t least_passes, Send send)
	{
		size_t step = BLOCK * (shared_out ? options.sources : 1);
		uint64_t sent = 0;
		for (uint64_t pass = 0; pass < least_passes || elapsed() < options.seconds;
		     pass++) {
			for (size_t at = shared_out ? source * BLOCK : 0; at < count; at += step) {
				if (pass >= least_passes && elapsed() >= options.seconds)
					break;
				sent += send(pass, at, std::min(at + BLOCK, count));
			}
			if (pass == 0) {
				if (pthread_barrier_wait(&warm) != 0)
					start = Clock::now();
				pthread_barrier_wait(&warm);
				sent = 0;
			}
		}
		timed += sent;
	}

	template <typename Send>
	auto source(Send send) const
	{
		return wf::Source_Builder(send)
			.withParallelism(options.sources)
			.withOutputBatchSize(batch)
			.build();
	}

	void run(wf::PipeGraph &graph)
	{
		Clock::time_point cold = Clock::now();
		graph.run();
		/* With the first pass the time has the allocations; without, what it left in the
		 * queues. Either way the rate is too low, so the better one counts. */
		double warm_up = std::chrono::duration<double>(start - cold).count();
		printf("\n%f\n", std::max((double)timed / elapsed(),
					  (double)(timed + count) / (warm_up + elapsed())));
	}
};

/* It does not return, since freeing WindFlow's state key by key takes long. */
template <typename Row>
[[noreturn]] static void finish(const std::vector<Row> &rows)
{
	FILE *file = fopen(options.out, "wb");
	require(file != nullptr &&
			fwrite(rows.data(), sizeof(Row), rows.size(), file) == rows.size() &&
			fflush(nullptr) == 0,
		options.out);
	_exit(EXIT_SUCCESS);
}

static wf::PipeGraph &make_graph()
{
	return *new wf::PipeGraph("job", wf::Execution_Mode_t::DEFAULT,
				  wf::Time_Policy_t::EVENT_TIME);
}

struct SymbolOf {
	BOTH uint64_t operator()(const Trade &trade)
	{
		return trade.symbol;
	}
};

/* A record's timestamp is its position, by which the sinks restore the order. With state, each
 * source sends some of the keys, so that a key's records stay in order. */
template <typename Record, bool keyed, typename Operator>
static void map_records(Operator step)
{
	Input<Record> input;
	auto source = input.source([&](wf::Source_Shipper<Record> &out,
				       wf::RuntimeContext &context) {
		size_t own = context.getReplicaIndex();
		uint32_t sources = options.sources;
		input.feed(own, !keyed, 1, [&](uint64_t pass, size_t first, size_t end) {
			size_t sent = 0;
			for (size_t i = first; i < end; i++) {
				if constexpr (keyed)
					if ((uint32_t)input.records[i].symbol % sources != own)
						continue;
				out.pushWithTimestamp(input.records[i], pass * input.count + i);
				sent++;
			}
			return sent;
		});
	});
	std::vector<Record> results(input.count);
	std::vector<char> came(input.count);
	auto keep = [&](std::optional<Record> &result, wf::RuntimeContext &context) {
		uint64_t position = context.getCurrentTimestamp();
		if (result && position < input.count) {
			results[position] = *result;
			came[position] = true;
		}
	};
	auto sink = wf::Sink_Builder(keep)
			    .withParallelism(keyed ? options.sinks : options.sources)
			    .build();
	wf::PipeGraph &graph = make_graph();
	graph.add_source(source).chain(step).chain_sink(sink);
	input.run(graph);
	size_t kept = 0;
	for (size_t i = 0; i < input.count; i++)
		if (came[i])
			results[kept++] = results[i];
	results.resize(kept);
	finish(results);
}

template <typename Job>
struct Window {
	uint64_t key = 0, number = 0;
	typename Job::Sum sum;
	Window() = default;
	BOTH Window(uint64_t key, uint64_t number) : key(key), number(number)
	{
	}
};

/* Each pass but the first is so much later. */
template <typename Job>
static uint64_t period_us(const Input<typename Job::Record> &input)
{
	uint64_t last = Job::time_us(input.records[input.count - 1]) + Job::lateness_us;
	return (last / Job::pane_us + 1) * Job::pane_us;
}

template <typename Job>
struct Partial {
	uint64_t cell = 0; /* The pane in the high half, and the key in the low. */
	typename Job::Sum sum;
};

template <typename Job>
struct CellOf {
	BOTH uint64_t operator()(const Partial<Job> &partial)
	{
		return partial.cell;
	}
};

template <typename Job>
struct MergePartials {
	BOTH Partial<Job> operator()(const Partial<Job> &a, const Partial<Job> &b)
	{
		return {a.cell, Job::merge(a.sum, b.sum)};
	}
};

template <typename Job>
using Cells = std::unordered_map<uint64_t, typename Job::Sum>;

template <typename Job>
static std::vector<Window<Job>> join_panes(const std::vector<Cells<Job>> &parts, uint64_t end)
{
	std::vector<Window<Job>> windows;
	std::unordered_map<uint64_t, size_t> places;
	for (const Cells<Job> &cells : parts) {
		for (const auto &[cell, sum] : cells) {
			for (uint64_t back = 0; back < Job::panes && cell >> 32 < end; back++) {
				size_t place = windows.size();
				if (Job::panes > 1)
					place = places.emplace(cell - (back << 32), place)
							.first->second;
				if (place == windows.size())
					windows.emplace_back((uint32_t)cell, (cell >> 32) - back);
				windows[place].sum = Job::merge(windows[place].sum, sum);
			}
		}
	}
	return windows;
}

/* Reduce_GPU sums each batch by pane and key, and the sinks sum the batches. */
template <typename Job>
static void reduce()
{
	Input<typename Job::Record> input;
	uint64_t period = period_us<Job>(input);
	auto source = input.source([&](wf::Source_Shipper<Partial<Job>> &out,
				       wf::RuntimeContext &context) {
		input.feed(context.getReplicaIndex(), true, 1,
			   [&](uint64_t pass, size_t first, size_t end) {
				   for (size_t i = first; i < end; i++) {
					   typename Job::Record record = input.records[i];
					   if constexpr (Job::filters)
						   if (!Job()(record))
							   continue;
					   uint64_t time =
						   Job::time_us(record) + (pass > 0 ? period : 0);
					   uint64_t cell =
						   time / Job::pane_us << 32 | Job::key(record);
					   out.pushWithTimestamp(
						   Partial<Job>{cell, Job::lift(record)}, time);
				   }
				   return end - first;
			   });
	});
	auto step = wf::ReduceGPU_Builder(MergePartials<Job>())
			    .withKeyBy(CellOf<Job>())
			    .withParallelism(options.sources)
			    .build();
	std::vector<Cells<Job>> parts(options.sinks);
	auto add = [&](std::optional<Partial<Job>> &partial, wf::RuntimeContext &context) {
		if (partial) {
			typename Job::Sum &sum = parts[context.getReplicaIndex()][partial->cell];
			sum = Job::merge(sum, partial->sum);
		}
	};
	auto sink = wf::Sink_Builder(add)
			    .withKeyBy(CellOf<Job>())
			    .withParallelism(options.sinks)
			    .build();
	wf::PipeGraph &graph = make_graph();
	graph.add_source(source).chain(step).add_sink(sink);
	input.run(graph);
	finish(join_panes<Job>(parts, period / Job::pane_us));
}

template <typename Job>
struct KeyOf {
	BOTH uint64_t operator()(const typename Job::Record &record)
	{
		return Job::key(record);
	}
};

template <typename Job>
struct Lift {
	BOTH void operator()(const typename Job::Record &record, Window<Job> &out)
	{
		out.sum = Job::lift(record);
	}
};

template <typename Job>
struct Combine {
	BOTH void operator()(const Window<Job> &a, const Window<Job> &b, Window<Job> &out)
	{
		out.sum = Job::merge(a.sum, b.sum);
	}
};

/* Ffat_Windows_GPU launches kernels for each key of each batch, so it suits few keys. It closes no
 * window at the end of the stream: the second pass closes those of the first. */
template <typename Job>
static void ffat()
{
	using Record = typename Job::Record;
	Input<Record> input;
	uint64_t period = period_us<Job>(input);
	auto source = input.source([&](wf::Source_Shipper<Record> &out,
				       wf::RuntimeContext &context) {
		uint64_t watermark = 0;
		input.feed(context.getReplicaIndex(), true, 2,
			   [&](uint64_t pass, size_t first, size_t end) {
				   uint64_t time = 0;
				   for (size_t i = first; i < end; i++) {
					   time = Job::time_us(input.records[i]) + pass * period;
					   out.pushWithTimestamp(input.records[i], time);
				   }
				   watermark = std::max(watermark, time - Job::lateness_us);
				   out.setNextWatermark(watermark);
				   return end - first;
			   });
	});
	std::chrono::microseconds pane(+Job::pane_us);
	auto step = wf::Ffat_WindowsGPU_Builder(Lift<Job>(), Combine<Job>())
			    .withKeyBy(KeyOf<Job>())
			    .withTBWindows(Job::panes * pane, pane)
			    .withNumWinPerBatch(1)
			    .build();
	std::vector<Window<Job>> windows;
	auto keep = [&](std::optional<Window<Job>> &window) {
		const typename Job::Sum empty;
		if (window && window->number < period / Job::pane_us &&
		    memcmp(&window->sum, &empty, sizeof(empty)) != 0)
			windows.push_back(*window);
	};
	auto sink = wf::Sink_Builder(keep).build();
	wf::PipeGraph &graph = make_graph();
	wf::MultiPipe &pipe = graph.add_source(source);
	if constexpr (Job::filters)
		pipe.chain(wf::FilterGPU_Builder(Job()).withParallelism(options.sources).build());
	pipe.add(step).add_sink(sink);
	input.run(graph);
	finish(windows);
}

static void q1()
{
	map_records<Bid, false>(wf::MapGPU_Builder(Q1()).withParallelism(options.sources).build());
}

static void q2()
{
	map_records<Bid, false>(
		wf::FilterGPU_Builder(Q2()).withParallelism(options.sources).build());
}

/* More than one replica would take a source's batches out of order. */
static void average()
{
	map_records<Trade, true>(wf::MapGPU_Builder(Average()).withKeyBy(SymbolOf()).build());
}

int main(int argc, char **argv)
{
	const std::unordered_map<std::string, void (*)()> ways = {
		{"bars Reduce_GPU", reduce<Bars>},
		{"bars Ffat_Windows_GPU", ffat<Bars>},
		{"average Map_GPU", average},
		{"histogram Reduce_GPU", reduce<Histogram>},
		{"yahoo Reduce_GPU", reduce<Yahoo>},
		{"yahoo Ffat_Windows_GPU", ffat<Yahoo>},
		{"q1 Map_GPU", q1},
		{"q2 Filter_GPU", q2},
		{"q5 Reduce_GPU", reduce<Q5>},
		{"q7 Reduce_GPU", reduce<Q7>},
		{"q7 Ffat_Windows_GPU", ffat<Q7>},
		{"q17 Reduce_GPU", reduce<Q17>},
	};
	auto way = argc == 6 ? ways.find(std::string(argv[1]) + " " + argv[2]) : ways.end();
	if (way == ways.end()) {
		fprintf(stderr, "usage: windflow JOB WAY IN OUT SECONDS\n");
		return EXIT_FAILURE;
	}
	/* Its threads spin while they wait, so there must be a core for each. */
	cpu_set_t set;
	require(sched_getaffinity(0, sizeof(set), &set) == 0, "sched_getaffinity");
	size_t cores = CPU_COUNT(&set);
	options = {argv[3], argv[4], atof(argv[5]), std::max<size_t>(cores * 5 / 8, 1),
		   std::max<size_t>(cores / 4, 1)};
	for (int ad = 0; ad < ADS; ad++)
		campaigns[ad] = ad * 37 % 100;
	wf::gpuAssert(cudaMemcpyToSymbol(gpu_campaigns, campaigns, sizeof(campaigns)), __FILE__,
		      __LINE__);
	way->second();
}
