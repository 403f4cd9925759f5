/*
 * handover.h
 *	  What a COPY into a stream leaves to stock COPY as a whole.
 */
#ifndef WEIR_HANDOVER_H
#define WEIR_HANDOVER_H

#include "nodes/parsenodes.h"
#include "utils/rel.h"

/* Why stock COPY must run the command, as a phrase for a message; NULL if load_stream() can. */
extern const char *handover_reason(const CopyStmt *command, Relation rel);

#endif
