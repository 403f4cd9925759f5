/*
 * stock_query.c
 *	  Writes a logical node as a Query for the stock planner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
#include "plan/algebra/stock_query.h"

int
place_in(List **vars, Var *var)
{
	ListCell *cell;

	foreach(cell, *vars)
	{
		if (lfirst_node(Var, cell)->varattno == var->varattno)
			return foreach_current_index(cell) + 1;
	}

	/* In a chain of stock plans each passes on the columns of all before it. */
	if (++statement->nstock_columns > MAX_STATEMENT_COLUMNS)
		refuse_past_limit("columns in its plan", MAX_STATEMENT_COLUMNS);
	*vars = lappend(*vars, var);
	return list_length(*vars);
}

static Node *
remap(Node *node, void *context)
{
	StockQuery *stock = context;
	Var *var = (Var *) node;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var))
		return expression_tree_mutator(node, remap, context);
	if (bms_overlap(expr_columns(var), stock->input_columns))
		return (Node *) makeVar(1, (AttrNumber) place_in(&stock->inputs, var), var->vartype,
								var->vartypmod, var->varcollid, 0);
	return make_parameter(place_in(&stock->arguments, var), var->vartype, var->vartypmod,
						  var->varcollid);
}

Query *
make_select(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}

TargetEntry *
add_target(Query *query, Node *expr, bool junk)
{
	TargetEntry *target = makeTargetEntry(
		(Expr *) expr, (AttrNumber) (list_length(query->targetList) + 1), "?", junk);

	query->targetList = lappend(query->targetList, target);
	return target;
}

RangeTblRef *
add_range_entry(Query *query, RangeTblEntry *rte)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(query->rtable, rte);
	reference->rtindex = list_length(query->rtable);
	return reference;
}

static Alias *
anonymous_columns(int count)
{
	List *names = NIL;

	for (int i = 0; i < count; i++)
		names = lappend(names, makeString("?"));
	return makeAlias("input", names);
}

void
read_tuplestore(Query *query, int number, List *values, double rows)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	ListCell *cell;

	if (list_length(values) > MaxTupleAttributeNumber)
		refuse_past_limit("columns under a window function or an aggregate",
						  MaxTupleAttributeNumber);
	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->enrname = psprintf("%d", number);
	rte->enrtuples = rows;
	rte->eref = anonymous_columns(list_length(values));
	foreach(cell, values)
	{
		rte->coltypes = lappend_oid(rte->coltypes, exprType(lfirst(cell)));
		rte->coltypmods = lappend_int(rte->coltypmods, exprTypmod(lfirst(cell)));
		rte->colcollations = lappend_oid(rte->colcollations, exprCollation(lfirst(cell)));
	}
	query->jointree->fromlist = list_make1(add_range_entry(query, rte));
}

/* Selects the first entry's columns, which are like the given expressions. */
static void
select_columns_like(Query *query, List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
		add_target(query,
				   (Node *) makeVar(1, (AttrNumber) (foreach_current_index(cell) + 1),
									exprType(lfirst(cell)), exprTypmod(lfirst(cell)),
									exprCollation(lfirst(cell)), 0),
				   false);
}

static List *
vars_of(List *ids)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, ids)
		vars = lappend(vars, column_at(lfirst_int(cell))->var);
	return vars;
}

void
make_generator(StockQuery *stock, const Logical *rel)
{
	RangeTblEntry *rte = copyObject((RangeTblEntry *) rel->detail);

	rte->functions = (List *) remap((Node *) rte->functions, stock);
	rte->values_lists = (List *) remap((Node *) rte->values_lists, stock);
	rte->tablefunc = (TableFunc *) remap((Node *) rte->tablefunc, stock);
	stock->query->jointree->fromlist = list_make1(add_range_entry(stock->query, rte));
	select_columns_like(stock->query, vars_of(rel->columns));
}

void
make_set_operation(StockQuery *stock, const Logical *rel)
{
	SetOperationStmt *operation = copyObject((SetOperationStmt *) rel->detail);
	Node *sides[2];

	for (int i = 0; i < 2; i++)
	{
		RangeTblEntry *rte = makeNode(RangeTblEntry);

		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = make_select();
		rte->eref = anonymous_columns(list_length(rel->columns));
		read_tuplestore(rte->subquery, i, list_nth(rel->exprs, i),
						estimate_rows(list_nth(rel->inputs, i)));
		select_columns_like(rte->subquery, list_nth(rel->exprs, i));
		sides[i] = (Node *) add_range_entry(stock->query, rte);
	}
	operation->larg = sides[0];
	operation->rarg = sides[1];
	stock->query->setOperations = (Node *) operation;
	select_columns_like(stock->query, vars_of(rel->columns));
}

static void
add_keys(StockQuery *stock, const Logical *rel)
{
	Bitmapset *added = NULL;
	ListCell *cell;

	foreach(cell, rel->keys)
	{
		const SortGroupClause *clause = list_nth(rel->clauses, foreach_current_index(cell));
		Index ref = clause->tleSortGroupRef;
		Expr *key = is_identity_clause(clause) ? as_row(lfirst(cell)) : lfirst(cell);

		if (rel->kind == LOGICAL_AGGREGATE)
		{
			Oid sortop = clause->sortop ? clause->sortop :
										  get_ordering_op_for_equality_op(clause->eqop, false);

			ref = foreach_current_index(cell) + 1;
			stock->query->groupClause =
				lappend(stock->query->groupClause,
						make_sort_group_clause(ref, clause->eqop, sortop, clause->nulls_first,
											   clause->hashable));
		}
		if (!bms_is_member((int) ref, added))
			add_target(stock->query, remap((Node *) key, stock), true)->ressortgroupref = ref;
		added = bms_add_member(added, (int) ref);
	}
}

List *
make_grouping(StockQuery *stock, const Logical *rel, const Bitmapset *needed)
{
	Bitmapset *passed;
	List *outputs = list_copy(rel->columns);
	ListCell *cell;

	if (rel->keeps_order)
		refuse("DISTINCT ON a type that cannot be hashed");
	stock->input_columns = logical_defined(linitial(rel->inputs));
	foreach(cell, rel->exprs)
		add_target(stock->query, remap(lfirst(cell), stock), false);
	passed = bms_intersect(needed, stock->input_columns);
	for (int id = -1; (id = bms_next_member(passed, id)) >= 0;)
	{
		add_target(stock->query, remap((Node *) column_at(id)->var, stock), false);
		outputs = lappend_int(outputs, id);
	}
	add_keys(stock, rel);

	stock->query->hasAggs = rel->kind == LOGICAL_AGGREGATE && rel->exprs != NIL;
	stock->query->hasWindowFuncs = rel->kind == LOGICAL_WINDOW;
	stock->query->windowClause = (List *) remap(rel->detail, stock);
	read_tuplestore(stock->query, 0, stock->inputs, estimate_rows(linitial(rel->inputs)));
	return outputs;
}
