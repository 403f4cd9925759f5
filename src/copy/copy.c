/*
 * copy.c
 *	  Decides who runs a COPY, and does for ours what DoCopy() would.
 *
 * A command that stock COPY is going to refuse is passed on, so that the
 * refusal comes in its words.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/rls.h"

#include "catalog/settings.h"
#include "compat/copy.h"
#include "compat/permissions.h"
#include "copy/copy.h"
#include "copy/handover.h"
#include "copy/load.h"
#include "stream/stream_am.h"

static bool
may_use_source(const CopyStmt *command)
{
	return command->filename == NULL ||
		   has_privs_of_role(GetUserId(), command->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM :
																ROLE_PG_READ_SERVER_FILES);
}

/* Locks the target only if it looks like a stream, which leaves any other COPY as it was. */
static Relation
open_if_stream(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (!OidIsValid(relid) || !relation_is_stream(relid))
		return NULL;
	relid = RangeVarGetRelid(name, RowExclusiveLock, true);
	return OidIsValid(relid) && relation_is_stream(relid) ? table_open(relid, NoLock) : NULL;
}

static bool
will_be_refused(Relation rel)
{
	return (XactReadOnly && !rel->rd_islocaltemp) ||
		   check_enable_rls(RelationGetRelid(rel), InvalidOid, true) == RLS_ENABLED;
}

/* The range table says which privileges the load needs. */
static void
make_range_table(ParseState *parse, const CopyStmt *command, Relation rel)
{
	List *attnums = CopyGetAttnums(RelationGetDescr(rel), rel, command->attlist);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, attnums)
		columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	require_insert_privilege(
		addRangeTableEntryForRelation(parse, rel, RowExclusiveLock, NULL, false, false), columns);
}

static void
report_handover(ParseState *parse, const CopyStmt *command, Relation rel, const char *reason)
{
	if (!weir_require)
	{
		ereport(DEBUG1, errmsg_internal("COPY into stream \"%s\" is left to stock COPY: %s",
										RelationGetRelationName(rel), reason));
		return;
	}
	make_range_table(parse, command, rel);
	parse_check_permissions(parse);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("COPY into stream \"%s\" cannot take the fast path: %s",
				   RelationGetRelationName(rel), reason),
			errhint("Turn weir.require off to let stock COPY load the rows."));
}

static void
run_copy(ParseState *parse, const CopyStmt *command, Relation rel, QueryCompletion *completion)
{
	CopyFromState stock;
	uint64 rows;

	make_range_table(parse, command, rel);
	parse_report_permissions(parse);
	stock = BeginCopyFrom(parse, rel, NULL, command->filename, command->is_program, NULL,
						  command->attlist, command->options);
	rows = load_stream(stock);
	EndCopyFrom(stock);
	if (completion != NULL)
		SetQueryCompletion(completion, CMDTAG_COPY, rows);

	/* As after any utility command */
	CommandCounterIncrement();
}

bool
copy_into_stream(const PlannedStmt *planned, const char *text, bool has_next_hook,
				 QueryEnvironment *environment, QueryCompletion *completion)
{
	const CopyStmt *command = (const CopyStmt *) planned->utilityStmt;
	const char *reason;
	ParseState *parse;
	Relation rel;

	if (!IsA(command, CopyStmt) || !command->is_from || !weir_enabled || RecoveryInProgress() ||
		IsInParallelMode() || !may_use_source(command))
		return false;
	rel = open_if_stream(command->relation);
	if (rel == NULL)
		return false;
	if (will_be_refused(rel))
	{
		table_close(rel, NoLock);
		return false;
	}

	check_stack_depth();
	parse = make_parsestate(NULL);
	parse->p_sourcetext = text;
	parse->p_queryEnv = environment;

	/* The other library may be one that audits commands, or forbids them. */
	reason = has_next_hook ? "a library that is loaded before weir must see it" :
							 handover_reason(command, rel);
	if (reason != NULL)
		report_handover(parse, command, rel, reason);
	else
		run_copy(parse, command, rel, completion);

	free_parsestate(parse);
	table_close(rel, NoLock);
	return reason == NULL;
}
