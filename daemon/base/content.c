#include "base/content.h"

#include <errno.h>
#include <fnmatch.h>
#include <magic.h>
#include <regex.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "build_config.h"

#define FEW_BYTES 32
#define LONE_NUMBER "[[:space:],;|\"][-+.]?[0-9][-+.:0-9eE]*[[:space:],;|\"]"

/* libmagic knows thousands of formats, many by a byte or two that raw values often start with.
 * These have four bytes or more, or three for gzip. */
static const char *find_format(const char *description)
{
	static const struct {
		const char *pattern, *name;
	} formats[] = {
		{"7-zip archive*", "7-Zip"},
		{"Apache Arrow*", "Arrow"},
		{"Apache Avro*", "Avro"},
		{"Apache Parquet*", "Parquet"},
		{"bzip2 compressed data, block size = [1-9]00k*", "bzip2"},
		{"DuckDB database*", "DuckDB"},
		{"FITS image*", "FITS"},
		{"FLAC audio*", "FLAC"},
		{"gzip compressed data*, reserved method*", NULL},
		{"gzip compressed data*, unknown method*", NULL},
		{"gzip compressed data*", "gzip"},
		{"Hierarchical Data Format (version 5)*", "HDF5"},
		{"*JSON text data*", "JSON"},
		{"LIDAR point data*", "LAS"},
		{"LZ4 compressed data (v1.4+)*", "LZ4"},
		{"Matlab v[57]*", "MATLAB"},
		{"Microsoft Excel 2007+*", "Excel"},
		{"NetCDF Data Format*", "NetCDF"},
		{"pcap capture file*", "pcap"},
		{"pcapng capture file*", "pcapng"},
		{"PLY model*", "PLY"},
		{"PNG image*", "PNG"},
		{"POSIX tar archive*", "tar"},
		{"*WAVE audio*", "WAV"},
		{"SQLite 3.x database*", "SQLite"},
		{"XZ compressed data*", "xz"},
		{"Zip archive data*", "zip"},
		{"Zstandard compressed data*", "Zstandard"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
		if (fnmatch(formats[i].pattern, description, 0) == 0)
			return formats[i].name;
	return NULL;
}

static enum content_text grade_text(const char *description, const char *bytes, size_t size)
{
	bool is_wide =
		strstr(description, "UTF-16") != NULL || strstr(description, "UTF-32") != NULL;
	/* libmagic overlooks NULs at the end. */
	if (strstr(description, " text") == NULL || (!is_wide && memchr(bytes, 0, size) != NULL))
		return CONTENT_BINARY;
	if (strncmp(description, "CSV", strlen("CSV")) == 0)
		return CONTENT_DELIMITED;
	char text[CONTENT_SAMPLE + 1] = "";
	for (size_t i = 0, length = 0; i < size; i++)
		if (bytes[i] != '\0')
			text[length++] = bytes[i];
	regex_t number;
	REQUIRE(regcomp(&number, LONE_NUMBER, REG_EXTENDED | REG_NOSUB) == 0);
	bool has_number = regexec(&number, text, 0, NULL, 0) == 0;
	regfree(&number);
	if (!has_number || strpbrk(text, "\r\n") == NULL)
		return CONTENT_TEXT;
	if (strpbrk(text, ",;\t") != NULL)
		return CONTENT_DELIMITED;
	/* A few raw bytes may get this far by chance. */
	return size >= FEW_BYTES || bytes[size - 1] == '\n' ? CONTENT_NUMBERS : CONTENT_TEXT;
}

int content_identify(const void *bytes, size_t size, struct content *content, struct error *error)
{
	size = MIN(size, CONTENT_SAMPLE);
	magic_t magic = magic_open(MAGIC_NO_CHECK_CDF | MAGIC_NO_CHECK_ELF);
	REQUIRE(magic != NULL);
	char *database = IS_WHEEL ? file_beside_us("magic.mgc") : NULL;
	int rc = magic_load(magic, database);
	free(database);
	if (rc != 0) {
		error_format(error, "libmagic cannot load its database: %s", magic_error(magic));
		magic_close(magic);
		return -ENOENT;
	}
	/* Debian 12's libmagic does not know Arrow. */
	bool is_arrow = size >= 8 && memcmp(bytes, "ARROW1\0\0", 8) == 0;
	const char *description = is_arrow ? "Apache Arrow" : magic_buffer(magic, bytes, size);
	*content = (struct content){0};
	if (description != NULL)
		*content = (struct content){find_format(description),
					    grade_text(description, bytes, size)};
	magic_close(magic);
	return 0;
}
