/*
 * copy.h
 *	  COPY FROM into a stream, parsed straight into columns.
 *
 * The rows, errors, checks of privilege and progress reports are those of
 * stock COPY.  load.c says how, and handover.c what is left to stock COPY.
 */
#ifndef WEIR_COPY_H
#define WEIR_COPY_H

#include "tcop/utility.h"

/*
 * Runs the utility command if it is such a COPY.  Returns false if the caller
 * should pass it on, having at most locked the stream as stock COPY will.
 *
 * "has_next_hook" says that another library is waiting to see the command.
 */
extern bool copy_into_stream(const PlannedStmt *planned, const char *text, bool has_next_hook,
							 QueryEnvironment *environment, QueryCompletion *completion);

#endif
