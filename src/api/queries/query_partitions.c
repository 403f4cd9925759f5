/*
 * query_partitions.c
 *	  Has continuous queries follow the partitions that come and go.
 *
 * A partition without rows changes no result.  The query then only gets a new
 * anchor, which names its inputs as they now are, and goes on with its state.  A
 * partition that brings rows or takes them away changes the past, so the query is
 * computed again, or the command is refused.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "catalog/confine.h"
#include "catalog/fingerprint.h"
#include "catalog/label.h"
#include "continuous/moments/frontier.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/planner.h"
#include "stream/consumer.h"
#include "stream/partitions.h"
#include "stream/stream_am.h"

/* Adds the relations that the tree names with their partitions, looking into views. */
static bool
add_named_relations(Node *node, void *context)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	List **named = context;

	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, add_named_relations, context,
								 QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, add_named_relations, context);
	if (rte->rtekind != RTE_RELATION || !rte->inh || list_member_oid(*named, rte->relid))
		return false;
	*named = lappend_oid(*named, rte->relid);
	return rte->relkind == RELKIND_VIEW &&
		   add_named_relations((Node *) stored_view_query(rte->relid), context);
}

static List *
with_ancestors(Oid relid)
{
	return lcons_oid(relid, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL);
}

/*
 * The table, "parent" or one above it, through which the query reads or would read streams that are
 * affected by a change to "child".  InvalidOid if there is none.
 */
static Oid
affected_table(const ContinuousQuery *query, Oid parent, Oid child)
{
	List *named = NIL;
	ListCell *cell;

	if (!query->is_restored || query->options.format == QUERY_FORMAT_0_1)
		return InvalidOid;
	(void) add_named_relations((Node *) stored_view_query(query->definition), &named);
	foreach(cell, with_ancestors(parent))
	{
		if (list_member_oid(named, lfirst_oid(cell)) &&
			(relation_is_partitioned_stream(lfirst_oid(cell)) ||
			 relation_is_partitioned_stream(child) || list_member_oid(query->read, child)))
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static int
input_index(const ContinuousQuery *query, Oid relid)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		if (lfirst_oid(cell) == relid)
			return foreach_current_index(cell);
	}
	return -1;
}

static List *
planned_inputs(const QueryPlan *plan)
{
	List *inputs = NIL;
	ListCell *cell;

	foreach(cell, plan->inputs)
		inputs = lappend_oid(inputs, ((InputPlan *) lfirst(cell))->relid);
	return inputs;
}

/* The number of an input that the query has had all along from the table, or -1 */
static int
lasting_partition(const ContinuousQuery *query, const QueryPlan *plan, Oid table)
{
	ListCell *cell;

	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);

		if (input->parent == table && input_index(query, input->relid) >= 0)
			return input_index(query, input->relid);
	}
	return -1;
}

static void
require_event_time(const ContinuousQuery *query, Oid table, int partition)
{
	Relation rel = relation_open(table, AccessShareLock);
	bool has_event_time = relation_event_time(rel) != 0;

	relation_close(rel, NoLock);
	if (!has_event_time && !list_member_int(query->options.untimed, partition))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("a partition of \"%s\" must have the same weir.event_time as the others",
				   get_rel_name(table)),
			errdetail("The continuous query \"%s\" depends on it.", get_rel_name(query->result)),
			errhint("Give it their options: USING weir_stream WITH (weir.event_time = ...)."));
}

/* Where the query is in the stream, or where it would start if "is_new" */
static Position
position_in(const ContinuousQuery *query, Oid relid, bool is_new)
{
	Relation rel = relation_open(relid, AccessShareLock);
	Directory directory;
	Snapshot snapshot;
	Position position;

	directory_open(&directory, rel, AccessShareLock);
	snapshot = snapshot_of_now(&directory);
	(void) consumer_find(&directory, snapshot, query->options.consumer, &position);
	if (is_new)
	{
		StreamState state = state_read(&directory, snapshot);

		position = position_at(state.first_offset);
		position.moment = query_moment(query);
		position.next_mark = position.moment != 0 ? state.marks + 1 : 0;
	}
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	relation_close(rel, NoLock);
	return position;
}

static void
store_position(Oid relid, const char *consumer, Position position)
{
	Relation rel = relation_open(relid, AccessShareLock);
	Directory directory;

	directory_open(&directory, rel, RowExclusiveLock);
	consumer_store(&directory, consumer, position);
	directory_close(&directory);
	relation_close(rel, NoLock);
}

/* Does any of these partitions, which come or go, hold rows, or has the query yet to read some? */
static bool
any_has_rows(const ContinuousQuery *query, const List *partitions)
{
	ListCell *cell;

	foreach(cell, partitions)
	{
		Oid relid = lfirst_oid(cell);
		StreamSpan span = stream_hold_span(relid);

		if (span.end > span.first ||
			(input_index(query, relid) >= 0 &&
			 span.base + position_in(query, relid, false).offset < span.end))
			return true;
	}
	return false;
}

static bool
counts_rows_of_any(const ContinuousQuery *query, const List *partitions)
{
	ListCell *cell;

	foreach(cell, partitions)
	{
		if (stream_hold_span(lfirst_oid(cell)).end >
			nth_number(query->options.starts, input_index(query, lfirst_oid(cell))))
			return true;
	}
	return false;
}

/* A field of the label has "skipped" numbers, then one for each input.  A new input is at its end.
 */
static Node *
offsets_for(const ContinuousQuery *query, const List *inputs, const List *old, int skipped)
{
	List *numbers = list_truncate(list_copy(old), skipped);
	ListCell *cell;

	foreach(cell, old != NIL ? inputs : NIL)
	{
		int index = input_index(query, lfirst_oid(cell));

		numbers =
			lappend(numbers, number_text(index >= 0 ? nth_number(old, skipped + index) :
													  stream_hold_span(lfirst_oid(cell)).end));
	}
	return (Node *) numbers;
}

static List *
fields_for(const ContinuousQuery *query, const QueryPlan *plan)
{
	const QueryOptions *options = &query->options;
	List *inputs = planned_inputs(plan);
	List *starts = (List *) offsets_for(query, inputs, options->starts, 0);
	List *fields = query_fields(query);

	/* A start before the first row records that the result counts rows which are gone. */
	if (starts != NIL && counts_rows_of_any(query, list_difference_oid(query->inputs, inputs)))
		linitial(starts) = number_text(nth_number(starts, 0) - 1);
	fields = fields_with(fields, "starts", (Node *) starts);
	fields = fields_with(fields, "backfill", offsets_for(query, inputs, options->backfill, 0));
	fields = fields_with(fields, "emitted", offsets_for(query, inputs, options->emitted, 1));
	return fields_with(fields, "untimed", (Node *) query_untimed_inputs(plan));
}

/* Dropping an anchor forgets the query's positions, so they are put back. */
static void
replace_anchor(const ContinuousQuery *query, const QueryPlan *plan)
{
	List *fields = fields_for(query, plan);
	ContinuousQuery next = *query;
	Position *positions = palloc(sizeof(Position) * list_length(plan->inputs));
	bool is_committed = !query_is_uncommitted(query);
	ListCell *cell;

	next.inputs = planned_inputs(plan);
	next.read = NIL;
	foreach(cell, next.inputs)
	{
		int index = input_index(query, lfirst_oid(cell));
		Oid read = index >= 0 ? list_nth_oid(query->read, index) : lfirst_oid(cell);

		next.read = lappend_oid(next.read, read);
		positions[foreach_current_index(cell)] = position_in(query, read, index < 0);
	}
	performDeletion(&(ObjectAddress){RelationRelationId, query->anchor, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
	foreach(cell, next.read)
		store_position(lfirst_oid(cell), next.options.consumer,
					   positions[foreach_current_index(cell)]);
	next.anchor = query_make_anchor(&next, fields);
	if (is_committed)
		query_guard_note_new_anchor(query->anchor, next.anchor);
}

static void
recompute_or_refuse(const ContinuousQuery *query, Oid table, bool loses_rows)
{
	List *changes =
		list_make1(query_change(query, psprintf("a partition of \"%s\"", get_rel_name(table))));
	const char *obstacle = queries_recompute_obstacle(changes);

	if (obstacle != NULL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg(
				"cannot change the partitions of \"%s\" so, because continuous query \"%s\" reads it",
				get_rel_name(table), get_rel_name(query->result)),
			errdetail("The result cannot be computed again. %s", obstacle),
			loses_rows ?
				errhint(
					"TRUNCATE the partition and call weir.sync first. Its rows then still count, as expired ones do.") :
				errhint("Add an empty partition, and insert the rows. Or make the query afresh."));
	queries_recompute(changes);
}

static void
follow_partitions(const ContinuousQuery *query, Oid table)
{
	Caller caller = act_as_query_owner(query);
	const QueryPlan *plan =
		plan_continuous(definition_analyze(query->definition, query->owner), &query->options, NULL,
						relation_is_stream(query->result));
	List *added = list_difference_oid(planned_inputs(plan), query->inputs);
	List *removed = list_difference_oid(query->inputs, planned_inputs(plan));
	int lasting = lasting_partition(query, plan, table);
	bool keeps_result = lasting >= 0 && !any_has_rows(query, list_concat_copy(added, removed));

	if (lasting >= 0)
		require_event_time(query, table, lasting);
	if (keeps_result && (added != NIL || removed != NIL))
		replace_anchor(query, plan);
	return_to_caller(caller);
	if (!keeps_result)
		recompute_or_refuse(query, table, lasting >= 0 && removed != NIL);
}

/* Following one query may remake others, so each is looked up when its turn comes. */
static void
follow_change(Oid parent, Oid child)
{
	List *results = NIL;
	ListCell *cell;

	if (!OidIsValid(parent) || !OidIsValid(child))
		return;
	foreach(cell, continuous_queries())
	{
		if (OidIsValid(affected_table(lfirst(cell), parent, child)))
			results = lappend_oid(results, ((ContinuousQuery *) lfirst(cell))->result);
	}
	foreach(cell, results)
	{
		const ContinuousQuery *query = query_lock_anchor(lfirst_oid(cell));
		Oid table = query ? affected_table(query, parent, child) : InvalidOid;

		if (!OidIsValid(table))
			continue;
		PushActiveSnapshot(GetLatestSnapshot());
		follow_partitions(query, table);
		PopActiveSnapshot();
	}
}

static Oid
relation_named(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

static Oid
parent_of(Oid relid)
{
	return OidIsValid(relid) && get_rel_relispartition(relid) ? get_partition_parent(relid, true) :
																InvalidOid;
}

static const ContinuousQuery *
any_reader(Oid partition)
{
	Oid parent = parent_of(partition);
	ListCell *cell;

	foreach(cell, OidIsValid(parent) ? continuous_queries() : NIL)
	{
		if (OidIsValid(affected_table(lfirst(cell), parent, partition)))
			return lfirst(cell);
	}
	return NULL;
}

/* An anchor depends on its inputs, so a partition must leave the query before it can be dropped. */
static void
detach_dropped(const DropStmt *drop)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach(cell, drop->objects)
		dropped = lappend_oid(dropped, relation_named(makeRangeVarFromNameList(lfirst(cell))));
	foreach(cell, dropped)
	{
		Oid relid = lfirst_oid(cell);
		List *ancestors = any_reader(relid) ? get_partition_ancestors(relid) : NIL;

		if (ancestors != NIL && equal(list_difference_oid(ancestors, dropped), ancestors))
			run_command(psprintf("ALTER TABLE %s DETACH PARTITION %s",
								 qualified_name(linitial_oid(ancestors)), qualified_name(relid)));
	}
}

static void
refuse_concurrent_detach(const PartitionCmd *detach)
{
	const ContinuousQuery *query =
		detach->concurrent ? any_reader(relation_named(detach->name)) : NULL;

	if (query != NULL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot detach \"%s\" concurrently, because continuous query \"%s\" reads it",
				   detach->name->relname, get_rel_name(query->result)),
			errhint("Leave out CONCURRENTLY."));
}

void
partitions_before_command(const Node *command)
{
	ListCell *cell;

	if (IsA(command, DropStmt) && ((const DropStmt *) command)->removeType == OBJECT_TABLE)
		detach_dropped((const DropStmt *) command);
	foreach(cell, IsA(command, AlterTableStmt) ? ((const AlterTableStmt *) command)->cmds : NIL)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_DetachPartition)
			refuse_concurrent_detach((const PartitionCmd *) change->def);
	}
}

static void
follow_alteration(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->objtype == OBJECT_TABLE ? alter->cmds : NIL)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_AttachPartition || change->subtype == AT_DetachPartition)
			follow_change(relation_named(alter->relation),
						  relation_named(((const PartitionCmd *) change->def)->name));
		else if (change->subtype == AT_SetAccessMethod)
			follow_change(parent_of(relation_named(alter->relation)),
						  relation_named(alter->relation));
	}
}

void
partitions_after_command(const Node *command)
{
	const CreateStmt *create = (const CreateStmt *) command;

	if (IsBinaryUpgrade)
		return;
	if (IsA(command, AlterTableStmt))
		follow_alteration((const AlterTableStmt *) command);
	else if ((IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt)) &&
			 create->partbound != NULL)
	{
		Oid parent = relation_named(linitial(create->inhRelations));

		CommandCounterIncrement();
		follow_change(parent, parent);
	}
}
