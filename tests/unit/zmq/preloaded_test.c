/* Runs with another allocator in LD_PRELOAD. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <zmq.h>

#include "base/util.h"
#include "io/zmq/pinned_pool.h"

static void need_allocator(void)
{
	const char *name = getenv("LD_PRELOAD");
	if (name == NULL || dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == NULL)
		cr_skip_test("the allocator to preload is not installed");
}

TestSuite(preloaded, .init = need_allocator, .timeout = 120);

Test(preloaded, there_is_no_pinned_pool)
{
	cr_assert_null(pinned_pool_open((void (*)(void))zmq_msg_init_size, 4 * MIB, false).memory);
}

/* An allocator that is handed another's block crashes, or gives a wrong size. */
Test(preloaded, the_functions_that_we_define_and_the_others_share_one_heap)
{
	void *blocks[] = {malloc(1000), calloc(10, 100), aligned_alloc(64, 1024)};
	for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++) {
		cr_assert(malloc_usable_size(blocks[i]) >= 1000);
		cr_assert(malloc_usable_size(blocks[i]) < 2000);
		void *larger = realloc(blocks[i], 5000);
		cr_assert(malloc_usable_size(larger) >= 5000);
		free(larger);
	}
}
