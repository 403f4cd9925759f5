/*
 * with_rows.c
 *	  Spools the changes of a WITH query for the length of a step.
 */
#include "postgres.h"

#include "engine/rows/message.h"
#include "flow/operators/with_rows.h"

WithRows *
with_rows_create(Executable *executable, const Physical *owner)
{
	WithRows *rows = palloc(sizeof(WithRows));

	*rows = (WithRows){.executable = executable, .owner = owner, .spool = spool_create()};
	executable_claim_work_memory(executable);
	executable->flow->with_rows = lappend(executable->flow->with_rows, rows);
	return rows;
}

WithRows *
with_rows_find(const Executable *executable, const Physical *owner)
{
	ListCell *cell;

	foreach(cell, executable->flow->with_rows)
	{
		if (((WithRows *) lfirst(cell))->owner == owner)
			return lfirst(cell);
	}
	elog(ERROR, "could not find the rows of a WITH query");
	pg_unreachable();
}

void
with_rows_put(WithRows *rows, Vector *const *vectors, int nvectors, int count)
{
	StringInfoData batch;

	initStringInfo(&batch);
	message_put_rows(&batch, vectors, nvectors, count);
	spool_put(rows->spool, batch.data, batch.len, executable_work_memory(rows->executable));
	pfree(batch.data);
}

int
with_rows_get(WithRows *rows, const Op *reader)
{
	const char *batch;

	if (rows->reader == NULL)
		spool_rewind(rows->spool);
	else if (rows->reader != reader)
		elog(ERROR, "two operators read a WITH query at once");
	batch = spool_get(rows->spool);
	rows->reader = batch ? reader : NULL;
	return batch ? message_get_rows(&batch, reader->vectors, reader->ncolumns) : 0;
}

void
with_rows_clear(WithRows *rows)
{
	spool_clear(rows->spool);
	rows->reader = NULL;
}
