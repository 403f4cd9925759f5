/*
 * translate_grouping_sets.c
 *	  Translates GROUPING SETS, ROLLUP and CUBE into one ordinary aggregate.
 *
 * Each row is repeated for every set, with the keys that the set lacks made null, and
 * the set's number is one more key.  So the input is read once, however many sets there
 * are.  An empty set has a group even without any input.  It gets a padding row, which
 * every aggregate call filters out.
 *
 * If one set has all the keys, and the calls can be added up, the rows are grouped by
 * that set first.  Only its groups are then repeated.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "utils/array.h"
#include "utils/fmgroids.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/partial_aggregates.h"
#include "plan/translation/translate.h"

/* A set's number has a bit for each key that it lacks, and above those its place in the list. */
#define MAX_OPTIONAL_KEYS 48

/* pg_operator.dat gives it no name. */
#define INT8_EQUAL 410

typedef struct GroupingKey
{
	Index ref;
	Node *written; /* as in the Query */
	int64 bit;	   /* 0 if every set has it */
	Expr *value;   /* above the aggregate */
	bool is_constant;
} GroupingKey;

typedef struct GroupingSets
{
	List *keys;
	Var *number;
	List *empty_sets; /* their numbers, as Consts */
	bool has_full_set;
	List *values;		 /* of the keys, in the rows before grouping */
	Logical *repetition; /* the join to the sets' numbers */

	/* Defines the number and the optional keys: a projection, or a union with the padding rows */
	Logical *expansion;
	bool is_in_aggregate; /* whose arguments see the rows as they were before grouping */
} GroupingSets;

static Expr *
bigint_call(Oid function, Oid type, Expr *left, int64 right)
{
	return (Expr *) makeFuncExpr(function, type, list_make2(left, bigint_constant(right)),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Expr *
set_has_key(Var *number, const GroupingKey *key)
{
	return bigint_call(F_INT8EQ, BOOLOID,
					   bigint_call(F_INT8AND, INT8OID, (Expr *) number, key->bit), 0);
}

static Expr *
null_like(const Node *expr)
{
	return (Expr *) makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr));
}

/* Adds an item that has a row for each of the numbers */
static Var *
add_numbers(Logical *join, const List *numbers)
{
	Datum *values = palloc(sizeof(Datum) * list_length(numbers));
	ArrayType *array;

	for (int i = 0; i < list_length(numbers); i++)
		values[i] = list_nth_node(Const, numbers, i)->constvalue;
	array = construct_array(values, list_length(numbers), INT8OID, sizeof(int64), true,
							TYPALIGN_DOUBLE);
	return add_function_item(
		join, set_call_make(F_UNNEST_ANYARRAY, INT8OID,
							list_make1(makeConst(INT8ARRAYOID, -1, InvalidOid, -1,
												 PointerGetDatum(array), false, false))));
}

static List *
make_keys(const Query *query, const List *sets)
{
	List *keys = NIL;
	int noptional = 0;
	ListCell *cell;
	ListCell *set;

	foreach(cell, query->groupClause)
	{
		GroupingKey *key = palloc0(sizeof(GroupingKey));
		bool is_in_all = true;

		key->ref = lfirst_node(SortGroupClause, cell)->tleSortGroupRef;
		key->written = get_sortgroupclause_expr(lfirst(cell), query->targetList);
		foreach(set, sets)
			is_in_all &= list_member_int(lfirst(set), (int) key->ref);
		if (!is_in_all && noptional == MAX_OPTIONAL_KEYS)
			refuse_past_limit("keys that some grouping set lacks", MAX_OPTIONAL_KEYS);
		key->bit = is_in_all ? 0 : INT64CONST(1) << noptional++;
		keys = lappend(keys, key);
	}
	return keys;
}

static List *
number_sets(GroupingSets *grouping, const List *sets)
{
	List *numbers = NIL;
	ListCell *set;
	ListCell *cell;

	foreach(set, sets)
	{
		int64 number = (int64) foreach_current_index(set) << MAX_OPTIONAL_KEYS;

		budget_step();
		foreach(cell, grouping->keys)
		{
			const GroupingKey *key = lfirst(cell);

			number |= list_member_int(lfirst(set), (int) key->ref) ? 0 : key->bit;
		}
		grouping->has_full_set |= number % (INT64CONST(1) << MAX_OPTIONAL_KEYS) == 0;
		numbers = lappend(numbers, bigint_constant(number));
		if (lfirst(set) == NIL)
			grouping->empty_sets = lappend(grouping->empty_sets, llast(numbers));
	}
	return numbers;
}

/* Every call makes a new column, since two keys may be equal expressions. */
static Var *
expansion_define(Logical *expansion, Expr *value, const Node *like, const char *name)
{
	Var *column = column_like(like, name);

	expansion->columns = lappend_int(expansion->columns, column->varattno);
	expansion->exprs = lappend(expansion->exprs, value);
	return column;
}

/* The parser matched expressions with the keys after doing the same. */
static Query *
without_join_aliases(Query *query)
{
	Query *flat = memcpy(palloc(sizeof(Query)), query, sizeof(Query));

	flat->targetList = (List *) flatten_join_aliases(flat, (Node *) query->targetList);
	flat->havingQual = flatten_join_aliases(flat, query->havingQual);
	return flat;
}

void
grouping_sets_begin(Scope *scope)
{
	GroupingSets *grouping = palloc0(sizeof(GroupingSets));
	Query *query = scope->query = without_join_aliases(scope->query);
	List *sets = expand_grouping_sets(query->groupingSets, query->groupDistinct, -1);
	Var *number;
	ListCell *cell;

	grouping->keys = make_keys(query, sets);
	foreach(cell, grouping->keys)
	{
		GroupingKey *key = lfirst(cell);

		key->value = translate_expr(scope, key->written);
		key->is_constant = !contain_var_clause((Node *) key->value) &&
						   IsA(eval_const_expressions(NULL, (Node *) key->value), Const);
		grouping->values = lappend(grouping->values, key->value);
	}
	grouping->repetition = logical_make(LOGICAL_JOIN, NULL);
	number = add_numbers(grouping->repetition, number_sets(grouping, sets));
	grouping->expansion = logical_make(LOGICAL_PROJECT, grouping->repetition);
	grouping->number =
		expansion_define(grouping->expansion, (Expr *) number, (Node *) number, "grouping set");
	foreach(cell, grouping->keys)
	{
		GroupingKey *key = lfirst(cell);
		Node *value = (Node *) key->value;

		if (key->bit != 0)
			key->value = (Expr *) expansion_define(
				grouping->expansion,
				case_when(set_has_key(number, key), key->value, null_like(value)), value,
				IsA(value, Var) ? column_at(((Var *) value)->varattno)->name : NULL);
	}
	scope->grouping = grouping;
}

static const GroupingKey *
key_by_ref(const GroupingSets *grouping, Index ref)
{
	ListCell *cell;

	foreach(cell, grouping->keys)
	{
		if (((GroupingKey *) lfirst(cell))->ref == ref)
			return lfirst(cell);
	}
	return NULL;
}

Expr *
grouping_sets_target(const Scope *scope, const TargetEntry *target)
{
	const GroupingKey *key =
		scope->grouping ? key_by_ref(scope->grouping, target->ressortgroupref) : NULL;

	return key ? key->value : NULL;
}

static const Scope *
scope_above(const Scope *scope, Index levels)
{
	for (; levels > 0; levels--)
		scope = scope->parent;
	return scope;
}

/* The last argument gives the lowest bit. */
static Expr *
translate_grouping_call(const GroupingSets *grouping, const GroupingFunc *call)
{
	Expr *sum = integer_constant(0);
	ListCell *cell;

	foreach(cell, grouping ? call->refs : NIL)
	{
		const GroupingKey *key = key_by_ref(grouping, lfirst_int(cell));
		int32 weight = 1 << (list_length(call->refs) - 1 - foreach_current_index(cell));
		Expr *term = case_when(set_has_key(grouping->number, key), integer_constant(0),
							   integer_constant(weight));

		sum = (Expr *) makeFuncExpr(F_INT4OR, INT4OID, list_make2(sum, term), InvalidOid,
									InvalidOid, COERCE_EXPLICIT_CALL);
	}
	return sum;
}

/* An ordered-set aggregate's direct arguments are computed once for each group. */
static Expr *
translate_aggregate(Scope *scope, const Aggref *call)
{
	Aggref *bare = memcpy(palloc(sizeof(Aggref)), call, sizeof(Aggref));
	List *direct = (List *) translate_expr(scope, call->aggdirectargs);

	scope->grouping->is_in_aggregate = true;
	bare->args = (List *) translate_expr(scope, call->args);
	bare->aggfilter = translate_expr(scope, call->aggfilter);
	bare->aggdirectargs = direct;
	scope->grouping->is_in_aggregate = false;
	return define_aggregate(scope, bare);
}

/* Where a constant key is written again, PostgreSQL takes it for the constant and never nulls it.
 */
static bool
is_key(const GroupingKey *key, const Node *node)
{
	const Var *written = (Var *) key->written;
	const Var *var = (Var *) node;

	if (key->is_constant)
		return false;
	if (IsA(written, Var) && written->varlevelsup == 0)
		return IsA(var, Var) && var->varno == written->varno && var->varattno == written->varattno;
	return equal(node, written);
}

static Expr *
key_value(const GroupingSets *grouping, const Node *node)
{
	ListCell *cell;

	foreach(cell, grouping != NULL && !grouping->is_in_aggregate ? grouping->keys : NIL)
	{
		budget_step();
		if (is_key(lfirst(cell), node))
			return ((GroupingKey *) lfirst(cell))->value;
	}
	return NULL;
}

Expr *
translate_grouped(Scope *scope, Node *node)
{
	if (IsA(node, GroupingFunc))
		return translate_grouping_call(
			scope_above(scope, ((GroupingFunc *) node)->agglevelsup)->grouping,
			(GroupingFunc *) node);
	if (IsA(node, Var))
		return key_value(scope_above(scope, ((Var *) node)->varlevelsup)->grouping, node);
	if (IsA(node, Aggref) && scope->grouping != NULL && ((Aggref *) node)->agglevelsup == 0)
		return translate_aggregate(scope, (Aggref *) node);
	return key_value(scope->grouping, node);
}

/* A union passes no column on, so those that the calls read become columns of its own. */
static Node *
through_expansion(Node *node, void *expansion)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, through_expansion, expansion);
	return (Node *) logical_define(expansion, (Expr *) node,
								   column_at(((Var *) node)->varattno)->name);
}

static void
add_padding_rows(const GroupingSets *grouping, Logical *aggregate)
{
	Logical *both = grouping->expansion;
	Logical *padding = logical_make(LOGICAL_JOIN, NULL);
	Node *yes = makeBoolConst(true, false);
	Var *is_real = expansion_define(both, (Expr *) yes, yes, "is_real");
	List *nulls = list_make1(add_numbers(padding, grouping->empty_sets));
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		Aggref *call = lfirst(cell) = memcpy(palloc(sizeof(Aggref)), lfirst(cell), sizeof(Aggref));

		call->args = (List *) through_expansion((Node *) call->args, both);
		call->aggfilter = (Expr *) make_and_qual((Node *) is_real,
												 through_expansion((Node *) call->aggfilter, both));
	}
	for_each_from(cell, both->columns, 1)
		nulls = lappend(nulls, null_like((Node *) column_at(lfirst_int(cell))->var));
	both->kind = LOGICAL_UNION;
	both->inputs = lappend(both->inputs, padding);
	both->exprs = list_make2(both->exprs, nulls);
}

static bool
can_group_first(const GroupingSets *grouping, const Logical *aggregate)
{
	ListCell *cell;

	foreach(cell, aggregate->exprs)
	{
		if (!aggregate_can_split(lfirst(cell)))
			return false;
	}
	return grouping->has_full_set && grouping->keys != NIL && !aggregate->by_primary_key;
}

/* Returns a projection of "above" that defines the columns which that did. */
static Logical *
split_calls(Logical *below, Logical *above)
{
	Logical *results = logical_make(LOGICAL_PROJECT, above);
	List *calls = above->exprs;
	ListCell *cell;

	results->columns = above->columns;
	above->columns = above->exprs = NIL;
	foreach(cell, calls)
		results->exprs =
			lappend(results->exprs, aggregate_split(lfirst(cell), below, above, false));
	return results;
}

Logical *
grouping_sets_end(Scope *scope)
{
	const GroupingSets *grouping = scope->grouping;
	Logical *aggregate = scope->aggregate;
	Logical *rows = scope->join;
	Logical *result = aggregate;

	if (can_group_first(grouping, aggregate))
	{
		rows = logical_make(LOGICAL_AGGREGATE, rows);
		rows->keys = grouping->values;
		rows->clauses = list_copy(aggregate->clauses);
		result = split_calls(rows, aggregate);
	}
	grouping->repetition->items =
		lcons(join_item_make(JOIN_INNER, rows, NIL), grouping->repetition->items);
	if (grouping->empty_sets != NIL)
		add_padding_rows(grouping, aggregate);
	aggregate->inputs = list_make1(grouping->expansion);
	aggregate->keys = lappend(aggregate->keys, grouping->number);
	aggregate->clauses = lappend(
		aggregate->clauses, make_sort_group_clause(0, INT8_EQUAL, Int8LessOperator, false, true));
	return result;
}
