/*
 * fallback.h
 *	  The stock plan of a matched statement, made only when it is needed.
 */
#ifndef WEIR_FALLBACK_H
#define WEIR_FALLBACK_H

#include "nodes/params.h"

#include "scan/statements/call.h"

/* The plan stays valid as long as the current memory context. */
extern PlannedStmt *fallback_plan(Call *call, const char *text, ParamListInfo parameters,
								  bool scrollable);

#endif
