/* The jobs, as windflow.cu takes them. The records are those of data.py. */
#pragma once

#include <cmath>
#include <cstdint>

#define BOTH __host__ __device__

constexpr uint64_t SECOND_US = 1000000;
constexpr int ADS = 1000;

struct Trade {
	uint64_t symbol, time_ns;
	double price;
	uint64_t size;
};

struct Hit {
	uint64_t time_ns;
	double x, y;
	uint32_t pixel, energy;
};

struct Event {
	uint64_t user, page, ad;
	uint32_t ad_type, event_type, ip;
	uint64_t time_us;
};

struct Bid {
	uint64_t auction, bidder, price, time_us;
};

/* A job with windows says how to sum records. Its empty Sum changes nothing when merged. */
template <typename R, uint64_t PaneUs, uint64_t LatenessUs = 0>
struct Windowed {
	using Record = R;
	static constexpr uint64_t pane_us = PaneUs, lateness_us = LatenessUs, panes = 1;
	static constexpr bool filters = false;
};

struct Counting {
	struct Sum {
		uint64_t count = 0;
	};
	template <typename Record>
	BOTH static Sum lift(const Record &)
	{
		return {1};
	}
	BOTH static Sum merge(const Sum &a, const Sum &b)
	{
		return {a.count + b.count};
	}
};

struct Bars : Windowed<Trade, SECOND_US> {
	/* WindFlow merges in any order, so a bar knows the times of its ends. */
	struct Sum {
		uint64_t first_ns = UINT64_MAX, last_ns = 0;
		double open = 0, high = -INFINITY, low = INFINITY, close = 0;
		uint64_t volume = 0;
	};
	BOTH static uint64_t key(const Trade &t)
	{
		return t.symbol;
	}
	static uint64_t time_us(const Trade &t)
	{
		return t.time_ns / 1000;
	}
	BOTH static Sum lift(const Trade &t)
	{
		return {t.time_ns, t.time_ns, t.price, t.price, t.price, t.price, t.size};
	}
	BOTH static Sum merge(const Sum &a, const Sum &b)
	{
		const Sum &first = a.first_ns < b.first_ns ? a : b;
		const Sum &last = a.last_ns > b.last_ns ? a : b;
		return {first.first_ns,     last.last_ns, first.open,         fmax(a.high, b.high),
			fmin(a.low, b.low), last.close,   a.volume + b.volume};
	}
};

struct Histogram : Windowed<Hit, SECOND_US>, Counting {
	BOTH static uint64_t key(const Hit &hit)
	{
		return hit.energy;
	}
	static uint64_t time_us(const Hit &)
	{
		return 0;
	}
};

static uint32_t campaigns[ADS];
static __device__ uint32_t gpu_campaigns[ADS];

struct Yahoo : Windowed<Event, 10 * SECOND_US>, Counting {
	static constexpr bool filters = true;
	BOTH bool operator()(Event &event)
	{
		return event.event_type == 0;
	}
	BOTH static uint64_t key(const Event &event)
	{
#ifdef __CUDA_ARCH__
		return gpu_campaigns[event.ad];
#else
		return campaigns[event.ad];
#endif
	}
	static uint64_t time_us(const Event &event)
	{
		return event.time_us;
	}
};

template <uint64_t PaneUs>
struct Bids : Windowed<Bid, PaneUs, 4 * SECOND_US> {
	BOTH static uint64_t key(const Bid &bid)
	{
		return bid.auction;
	}
	static uint64_t time_us(const Bid &bid)
	{
		return bid.time_us;
	}
};

struct Q5 : Bids<2 * SECOND_US>, Counting {
	static constexpr uint64_t panes = 5;
};

struct Q7 : Bids<10 * SECOND_US> {
	struct Sum {
		uint64_t price = 0;
	};
	BOTH static uint64_t key(const Bid &)
	{
		return 0;
	}
	BOTH static Sum lift(const Bid &bid)
	{
		return {bid.price};
	}
	BOTH static Sum merge(const Sum &a, const Sum &b)
	{
		return a.price > b.price ? a : b;
	}
};

struct Q17 : Bids<86400 * SECOND_US> {
	struct Sum {
		uint64_t count = 0, low = UINT64_MAX, high = 0, sum = 0;
	};
	BOTH static Sum lift(const Bid &bid)
	{
		return {1, bid.price, bid.price, bid.price};
	}
	BOTH static Sum merge(const Sum &a, const Sum &b)
	{
		return {a.count + b.count, a.low < b.low ? a.low : b.low,
			a.high > b.high ? a.high : b.high, a.sum + b.sum};
	}
};

struct Q1 {
	BOTH void operator()(Bid &bid)
	{
		bid.price = bid.price * 908 / 1000;
	}
};

struct Q2 {
	BOTH bool operator()(Bid &bid)
	{
		return bid.auction % 123 == 0;
	}
};

/* WindFlow maps in place, so the average takes the place of the price. */
struct Average {
	struct State {
		double average = 0;
	};
	BOTH void operator()(Trade &trade, State &state)
	{
		double &average = state.average;
		average = average != 0 ? average + 0.125 * (trade.price - average) : trade.price;
		trade.price = average;
	}
};
