/*
 * spill.c
 *	  The file is a series of messages (see message.h), each after its length.
 */
#include "postgres.h"

#include "engine/rows/message.h"
#include "engine/rows/spill.h"

/* A batch is read from several messages, and is ended once another might not fit. */
#define MESSAGE_ROWS (BATCH_ROWS / 8)
#define BATCH_BYTES ((Size) 1024 * 1024)

/* How many of the rows go into one message */
static int
rows_that_fit(Vector *const *vectors, int nvectors, Selection selection)
{
	Size bytes = 0;
	int count = 0;

	for (; count < Min(selection.count, MESSAGE_ROWS) && bytes < BATCH_BYTES; count++)
	{
		for (int i = 0, row = selection.rows[count]; i < nvectors; i++)
		{
			if (vectors[i]->type.length == -1 && !vector_is_null(vectors[i], row))
				bytes += VARSIZE_ANY(DatumGetPointer(vector_value(vectors[i], row)));
		}
	}
	return count;
}

void
spill_write(Spill *spill, MemoryContext context, Vector *const *vectors, int nvectors,
			Selection selection)
{
	StringInfoData message;

	if (spill->file == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);

		spill->file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(previous);
	}
	spill->nrows += selection.count;
	for (initStringInfo(&message); selection.count > 0; resetStringInfo(&message))
	{
		int count = rows_that_fit(vectors, nvectors, selection);

		message_put_spilled(&message, vectors, nvectors, (Selection){count, selection.rows});
		BufFileWrite(spill->file, &message.len, sizeof(message.len));
		BufFileWrite(spill->file, message.data, message.len);
		selection = (Selection){selection.count - count, selection.rows + count};
	}
	pfree(message.data);
}

static void
report_unreadable(void)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not read from a temporary file"));
}

static void *
read_bytes(Spill *spill, void *bytes, Size length)
{
	if (BufFileRead(spill->file, bytes, length) != length)
		report_unreadable();
	return bytes;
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
		vectors[i]->dictionary.serial = 0;
	while (count < spill->nrows && count + MESSAGE_ROWS <= BATCH_ROWS && bytes < BATCH_BYTES)
	{
		int length;
		const char *message;

		(void) read_bytes(spill, &length, sizeof(length));
		message = read_bytes(spill, palloc(length), length);
		count += message_get_rows_at(&message, vectors, nvectors, count);
		bytes += length;
	}
	spill->nrows -= count;
	return count;
}

void
spill_close(Spill *spill)
{
	if (spill->file != NULL)
		BufFileClose(spill->file);
	*spill = (Spill){0};
}
