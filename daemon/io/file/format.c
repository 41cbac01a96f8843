#include "io/file/format.h"

#include <errno.h>
#include <string.h>

#include "settings/settings_value.h"

int format_parse(const char *name, bool for_output, enum format *format, struct error *error)
{
	static const char *const names[] = {"pcap", "raw", "npy", "csv", "tsv", "text", "json"};
	struct value_range range = {for_output ? FORMAT_RAW : FORMAT_CAPTURE,
				    for_output ? FORMAT_JSON : FORMAT_TSV};
	uint64_t index = 0;
	int rc = value_parse_choice(name, names, range, &index, error);
	if (rc == 0)
		*format = (enum format)index;
	return rc;
}

static bool is_foreign(const char *extension, bool for_output)
{
	static const char *const always[] = {".bz2",     ".gz",  ".h5",   ".json", ".npz", ".ods",
					     ".parquet", ".xls", ".xlsx", ".xz",   ".zip", ".zst"};
	/* Release 0.1.0 stores raw records under these names, so an input goes by its content. */
	static const char *const output[] = {
		".7z",     ".arrow", ".arrows", ".avro", ".db",   ".duckdb", ".feather",
		".fits",   ".flac",  ".hdf",    ".hdf5", ".html", ".las",    ".laz",
		".lz4",    ".mat",   ".nc",     ".orc",  ".pcap", ".pcapng", ".pcd",
		".pickle", ".pkl",   ".ply",    ".png",  ".pq",   ".sqlite", ".sqlite3",
		".tar",    ".tgz",   ".tif",    ".tiff", ".wav",  ".xml",    ".yaml"};
	for (size_t i = 0; i < ARRAY_LENGTH(always); i++)
		if (strcasecmp(extension, always[i]) == 0)
			return true;
	for (size_t i = 0; for_output && i < ARRAY_LENGTH(output); i++)
		if (strcasecmp(extension, output[i]) == 0)
			return true;
	return false;
}

int format_from_path(const char *path, bool for_output, enum format *format, struct error *error)
{
	static const struct {
		const char *extension;
		enum format format;
	} known[] = {
		{".raw", FORMAT_RAW}, {".npy", FORMAT_NPY}, {".csv", FORMAT_CSV},
		{".txt", FORMAT_CSV}, {".tsv", FORMAT_TSV},
	};
	const char *extension = strrchr(path, '.');
	if (*format != FORMAT_AUTO || extension == NULL)
		return 0;
	for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
		if (strcasecmp(extension, known[i].extension) == 0)
			*format = known[i].format;
	if (for_output &&
	    (strcasecmp(extension, ".jsonl") == 0 || strcasecmp(extension, ".ndjson") == 0))
		*format = FORMAT_JSON;
	if (is_foreign(extension, for_output))
		return error_set(
			error, EINVAL,
			"%s: %s files are not supported; use raw records, .npy or .csv, or - "
			"for a pipe, or give --%s-format",
			path, extension, for_output ? "output" : "input");
	return 0;
}
