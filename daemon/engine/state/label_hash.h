#pragma once

#include "compile/timing.h"

/* The seed is random, so that no sender can choose keys that collide. */
EVERYWHERE uint64_t label_hash(uint64_t seed, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		seed = (seed ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		seed ^= seed >> 32;
	}
	return seed * UINT64_C(0xd6e8feb86659fd93);
}
