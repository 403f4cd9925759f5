/*
 * request.h
 *	  What a runner asks of its assistants.
 */
#ifndef WEIR_REQUEST_H
#define WEIR_REQUEST_H

#include "datatype/timestamp.h"

typedef enum RequestKind
{
	REQUEST_STEP,  /* loading the share first, if it is not held */
	REQUEST_FORGET /* has no reply */
} RequestKind;

/* For a step, a StepInput follows for each input. */
typedef struct CrewRequest
{
	RequestKind kind;
	Oid anchor;
	int nshares;
	uint32 shuffle;
	int64 memory_allowed;
	bool sends_blocks; /* of the result, and not rows for the runner's operators */
	TimestampTz horizon;
	TimestampTz past_horizon;
} CrewRequest;

typedef struct StepInput
{
	int64 from;
	int64 to;
	int64 first_offset;
	int64 erased;
	int64 nrejected;
	int64 rejected[FLEXIBLE_ARRAY_MEMBER];
} StepInput;

#endif
