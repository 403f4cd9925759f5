/*
 * query_restore.c
 *	  Starts a restored query, when the restore refreshes its anchor or when it
 *	  is resumed.
 *
 * If its companions agree, it goes on from them.  If not, it is computed
 * afresh from its inputs, provided that this changes nothing.  Otherwise it
 * waits for what is missing, or for its owner to resume it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "catalog/label.h"
#include "compat/compat.h"
#include "continuous/running/restore.h"
#include "stream/consumer.h"

/* Set while we refresh an anchor ourselves */
static bool is_populating;

/* Starting one query can start others, so two sessions that did it at once could deadlock. */
void
lock_restores_for(const ContinuousQuery *query)
{
	if (query != NULL && !query->is_restored && !XactReadOnly &&
		object_ownercheck(RelationRelationId, query->anchor, GetUserId()))
		LockDatabaseObject(ExtensionRelationId, get_extension_oid("weir", false), 1, ExclusiveLock);
}

const ContinuousQuery *
query_lock_companions(Oid anchor)
{
	const ContinuousQuery *query;

	LockRelationOid(anchor, ExclusiveLock);
	if ((query = query_of_anchor(anchor)) == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a continuous query was dropped while another was being started"),
				errhint("Try again."));
	LockRelationOid(query->result, ShareLock);
	LockRelationOid(query->state_log, ShareLock);
	return query;
}

void
query_mark_restored(Oid anchor)
{
	const ContinuousQuery *query = query_of_anchor(anchor);

	restore_set_waiting(query, NULL);
	if (query->is_populated)
		return;
	is_populating = true;
	PG_TRY();
	{
		run_command(psprintf("REFRESH MATERIALIZED VIEW %s", qualified_name(anchor)));
	}
	PG_FINALLY();
	{
		is_populating = false;
	}
	PG_END_TRY();
}

char *
query_restore_status(const ContinuousQuery *query)
{
	if (!query->is_populated)
		return psprintf(
			"waiting for the restore to refresh \"%s\"; if it has ended, call weir.resume",
			get_rel_name(query->anchor));
	return psprintf("waiting because %s; restore the rest of the dump, or call weir.resume",
					query->options.waiting);
}

void
query_require_started(Oid result)
{
	const ContinuousQuery *query = query_of_result(result);

	if (query != NULL && !query->is_restored)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the continuous query of \"%s\" is still being restored", get_rel_name(result)),
			errhint("Finish the restore, or call weir.resume."));
}

/* Subtracts "by" from the n-th number in a field of the label. */
static void
lower_field(const ContinuousQuery *query, const char *name, const List *numbers, int n, int64 by)
{
	List *lowered = list_copy(numbers);

	if (n >= list_length(numbers))
		return;
	lfirst(list_nth_cell(lowered, n)) =
		number_text(Max(pg_strtoint64(strVal(list_nth(numbers, n))), 0) - by);
	label_set(query->anchor, 0,
			  label_format(fields_with(query_fields(query), name, (Node *) lowered)));
}

/* To the query, it is as if the rows that were left out of the restore had expired. */
static void
pass_over_missing_rows(Oid anchor)
{
	ListCell *cell;

	foreach(cell, query_of_anchor(anchor)->read)
	{
		const ContinuousQuery *query = query_of_anchor(anchor);
		RestoredStream input = restore_survey(lfirst_oid(cell), query);
		int n = foreach_current_index(cell);

		if (!restore_lacks_read_rows(&input))
			continue;
		(void) query_place(lfirst_oid(cell), query->options.consumer);
		lower_field(query, "starts", query->options.starts, n, input.dumped_rows);
		lower_field(query, "backfill", query->options.backfill, n, input.dumped_rows);
		lower_field(query, "emitted", query->options.emitted, n + 1, input.dumped_rows);
	}
}

void
query_resume_restored(Oid anchor)
{
	char *problem = restore_check_resumed(query_lock_companions(anchor));

	if (problem != NULL)
	{
		query_restart(anchor, problem);
		return;
	}
	pass_over_missing_rows(anchor);
	query_mark_restored(anchor);
}

static void
end_restore(const ContinuousQuery *query)
{
	char *problem = query->is_restored ? NULL : restore_check(query);

	if (problem == NULL)
		restore_set_waiting(query, NULL);
	else if (!query_restart_if_unchanged(query->anchor))
	{
		restore_set_waiting(query, problem);
		if (!restore_is_blank(query))
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("continuous query \"%s\" waits, because %s", get_rel_name(query->result),
						   problem),
					errhint("Restore the rest of the dump, or call weir.resume."));
	}
}

/* PostgreSQL itself refuses the command to other roles, and in a read-only transaction. */
void
query_before_refresh(const RefreshMatViewStmt *command)
{
	const ContinuousQuery *query =
		query_of_anchor(RangeVarGetRelid(command->relation, NoLock, true));

	if (query == NULL || is_populating || XactReadOnly ||
		!object_ownercheck(RelationRelationId, query->anchor, GetUserId()))
		return;
	if (command->skipData && query->is_populated)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot empty \"%s\", which is part of a continuous query",
					   command->relation->relname),
				errhint("weir.pause stops the query."));
	if (command->skipData || query->is_restored)
		return;
	lock_restores_for(query);
	query_follow_tables_again(query_lock_companions(query->anchor));
	end_restore(query_of_anchor(query->anchor));
}
