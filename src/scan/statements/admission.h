/*
 * admission.h
 *	  Decides, at each execution, whether memory can answer this caller.
 */
#ifndef WEIR_ADMISSION_H
#define WEIR_ADMISSION_H

#include "engine/synopses/version.h"
#include "scan/statements/call.h"

typedef struct Admission
{
	MemoryContext context; /* holds this and the pin */
	FallbackReason refusal;
	const StatementVersion *version;
	NullableDatum values[FLEXIBLE_ARRAY_MEMBER]; /* for the caller to fill */
} Admission;

/* The new context is a child of the current one. */
extern Admission *admit(Call *call, Snapshot snapshot);

/*
 * The same in two steps.  Other extensions must see a statement start before they are told of the
 * functions that it calls.
 */
extern Admission *admit_before_start(Call *call, Snapshot snapshot);
extern void report_functions(const Call *call);

/* Counts a fallback, or raises the error that weir.require asks for */
extern void note_fallback(const Call *call, FallbackReason reason);

/* Does weir.require apply to this query? */
extern bool memory_is_required(const EState *executor);

/* For a started query that matches no declaration: then only WeirScan may read its weir tables. */
extern void require_block_scans(const QueryDesc *query);

#endif
