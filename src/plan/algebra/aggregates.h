/*
 * aggregates.h
 *	  Chooses how an aggregate call keeps its state, and says what that allows.
 */
#ifndef WEIR_AGGREGATES_H
#define WEIR_AGGREGATES_H

#include "catalog/pg_aggregate.h"
#include "nodes/primnodes.h"

/* How a call keeps each group's state.  engine/aggregates has a file for each kind. */
typedef enum StateKind
{
	STATE_NONE, /* there is no state that would do */
	STATE_COUNT,
	STATE_WORD_EXTREME,		/* min and max of types that sort as integers */
	STATE_TOP_VALUES,		/* min, max and their kin, when rows can go */
	STATE_INTEGER_SUM,		/* sum and avg of smallint and integer */
	STATE_DECIMAL_SUM,		/* of bigint and numeric */
	STATE_FLOAT_SUM,		/* sum, avg and variance of doubles */
	STATE_EXACT_FLOAT,		/* sum and avg of floats, when rows can go */
	STATE_FUNCTIONS,		/* the aggregate's own */
	STATE_MOVING_FUNCTIONS, /* its moving-aggregate functions, which have an inverse */
	STATE_SERIALIZED		/* an extension's own, whose internal state it can serialise */
} StateKind;

typedef struct StatePlan
{
	StateKind kind;
	bool retracts;
} StatePlan;

/* The fastest state for a call, or the best of those from which rows can be retracted */
extern StatePlan aggregate_state_plan(const Aggref *call, bool retracts);

/* The type of the value that a state is saved as, or InvalidOid if it cannot be */
extern Oid aggregate_saved_type(Aggref *call, StatePlan plan);

/* Is the saved value the result itself?  Must the count of inputs be saved with it? */
extern bool aggregate_saves_result(const Aggref *call, StatePlan plan);
extern bool aggregate_saves_inputs(StatePlan plan);

/* Might its state become null for good, which must be told apart from having had no input? */
extern bool aggregate_can_turn_null(const Aggref *call);

extern FormData_pg_aggregate aggregate_form(const Aggref *call);
extern Oid aggregate_transition_type(Aggref *call, bool moving);

/* Has it a state of type internal that its own functions can serialise and combine? */
extern bool aggregate_can_serialize(const Aggref *call);

extern Aggref *aggregate_make(Oid function, Oid type, List *arguments);

/* Does it give 0 for no rows, and not null? */
extern bool aggregate_is_count(const Aggref *call);

/* Do the same rows give the same bytes, in whatever order they come? */
extern bool aggregate_is_repeatable(const Aggref *call);

/* For min, max and their kin: the order in which the result is the first input */
extern Oid aggregate_sort_operator(const Aggref *call);

/* Can it be computed as partial aggregates?  The second makes the call that combines them. */
extern bool aggregate_can_combine(const Aggref *call);
extern Aggref *aggregate_combining(const Aggref *call, Var *partial);

#endif
