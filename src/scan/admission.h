/*
 * admission.h
 *	  Decides, at each execution, whether memory can answer this caller.
 */
#ifndef WEIR_ADMISSION_H
#define WEIR_ADMISSION_H

#include "engine/version.h"
#include "scan/call.h"

typedef struct Admission
{
	MemoryContext context; /* holds this and the pin */
	FallbackReason refusal;
	const StatementVersion *version;
	NullableDatum values[FLEXIBLE_ARRAY_MEMBER]; /* for the caller to fill */
} Admission;

/* The new context is a child of the current one. */
extern Admission *admit(Call *call, Snapshot snapshot);

/* Counts a fallback, or raises the error that weir.require asks for */
extern void note_fallback(const Call *call, FallbackReason reason);

/* Does weir.require apply to this query? */
extern bool memory_is_required(const EState *executor);

/* For a started query that matches no declaration: then only WeirScan may read its weir tables. */
extern void require_block_scans(const QueryDesc *query);

#endif
