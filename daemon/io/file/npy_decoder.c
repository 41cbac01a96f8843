/* decoder_open_npy: streams the rows of an array through a plan. */
#include "io/file/decoder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/file/npy_plan.h"

#define MAX_HEADER (16 * MIB)
#define BLOCK (4 * MIB)

struct npy_decoder {
	struct decoder decoder;
	struct source *source;
	struct npy_plan plan;
	bool drops_tail;
	uint64_t rows_read;
	size_t data_offset;
	size_t block_rows;
	char *block;  /* Rows that await conversion. */
	char *column; /* Part of a column of an array in Fortran order; else NULL. */
};

static int fail_cut(const struct npy_decoder *npy, uint64_t rows, struct error *error)
{
	return error_set(error, EINVAL,
			 "%s is cut short: it has %" PRIu64 " of the %" PRIu64
			 " records that its header promises",
			 npy->source->name, rows, npy->plan.rows);
}

static int meet_tail(const struct npy_decoder *npy, struct error *error)
{
	error_format(error, "%s goes on after the %" PRIu64 " records that its header promises%s",
		     npy->source->name, npy->plan.rows,
		     npy->drops_tail ? "; left that out" : DECODER_TAIL_HINT);
	if (!npy->drops_tail)
		return -EINVAL;
	log_warning("%s", error->text);
	return 0;
}

static ssize_t read_transposed(struct npy_decoder *npy, char *rows, size_t count,
			       struct error *error)
{
	const struct npy_plan *plan = &npy->plan;
	size_t size = plan->item_size;
	for (size_t column = 0; column < plan->row_size / size; column++) {
		uint64_t offset = npy->data_offset + (column * plan->rows + npy->rows_read) * size;
		int rc = source_read_at(npy->source, npy->column, count * size, offset, error);
		if (rc != 0)
			return rc;
		for (size_t i = 0; i < count; i++)
			memcpy(rows + i * plan->row_size + column * size, npy->column + i * size,
			       size);
	}
	return (ssize_t)count;
}

static ssize_t read_rows(struct npy_decoder *npy, char *rows, size_t count, struct error *error)
{
	if (npy->column != NULL)
		return read_transposed(npy, rows, count, error);
	size_t size = npy->plan.row_size;
	ssize_t got = source_read(npy->source, rows, count * size, size, error);
	if (got < 0)
		return got;
	if (got == 0 || (size_t)got % size != 0)
		return fail_cut(npy, npy->rows_read + (size_t)got / size, error);
	return got / (ssize_t)size;
}

static ssize_t read_records(struct decoder *self, void *records, size_t capacity,
			    struct error *error)
{
	struct npy_decoder *npy = CONTAINER_OF(self, struct npy_decoder, decoder);
	const struct npy_plan *plan = &npy->plan;
	if (npy->rows_read == plan->rows) {
		char extra;
		ssize_t got =
			npy->source->is_regular ? 0 : source_read(npy->source, &extra, 1, 1, error);
		return got > 0 ? meet_tail(npy, error) : got;
	}
	size_t wanted = MIN(MIN(capacity, npy->block_rows), plan->rows - npy->rows_read);
	ssize_t count = read_rows(npy, plan->is_verbatim ? records : npy->block, wanted, error);
	for (ssize_t i = 0; !plan->is_verbatim && i < count; i++) {
		int rc = npy_plan_convert(plan, npy->block + i * plan->row_size,
					  (char *)records + i * plan->record_size, error);
		if (rc != 0) {
			error_prefix(error, "%s: at index %" PRIu64, npy->source->name,
				     npy->rows_read + i);
			return rc;
		}
	}
	npy->rows_read += MAX(count, 0);
	return count;
}

static void destroy(struct decoder *self)
{
	struct npy_decoder *npy = CONTAINER_OF(self, struct npy_decoder, decoder);
	npy_plan_finish(&npy->plan);
	free(npy->block);
	free(npy->column);
	free(npy);
}

static int read_header(struct source *source, struct npy_header *header, struct error *error)
{
	int rc = source_peek(source, NPY_PREAMBLE_SIZE, NPY_PREAMBLE_SIZE, error);
	if (rc != 0 || npy_parse_header(source->ahead, source->end, header, error) == 0)
		return rc;
	size_t size = MIN(header->data_offset, MAX_HEADER);
	rc = source_peek(source, size, size, error);
	return rc != 0 ? rc : npy_parse_header(source->ahead, source->end, header, error);
}

static int check_size(const struct npy_decoder *npy, struct error *error)
{
	if (!npy->source->is_regular)
		return 0;
	uint64_t size = npy->source->size - npy->data_offset;
	if (size / npy->plan.row_size < npy->plan.rows)
		return fail_cut(npy, size / npy->plan.row_size, error);
	return size > npy->plan.rows * npy->plan.row_size ? meet_tail(npy, error) : 0;
}

int decoder_open_npy(struct source *source, const struct layout *layout,
		     const struct read_options *options, struct decoder **decoder,
		     struct error *error)
{
	struct npy_decoder *npy = memory_alloc(1, sizeof(*npy));
	*npy = (struct npy_decoder){.decoder = {.read = read_records, .destroy = destroy},
				    .source = source,
				    .drops_tail = options->drops_tail};
	*decoder = &npy->decoder;
	const struct npy_plan *plan = &npy->plan;
	struct npy_header header;
	int rc = read_header(source, &header, error);
	if (rc == 0)
		rc = npy_plan_init(&npy->plan, &header, layout, &options->columns, error);
	bool transposed = rc == 0 && header.fortran_order && header.rank > 1;
	if (transposed && (header.rank > 2 || header.shape[0] != plan->rows || !source->is_regular))
		rc = error_set(error, EINVAL,
			       "Fortran order is read only from a file with one record to a row; "
			       "save numpy.ascontiguousarray(array)");
	if (rc != 0) {
		error_prefix(error, "%s", source->name);
		return rc;
	}
	source->start = npy->data_offset = header.data_offset;
	if ((rc = check_size(npy, error)) != 0)
		return rc;
	npy->block_rows = MAX(1, BLOCK / plan->row_size);
	if (!plan->is_verbatim)
		npy->block = memory_alloc(npy->block_rows, plan->row_size);
	if (transposed)
		npy->column = memory_alloc(npy->block_rows, plan->item_size);
	return 0;
}
