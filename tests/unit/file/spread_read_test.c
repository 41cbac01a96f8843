#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/file/spread_read.h"

#define WORDS ((size_t)1000003)

Test(spread_read, it_gets_every_byte_or_says_that_it_did_not, .timeout = 60)
{
	const size_t size = WORDS * sizeof(uint32_t);
	uint32_t *words = memory_alloc(WORDS, sizeof(*words));
	for (size_t i = 0; i < WORDS; i++)
		words[i] = (uint32_t)i;
	int fd = memfd_create("records", 0);
	cr_assert_eq(write(fd, words, size), (ssize_t)size);

	struct spread_read *reading = spread_read_create(fd, 6);
	cr_assert(spread_read(reading, words, size - 12, 12));
	for (size_t i = 0; i + 3 < WORDS; i++) {
		if (words[i] != i + 3)
			cr_assert_fail("word %zu is %u", i, words[i]);
	}
	cr_assert_not(spread_read(reading, words, size, 1));
	cr_assert(spread_read(reading, words, size, 0));
	spread_read_destroy(reading);
	close(fd);
	free(words);
}
