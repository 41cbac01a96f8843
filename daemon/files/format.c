#include "files/format.h"

#include <errno.h>
#include <string.h>

#include "base/settings_value.h"

int format_parse(const char *name, bool for_output, enum format *format, struct error *error)
{
	static const char *const names[] = {"raw", "npy", "csv", "tsv", "text"};
	struct value_range range = {FORMAT_RAW, for_output ? FORMAT_TEXT : FORMAT_TSV};
	uint64_t index = 0;
	int rc = value_parse_choice(name, names, range, &index, error);
	if (rc == 0)
		*format = (enum format)index;
	return rc;
}

int format_from_path(const char *path, enum format *format, struct error *error)
{
	static const struct {
		const char *extension;
		enum format format;
	} known[] = {
		{".npy", FORMAT_NPY},
		{".csv", FORMAT_CSV},
		{".txt", FORMAT_CSV},
		{".tsv", FORMAT_TSV},
	};
	static const char *const foreign[] = {".bz2",     ".gz",  ".h5",   ".json", ".npz", ".ods",
					      ".parquet", ".xls", ".xlsx", ".xz",   ".zip", ".zst"};
	const char *extension = strrchr(path, '.');
	if (*format != FORMAT_AUTO || extension == NULL)
		return 0;
	for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
		if (strcasecmp(extension, known[i].extension) == 0)
			*format = known[i].format;
	for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++)
		if (strcasecmp(extension, foreign[i]) == 0)
			return error_set(error, EINVAL,
					 "%s: %s files are not supported; use raw records, .npy or "
					 ".csv, or - for a pipe",
					 path, foreign[i]);
	return 0;
}
