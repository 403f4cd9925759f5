/*
 * spool.c
 *	  The first messages are in a list, and the rest in a file, each after its length.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "engine/rows/spool.h"

typedef struct FilePlace
{
	int segment;
	off_t offset;
} FilePlace;

struct Spool
{
	MemoryContext context;
	List *kept;
	int64 count; /* of all messages */
	int64 next;

	BufFile *file;
	bool is_reading;
	FilePlace other; /* the end while it is being read, and else the next message to read */
	char *buffer;	 /* the message that was last read */
};

Spool *
spool_create(void)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir spool", ALLOCSET_START_SMALL_SIZES);
	return spool;
}

static void
report_unreadable(void)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not read from a temporary file"));
}

static void
set_reading(Spool *spool, bool is_reading)
{
	FilePlace target = spool->other;

	if (spool->is_reading == is_reading)
		return;
	BufFileTell(spool->file, &spool->other.segment, &spool->other.offset);
	if (BufFileSeek(spool->file, target.segment, target.offset, SEEK_SET) != 0)
		report_unreadable();
	spool->is_reading = is_reading;
}

void
spool_put(Spool *spool, const void *data, Size size, Size limit)
{
	MemoryContext previous = MemoryContextSwitchTo(spool->context);

	if (spool->file == NULL && MemoryContextMemAllocated(spool->context, false) + size > limit)
		spool->file = BufFileCreateTemp(false);
	if (spool->file == NULL)
		spool->kept = lappend(spool->kept, memcpy(palloc(size), data, size));
	else
	{
		set_reading(spool, false);
		BufFileWrite(spool->file, &size, sizeof(size));
		BufFileWrite(spool->file, unconstify(void *, data), size);
	}
	spool->count++;
	MemoryContextSwitchTo(previous);
}

const char *
spool_get(Spool *spool)
{
	Size size;

	if (spool->next == spool->count)
		return NULL;
	if (spool->next++ < list_length(spool->kept))
		return list_nth(spool->kept, (int) spool->next - 1);
	set_reading(spool, true);
	if (BufFileRead(spool->file, &size, sizeof(size)) != sizeof(size))
		report_unreadable();
	if (spool->buffer != NULL)
		pfree(spool->buffer);
	spool->buffer = MemoryContextAlloc(spool->context, size);
	if (BufFileRead(spool->file, spool->buffer, size) != size)
		report_unreadable();
	return spool->buffer;
}

void
spool_rewind(Spool *spool)
{
	if (spool->file != NULL)
		set_reading(spool, false);
	spool->other = (FilePlace){0};
	spool->next = 0;
}

void
spool_clear(Spool *spool)
{
	if (spool->file != NULL)
		BufFileClose(spool->file);
	MemoryContextReset(spool->context);
	*spool = (Spool){.context = spool->context};
}
