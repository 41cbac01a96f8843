#include <stdio.h>
#include <stdlib.h>

#include "../transform/fixture.h"
#include "base/memory.h"
#include "settings/settings_file.h"

static int print_entry(void *stream, const struct settings_entry *entry, int line,
		       struct error *error UNUSED)
{
	fprintf(stream, "%d[%s]%s=%s|", line, entry->section, entry->key, entry->value);
	return 0;
}

Test(settings_file, gives_each_entry_or_the_first_bad_line)
{
	static const char *const cases[][2] = {
		{"\xef\xbb\xbf[ Log ]\r\n\r\n\tA = b\rc=", "3[log]A=b|4[log]c=|"},
		{"[Output.Raw] ; x\nk\xc2\xa0= a#b = c:d # e", "2[output.Raw]k=a#b = c:d|"},
		{"k = \"a ;b\"\n[params]\nk = \"a\"", "1[]k=a ;b|3[params]k=\"a\"|"},
		{"k = 1\\\n  2\\ # x\n3\nl = 4", "1[]k=1 2 3|4[]l=4|"},
		{"[a]\\\n\n\\\n\nk = 1", "5[a]k=1|"},
		{"k = 1\nk: a=b", "1[]k=1|f:2: expected [section] or key = value, not 'k: a=b'"},
		{"[a] k = 1", "f:1: expected [section] or key = value, not '[a] k = 1'"},
		{" = 1", "f:1: expected [section] or key = value, not '= 1'"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		char seen[256] = "";
		FILE *stream = fmemopen(seen, sizeof(seen), "w");
		char *text = memory_strdup(cases[i][0]);
		if (settings_file_parse("f", text, strlen(text), print_entry, stream,
					&fixture_error) != 0)
			fputs(fixture_error.text, stream);
		fclose(stream);
		cr_assert_str_eq(seen, cases[i][1]);
		free(text);
	}
}
