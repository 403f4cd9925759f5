/*
 * translate_expr.c
 *	  Translates expressions: Vars and parameters become columns, and so do
 *	  aggregates, window functions and subqueries.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/safety.h"
#include "plan/algebra/storage_functions.h"
#include "plan/translation/translate.h"

static Node *translate_node(Node *node, void *context);

static Expr *
entry_column(const Scope *scope, int index, AttrNumber attno)
{
	const RangeTblEntry *rte = list_nth(scope->query->rtable, index - 1);

	if (scope->entries[index] == NIL)
		elog(ERROR, "range table entry %d is not in scope", index);
	if (rte->rtekind == RTE_RELATION && attno > 0 && column_is_virtual(rte->relid, attno))
		refuse_with_hint("a virtual generated column",
						 "Write the column's expression in its place, or make it STORED.");
	count_expansion(list_nth(scope->entries[index], attno), &statement->nexpanded);
	return list_nth(scope->entries[index], attno);
}

static Node *
find_in_join_tree(Node *tree, int index)
{
	List *branches = IsA(tree, FromExpr) ? ((FromExpr *) tree)->fromlist : NIL;
	Node *found = NULL;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return ((RangeTblRef *) tree)->rtindex == index ? tree : NULL;
	if (IsA(tree, JoinExpr) && ((JoinExpr *) tree)->rtindex == index)
		return tree;
	if (IsA(tree, JoinExpr))
		branches = list_make2(((JoinExpr *) tree)->larg, ((JoinExpr *) tree)->rarg);
	for (int i = 0; found == NULL && i < list_length(branches); i++)
		found = find_in_join_tree(list_nth(branches, i), index);
	return found;
}

/* False where an outer join above has no row of this part of the join tree */
static Expr *
is_present(const Scope *scope, Node *tree)
{
	const JoinExpr *join = (JoinExpr *) tree;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return null_test(entry_column(scope, ((RangeTblRef *) tree)->rtindex, 0), IS_NOT_NULL);
	if (join->jointype == JOIN_FULL)
		return make_orclause(
			list_make2(is_present(scope, join->larg), is_present(scope, join->rarg)));
	return is_present(scope, join->jointype == JOIN_RIGHT ? join->rarg : join->larg);
}

static Expr *
whole_row(Scope *scope, const Var *var)
{
	const RangeTblEntry *rte = list_nth(scope->query->rtable, var->varno - 1);
	bool is_plain =
		rte->rtekind == RTE_RELATION || rte->rtekind == RTE_SUBQUERY || rte->rtekind == RTE_CTE;
	RowExpr *row = makeNode(RowExpr);
	ListCell *cell;

	if (statement->is_input == NULL && !is_plain)
		refuse("a whole-row reference to a join, a function or VALUES");
	if (statement->is_input == NULL && var->vartype != RECORDOID && rte->rtekind != RTE_RELATION)
		refuse("a whole-row reference to a view");
	foreach(cell, rte->joinaliasvars)
	{
		if (lfirst(cell) == NULL)
			continue;
		row->args = lappend(row->args, translate_expr(scope, lfirst(cell)));
		row->colnames =
			lappend(row->colnames, list_nth(rte->eref->colnames, foreach_current_index(cell)));
	}
	for (int attno = 1; attno < list_length(scope->entries[var->varno]); attno++)
	{
		Expr *field = entry_column(scope, var->varno, (AttrNumber) attno);

		row->args =
			lappend(row->args, field ? field : (Expr *) makeNullConst(INT4OID, -1, InvalidOid));
	}
	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	if (var->vartype == RECORDOID && rte->rtekind != RTE_JOIN)
		row->colnames = rte->eref->colnames;
	row->location = -1;
	return case_when(
		is_present(scope, find_in_join_tree((Node *) scope->query->jointree, (int) var->varno)),
		(Expr *) row, (Expr *) makeNullConst(var->vartype, -1, InvalidOid));
}

static Expr *
translate_var(Scope *scope, const Var *var)
{
	const RangeTblEntry *rte;
	Node *grouped;

	for (Index up = 0; up < var->varlevelsup; up++)
		scope = scope->parent;
	rte = list_nth(scope->query->rtable, var->varno - 1);

	if (var->varattno < 0)
		refuse_with_hint("a system column",
						 "Use a key in place of ctid, and the partition key in place of tableoid.");
	if (var->varattno == InvalidAttrNumber)
		return whole_row(scope, var);
	if (rte->rtekind == RTE_JOIN)
		return translate_expr(scope, list_nth(rte->joinaliasvars, var->varattno - 1));
	if ((grouped = grouped_expression(rte, var->varattno)) != NULL)
		return translate_expr(scope, grouped);
	return entry_column(scope, var->varno, var->varattno);
}

/* These are volatile, but any value that they have given stays a right one. */
static bool
draws_random_values(Oid function)
{
	const char *name = get_func_name(function);

	return function < FirstGenbkiObjectId &&
		   (strstr(name, "random") != NULL || strncmp(name, "uuidv", strlen("uuidv")) == 0);
}

static bool
check_function(Oid function, void *context)
{
	if (func_volatile(function) == PROVOLATILE_VOLATILE)
		refuse_with_hint(
			psprintf("the volatile function %s", get_func_name(function)),
			draws_random_values(function) ?
				"Call it in the select list of a WITH query, and use that column." :
				"For the time use now(). For a value in each row of the result, add a column with a default to it.");
	return false;
}

void
refuse_storage_function(Node *node)
{
	Oid function = storage_function_called(node);

	if (OidIsValid(function))
		refuse_with_hint(psprintf("%s, which shows how a value is stored", get_func_name(function)),
						 "Use octet_length, or call it in a view over the result.");
}

/* Puts named arguments in order and adds defaults, as the stock planner would. */
static List *
complete_arguments(Oid function, Oid result_type, List *arguments)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	arguments = expand_function_arguments(arguments, false, result_type, tuple);
	ReleaseSysCache(tuple);
	return arguments;
}

static Node *
with_complete_arguments(Node *node)
{
	if (IsA(node, FuncExpr))
	{
		FuncExpr *call = memcpy(palloc(sizeof(FuncExpr)), node, sizeof(FuncExpr));

		call->args = complete_arguments(call->funcid, call->funcresulttype, call->args);
		return (Node *) call;
	}
	if (IsA(node, WindowFunc))
	{
		WindowFunc *call = memcpy(palloc(sizeof(WindowFunc)), node, sizeof(WindowFunc));

		call->args = complete_arguments(call->winfnoid, call->wintype, call->args);
		return (Node *) call;
	}
	return node;
}

/*
 * Some built-in functions, round(numeric) among them, are written in SQL and meant to be inlined.
 * The arguments are replaced by stand-ins meanwhile, so that only the call is simplified.
 */
static Node *
inline_builtin(Node *node)
{
	List **args = IsA(node, FuncExpr) ? &((FuncExpr *) node)->args : &((OpExpr *) node)->args;
	Oid function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : ((OpExpr *) node)->opfuncid;
	List *arguments = *args;
	List *numbers = NIL;
	ListCell *cell;

	if (function >= FirstUnpinnedObjectId || !function_is_in_sql(function))
		return node;
	*args = NIL;
	foreach(cell, arguments)
	{
		numbers = lappend_int(numbers, list_length(numbers) + 1);
		*args = lappend(*args, makeVar(1, (AttrNumber) llast_int(numbers), exprType(lfirst(cell)),
									   exprTypmod(lfirst(cell)), exprCollation(lfirst(cell)), 0));
	}
	return substitute_columns(eval_const_expressions(NULL, node), numbers, arguments);
}

static Var *
subquery_column(SubLinkType kind, Logical *rel, Expr *output, Node *result)
{
	Var *column = result ? column_like(result, NULL) : column_make(BOOLOID, -1, InvalidOid, NULL);
	Subquery *subquery = palloc0(sizeof(Subquery));

	subquery->kind = kind;
	subquery->rel = rel;
	subquery->output = output;
	subquery->column = column;
	column_at(column->varattno)->subquery = subquery;
	return column;
}

static Node *
fill_sublink_outputs(Node *node, void *outputs)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return list_nth(outputs, ((Param *) node)->paramid - 1);
	return expression_tree_mutator(node, fill_sublink_outputs, outputs);
}

/* The rows of an ANY or ALL subquery that make it true, false or unknown */
typedef enum Witness
{
	WITNESS_DECISIVE,	 /* the test is true for ANY, or false for ALL */
	WITNESS_NULL_INSIDE, /* it is unknown because of the subquery's value */
	WITNESS_NULL_OUTSIDE /* or because of the tested one */
} Witness;

/* Can this test be unknown only because an operand is null? */
static bool
is_plain_comparison(Expr *test)
{
	Oid opno = IsA(test, OpExpr) ? ((OpExpr *) test)->opno : InvalidOid;

	return OidIsValid(opno) && op_strict(opno) &&
		   (btree_meanings(opno) != NIL || btree_meanings(get_negator(opno)) != NIL);
}

static Logical *
witnesses(Scope *scope, const SubLink *link, Witness kind)
{
	Translation subquery;
	Expr *test;

	statement->copying += kind != WITNESS_DECISIVE;
	subquery = translate_query(castNode(Query, link->subselect), scope);
	statement->copying -= kind != WITNESS_DECISIVE;
	if (link->subLinkType == EXISTS_SUBLINK)
		return subquery.rel;
	test = (Expr *) fill_sublink_outputs((Node *) translate_expr(scope, link->testexpr),
										 subquery.outputs);
	if (kind == WITNESS_DECISIVE)
		test = link->subLinkType == ALL_SUBLINK ? (Expr *) negate_clause((Node *) test) : test;
	else if (is_plain_comparison(test))
		test = null_test(list_nth(((OpExpr *) test)->args, kind == WITNESS_NULL_INSIDE), IS_NULL);
	else
		test = null_test(test, IS_NULL);
	return logical_filter(subquery.rel, make_ands_implicit(test));
}

static Expr *
exists_witness(Scope *scope, const SubLink *link, Witness kind)
{
	return (Expr *) subquery_column(EXISTS_SUBLINK, witnesses(scope, link, kind), NULL, NULL);
}

static bool
is_one_row(const Logical *rel)
{
	return statement->is_input != NULL && rel->kind == LOGICAL_JOIN && rel->items == NIL &&
		   rel->quals == NIL;
}

/* The rows' order, if they have one, reaches array_agg as it would any aggregate. */
static Expr *
array_of_rows(Translation subquery, SubLink *link)
{
	Expr *element = linitial(subquery.outputs);
	Oid type = exprType((Node *) link);
	bool nests = type == exprType((Node *) element);
	Logical *aggregate = logical_make(LOGICAL_AGGREGATE, subquery.rel);
	Aggref *call = aggregate_make(nests ? F_ARRAY_AGG_ANYARRAY : F_ARRAY_AGG_ANYNONARRAY, type,
								  list_make1(element));
	Oid collation = call->aggcollid = call->inputcollid = exprCollation((Node *) link);
	Const *empty =
		makeConst(type, -1, collation, -1,
				  PointerGetDatum(construct_empty_array(get_element_type(type))), false, false);
	Expr *value =
		value_or((Expr *) logical_define(aggregate, (Expr *) call, "array"), (Expr *) empty);

	castNode(CoalesceExpr, value)->coalescecollid = collation;
	return (Expr *) subquery_column(EXPR_SUBLINK, aggregate, value, (Node *) link);
}

static Expr *
translate_sublink(Scope *scope, SubLink *link)
{
	bool is_any = link->subLinkType == ANY_SUBLINK;
	Translation subquery;
	Query *opaque = select_opaque_sublink(link);
	Expr *unknown;

	if (opaque != NULL)
	{
		Var *column;

		subquery = translate_opaque(opaque, scope);
		column =
			subquery_column(EXPR_SUBLINK, subquery.rel, linitial(subquery.outputs), (Node *) link);
		column_at(column->varattno)->subquery->is_opaque = true;
		return (Expr *) column;
	}
	switch (link->subLinkType)
	{
		case EXISTS_SUBLINK:
			return exists_witness(scope, link, WITNESS_DECISIVE);
		case EXPR_SUBLINK:
		case ARRAY_SUBLINK:
			subquery = translate_query(castNode(Query, link->subselect), scope);
			if (link->subLinkType == EXPR_SUBLINK && is_one_row(subquery.rel))
				return linitial(subquery.outputs);
			if (link->subLinkType == ARRAY_SUBLINK && statement->is_input != NULL)
				return array_of_rows(subquery, link);
			return (Expr *) subquery_column(link->subLinkType, subquery.rel,
											linitial(subquery.outputs), (Node *) link);
		case ANY_SUBLINK:
		case ALL_SUBLINK:
			/* Three-valued logic is built from EXISTS, so that each test can probe a synopsis. */
			unknown = make_orclause(list_make2(exists_witness(scope, link, WITNESS_NULL_INSIDE),
											   exists_witness(scope, link, WITNESS_NULL_OUTSIDE)));
			return case_when(exists_witness(scope, link, WITNESS_DECISIVE),
							 (Expr *) makeBoolConst(is_any, false),
							 case_when(unknown, (Expr *) makeBoolConst(false, true),
									   (Expr *) makeBoolConst(!is_any, false)));
		default:
			if (statement->is_input == NULL)
				refuse("a row compared with a subquery");
			subquery = translate_query(castNode(Query, link->subselect), scope);
			return (Expr *) subquery_column(
				EXPR_SUBLINK, subquery.rel,
				(Expr *) fill_sublink_outputs((Node *) translate_expr(scope, link->testexpr),
											  subquery.outputs),
				(Node *) link);
	}
}

Expr *
define_aggregate(Scope *scope, Aggref *call)
{
	(void) check_functions_in_node((Node *) call, check_function, NULL);
	return (Expr *) logical_define(scope->aggregate, (Expr *) call, get_func_name(call->aggfnoid));
}

/* A function in FROM returns its set there, not in the select list. */
static Node *
translate_from_function(Scope *scope, const RangeTblFunction *original)
{
	RangeTblFunction *function = palloc(sizeof(RangeTblFunction));
	Node *call = original->funcexpr;

	*function = *original;
	if (!IsA(call, FuncExpr))
	{
		function->funcexpr = translate_node(call, scope);
		return (Node *) function;
	}
	(void) check_functions_in_node(call, check_function, NULL);
	refuse_storage_function(call);
	function->funcexpr =
		expression_tree_mutator(with_complete_arguments(call), translate_node, scope);
	return (Node *) function;
}

/* An aggregate of an outer query's rows is a column of that query. */
static Node *
translate_outer_aggregate(Scope *scope, const Aggref *call)
{
	Node *lowered = copyObjectImpl(call);

	if (statement->is_input == NULL)
		refuse("an aggregate of an outer query's rows");
	IncrementVarSublevelsUp(lowered, -(int) call->agglevelsup, (int) call->agglevelsup);
	for (Index up = 0; up < call->agglevelsup; up++)
		scope = scope->parent;
	return translate_node(lowered, scope);
}

static Node *
translate_node(Node *node, void *context)
{
	Scope *scope = context;
	Expr *grouped;
	int ncolumns = list_length(statement->columns);

	if (node == NULL)
		return NULL;
	budget_step();
	if ((grouped = translate_grouped(scope, node)) != NULL)
		return (Node *) grouped;
	switch (nodeTag(node))
	{
		case T_Var:
			return (Node *) translate_var(scope, (Var *) node);
		case T_Param:
			if (((Param *) node)->paramkind != PARAM_EXTERN)
				return node;
			return (Node *) column_at(((Param *) node)->paramid)->var;
		case T_SubLink:
			return (Node *) translate_sublink(scope, (SubLink *) node);
		case T_Aggref:
			if (((Aggref *) node)->agglevelsup > 0)
				return translate_outer_aggregate(scope, (Aggref *) node);
			break;
		case T_RangeTblFunction:
			return translate_from_function(scope, (RangeTblFunction *) node);
		case T_CollateExpr:
		{
			Node *operand = translate_node((Node *) ((CollateExpr *) node)->arg, scope);

			return (Node *) makeRelabelType((Expr *) operand, exprType(operand),
											exprTypmod(operand), ((CollateExpr *) node)->collOid,
											COERCE_IMPLICIT_CAST);
		}
		default:
			break;
	}

	(void) check_functions_in_node(node, check_function, NULL);
	refuse_storage_function(node);
	node = expression_tree_mutator(with_complete_arguments(node), translate_node, scope);
	if (statement->is_input != NULL && list_length(statement->columns) > ncolumns)
		note_conditional_subqueries(node, ncolumns);
	if (IsA(node, Aggref))
		return (Node *) define_aggregate(scope, (Aggref *) node);
	if (IsA(node, WindowFunc))
		return (Node *) logical_define(scope->window, (Expr *) node,
									   get_func_name(((WindowFunc *) node)->winfnoid));
	if (is_set_call(node))
		return (Node *) translate_set_call(scope, (Expr *) node);
	return IsA(node, FuncExpr) || IsA(node, OpExpr) ? inline_builtin(node) : node;
}

Expr *
translate_expr(Scope *scope, const void *expr)
{
	return (Expr *) translate_node((Node *) expr, scope);
}

/* Whatever is not volatile itself, or is not computed for each final row, is translated as usual.
 */
static Node *
translate_random(Node *node, void *scope)
{
	if (node == NULL || IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubLink) ||
		IsA(node, CollateExpr) || is_set_call(node) || !contain_volatile_functions(node))
		return translate_node(node, scope);
	if (!IsA(node, FuncExpr) || !draws_random_values(((FuncExpr *) node)->funcid))
		(void) check_functions_in_node(node, check_function, NULL);
	refuse_storage_function(node);
	return expression_tree_mutator(with_complete_arguments(node), translate_random, scope);
}

/* Two calls that look the same give different values, so each target has a column of its own. */
Expr *
translate_random_target(Scope *scope, const TargetEntry *target)
{
	Logical *values = scope->random_values;
	Var *column;

	if (values == NULL || target->ressortgroupref != 0 ||
		!contain_volatile_functions((Node *) target->expr))
		return NULL;
	values->exprs = lappend(values->exprs, translate_random((Node *) target->expr, scope));
	column = column_like((Node *) target->expr, target->resname);
	values->columns = lappend_int(values->columns, column->varattno);
	return (Expr *) column;
}

static List *
conjuncts(Node *qual)
{
	List *found = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(qual))
		return qual ? list_make1(qual) : NIL;
	foreach(cell, ((BoolExpr *) qual)->args)
		found = list_concat(found, conjuncts(lfirst(cell)));
	return found;
}

List *
translate_quals(Scope *scope, Node *qual)
{
	return conjuncts(translate_node(qual, scope));
}

static void
add_witness_item(Scope *scope, const SubLink *link, Witness kind, JoinType type, Logical *join)
{
	Logical *source = witnesses(scope, link, kind);

	join->items = lappend(join->items, join_item_make(type, source, NIL));
}

/* In WHERE, unknown is as good as false. */
static bool
add_sublink_items(Scope *scope, Node *qual, Logical *join)
{
	bool negated = is_notclause(qual);
	const SubLink *link = (SubLink *) (negated ? (Node *) get_notclausearg(qual) : qual);
	bool needs_witness;

	if (!IsA(link, SubLink) ||
		(link->subLinkType != EXISTS_SUBLINK && link->subLinkType != ANY_SUBLINK &&
		 link->subLinkType != ALL_SUBLINK))
		return false;

	needs_witness = negated == (link->subLinkType == ALL_SUBLINK);
	add_witness_item(scope, link, WITNESS_DECISIVE, needs_witness ? JOIN_SEMI : JOIN_ANTI, join);
	if (!needs_witness && link->subLinkType != EXISTS_SUBLINK)
	{
		add_witness_item(scope, link, WITNESS_NULL_INSIDE, JOIN_ANTI, join);
		add_witness_item(scope, link, WITNESS_NULL_OUTSIDE, JOIN_ANTI, join);
	}
	return true;
}

void
translate_where(Scope *scope, Node *qual, Logical *join)
{
	ListCell *cell;

	foreach(cell, conjuncts(qual))
	{
		if (!add_sublink_items(scope, lfirst(cell), join))
			join->quals = list_concat(join->quals, translate_quals(scope, lfirst(cell)));
	}
}
