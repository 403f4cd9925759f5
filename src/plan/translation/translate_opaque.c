/*
 * translate_opaque.c
 *	  Leaves whole, for the stock planner, the subqueries of a continuous query that
 *	  read no stream.  What they take from outer rows becomes parameters.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/dependencies.h"
#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/stock_query.h"
#include "plan/translation/translate.h"

typedef struct Opaque
{
	Scope *parent;
	Logical *generator;
	int depth; /* of queries entered */
} Opaque;

/* A WITH query from outside may read one too. */
static bool
may_read_input(Node *node, void *context)
{
	int *depth = context;
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	bool found;

	if (node != NULL && IsA(node, RangeTblEntry))
		return (rte->rtekind == RTE_RELATION && statement->is_input(rte->relid)) ||
			   (rte->rtekind == RTE_CTE && (int) rte->ctelevelsup >= *depth);
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, may_read_input, context);
	(*depth)++;
	found = query_tree_walker((Query *) node, may_read_input, context, QTW_EXAMINE_RTES_BEFORE);
	(*depth)--;
	return found;
}

/*
 * Does it only give names to values such as now() - interval '1 day'?  Those are put where they are
 * used, so that a comparison with one can become a temporal filter.
 */
bool
names_moving_values(const Query *query)
{
	return statement->is_input != NULL && !statement->is_as_in_0_1 && query->rtable == NIL &&
		   query->jointree->quals == NULL && query->havingQual == NULL && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs && !query->hasSubLinks &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->distinctClause == NIL && query->sortClause == NIL && query->limitOffset == NULL &&
		   query->limitCount == NULL &&
		   (expr_variability(query->targetList) & (VARIES_WITH_CLOCK | VARIES_WITH_WATERMARK)) != 0;
}

bool
is_opaque(Query *query)
{
	int depth = 0;

	return statement->is_input != NULL && !may_read_input((Node *) query, &depth) &&
		   !names_moving_values(query);
}

static bool
find_parent_of_input(Node *node, void *context)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	ListCell *cell;

	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, find_parent_of_input, context,
								 QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, find_parent_of_input, context);
	if (rte->rtekind != RTE_RELATION || !rte->inh)
		return false;
	foreach(cell, find_all_inheritors(rte->relid, AccessShareLock, NULL))
	{
		if (statement->is_input(lfirst_oid(cell)))
		{
			*(Oid *) context = rte->relid;
			return true;
		}
	}
	return false;
}

void
refuse_for_no_input(Query *query)
{
	Oid parent;

	if (!find_parent_of_input((Node *) query, &parent))
		refuse_with_hint(
			"no stream and no table that it follows",
			"Read a stream, or a table with weir.on_table_change at 'update'. For constants use a view.");
	refuse_with_hint(
		psprintf("the %s table \"%s\" in place of the streams under it",
				 get_rel_relkind(parent) == RELKIND_PARTITIONED_TABLE ? "partitioned" : "parent",
				 get_rel_name(parent)),
		"Read the streams themselves, with UNION ALL.");
}

static Node *
outer_values_to_parameters(Node *node, void *context)
{
	Opaque *opaque = context;

	if (node == NULL)
		return NULL;
	if ((IsA(node, Var) && (int) ((Var *) node)->varlevelsup >= opaque->depth) ||
		(IsA(node, Aggref) && (int) ((Aggref *) node)->agglevelsup >= opaque->depth) ||
		(IsA(node, GroupingFunc) && (int) ((GroupingFunc *) node)->agglevelsup >= opaque->depth))
	{
		Node *outer = copyObject(node);

		IncrementVarSublevelsUp(outer, -opaque->depth, opaque->depth);
		opaque->generator->exprs =
			lappend(opaque->generator->exprs, translate_expr(opaque->parent, outer));
		return (Node *) make_parameter(list_length(opaque->generator->exprs), exprType(node),
									   exprTypmod(node), exprCollation(node));
	}
	if (!IsA(node, Query))
	{
		int nparameters = list_length(opaque->generator->exprs);

		/* The outer row's values come from blocks, so no function may ask how they are stored. */
		node = expression_tree_mutator(node, outer_values_to_parameters, context);
		if (list_length(opaque->generator->exprs) > nparameters)
			refuse_storage_function(node);
		return node;
	}
	if (((Query *) node)->hasModifyingCTE || ((Query *) node)->rowMarks != NIL)
		refuse_with_hint("a data-modifying WITH query, FOR UPDATE or FOR SHARE",
						 "A continuous query only reads, and takes no row locks. Leave those out.");
	opaque->depth++;
	node = (Node *) query_tree_mutator((Query *) node, outer_values_to_parameters, context, 0);
	opaque->depth--;
	return node;
}

Translation
translate_opaque(Query *query, Scope *parent)
{
	Opaque opaque = {parent, logical_make(LOGICAL_GENERATOR, NULL), 0};
	Translation result = {logical_make(LOGICAL_JOIN, NULL), NIL};
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	ListCell *cell;

	if (contain_volatile_functions((Node *) query))
		refuse_with_hint(
			"a volatile function in a subquery",
			"Keep what it gives in a table, and join that. Read a stream by its name, and not with weir.read.");
	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = (Query *) outer_values_to_parameters((Node *) query, &opaque);
	rte->eref = makeAlias("subquery", NIL);
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resjunk)
			break;
		rte->eref->colnames = lappend(rte->eref->colnames, makeString("?"));
		result.outputs =
			lappend(result.outputs, column_like((Node *) target->expr, target->resname));
		opaque.generator->columns =
			lappend_int(opaque.generator->columns, llast_node(Var, result.outputs)->varattno);
	}
	opaque.generator->detail = (Node *) rte;
	result.rel->items = list_make1(join_item_make(JOIN_INNER, opaque.generator, NIL));
	return result;
}

/* The query is parsed from text, so that privileges, row security and generated columns apply. */
Query *
select_all_from(const RangeTblEntry *rte)
{
	char *text =
		psprintf("SELECT * FROM %s%s", rte->inh ? "" : "ONLY ",
				 quote_qualified_identifier(get_namespace_name(get_rel_namespace(rte->relid)),
											get_rel_name(rte->relid)));

	if (get_rel_persistence(rte->relid) == RELPERSISTENCE_TEMP)
		refuse_with_hint("a temporary table", "Keep its rows in a permanent table.");
	return linitial(pg_analyze_and_rewrite_fixedparams(
		linitial(raw_parser(text, RAW_PARSE_DEFAULT)), text, NULL, 0, NULL));
}

Query *
select_opaque_sublink(const SubLink *link)
{
	Query *query;
	Node *inner;

	if (statement->is_input == NULL || (link->subLinkType == EXPR_SUBLINK &&
										names_moving_values(castNode(Query, link->subselect))))
		return NULL;
	inner = copyObjectImpl(link);
	IncrementVarSublevelsUp(inner, 1, 0);
	query = make_select();
	query->hasSubLinks = true;
	(void) add_target(query, inner, false);
	return is_opaque(query) ? query : NULL;
}
