/*
 * plan_semi_join.c
 *	  Reduces the right side of a semi or anti join to the few rows of each key
 *	  that decide it.
 *
 * Each change of a join's right side reads its key's left rows.  If the join only
 * asks whether there is a partner, most of those changes alter nothing, and a key
 * with many rows would cost their square.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "continuous/joins/join_sides.h"
#include "plan/algebra/conditions.h"

/* A comparison of a value of each side, in an order that both can be sorted by */
typedef struct Inequality
{
	Expr *operands[2];
	Oid family;
	Oid type;
	int strategy; /* of the left operand to the right one; BTEqualStrategyNumber means <> */
} Inequality;

/* The type that holds the values of both exactly, or InvalidOid */
static Oid
common_type(Oid a, Oid b)
{
	if (a == b)
		return a;
	if (is_integer_type(a) && is_integer_type(b))
		return INT8OID;
	return (a == FLOAT4OID || a == FLOAT8OID) && (b == FLOAT4OID || b == FLOAT8OID) ? FLOAT8OID :
																					  InvalidOid;
}

static Expr *
widened(Expr *operand, Oid type)
{
	return (Expr *) coerce_to_target_type(NULL, (Node *) operand, exprType((Node *) operand), type,
										  -1, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
}

static const BtreeMeaning *
first_meaning(Oid opno)
{
	List *meanings = OidIsValid(opno) ? btree_meanings(opno) : NIL;

	return meanings ? linitial(meanings) : NULL;
}

static bool
as_inequality(const JoinSides *joining, Expr *qual, Inequality *result)
{
	const BtreeMeaning *meaning;
	Comparison comparison;
	bool is_negated;

	if (!as_comparison(qual, joining->columns[LEFT], &comparison) || comparison.is_list ||
		side_of(joining->columns, comparison.value) != RIGHT || !op_strict(comparison.opno) ||
		(!OidIsValid(comparison.collation) &&
		 type_is_collatable(exprType((Node *) comparison.value))))
		return false;

	/* The operands will be computed for rows whose key has no partner too. */
	if (expr_may_fail(comparison.value, joining->columns[RIGHT]) ||
		(joining->plan.flow.shapes[LEFT].keys != NIL &&
		 expr_may_fail(comparison.stored, joining->columns[LEFT])))
		return false;
	is_negated = first_meaning(comparison.opno) == NULL;
	meaning = first_meaning(is_negated ? get_negator(comparison.opno) : comparison.opno);
	if (meaning == NULL || is_negated != (meaning->strategy == BTEqualStrategyNumber))
		return false;
	*result = (Inequality){{comparison.stored, comparison.value},
						   meaning->family,
						   common_type(meaning->lefttype, meaning->righttype),
						   meaning->strategy};
	for (int strategy = BTLessStrategyNumber; strategy <= BTGreaterStrategyNumber; strategy++)
	{
		if (!OidIsValid(get_opfamily_member(result->family, result->type, result->type, strategy)))
			return false;
	}
	for (int side = LEFT; side <= RIGHT; side++)
		result->operands[side] = meaning->lefttype != meaning->righttype ?
									 widened(result->operands[side], result->type) :
									 with_collation(result->operands[side], comparison.collation);
	return true;
}

static SortGroupClause *
sort_clause(const Inequality *inequality, bool ascends)
{
	Oid type = inequality->type;
	Oid eqop = get_opfamily_member(inequality->family, type, type, BTEqualStrategyNumber);

	return make_sort_group_clause(
		0, eqop,
		get_opfamily_member(inequality->family, type, type,
							ascends ? BTLessStrategyNumber : BTGreaterStrategyNumber),
		false, op_hashjoinable(eqop, exprType((Node *) inequality->operands[RIGHT])));
}

/*
 * The join's keys, for an operator below its right side.  That needs a key until the right side
 * itself can change it no more.
 */
static Shape
right_keys(const JoinSides *joining)
{
	const Shape *joined = &joining->plan.flow.shapes[RIGHT];
	Shape shape = {.keys = list_copy(joined->keys), .specs = list_copy(joined->specs)};
	const Clock *clock = joining->key_clock;

	if (clock != NULL)
		shape_set_clock(joining->sides[RIGHT], &shape, clock->expr, clock, clock->lag);
	return shape;
}

/* A group without keys would give a row for no rows. */
static void
keep_distinct(Stage *stage, Shape shape)
{
	GroupPlan *group;

	if (shape.keys == NIL)
		shape_add_key(stage, &shape, (Expr *) makeBoolConst(true, false), default_clause(BOOLOID),
					  NULL);
	group = stage_add(stage, sizeof(GroupPlan), "Group", PHYSICAL_GROUP);
	group->flow.shapes[0] = shape;
	group->only_adds = stage->only_adds;
}

static void
keep_first(Stage *stage, Shape shape, Expr *key, SortGroupClause *clause, int64 limit)
{
	TopPlan *top;

	shape_add_order(stage, &shape, key, clause);
	top = stage_add(stage, sizeof(TopPlan), "Top", PHYSICAL_TOP);
	top->flow.shapes[0] = shape;
	top->limit = limit;
	top->only_adds = stage->only_adds;
}

/*
 * The right side is left with the row that matches most.  If its rows only come, that is replaced
 * only by a better one, which comes first: so a semi join's rows still only come.
 */
static void
join_by_threshold(JoinSides *joining, const Inequality *inequality)
{
	Shape *shapes = joining->plan.flow.shapes;
	bool left_is_less = inequality->strategy < BTEqualStrategyNumber;

	bound_left_by(joining, linitial(joining->plan.quals));
	for (int side = LEFT; side <= RIGHT; side++)
		shape_add_order(joining->sides[side], &shapes[side], inequality->operands[side],
						sort_clause(inequality, left_is_less == (side == LEFT)));
	keep_first(joining->sides[RIGHT], right_keys(joining), linitial(shapes[RIGHT].order),
			   linitial(shapes[RIGHT].clauses), 1);
	joining->plan.is_strict = inequality->strategy == BTLessStrategyNumber ||
							  inequality->strategy == BTGreaterStrategyNumber;
	joining->plan.flow.physical.kind = PHYSICAL_THRESHOLD_JOIN;
	joining->plan.quals = NIL;
}

/*
 * Of any two values, one differs from the left row's.  The least are kept, as values tend to grow.
 * A new one comes before the one that it displaces goes, so no left row loses its partners
 * meanwhile.
 */
static bool
keep_two_values(JoinSides *joining, const Inequality *inequality)
{
	Stage *right = joining->sides[RIGHT];
	SortGroupClause *clause = sort_clause(inequality, true);
	Shape values;
	KeySpec spec;

	if (!key_spec_for_group(&spec, (Node *) inequality->operands[RIGHT], clause))
		return false;
	values = right_keys(joining);
	shape_add_key(right, &values, inequality->operands[RIGHT], clause, NULL);
	keep_distinct(right, values);
	keep_first(right, right_keys(joining), llast(values.keys), clause, 2);
	joining->plan.quals = list_make1(make_comparison(
		get_negator(clause->eqop), inequality->operands[LEFT], llast(values.keys), spec.collation));
	return true;
}

bool
reduce_semi_join(JoinSides *joining)
{
	List *quals = joining->plan.quals;
	Inequality inequality;

	if (!expr_reads(quals, joining->columns[RIGHT]))
		keep_distinct(joining->sides[RIGHT], right_keys(joining));
	else if (list_length(quals) > 1 || !as_inequality(joining, linitial(quals), &inequality))
		return false;
	else if (inequality.strategy == BTEqualStrategyNumber)
		return keep_two_values(joining, &inequality);
	else
		join_by_threshold(joining, &inequality);
	return true;
}
