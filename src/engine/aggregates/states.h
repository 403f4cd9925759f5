/*
 * states.h
 *	  What a kind of aggregate state provides.  Each kind is a file of this folder.
 *
 * To add one, name it in StateKind, choose it in aggregate_state_plan(), and give
 * aggregator.c its constructor.  Statements, scans and continuous queries then use
 * it.  What it saves goes into state logs, so that form must stay readable.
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

	/* If not NULL, it has the only argument, whose vector is filled only by evaluating this. */
	const Decimal *decimal;
	Evaluator *evaluator;
} Arguments;

typedef void (*RowsMethod)(States *states, const Arguments *arguments, const Code *groups,
						   Selection rows);

/* A group's index is its number less one.  A method that is marked "optional" may be NULL. */
typedef struct StateMethods
{
	Size size; /* of a group's state, which is empty while it is all zeros */

	void (*reset)(States *states); /* optional; the context has just been emptied */
	RowsMethod add;
	RowsMethod retract;								/* optional */
	RowsMethod combine;								/* takes partial results; optional, as "add" */
	bool (*is_exact)(States *states, uint32 index); /* optional, as always true */
	SavedState (*save)(States *states, uint32 index);
	void (*load)(States *states, uint32 index, SavedState saved);
	NullableDatum (*finish)(States *states, uint32 index);
	NullableDatum (*export)(States *states, uint32 index); /* optional, as the saved value */
} StateMethods;

/* Each kind's own struct begins with this. */
struct States
{
	const StateMethods *methods;
	MemoryContext context;
	void *each; /* the groups' states */
	uint32 capacity;
	StateSpace *space; /* while it is being written, unless that has been found to lack room */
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
