/*
 * query_guard.c
 *	  Finds the continuous queries whose meaning a command changes.
 *
 * No list of commands could say that, since a function, a type or a view can be
 * reached through others and altered by a cascade.  So each query's dependencies
 * are taken before the command and after it, and compared.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_seclabel.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "api/queries/query_api.h"
#include "catalog/dependencies.h"
#include "continuous/planning/definition.h"

struct QueryGuard
{
	MemoryContext context;
	List *anchors;
	List *dependencies; /* a list for each */
	bool makes_placeholder;
	Oid replaced_view;
};

/* Of the current transaction */
static struct
{
	int guarded_level; /* of the subtransaction in which a guarded command runs, or 0 */
	bool has_guarded;
	List *first_anchors;   /* the queries that its first such command found */
	bool has_hidden_names; /* it has dropped, renamed or moved what a function may call by name */
	bool has_made_query;
	List *renewed_anchors; /* that it made for queries which were there before */
} transaction;

static bool
drops_only_relations(const DropStmt *drop)
{
	return drop->behavior == DROP_RESTRICT &&
		   (drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_INDEX ||
			drop->removeType == OBJECT_MATVIEW);
}

/* Making a query sets a replica identity, and the rest are common in migrations. */
static bool
leaves_columns_and_children_alone(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		switch (lfirst_node(AlterTableCmd, cell)->subtype)
		{
			case AT_AddConstraint:
			case AT_ColumnDefault:
			case AT_DropNotNull:
			case AT_ReplicaIdentity:
			case AT_SetNotNull:
			case AT_SetStatistics:
			case AT_ValidateConstraint:
				break;
			default:
				return false;
		}
	}
	return true;
}

/*
 * This list only saves common commands the cost of the guard.  Any command that is not listed is
 * guarded.
 */
static bool
leaves_definitions_alone(const Node *command)
{
	switch (nodeTag(command))
	{
		case T_CreateStmt:
			return ((const CreateStmt *) command)->inhRelations == NIL;
		case T_ViewStmt:
			return !((const ViewStmt *) command)->replace;
		case T_DropStmt:
			return drops_only_relations((const DropStmt *) command);
		case T_AlterTableStmt:
			return leaves_columns_and_children_alone((const AlterTableStmt *) command);
		case T_CreateSchemaStmt:
			return ((const CreateSchemaStmt *) command)->schemaElts == NIL;
		case T_AlterDatabaseStmt:
		case T_AlterDefaultPrivilegesStmt:
		case T_AlterRoleStmt:
		case T_AlterSeqStmt:
		case T_ClusterStmt:
		case T_CommentStmt:
		case T_CreatedbStmt:
		case T_CreatePolicyStmt:
		case T_CreateRoleStmt:
		case T_CreateSeqStmt:
		case T_CreateTableAsStmt:
		case T_CreateTrigStmt:
		case T_DropdbStmt:
		case T_DropRoleStmt:
		case T_GrantRoleStmt:
		case T_GrantStmt:
		case T_IndexStmt:
		case T_RefreshMatViewStmt:
		case T_ReindexStmt:
		case T_SecLabelStmt:
		case T_TransactionStmt:
		case T_TruncateStmt:
		case T_VacuumStmt:
			return true;
		default:
			return false;
	}
}

/* pg_dump --clean replaces a view by a row of nulls, to break a cycle before it drops everything.
 */
static bool
makes_placeholder(const Node *command)
{
	const SelectStmt *select =
		IsA(command, ViewStmt) ? castNode(SelectStmt, ((const ViewStmt *) command)->query) : NULL;
	ListCell *cell;

	if (select == NULL || select->op != SETOP_NONE || select->valuesLists != NIL ||
		select->fromClause != NIL)
		return false;
	foreach(cell, select->targetList)
	{
		const Node *value = lfirst_node(ResTarget, cell)->val;

		value = IsA(value, CollateClause) ? ((const CollateClause *) value)->arg : value;
		value = IsA(value, TypeCast) ? ((const TypeCast *) value)->arg : value;
		if (!IsA(value, A_Const) || !((const A_Const *) value)->isnull)
			return false;
	}
	return true;
}

static bool
may_hide_names(const Node *command)
{
	ObjectType type =
		IsA(command, DropStmt)	 ? ((const DropStmt *) command)->removeType :
		IsA(command, RenameStmt) ? ((const RenameStmt *) command)->renameType :
		IsA(command, AlterObjectSchemaStmt) ?
								   ((const AlterObjectSchemaStmt *) command)->objectType :
								   OBJECT_TABLE;

	return type == OBJECT_FUNCTION || type == OBJECT_ROUTINE || type == OBJECT_AGGREGATE ||
		   type == OBJECT_OPERATOR || type == OBJECT_SCHEMA;
}

/*
 * Only a view that the command names can be replaced by an equal one, which changes nothing.  The
 * walk takes far more memory than its result, so that is copied out.
 */
static List *
query_dependencies(const ContinuousQuery *query, Oid replaced_view)
{
	const char *path = definition_setting(&query->options, "search_path");
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir walk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	List *found = definition_dependencies(
		query->definition, query->definition == replaced_view ? DEPENDS_ON_VIEW : DEPENDS_ON_RULE,
		list_difference_oid(query->inputs, query->tables), query->owner, path ? path : "",
		query->options.uses_processing_time || query->options.format == QUERY_FORMAT_0_1);
	List *copies = NIL;
	ListCell *cell;

	MemoryContextSwitchTo(previous);
	foreach(cell, found)
		copies =
			lappend(copies, memcpy(palloc(sizeof(Dependency)), lfirst(cell), sizeof(Dependency)));
	MemoryContextDelete(context);
	return copies;
}

static void
remember_first_anchors(const List *anchors)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	transaction.first_anchors = list_copy(anchors);
	transaction.has_guarded = true;
	MemoryContextSwitchTo(previous);
}

/* A command that runs others is judged as a whole, so a script may drop a function and remake it.
 */
QueryGuard *
query_guard_begin(const Node *command)
{
	MemoryContext context;
	MemoryContext previous;
	QueryGuard *guard;
	ListCell *cell;

	if (transaction.guarded_level > 0 || IsBinaryUpgrade || leaves_definitions_alone(command))
		return NULL;
	context = AllocSetContextCreate(CurrentMemoryContext, "weir guard", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(context);
	guard = palloc0(sizeof(QueryGuard));
	guard->context = context;
	guard->makes_placeholder = makes_placeholder(command);
	if (IsA(command, ViewStmt))
		guard->replaced_view = RangeVarGetRelid(((const ViewStmt *) command)->view, NoLock, true);
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		/* A restore may replace a view, to break a cycle of dependencies. */
		if (!query->is_restored)
			continue;
		guard->anchors = lappend_oid(guard->anchors, query->anchor);
		guard->dependencies =
			lappend(guard->dependencies, query_dependencies(query, guard->replaced_view));
	}
	MemoryContextSwitchTo(previous);

	/* A query cannot be made while ALTER TABLE has its input locked. */
	if (!transaction.has_guarded &&
		!(IsA(command, AlterTableStmt) && ((AlterTableStmt *) command)->objtype == OBJECT_TABLE))
		remember_first_anchors(guard->anchors);
	transaction.has_hidden_names |= may_hide_names(command);
	transaction.guarded_level = GetCurrentTransactionNestLevel();
	return guard;
}

void
query_guard_end(QueryGuard *guard)
{
	MemoryContext previous;
	List *changes = NIL;
	ListCell *anchor;
	ListCell *before;

	if (guard == NULL)
		return;
	CommandCounterIncrement();
	previous = MemoryContextSwitchTo(guard->context);
	forboth(anchor, guard->anchors, before, guard->dependencies)
	{
		const ContinuousQuery *query = query_of_anchor(lfirst_oid(anchor));
		const Dependency *cause =
			query == NULL || dependencies_surely_hold(lfirst(before)) ?
				NULL :
				dependencies_changed(lfirst(before),
									 query_dependencies(query, guard->replaced_view));

		if (cause != NULL && guard->makes_placeholder)
			query_await_restore(query->result);
		else if (cause != NULL)
			changes = lappend(changes, query_change(query, dependency_describe(cause)));
	}
	queries_recompute(changes);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(guard->context);
	transaction.guarded_level = 0;
}

void
query_guard_note_creation(void)
{
	transaction.has_made_query = true;
}

void
query_guard_note_new_anchor(Oid old, Oid anchor)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

	transaction.renewed_anchors = lappend_oid(transaction.renewed_anchors, anchor);
	if (list_member_oid(transaction.first_anchors, old))
		transaction.first_anchors = lappend_oid(transaction.first_anchors, anchor);
	MemoryContextSwitchTo(previous);
}

bool
query_is_uncommitted(const ContinuousQuery *query)
{
	HeapTuple tuple = SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(query->anchor),
										  CStringGetDatum(ViewSelectRuleName));

	return HeapTupleIsValid(tuple) &&
		   !list_member_oid(transaction.renewed_anchors, query->anchor) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
}

/*
 * Refuses to commit if another transaction has meanwhile made a query that depends on something
 * which this one changed.  That query has been running under the old definition.
 */
static void
refuse_if_missed(const ContinuousQuery *query)
{
	ListCell *cell;

	if (!query->is_restored || list_member_oid(transaction.first_anchors, query->anchor) ||
		query_is_uncommitted(query))
		return;
	foreach(cell, query_dependencies(query, InvalidOid))
	{
		const Dependency *dependency = lfirst(cell);

		/* What is gone leaves no row to tell by, so any function might have called it. */
		if (dependency->is_own_version ||
			(transaction.has_hidden_names && dependency->kind == DEPENDS_ON_FUNCTION))
			ereport(
				ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg(
					"continuous query \"%s\" was made while this transaction may have changed %s",
					get_rel_name(query->result), dependency_describe(dependency)),
				errhint("Run the transaction again."));
	}
}

/*
 * A transaction that changes definitions and one that makes a query never commit at the same time.
 * So the first kind sees every query that has begun to run, and a later query starts under the new
 * definitions.
 */
static void
check_before_commit(bool starts_query)
{
	LOCKMODE mode = !starts_query			? ShareLock :
					transaction.has_guarded ? ShareRowExclusiveLock :
											  RowExclusiveLock;
	ListCell *cell;

	LockDatabaseObject(SecLabelRelationId, InvalidOid, 0, mode);
	foreach(cell, transaction.has_guarded ? continuous_queries() : NIL)
		refuse_if_missed(lfirst(cell));
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	/* A query that is only prepared has not begun to run, so it need not hold up others' DDL. */
	bool starts_query = transaction.has_made_query && event == XACT_EVENT_PRE_COMMIT;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		memset(&transaction, 0, sizeof(transaction));
	else if (transaction.has_guarded || starts_query)
		check_before_commit(starts_query);
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB &&
		GetCurrentTransactionNestLevel() <= transaction.guarded_level)
		transaction.guarded_level = 0;
}

void
query_guard_init(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
