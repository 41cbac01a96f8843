#include "io/file/match.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define COLUMNS_SHOWN 12
#define NOT_FOUND (SIZE_MAX - 1)

/* A column goes by its name in each of these, and the first that fits counts. */
enum spelling {
	SPELLING_EXACT,
	SPELLING_FOLDED,
	SPELLING_WITHOUT_UNIT,
	SPELLING_COUNT
};

struct key {
	char *text;
	size_t column;
};

struct matcher {
	const struct leaves *leaves; /* NULL while they are being chosen. */
	const struct setting_list *mappings;
	struct match_columns columns;
	struct key *keys[SPELLING_COUNT]; /* Sorted. */
};

/* The length of "(m/s)" or "[km]" at the start of text; "[2]" is an index, not a unit. */
static size_t unit_length(const char *text)
{
	/* The full-width brackets of Chinese and Japanese keyboards. */
	const char *wide = strncmp(text, "\uff08", 3) == 0 ? strstr(text, "\uff09") : NULL;
	if (wide != NULL)
		return (size_t)(wide + 3 - text);
	const char *end = text[0] == '('   ? strrchr(text, ')')
			  : text[0] == '[' ? strchr(text, ']')
					   : NULL;
	if (end == NULL || text + strspn(text, "([0123456789, ") == end)
		return 0;
	return (size_t)(end + 1 - text);
}

/* Keeps letters, in lower case, and digits, with a mark between two runs of digits. */
static char *spell(const char *name, enum spelling spelling)
{
	char *key = memory_strdup(name);
	if (spelling == SPELLING_EXACT)
		return key;
	size_t length = 0;
	for (const char *at = name; *at != '\0'; at++) {
		unsigned char c = (unsigned char)*at;
		size_t unit = spelling == SPELLING_WITHOUT_UNIT ? unit_length(at) : 0;
		if (unit > 0) {
			at += unit - 1;
		} else if (strncmp(at, "\xc2\xa0", 2) == 0) {
			at++;
		} else if (isalnum(c) || c >= 0x80) {
			if (isdigit(c) && length > 0 && isdigit((unsigned char)key[length - 1]) &&
			    !isdigit((unsigned char)at[-1]))
				key[length++] = '_';
			key[length++] = (char)tolower(c);
		}
	}
	key[length] = '\0';
	return key;
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct key *)left)->text, ((const struct key *)right)->text);
}

static struct short_text column_name(const struct matcher *matcher, size_t column)
{
	const char *name = matcher->columns.names[column];
	return text_escape(name, strlen(name));
}

/* Leaves *column alone if there is no such name. */
static int look_up(const struct matcher *matcher, const char *name, size_t *column,
		   struct error *error)
{
	size_t count = matcher->columns.count;
	for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++) {
		const struct key *keys = matcher->keys[spelling];
		/* A unit in the wanted name is never dropped. */
		struct key wanted = {spell(name, MIN(spelling, SPELLING_FOLDED)), 0};
		const struct key *hit =
			wanted.text[0] == '\0'
				? NULL
				: bsearch(&wanted, keys, count, sizeof(*keys), compare_keys);
		free(wanted.text);
		if (hit == NULL)
			continue;
		while (hit > keys && compare_keys(hit - 1, hit) == 0)
			hit--;
		*column = hit->column;
		if (hit + 1 == keys + count || compare_keys(hit, hit + 1) != 0)
			return 0;
		return error_set(error, EINVAL,
				 "columns %zu ('%s') and %zu ('%s') could both be %s; choose one "
				 "with --column FIELD=NUMBER",
				 hit[0].column + 1, column_name(matcher, hit[0].column).text,
				 hit[1].column + 1, column_name(matcher, hit[1].column).text, name);
	}
	return 0;
}

/* What follows the mapping's field in the leaf's name, or NULL if it is for another field. */
static const char *rest_of_name(const char *mapping, const struct leaf *leaf)
{
	size_t length = strcspn(mapping, "=");
	if (strncmp(mapping, leaf->name, length) != 0 || strchr(".[", leaf->name[length]) == NULL)
		return NULL;
	return leaf->name + length;
}

/* The mapping that names the leaf most closely; of equals, the last. */
static const char *mapping_of(const struct matcher *matcher, const struct leaf *leaf)
{
	const char *best = NULL;
	for (size_t i = 0; i < matcher->mappings->count; i++) {
		const char *mapping = matcher->mappings->items[i].value;
		if (rest_of_name(mapping, leaf) != NULL &&
		    (best == NULL || strcspn(mapping, "=") >= strcspn(best, "=")))
			best = mapping;
	}
	return best;
}

static int find_by_name(const struct matcher *matcher, const struct leaf *leaf, const char *stem,
			const char *rest, size_t *column, struct error *error)
{
	char *name = memory_printf("%s%s", stem, rest);
	int rc = look_up(matcher, name, column, error);
	if (*column == NOT_FOUND && leaf->axis != 0 && rest[0] != '\0') {
		sprintf(strrchr(name, '['), " %c", leaf->axis);
		rc = look_up(matcher, name, column, error);
		/* A record that is one vector needs no name for it. */
		if (*column == NOT_FOUND && stem[0] == '\0' && matcher->leaves != NULL &&
		    matcher->leaves->count <= 3 && matcher->leaves->items[0].axis == 'x' &&
		    leaf == &matcher->leaves->items[leaf->axis - 'x'])
			rc = look_up(matcher, (char[]){leaf->axis, '\0'}, column, error);
	}
	free(name);
	return rc;
}

static int report_missing(const struct matcher *matcher, const struct leaf *leaf,
			  const char *mapping, struct error *error)
{
	char list[COLUMNS_SHOWN * (sizeof(struct short_text) + 4) + 8] = "";
	size_t count = matcher->columns.count;
	size_t used = 0;
	for (size_t i = 0; matcher->columns.names != NULL && i < MIN(count, COLUMNS_SHOWN); i++)
		used += (size_t)sprintf(list + used, "%s'%s'", i > 0 ? ", " : ": ",
					column_name(matcher, i).text);
	return error_set(error, EINVAL,
			 "no column for %s%s%s among the %zu%s%s; name one with --column "
			 "'%s=COLUMN', or leave the field zero with --column '%s='",
			 leaf->name, mapping != NULL ? " with --column " : "",
			 mapping != NULL ? mapping : "", count, list,
			 used > 0 && count > COLUMNS_SHOWN ? ", ..." : "", leaf->name, leaf->name);
}

/* run counts the leaves before this one that have the same mapping, or that have none. */
static int find_column(const struct matcher *matcher, const struct leaf *leaf, const char *mapping,
		       size_t run, size_t *column, struct error *error)
{
	const char *stem = mapping != NULL ? strchr(mapping, '=') + 1 : "";
	*column = mapping != NULL && stem[0] == '\0' ? MATCH_ZERO : NOT_FOUND;
	if (*column == MATCH_ZERO)
		return 0;
	int rc = 0;
	if (stem[0] != '\0' && stem[strspn(stem, "0123456789")] == '\0') {
		size_t first = strtoull(stem, NULL, 10);
		if (first > 0 && first <= matcher->columns.count)
			*column = first - 1 + run;
	} else if (matcher->columns.names != NULL) {
		const char *rest = mapping != NULL ? rest_of_name(mapping, leaf) : leaf->name;
		rc = find_by_name(matcher, leaf, stem, rest, column, error);
	} else if (mapping == NULL) {
		*column = run;
	}
	if (*column >= matcher->columns.count)
		*column = NOT_FOUND;
	return rc;
}

static struct leaf_offer offer(const void *context, const struct leaf *leaf)
{
	const struct matcher *matcher = context;
	const char *mapping = mapping_of(matcher, leaf);
	size_t column = NOT_FOUND;
	struct error ignored;
	find_column(matcher, leaf, mapping, 0, &column, &ignored);
	return (struct leaf_offer){column != NOT_FOUND,
				   mapping != NULL ? strcspn(mapping, "=") : 0};
}

static int check_mapping(const struct leaves *leaves, const char *mapping, struct error *error)
{
	for (size_t i = 0; i < leaves->count; i++)
		if (rest_of_name(mapping, &leaves->items[i]) != NULL)
			return 0;
	return error_set(error, EINVAL,
			 "--column %s: the record has no field %.*s, or another --column fills its "
			 "bytes; 'structpipe describe' lists the fields",
			 mapping, (int)strcspn(mapping, "="), mapping);
}

int match_check_mappings(const struct layout *layout, const struct setting_list *mappings,
			 struct error *error)
{
	for (size_t i = 0; i < mappings->count; i++)
		if (strchr(mappings->items[i].value, '=') == NULL)
			return error_set(error, EINVAL, "--column %s: expected FIELD=COLUMN",
					 mappings->items[i].value);
	struct matcher matcher = {.mappings = mappings};
	struct leaves leaves;
	int rc = leaves_init(&leaves, layout, &(struct leaves_file){offer, &matcher}, error);
	for (size_t i = 0; rc == 0 && i < mappings->count; i++)
		rc = check_mapping(&leaves, mappings->items[i].value, error);
	leaves_finish(&leaves);
	return rc;
}

static int find_all(const struct matcher *matcher, size_t *column_of, size_t *found,
		    struct error *error)
{
	const struct leaves *leaves = matcher->leaves;
	const struct leaf **taken_by =
		memory_alloc(matcher->columns.count + 1, sizeof(struct leaf *));
	struct error later;
	size_t unmapped = 0;
	size_t run = 0;
	bool any_numbered = false;
	const char *previous = NULL;
	int rc = 0;
	for (size_t i = 0; i < leaves->count; i++) {
		const struct leaf *leaf = &leaves->items[i];
		const char *mapping = mapping_of(matcher, leaf);
		run = mapping == previous ? run + 1 : 0;
		previous = mapping;
		int own = find_column(matcher, leaf, mapping, mapping != NULL ? run : unmapped++,
				      &column_of[i], rc == 0 ? error : &later);
		size_t column = column_of[i];
		if (rc == 0)
			rc = column == NOT_FOUND ? report_missing(matcher, leaf, mapping, error)
						 : own;
		if (column >= NOT_FOUND)
			continue;
		++*found;
		any_numbered |= mapping != NULL;
		if (mapping == NULL && taken_by[column] != NULL && rc == 0)
			rc = error_set(error, EINVAL,
				       "column %zu could be both %s and %s; choose with --column",
				       column + 1, taken_by[column]->name, leaf->name);
		if (mapping == NULL)
			taken_by[column] = leaf;
	}
	free((void *)taken_by);
	if (matcher->columns.names == NULL && unmapped > 0 &&
	    (any_numbered || unmapped != matcher->columns.count))
		return error_set(error, EINVAL,
				 "there are %zu columns without names for %zu values; give every "
				 "field a column with --column FIELD=NUMBER",
				 matcher->columns.count, leaves->count);
	return rc;
}

int match_init(struct match *match, const struct layout *layout,
	       const struct setting_list *mappings, struct match_columns columns,
	       struct error *error)
{
	*match = (struct match){0};
	struct matcher matcher = {.mappings = mappings, .columns = columns};
	size_t named = columns.names != NULL ? columns.count : 0;
	for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++) {
		struct key *keys = matcher.keys[spelling] = memory_alloc(named + 1, sizeof(*keys));
		for (size_t i = 0; i < named; i++)
			keys[i] = (struct key){spell(columns.names[i], spelling), i};
		qsort(keys, named, sizeof(*keys), compare_keys);
	}
	int rc = leaves_init(&match->leaves, layout, &(struct leaves_file){offer, &matcher}, error);
	if (rc == 0) {
		matcher.leaves = &match->leaves;
		match->column_of = memory_alloc(match->leaves.count, sizeof(*match->column_of));
		rc = find_all(&matcher, match->column_of, &match->found, error);
	}
	for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++) {
		for (size_t i = 0; i < named; i++)
			free(matcher.keys[spelling][i].text);
		free(matcher.keys[spelling]);
	}
	return rc;
}

void match_finish(struct match *match)
{
	leaves_finish(&match->leaves);
	free(match->column_of);
}
