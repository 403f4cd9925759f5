/*
 * matcher.c
 *	  Matching is a hash of the tree, a lookup in the shared statements, and a
 *	  comparison with the few patterns that have that hash.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "catalog/settings.h"
#include "compat/compat.h"
#include "plan/matching/pattern.h"
#include "scan/statements/matcher.h"
#include "scan/statements/planner_notes.h"
#include "storage/attachment.h"

typedef struct KnownPattern
{
	uint64 serial;
	MemoryContext context;
	Pattern *pattern;
	List *types;
} KnownPattern;

/* By statement number */
static KnownPattern *known_patterns;

static void
read_pattern(KnownPattern *known, const StatementRef *ref)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir pattern", ALLOCSET_SMALL_SIZES);
	MemoryContext pin = AllocSetContextCreate(context, "weir pin", ALLOCSET_SMALL_SIZES);
	const PublishedPattern *published = published_pin(&statement_entry(ref->number)->pattern, pin);
	MemoryContext previous = MemoryContextSwitchTo(context);
	KnownPattern fresh = {.context = context};

	if (published != NULL)
	{
		fresh.serial = published->serial;
		fresh.pattern = pattern_of_declaration(stringToNode(published->query));
		fresh.types = pattern_parameter_types(fresh.pattern);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(pin);

	MemoryContextSetParent(context, TopMemoryContext);
	if (known->context != NULL)
		MemoryContextDelete(known->context);
	*known = fresh;
}

/* Returns NULL if the declaration has just been replaced. */
static const KnownPattern *
find_pattern(const StatementRef *ref)
{
	KnownPattern *known;

	if (known_patterns == NULL)
		known_patterns =
			MemoryContextAllocZero(TopMemoryContext, sizeof(KnownPattern) * weir_max_statements);
	known = &known_patterns[ref->number];
	if (known->serial != ref->serial)
		read_pattern(known, ref);
	return known->pattern != NULL && known->serial == ref->serial ? known : NULL;
}

/* Spares most statements the hash: one that names a heap table first cannot match. */
static bool
may_read_weir_table(const Query *query)
{
	const RangeTblEntry *first = query->rtable ? linitial(query->rtable) : NULL;

	if (first == NULL)
		return query->hasSubLinks;
	return first->rtekind != RTE_RELATION || first->relkind != RELKIND_RELATION ||
		   relation_is_attached(first->relid);
}

static List *
candidates_for(Query *query)
{
	if (query->commandType != CMD_SELECT || !may_read_weir_table(query))
		return NIL;
	return statements_with_shape(pattern_hash(query));
}

Call *
match_query(Query *query)
{
	List *candidates = candidates_for(query);
	Pattern *given = candidates ? pattern_of_statement(query) : NULL;
	ListCell *cell;

	foreach(cell, candidates)
	{
		const KnownPattern *known = find_pattern(lfirst(cell));
		List *arguments;
		Call *call;

		if (known == NULL || !pattern_match(known->pattern, given, &arguments))
			continue;
		call = call_make();
		call->statement = *(StatementRef *) lfirst(cell);
		call->arguments = arguments;
		call->types = list_copy(known->types);
		call->query = query;
		call->functions = query_functions(query);
		return call;
	}
	return NULL;
}

static bool
has_policy(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->securityQuals != NIL;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_policy, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, has_policy, context);
}

const char *
explain_mismatch(Query *query)
{
	const char *reason = "no declaration in memory has the same tables, columns and clauses";
	ListCell *cell;

	if (query->hasForUpdate)
		return "the statement locks rows";
	if (has_policy((Node *) query, NULL))
		return "row-level security applies to this role";
	foreach(cell, candidates_for(query))
	{
		const StatementRef *ref = lfirst(cell);
		const KnownPattern *known = find_pattern(ref);
		NameData name = statement_entry(ref->number)->name;

		if (known == NULL)
			continue;
		if (equal(known->pattern->shape, pattern_of_statement(query)->shape))
			return psprintf("a value differs from a constant or a repeated parameter of \"%s\"",
							NameStr(name));
		reason = psprintf("an operator, a type or a sort order differs from \"%s\"", NameStr(name));
	}
	return reason;
}
