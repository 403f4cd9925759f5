/*
 * translate_with.c
 *	  Translates references to WITH queries.
 *
 * In a statement each reference is a copy of the query.  A continuous query would then
 * keep the state twice, and the copies might break ties differently.  So there a query that
 * is read several times, or is recursive, is translated once, and references are leaves.
 * One that refers to an outer row has to stay where it is.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "compat/compat.h"
#include "plan/algebra/make_expr.h"
#include "plan/translation/translate.h"

bool
may_break_ties(Node *node, void *context)
{
	const Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, may_break_ties, context);
	budget_step();
	return query->limitCount || query->limitOffset || query->hasDistinctOn ||
		   query->hasWindowFuncs || query_tree_walker((Query *) node, may_break_ties, context, 0);
}

static CommonTableExpr *
find_definition(const Query *query, const char *name)
{
	ListCell *cell;

	foreach(cell, query->cteList)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, name) == 0)
			return lfirst(cell);
	}
	elog(ERROR, "could not find WITH query \"%s\"", name);
	pg_unreachable();
}

static WithQuery *
find_translated(const CommonTableExpr *definition)
{
	ListCell *cell;

	foreach(cell, statement->with_queries)
	{
		if (((WithQuery *) lfirst(cell))->definition == definition)
			return lfirst(cell);
	}
	return NULL;
}

static Translation
make_leaf(WithQuery *with)
{
	Translation leaf = {logical_make(LOGICAL_WITH, NULL), NIL};
	const CommonTableExpr *definition = with->definition;

	leaf.rel->with = with;
	for (int i = 0; i < list_length(definition->ctecoltypes); i++)
	{
		Var *column = column_make(list_nth_oid(definition->ctecoltypes, i),
								  list_nth_int(definition->ctecoltypmods, i),
								  list_nth_oid(definition->ctecolcollations, i),
								  strVal(list_nth(definition->ctecolnames, i)));

		leaf.rel->columns = lappend_int(leaf.rel->columns, column->varattno);
		leaf.outputs = lappend(leaf.outputs, column);
	}
	return leaf;
}

/* Does it refer to a row of an enclosing query? */
static bool
is_correlated(Translation query)
{
	return !bms_is_empty(logical_free(query.rel)) ||
		   !bms_is_subset(expr_columns(query.outputs), logical_defined(query.rel));
}

static void
refuse_recursive_term(void)
{
	refuse_with_hint(
		"a recursive term that groups, ranks, limits or unites the recursion's own rows, or reads them twice",
		"Have the recursive term only join and filter them, and do the rest outside the recursion.");
}

/* A recursion whose terms are being translated */
typedef struct OpenRecursion
{
	WithQuery *with;
	Logical *reference; /* in its own term, once that has been met */
} OpenRecursion;

static OpenRecursion *
find_open_recursion(const CommonTableExpr *definition)
{
	ListCell *cell;

	foreach(cell, statement->recursing)
	{
		if (((OpenRecursion *) lfirst(cell))->with->definition == definition)
			return lfirst(cell);
	}
	return NULL;
}

static Translation
make_self_reference(OpenRecursion *recursion)
{
	Translation leaf = make_leaf(recursion->with);

	if (recursion->reference != NULL)
		refuse_recursive_term();
	recursion->reference = leaf.rel;
	leaf.rel->columns =
		lappend_int(leaf.rel->columns, column_make(INT4OID, -1, InvalidOid, "depth")->varattno);
	return leaf;
}

/* Does each of the node's rows come from one row of the leaf, whatever other rows that has? */
static bool
is_linear_in(const Logical *rel, const Logical *leaf)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_PROJECT || rel->kind == LOGICAL_SORT)
		return is_linear_in(linitial(rel->inputs), leaf);
	foreach(cell, rel->items)
	{
		const JoinItem *item = lfirst(cell);

		if (item->type == JOIN_INNER && is_linear_in(item->source, leaf))
			return true;
	}
	return rel == leaf;
}

/* UNION drops the duplicates anyway. */
static void
drop_needless_distinct(Query *query, const SetOperationStmt *both)
{
	const RangeTblRef *term = (RangeTblRef *) both->rarg;
	Query *select = IsA(term, RangeTblRef) ?
						list_nth_node(RangeTblEntry, query->rtable, term->rtindex - 1)->subquery :
						NULL;

	if (!both->all && select != NULL && !select->hasDistinctOn && select->limitCount == NULL &&
		select->limitOffset == NULL)
		select->distinctClause = NIL;
}

static Translation
translate_recursion(const CommonTableExpr *definition, Scope *owner)
{
	Query *query = castNode(Query, definition->ctequery);
	SetOperationStmt *both = castNode(SetOperationStmt, query->setOperations);
	OpenRecursion recursion = {.with = palloc0(sizeof(WithQuery))};
	Translation result;
	Translation base;
	Translation term;
	Var *depth;

	if (definition->search_clause != NULL || definition->cycle_clause != NULL)
		refuse_with_hint("SEARCH or CYCLE",
						 "Keep the path in an array of ids, as in \"path || id\", and stop with "
						 "\"WHERE id <> ALL (path)\".");
	recursion.with->definition = definition;
	drop_needless_distinct(query, both);
	statement->recursing = lappend(statement->recursing, &recursion);
	base = translate_branch(query, both, both->larg, owner);
	term = translate_branch(query, both, both->rarg, owner);
	statement->recursing = list_delete_last(statement->recursing);
	if (!is_linear_in(term.rel, recursion.reference))
		refuse_recursive_term();
	depth = column_at(llast_int(recursion.reference->columns))->var;
	term.outputs = lappend(term.outputs,
						   makeFuncExpr(F_INT4PL, INT4OID, list_make2(depth, integer_constant(1)),
										InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));

	result = make_leaf(recursion.with);
	result.rel->kind = LOGICAL_RECURSION;
	result.rel->inputs = list_make2(base.rel, term.rel);
	result.rel->exprs = list_make2(base.outputs, term.outputs);
	result.rel->clauses = both->groupClauses;
	result.rel->detail = (Node *) both;
	return result;
}

static bool
reads_input(const Logical *rel)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, logical_children(rel))
	{
		if (reads_input(lfirst(cell)))
			return true;
	}
	return rel->kind == LOGICAL_TABLE || rel->kind == LOGICAL_WITH;
}

/* Copies of a mere filter keep no state, and can be split among workers with what reads them. */
static bool
is_cheap_to_copy(Translation query)
{
	const Logical *join = query.rel;
	const JoinItem *only = list_length(join->items) == 1 ? linitial(join->items) : NULL;

	if (expr_subqueries(list_make2(query.outputs, logical_exprs(join))) != NIL)
		return false;
	return !reads_input(join) || (only != NULL && logical_children(only->source) == NIL);
}

static Translation
translate_with_reference(Scope *scope, const RangeTblEntry *rte)
{
	Scope owner = *scope;
	WithQuery *with = palloc0(sizeof(WithQuery));
	bool can_share = statement->is_input != NULL && !statement->is_as_in_0_1;
	int nties = statement->nties;
	const CommonTableExpr *definition;
	OpenRecursion *recursion;
	WithQuery *known;
	Translation query;
	bool is_volatile;
	bool has_ties;

	for (Index up = 0; up < rte->ctelevelsup; up++)
		owner = *owner.parent;
	owner.depth = scope->depth;
	with->definition = definition = find_definition(owner.query, rte->ctename);
	if ((recursion = find_open_recursion(definition)) != NULL)
		return make_self_reference(recursion);
	if ((known = find_translated(definition)) != NULL)
		return make_leaf(known);
	is_volatile = can_share && contain_volatile_functions(definition->ctequery);
	if (definition->cterecursive)
		query = translate_recursion(definition, &owner);
	else if (is_volatile)
		query = translate_evaluated_once(castNode(Query, definition->ctequery), &owner);
	else
		query = translate_query(castNode(Query, definition->ctequery), &owner);
	if (definition->cterefcount == 1 && !is_volatile &&
		(!definition->cterecursive || is_correlated(query)))
		return query;
	has_ties = statement->nties > nties && !statement->is_as_in_0_1;
	if (can_share && !is_correlated(query) && (has_ties || is_volatile || !is_cheap_to_copy(query)))
	{
		with->rel = query.rel;
		with->outputs = query.outputs;
		statement->with_queries = lappend(statement->with_queries, with);
		statement->nties = nties;
		return make_leaf(with);
	}
	if (is_volatile)
		refuse_with_hint("a volatile function in a WITH query that refers to an outer query's row",
						 "Call it in the outermost select list.");
	if (has_ties)
		refuse_with_hint(
			"a WITH query that has LIMIT, DISTINCT ON or window functions and is read twice",
			"Move it to the outermost query, where it refers to no outer row, or read it once.");
	return query;
}

/* It stands for the entry, whose address it keeps. */
static const CommonTableExpr *
definition_for(RangeTblEntry *rte, List *outputs)
{
	CommonTableExpr *definition = makeNode(CommonTableExpr);
	ListCell *cell;

	definition->ctename = rte->eref->aliasname;
	definition->ctequery = (Node *) rte;
	foreach(cell, outputs)
	{
		definition->ctecolnames = lappend(definition->ctecolnames, makeString("?"));
		definition->ctecoltypes = lappend_oid(definition->ctecoltypes, exprType(lfirst(cell)));
		definition->ctecoltypmods =
			lappend_int(definition->ctecoltypmods, exprTypmod(lfirst(cell)));
		definition->ctecolcollations =
			lappend_oid(definition->ctecolcollations, exprCollation(lfirst(cell)));
	}
	return definition;
}

/* A FULL JOIN reads each side twice, so one that breaks ties becomes a WITH query. */
Translation
translate_nested_query(Scope *scope, RangeTblEntry *rte)
{
	bool is_read_twice =
		scope->full_joins > 0 && statement->is_input != NULL && !statement->is_as_in_0_1;
	int nties = statement->nties;
	Translation query;
	WithQuery *with;
	ListCell *cell;

	foreach(cell, is_read_twice ? statement->with_queries : NIL)
	{
		if (((WithQuery *) lfirst(cell))->definition->ctequery == (Node *) rte)
			return make_leaf(lfirst(cell));
	}
	query = rte->rtekind == RTE_CTE ? translate_with_reference(scope, rte) :
									  translate_query(rte->subquery, scope);
	if (!is_read_twice || statement->nties == nties || !reads_input(query.rel))
		return query;
	if (is_correlated(query))
		refuse_with_hint(
			"a FULL JOIN to a subquery that has LIMIT, DISTINCT ON or window functions and refers to an outer query's row",
			"Write it as a LEFT JOIN, with the other side's unmatched rows in a UNION ALL.");
	with = palloc0(sizeof(WithQuery));
	with->definition = definition_for(rte, query.outputs);
	with->rel = query.rel;
	with->outputs = query.outputs;
	statement->with_queries = lappend(statement->with_queries, with);
	statement->nties = nties;
	return make_leaf(with);
}
