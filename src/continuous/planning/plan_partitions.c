/*
 * plan_partitions.c
 *	  Gives each partition of a partitioned stream an input of its own.
 *
 * A query is planned as if the partitioned stream were one input, so its stores
 * do not depend on the partitions.  Then the first partition takes that input's
 * place, and the others go at the end of the list.  So the inputs that the
 * definition names keep their numbers when partitions come and go.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "stream/partitions.h"
#include "stream/stream_am.h"

/* Each takes two columns of the anchor, and a few locks in every step. */
#define MAX_INPUTS 500

/* For each of the parent's attributes, the partition's, or 0 if it has been dropped */
static List *
match_attributes(Oid parent, Oid partition)
{
	List *attributes = NIL;
	const char *name;

	for (AttrNumber number = 1; (name = get_attname(parent, number, true)) != NULL; number++)
		attributes = lappend_int(attributes, get_attnum(partition, name));
	return attributes;
}

static InputPlan *
partition_input(const InputPlan *whole, Oid partition, const List *attributes)
{
	InputPlan *input = memcpy(palloc(sizeof(InputPlan)), whole, sizeof(InputPlan));
	ListCell *cell;

	input->relid = partition;
	input->parent = whole->relid;
	foreach(cell, input->guards = list_copy(whole->guards))
	{
		Guard *guard = lfirst(cell) = memcpy(palloc(sizeof(Guard)), lfirst(cell), sizeof(Guard));

		guard->input = input;
		guard->column = (AttrNumber) list_nth_int(attributes, guard->column - 1);
	}
	return input;
}

static void
check_partition(const QueryPlan *plan, Oid parent, Oid partition)
{
	ListCell *cell;

	if (!relation_is_stream(partition))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot maintain a continuous query over \"%s\", whose partition \"%s\" is "
					   "not a stream",
					   get_rel_name(parent), get_rel_name(partition)),
				errhint("Make every partition USING weir_stream."));
	foreach(cell, plan->inputs)
	{
		if (((InputPlan *) lfirst(cell))->relid == partition)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot maintain a continuous query that reads both \"%s\" and a part "
						   "of it",
						   get_rel_name(parent)),
					errhint("Read only the whole, with a condition where a part is wanted."));
	}
	if (list_length(plan->inputs) > MAX_INPUTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a continuous query can read at most %d streams and partitions", MAX_INPUTS),
				errhint("Use fewer partitions, or drop old ones."));
}

/* Returns a list of SourcePart. */
static List *
expand_input(QueryPlan *plan, int number)
{
	const InputPlan *whole = list_nth(plan->inputs, number);
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, leaf_partitions(whole->relid))
	{
		SourcePart *part = palloc(sizeof(SourcePart));
		InputPlan *input;

		check_partition(plan, whole->relid, lfirst_oid(cell));
		part->input = parts == NIL ? number : list_length(plan->inputs);
		part->attributes = match_attributes(whole->relid, lfirst_oid(cell));
		input = partition_input(whole, lfirst_oid(cell), part->attributes);
		if (parts == NIL)
			lfirst(list_nth_cell(plan->inputs, number)) = input;
		else
			plan->inputs = lappend(plan->inputs, input);
		parts = lappend(parts, part);
	}
	return parts;
}

void
plan_partitions(QueryPlan *plan)
{
	int named = list_length(plan->inputs);

	for (int number = 0; number < named; number++)
	{
		Oid relid = ((InputPlan *) list_nth(plan->inputs, number))->relid;
		List *parts;
		ListCell *cell;

		if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE || is_followed_table(relid))
			continue;
		if ((parts = expand_input(plan, number)) == NIL)
			refuse_with_hint("a partitioned table with no partition", "Create a partition first.");
		foreach(cell, physical_nodes(plan->program->root))
		{
			Physical *node = lfirst(cell);

			if (node->kind != PHYSICAL_SOURCE || as_source(node)->input != number)
				continue;
			as_source(node)->parent = relid;
			as_source(node)->parts = parts;
		}
	}
}
