/*
 * spill.c
 *	  Each row is its length, then its saved values.
 */
#include "postgres.h"

#include "engine/rows/rows.h"
#include "engine/rows/spill.h"

#define BATCH_BYTES ((Size) 1024 * 1024)

void
spill_write(Spill *spill, MemoryContext context, Vector *const *vectors, int nvectors, int row)
{
	StringInfoData bytes;

	if (spill->file == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);

		spill->file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(previous);
	}
	initStringInfo(&bytes);
	for (int i = 0; i < nvectors; i++)
		value_save(&bytes,
				   (NullableDatum){vector_value(vectors[i], row), vector_is_null(vectors[i], row)},
				   vectors[i]->type);
	BufFileWrite(spill->file, &bytes.len, sizeof(bytes.len));
	BufFileWrite(spill->file, bytes.data, bytes.len);
	pfree(bytes.data);
	spill->nrows++;
}

static void
report_unreadable(void)
{
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not read from a join's temporary file"));
}

static Size
read_row(Spill *spill, Vector *const *vectors, int nvectors, int row)
{
	int length;
	char *cursor;

	if (BufFileRead(spill->file, &length, sizeof(length)) != sizeof(length))
		report_unreadable();
	cursor = palloc(length);
	if (BufFileRead(spill->file, cursor, length) != (Size) length)
		report_unreadable();
	for (int i = 0; i < nvectors; i++)
	{
		NullableDatum value = value_restore(&cursor);

		vectors[i]->values[row] = value.value;
		if ((vectors[i]->null_buffer[row] = value.isnull))
			vectors[i]->nulls = vectors[i]->null_buffer;
	}
	return length;
}

int
spill_read(Spill *spill, Vector *const *vectors, int nvectors)
{
	Size bytes = 0;
	int count = 0;

	if (!spill->is_reading && spill->file != NULL && BufFileSeek(spill->file, 0, 0, SEEK_SET) != 0)
		report_unreadable();
	spill->is_reading = true;
	for (int i = 0; i < nvectors; i++)
	{
		vectors[i]->nulls = no_nulls;
		vectors[i]->dictionary.serial = 0;
	}
	for (; count < BATCH_ROWS && spill->nrows > 0 && bytes < BATCH_BYTES; spill->nrows--)
		bytes += read_row(spill, vectors, nvectors, count++);
	return count;
}

void
spill_close(Spill *spill)
{
	if (spill->file != NULL)
		BufFileClose(spill->file);
	*spill = (Spill){0};
}
