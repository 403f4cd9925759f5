/*
 * plan_expr.c
 *	  Puts expressions in a stage's terms.
 *
 * A fixed window becomes weir.window_from(start, size), so that keys and clocks
 * can be its start, which is a word.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_func.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/dependencies.h"
#include "continuous/planning/stage.h"
#include "continuous/time/current_time.h"
#include "plan/algebra/make_expr.h"

bool
is_weir_function(Oid function, const char *name)
{
	return function >= FirstNormalObjectId &&
		   get_func_namespace(function) == get_namespace_oid("weir", true) &&
		   strcmp(get_func_name(function), name) == 0;
}

bool
reads_clock(const void *expr, bool or_watermark)
{
	return (expr_variability(expr) &
			(VARIES_WITH_CLOCK | (or_watermark ? VARIES_WITH_WATERMARK : 0))) != 0;
}

/* This decides which stores a plan has, so it must stay as it is for the logs that exist. */
bool
is_timeless(const void *expr)
{
	return (expr_variability(expr) & (VARIES_WITH_CLOCK | VARIES_WITH_WATERMARK | VARIES_FREELY)) ==
		   0;
}

void
require_constant(const void *expr, int allowed, bool is_computed_once)
{
	const QueryOptions *options = planner_state->options;
	int forbidden = ~(VARIES_WITH_SETTINGS | allowed);
	const char *part = expr_varying_part(expr, forbidden);

	if (part == NULL)
		return;
	planner_state->result->depends_on_processing_time = true;
	if (options->format == QUERY_FORMAT_0_1)
		return;
	if (!is_computed_once || (expr_variability(expr) & VARIES_UNKNOWN))
		refuse_with_hint(
			psprintf("%s, whose value can change, where rows must be computed again", part),
			HINT_MARK_IMMUTABLE);
	if (!options->uses_processing_time)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot maintain a continuous query with %s, whose value can change", part),
			errdetail(
				"Each row is computed once, so the result would come to differ from its SELECT."),
			errhint(
				"Mark a function IMMUTABLE if it is, or pass it now() as an argument. To keep the value that each row had when it was processed, set weir.processing_time."));
}

static NullableDatum
constant_value(const Node *constant)
{
	return (NullableDatum){((const Const *) constant)->constvalue,
						   ((const Const *) constant)->constisnull};
}

WindowSpec *
call_windows(const FuncExpr *call, bool hops)
{
	WindowSpec *spec;

	if (!IsA(call, FuncExpr) || !is_weir_function(call->funcid, hops ? "hop" : "tumble"))
		return NULL;
	planner_state->result->has_windows = true;
	for (int i = 1; i < list_length(call->args); i++)
	{
		const Node *argument = list_nth(call->args, i);

		if (!IsA(argument, Const) || (i <= 1 + hops && constant_value(argument).isnull))
			return NULL;
	}
	spec = palloc(sizeof(WindowSpec));
	*spec = window_spec(constant_value(lsecond(call->args)).value,
						constant_value(list_nth(call->args, 1 + hops)).value,
						constant_value(list_nth(call->args, 2 + hops)),
						constant_value(list_nth(call->args, 3 + hops)));
	return spec;
}

Oid
weir_function(char *name, int nargs, const Oid *types)
{
	return LookupFuncName(list_make2(makeString("weir"), makeString(name)), nargs, types, false);
}

static Expr *
weir_call(char *name, Oid type, List *arguments)
{
	static const Oid types[] = {TIMESTAMPTZOID, INT8OID, INT8OID};
	Oid function = weir_function(name, list_length(arguments), types);

	return (Expr *) makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

Expr *
as_timestamptz(Expr *time)
{
	time = strip_relabel(time);
	if (exprType((Node *) time) == TIMESTAMPTZOID)
		return time;
	return (Expr *) makeRelabelType(time, TIMESTAMPTZOID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

Expr *
window_start_call(Expr *time, int64 size, int64 origin)
{
	return weir_call(
		"window_start", TIMESTAMPTZOID,
		list_make3(as_timestamptz(time), bigint_constant(size), bigint_constant(origin)));
}

Expr *
window_from(Expr *start, int64 size)
{
	return weir_call("window_from", TSTZRANGEOID, list_make2(start, bigint_constant(size)));
}

static Expr *
word_arithmetic(Oid function, Expr *left, Expr *right)
{
	return (Expr *) makeFuncExpr(function, INT8OID, list_make2(left, right), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Expr *
as_bigint(Expr *time)
{
	return (Expr *) makeRelabelType(time, INT8OID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

Expr *
window_around(Expr *first, Expr *last, int64 gap)
{
	Expr *length = word_arithmetic(F_INT8MI, as_bigint(last), as_bigint(first));

	return weir_call("window_from", TSTZRANGEOID,
					 list_make2(first, word_arithmetic(F_INT8PL, length, bigint_constant(gap))));
}

Expr *
window_start_of(Expr *expr, int64 *size)
{
	const FuncExpr *call = (FuncExpr *) expr;

	if (!IsA(expr, FuncExpr) || !is_weir_function(call->funcid, "window_from") ||
		!IsA(lsecond(call->args), Const))
		return NULL;
	*size = DatumGetInt64(constant_value(lsecond(call->args)).value);
	return linitial(call->args);
}

static Node *
substituted(const Stage *stage, Node *node)
{
	ListCell *cell;

	foreach(cell, stage->patterns)
	{
		if (equal(lfirst(cell), node))
			return list_nth(stage->replacements, foreach_current_index(cell));
	}
	return node;
}

static Node *
normalize(Node *node, void *stage)
{
	const FuncExpr *call;
	const WindowSpec *spec;
	Expr *start;
	int64 size;

	if (node == NULL)
		return NULL;
	node = expression_tree_mutator(node, normalize, stage);
	call = (FuncExpr *) node;
	if ((spec = call_windows(call, false)) != NULL && window_is_fixed(spec))
	{
		start = window_start_call(linitial(call->args), spec->size, spec->origin);
		node = (Node *) window_from((Expr *) substituted(stage, (Node *) start), spec->size);
	}
	else if (IsA(node, FuncExpr) && call->funcid == F_LOWER_ANYRANGE &&
			 (start = window_start_of(linitial(call->args), &size)) != NULL)
		node = (Node *) start;
	return substituted(stage, node);
}

typedef struct SubquerySearch
{
	Stage *stage;
	const Bitmapset *needed;
} SubquerySearch;

static bool
join_subqueries(Node *node, void *context)
{
	const SubquerySearch *search = context;

	if (node != NULL && IsA(node, Var) && column_at(((Var *) node)->varattno)->subquery != NULL &&
		substituted(search->stage, node) == node)
	{
		bool kept_keys = planner_state->keeps_keys;

		planner_state->keeps_keys = true;
		stage_join_subquery(search->stage, (Var *) node, search->needed);
		planner_state->keeps_keys = kept_keys;
	}
	return expression_tree_walker(node, join_subqueries, context);
}

void *
stage_expr(Stage *stage, const void *expr, const Bitmapset *needed)
{
	Node *folded;

	(void) join_subqueries((Node *) expr,
						   &(SubquerySearch){stage, bms_union(needed, expr_columns(expr))});
	folded = eval_const_expressions(NULL, (Node *) expr);
	fix_opfuncids(folded);
	return normalize(folded, stage);
}

void *
stage_repeatable(Stage *stage, const void *expr, const Bitmapset *needed)
{
	void *result = stage_expr(stage, expr, needed);

	result = stage_follow_time(stage, result, stage->only_adds, needed);
	if (!stage->only_adds && !is_timeless(result))
		refuse_with_hint("a function that is not IMMUTABLE on rows that can change",
						 HINT_MARK_IMMUTABLE);
	require_constant(result, 0, stage->only_adds);
	return result;
}

Var *
stage_column(Stage *stage, Expr *expr)
{
	Physical *top = stage->plan;

	if (IsA(expr, Var))
		return (Var *) expr;
	if (top->kind == PHYSICAL_PROJECT && equal(as_project(top)->exprs, list_make1(expr)))
		return column_at(linitial_int(top->columns))->var;
	stage->plan = physical_project(top, list_make1_int(column_like((Node *) expr, NULL)->varattno),
								   list_make1(expr));
	return column_at(linitial_int(stage->plan->columns))->var;
}

void
stage_substitute(Stage *stage, Expr *pattern, Expr *replacement)
{
	stage->patterns = lappend(stage->patterns, pattern);
	stage->replacements = lappend(stage->replacements, replacement);
}

SortGroupClause *
default_clause(Oid type)
{
	const TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_HASH_PROC);

	return make_sort_group_clause(0, entry->eq_opr, entry->lt_opr, false,
								  OidIsValid(entry->eq_opr) && OidIsValid(entry->hash_proc));
}

/* Under weir.on_late = 'skip' alone, grouping by the event time itself makes no row late. */
static bool
instants_are_windows(void)
{
	const QueryOptions *options = planner_state->options;

	return options->format > QUERY_FORMAT_0_1 && (options->updates_late || options->emits_final);
}

/* These have no hash function, but their equal values are identical. */
static bool
is_equal_by_bytes(const Expr *key, const SortGroupClause *clause)
{
	Oid type = getBaseType(exprType((const Node *) key));

	return (type == MONEYOID || type == BITOID || type == VARBITOID) &&
		   clause->eqop == default_clause(type)->eqop;
}

/* The first key that is a clock becomes the shape's.  All such are added to "clocks", as columns.
 */
void
shape_add_key(Stage *stage, Shape *shape, Expr *key, const SortGroupClause *clause, List **clocks)
{
	KeySpec *spec = palloc(sizeof(KeySpec));
	const Clock *clock;
	Var *column;
	int64 size;
	bool is_window = window_start_of(key, &size) != NULL || exprType((Node *) key) == TSTZRANGEOID;

	if (window_start_of(key, &size) != NULL)
	{
		key = window_start_of(key, &size);
		clause = default_clause(TIMESTAMPTZOID);
	}
	if (!key_spec_for_group(spec, (Node *) key, clause) &&
		!(is_equal_by_bytes(key, clause) &&
		  key_spec_for_group(spec, (Node *) key, identity_clause())))
		refuse_with_hint("grouping or partitioning by a type that cannot be hashed",
						 "Cast the key to text, or give its type a hash operator class.");
	clock = clock_on_any_scale(stage, key);
	column = stage_column(stage, key);
	shape->keys = lappend(shape->keys, column);
	shape->specs = lappend(shape->specs, spec);
	if (is_window || (clock != NULL && (!clock->is_raw || planner_state->options->emits_final)))
		planner_state->windows = bms_add_member(planner_state->windows, column->varattno);
	if (clocks == NULL)
		return;
	if ((Expr *) column != key && !IsA(key, Const))
		stage_substitute(stage, key, (Expr *) column);

	if (clock == NULL || (clock->is_raw && !instants_are_windows()))
		return;
	*clocks = lappend(*clocks, clock_make(clock, (Expr *) column, clock->lag));
	if (shape->clock == NULL)
		shape_set_clock(stage, shape, (Expr *) column, clock, clock->lag);
}

void
shape_add_order(Stage *stage, Shape *shape, Expr *key, SortGroupClause *clause)
{
	shape->order = lappend(shape->order, stage_column(stage, key));
	shape->clauses = lappend(shape->clauses, clause);
}

List *
columns_as_vars(const Bitmapset *columns)
{
	List *vars = NIL;

	for (int id = -1; (id = bms_next_member(columns, id)) >= 0;)
		vars = lappend(vars, column_at(id)->var);
	return vars;
}

Bitmapset *
stage_passed(Stage *stage, const Bitmapset *needed)
{
	List *exprs = list_make2(
		normalize((Node *) columns_as_vars(bms_intersect(needed, stage->defined)), stage),
		stage->replacements);
	ListCell *cell;

	foreach(cell, stage->clocks)
		exprs = lappend(exprs, ((Clock *) lfirst(cell))->expr);
	return bms_add_member(expr_columns(exprs), planner_state->result->sign);
}
