/*
 * accumulator.h
 *	  The inside of an aggregator, for aggregator.c and retraction.c.
 */
#ifndef WEIR_ACCUMULATOR_H
#define WEIR_ACCUMULATOR_H

#include "engine/aggregator.h"
#include "engine/sorter.h"
#include "plan/aggregates.h"

typedef enum Method
{
	METHOD_COUNT,
	METHOD_SUM,
	METHOD_MIN,
	METHOD_MAX,
	METHOD_FUNCTIONS
} Method;

typedef struct Accumulator
{
	Datum value;
	bool is_null;
	bool is_unset; /* a strict function takes its first input as the state */
} Accumulator;

/* What retraction must know of a group, beside its accumulator */
typedef struct Census
{
	int64 inputs;	 /* that are not null */
	int64 witnesses; /* at least so many of them are the extreme; at 0, that is only a bound */
	bool lost;		 /* the inverse function has given up */
} Census;

struct Aggregator
{
	Method method;
	MemoryContext context;
	Evaluator *filter;
	int nargs;	 /* of the transition function, the state aside */
	int ninputs; /* those, and what ORDER BY adds */
	Evaluator **inputs;
	Vector **vectors; /* the inputs' results, then the groups */

	/* The rows of the batch that pass the filter, and its buffer for them */
	Selection selected;
	RowIndex *passed;

	Portion *leftovers; /* its context serves a transition function that has filled the caller's */

	Accumulator initial;
	Accumulator *states;
	uint32 ngroups;
	uint32 capacity;

	ValueType state_type;
	FunctionCallInfo transition;
	FunctionCallInfo final; /* NULL if the state is the result */

	/* With DISTINCT or ORDER BY, the inputs wait here until all have come. */
	Sorter sorter;
	bool distinct;
	RowBuffer waiting;
	Vector **sorted; /* a batch of them on its way out */

	Retraction retraction; /* none unless it was made to retract */
	Census *censuses;
	FunctionCallInfo inverse;
	FunctionCallInfo serialize; /* NULL unless the state's type is internal */
	FunctionCallInfo deserialize;
	FunctionCallInfo combine;
};

/* Calls the transition function, or its inverse, with a row of the inputs */
extern void accumulator_advance(const Aggregator *aggregator, Accumulator *state,
								FunctionCallInfo call, int row);
extern void accumulator_start(const Aggregator *aggregator, Accumulator *state);

#endif
