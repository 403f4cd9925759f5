/*
 * runner_memory.c
 *	  Keeps the caches of a role's queries within weir.max_state_per_role.
 *
 * A query may use what the role's others leave, and always an equal part.  When
 * they have too much together, those that hold more than their part are unloaded.
 * Their state is on disk, and their next steps get a smaller cache.
 */
#include "postgres.h"

#include "catalog/settings.h"
#include "workers/runner.h"

typedef struct RoleMemory
{
	int64 quota;
	int64 used;
	int64 equal_part;
} RoleMemory;

static int64
bytes_held(const RunQuery *query)
{
	if (query->is_elsewhere)
		return query_status_get(query->running.anchor).memory_bytes;
	return query->running.context != NULL ? query->running.memory_bytes : 0;
}

static RoleMemory
role_memory(Oid payer, const List *queries)
{
	RoleMemory memory = {.quota = (int64) weir_max_state_per_role_kb * 1024};
	int count = 0;
	ListCell *cell;

	foreach(cell, queries)
	{
		const RunQuery *query = lfirst(cell);

		if (query->payer != payer || query_is_stopped(query))
			continue;
		memory.used += bytes_held(query);
		count++;
	}
	memory.equal_part = memory.quota / Max(count, 1);
	return memory;
}

void
allot_memory(RunQuery *query, const List *queries)
{
	RoleMemory memory;

	query->running.memory_allowed = 0;
	if (!OidIsValid(query->payer))
		return;
	memory = role_memory(query->payer, queries);
	query->running.memory_allowed =
		Max(memory.quota - (memory.used - bytes_held(query)), memory.equal_part);
}

static RunQuery *
largest_loaded(Oid payer, const List *queries)
{
	RunQuery *largest = NULL;
	ListCell *cell;

	foreach(cell, queries)
	{
		RunQuery *query = lfirst(cell);

		if (query->payer == payer && query->running.context != NULL &&
			(largest == NULL || bytes_held(query) > bytes_held(largest)))
			largest = query;
	}
	return largest;
}

static void
unload(RunQuery *query)
{
	List *group = lappend(list_copy(query->running.followers), query);
	ListCell *cell;

	query_unload(&query->running);
	foreach(cell, group)
	{
		RunQuery *member = lfirst(cell);

		member->status.memory_bytes = 0;
		query_status_set(member->running.anchor, member->payer, &member->status);
	}
}

void
keep_within_quota(Oid payer, const List *queries)
{
	while (OidIsValid(payer))
	{
		RoleMemory memory = role_memory(payer, queries);
		RunQuery *largest = memory.used > memory.quota ? largest_loaded(payer, queries) : NULL;

		if (largest == NULL || bytes_held(largest) <= memory.equal_part)
			break;
		unload(largest);
	}
}
