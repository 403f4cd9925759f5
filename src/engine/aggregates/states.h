/*
 * states.h
 *	  What a kind of aggregate state provides.  Each kind is a file of this folder.
 *
 * To add one:
 *
 * 1. Write its file, and give aggregator.c its constructor.
 * 2. In plan/algebra/aggregates.c, name it in StateKind, and choose it in adding_kind() or
 *    retracting_kind().  Say there how it is saved: aggregate_saved_type(),
 *    aggregate_saves_result() and aggregate_saves_inputs().  If it retracts, and its result can
 *    depend on the order of the rows, also change aggregate_is_repeatable().
 * 3. Continuous queries log what it saves, so that form must stay readable, and a query that exists
 *    must keep the kind that it has.  So choose_state() in continuous/planning/plan_group.c may
 *    take the new kind only from a new QUERY_FORMAT on.  It must not take one that can become
 *inexact.
 *
 * That serves a built-in aggregate everywhere.  Statements and scans leave all others to
 *PostgreSQL. For one of weir's own, which has no fixed OID, also admit it by name in
 *plan/algebra/safety.c, plan/lowering/lower.c and scan/analytics/aggregate_node.c.
 */
#ifndef WEIR_STATES_H
#define WEIR_STATES_H

#include "lib/stringinfo.h"

#include "engine/expressions/eval_decimal.h"
#include "engine/operators/op.h"
#include "plan/algebra/aggregates.h"

typedef struct States States;

/* A state as a value of aggregate_saved_type().  Some kinds also need their count of inputs. */
typedef struct SavedState
{
	NullableDatum value;
	int64 inputs;
} SavedState;

/* Shared memory for the pieces of states that are too large to copy at each change */
typedef struct StateSpace
{
	Region *region;
	Size used;
	Size limit; /* past it, too much may be garbage; 0 for none */
} StateSpace;

/* A batch of a call's arguments, followed by any columns that only its ORDER BY reads */
typedef struct Arguments
{
	Vector **vectors;

	/* If set, this has the only argument as scaled integers.  Run "evaluator" to fill its vector.
	 */
	const Decimal *decimal;
	Evaluator *evaluator;
} Arguments;

typedef void (*RowsMethod)(States *states, const Arguments *arguments, const Code *groups,
						   Selection rows);

/* A group's index is its number less one. */
typedef struct StateMethods
{
	Size size; /* of a group's state, which is empty while it is all zeros */

	RowsMethod add;
	SavedState (*save)(States *states, uint32 index);
	void (*load)(States *states, uint32 index, SavedState saved);
	NullableDatum (*finish)(States *states, uint32 index);

	/* The rest may be NULL. */
	void (*reset)(States *states); /* called when the context has just been emptied */
	RowsMethod retract;
	RowsMethod combine;								/* adds partial results, if "add" cannot */
	bool (*is_exact)(States *states, uint32 index); /* if retraction can make it false */

	/* PostgreSQL's own partial state, serialised if it is internal, if that is not what is saved */
	NullableDatum (*export)(States *states, uint32 index);
} StateMethods;

/* Each kind's own struct begins with this. */
struct States
{
	const StateMethods *methods;
	MemoryContext context;
	void *each; /* the groups' states */
	uint32 capacity;
	StateSpace *space; /* set by aggregator_write(); "save" clears it if there is no room */
};

/* What a constructor is told */
typedef struct StateSetup
{
	Aggref *call;
	StatePlan plan;
	MemoryContext context;
	Vector **vectors; /* like those that Arguments will have */
	int nargs;
	int nvectors;
} StateSetup;

extern States *count_states(const StateSetup *setup);
extern States *word_extreme_states(const StateSetup *setup);
extern States *top_value_states(const StateSetup *setup);
extern States *exact_sum_states(const StateSetup *setup);
extern States *float_sum_states(const StateSetup *setup);
extern States *exact_float_states(const StateSetup *setup);
extern States *function_states(const StateSetup *setup);

/* These two stand in front of another kind, and decide which rows reach it, and when. */
extern States *sorted_states(const StateSetup *setup, States *inner);
extern States *distinct_states(const StateSetup *setup, States *inner, ValueType saved_type);

/* "size" is that of the kind's own struct, which is zeroed. */
extern void *states_make(Size size, const StateMethods *methods, const StateSetup *setup);
extern void states_reset(States *states);
extern void states_grow(States *states, uint32 ngroups);
extern void saved_state_write(StringInfo bytes, SavedState saved, ValueType type);
extern SavedState saved_state_read(char **cursor);

/* For a kind whose saved value is a bytea of its own making */
extern void saved_bytes_begin(StringInfo bytes);
extern SavedState saved_bytes_end(StringInfo bytes);

/* The elements of a saved array that must have so many of eight bytes each */
extern const void *saved_array(SavedState saved, int count);
extern void report_damaged_state(void) __attribute__((noreturn));
extern void report_missing_input(void) __attribute__((noreturn));

static inline uint32
group_index(const Code *groups, int row)
{
	return groups ? groups[row] - 1 : 0;
}

#endif
