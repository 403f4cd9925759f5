/*
 * search.c
 *	  Narrows an error down to the rows that raise it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/resowner.h"

#include "continuous/errors/search.h"

bool
row_may_cause(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
			return false;
		default:
			return error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
				   error->sqlerrcode != ERRCODE_OBJECT_IN_USE &&
				   error->sqlerrcode != ERRCODE_DATA_CORRUPTED &&
				   error->sqlerrcode != ERRCODE_INDEX_CORRUPTED;
	}
}

char *
search_attempt(void (*work)(void *arg), void *arg)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext inner = AllocSetContextCreate(outer, "weir attempt", ALLOCSET_DEFAULT_SIZES);
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	char *message;

	CHECK_FOR_INTERRUPTS();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(inner);
	PG_TRY();
	{
		work(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(inner);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
	CurrentResourceOwner = owner;
	if (error != NULL && !row_may_cause(error))
		ReThrowError(error);
	message = error ? pstrdup(error->message) : NULL;
	MemoryContextDelete(inner);
	return message;
}

List *
search_range(List *bad, TryRange try_range, void *arg, int input, int64 from, int64 to)
{
	char *error = from < to ? try_range(arg, input, from, to) : NULL;
	BadRow *row;

	if (error == NULL)
		return bad;
	if (to - from == 1)
	{
		row = palloc(sizeof(BadRow));
		*row = (BadRow){input, from, error};
		return lappend(bad, row);
	}
	pfree(error);
	for (int i = 0; i < SEARCH_FANOUT; i++)
		bad = search_range(bad, try_range, arg, input, from + (to - from) * i / SEARCH_FANOUT,
						   from + (to - from) * (i + 1) / SEARCH_FANOUT);
	return bad;
}

static int64
rejected_before(const FlowInput *step, int64 offset)
{
	int64 low = 0;
	int64 high = step->nrejected;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (step->rejected[middle] < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

FlowInput
input_range(const FlowInput *step, int64 from, int64 to)
{
	FlowInput range = *step;
	int64 first = rejected_before(step, from);

	range.from = from;
	range.to = to;
	range.nrejected = rejected_before(step, to) - first;
	range.rejected = range.nrejected > 0 ? step->rejected + first : NULL;
	return range;
}
