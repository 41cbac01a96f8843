#include "workload.h"

#include <iterator>

#include "direct.cuh"
#include "planes.cuh"
#include "shuffle.cuh"
#include "toolkit.cuh"
#include "transforms.cuh"

template <typename T>
static void record_loop(const void *in, void *out, size_t count)
{
	for (size_t i = 0; i < count; i++)
		T::transform(static_cast<const typename T::In *>(in) + i,
			     static_cast<typename T::Out *>(out) + i);
}

template <typename T>
static void element_loop(const void *in, void *out, size_t count)
{
	float *next = static_cast<float *>(out);
	for (size_t record = 0; record < count; record++)
		for (uint32_t i = 0; i < T::elements; i++)
			*next++ = T::at(static_cast<const typename T::In *>(in) + record, i);
}

template <typename T>
static workload records(const char *name, const char *source)
{
	using In = typename T::In;
	using Out = typename T::Out;
	using Field = typename T::Field;

	workload made = {};
	made.name = name;
	made.source = source;
	made.in_size = made.in_needed = sizeof(In);
	made.out_size = sizeof(Out);
	made.granule = max_tile_records;
	made.field_size = sizeof(Field);
	made.floating = std::is_same_v<T, Kinematics>;
	made.host_loop = record_loop<T>;
	made.naive = launch_naive<T>;
	made.ldg = launch_ldg<T>;
	if constexpr (sizeof(In) <= shuffle_max_size)
		made.shuffle = launch_shuffle<T>;
	made.cub = launch_cub<T>;
	made.to_planes = launch_to_planes<Field, In>;
	made.on_planes = launch_on_planes<T>;
	made.from_planes = launch_from_planes<Field, Out>;
	return made;
}

template <int Bytes>
static workload mix(const char *name)
{
	workload made = records<Mix<Bytes>>(name, "transform.file=tests/bench/kernel/mix.c");
	made.record_bytes = Bytes;
	return made;
}

template <typename T>
static workload elements(const char *name, const char *source)
{
	workload made = {};
	made.name = name;
	made.source = source;
	made.in_size = sizeof(typename T::In);
	made.in_needed = T::in_needed;
	made.out_size = T::elements * sizeof(float);
	made.granule = 1;
	made.floating = true;
	made.host_loop = element_loop<T>;
	made.naive = launch_elements<T>;
	return made;
}

static const workload workloads[] = {
	records<Kinematics>("kinematics", "transform.name=kinematics"),
	mix<4>("4"),
	mix<12>("12"),
	mix<20>("20"),
	records<MixPacked>("22", "transform.file=tests/bench/kernel/mix_packed.c"),
	mix<32>("32"),
	mix<64>("64"),
	mix<92>("92"),
	mix<128>("128"),
	mix<252>("252"),
	mix<256>("256"),
	mix<1024>("1024"),
	elements<MirrorPad>("mirror_pad", "transform.name=mirror_pad"),
	elements<MirrorUnpad>("mirror_unpad", "transform.name=mirror_unpad"),
};
static_assert(std::size(workloads) == WORKLOAD_COUNT);

const workload *workload_at(size_t index)
{
	return &workloads[index];
}
