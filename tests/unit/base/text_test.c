#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

Test(text, only_what_can_be_seen_is_shown)
{
	static const char *const cases[][2] = {
		{"5 \u00b5m \u6e29\U0001f600 u\u0308", "5 \u00b5m \u6e29\U0001f600 u\u0308"},
		{"a\n\x1b\x7f\\", "a\\x0a\\x1b\\x7f\\x5c"},
		{"\xc2\x9b", "\\xc2\\x9b"},                              /* A terminal's escape. */
		{"\u2028", "\\xe2\\x80\\xa8"},                           /* A line end. */
		{"\u200f", "\\xe2\\x80\\x8f"},                           /* Right to left. */
		{"\u00a0\u200b", "\\xc2\\xa0\\xe2\\x80\\x8b"},           /* Spaces in disguise. */
		{"\xb5m\xc0\x8a\xe6\xb8", "\\xb5m\\xc0\\x8a\\xe6\\xb8"}, /* Not UTF-8. */
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},                     /* A surrogate. */
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct short_text shown = text_escape(cases[i][0], strlen(cases[i][0]));
		cr_assert_str_eq(shown.text, cases[i][1]);
	}
	struct short_text ascii = text_escape_ascii("\0\u00b5", 3);
	cr_assert_str_eq(ascii.text, "\\x00\\xc2\\xb5");
}

Test(text, long_text_is_cut_between_characters)
{
	char faces[400];
	for (size_t i = 0; i < sizeof(faces); i++)
		faces[i] = "\U0001f600"[i % 4];
	struct short_text shown = text_escape(faces, sizeof(faces));
	size_t kept = strcspn(shown.text, ".");
	cr_assert(kept > 100 && kept % 4 == 0 && memcmp(shown.text, faces, kept) == 0);
	cr_assert_str_eq(shown.text + kept, "...");
}
