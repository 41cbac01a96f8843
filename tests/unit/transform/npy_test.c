#include <stdlib.h>

#include "base/memory.h"
#include "base/npy.h"
#include "fixture.h"

static char file[512];
static struct npy_header header;

/* Returns the size of a version 2 file with that header and no data. */
static size_t make_file(const char *dictionary)
{
	size_t length = strlen(dictionary);
	memcpy(file, "\x93NUMPY\x02\0\0\0\0", 12);
	file[8] = (char)length;
	memcpy(file + 12, dictionary, length + 1);
	return 12 + length;
}

static const char structured[] = "{'shape': (7, 2L), \"fortran_order\": True, 'descr': [('a]\\'', "
				 "'<f4', (3,)), ('b', [('c', '|u1')])]} \n";

Test(npy, reads_a_structured_header)
{
	size_t size = make_file(structured);
	cr_assert_eq(npy_parse_header(file, size, &header, &fixture_error), 0, "%s",
		     fixture_error.text);
	cr_assert(header.rank == 2 && header.shape[0] == 7 && header.count == 14);
	cr_assert(header.fortran_order && header.data_offset == size);
	cr_assert(header.descr == strchr(file + 12, '[') &&
		  header.descr[header.descr_length] == '}');
}

Test(npy, names_what_is_wrong)
{
	static const char *const cases[][2] = {
		{"", "not a dictionary"},
		{"{'descr': '<f4', 'shape': ()}", "no fortran_order"},
		{"{'descr': '<f4', 'descr': '<f4'}", "repeated"},
		{"{'descr': [('a', '<f4')", "bad descr"},
		{"{'fortran_order': 1}", "bad fortran_order"},
		{"{'shape': (-1,)}", "bad shape"},
		{"{'shape': (99999999999999999999,)}", "bad shape"},
		{"{'shape': (4294967296, 4294967296)}", "bad shape"},
		{"{'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}",
		 "bad shape"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		cr_assert_lt(
			npy_parse_header(file, make_file(cases[i][0]), &header, &fixture_error), 0);
		assert_contains(fixture_error.text, cases[i][1]);
	}
}

/* The copy has the exact size, so that a sanitizer sees any read beyond it. */
static bool parses_within(size_t size)
{
	char *copy = memory_alloc(MAX(size, 1), 1);
	memcpy(copy, file, size);
	bool parsed = npy_parse_header(copy, size, &header, &fixture_error) == 0;
	if (parsed)
		cr_assert(header.data_offset <= size &&
			  header.descr + header.descr_length <= copy + size);
	free(copy);
	return parsed;
}

Test(npy, stays_inside_any_cut_or_changed_file)
{
	size_t size = make_file(structured);
	for (size_t at = 0; at < size; at++) {
		make_file(structured);
		cr_assert_not(parses_within(at));
		for (int byte = 0; byte < 256; byte++) {
			file[at] = (char)byte;
			parses_within(size);
		}
	}
}
