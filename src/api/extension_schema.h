/*
 * extension_schema.h
 *	  Makes the schema weir come and go with the extension.
 */
#ifndef WEIR_EXTENSION_SCHEMA_H
#define WEIR_EXTENSION_SCHEMA_H

#include "nodes/plannodes.h"

/* Returns the command to run in its place. */
extern PlannedStmt *extension_schema_before(PlannedStmt *planned);

/* Only if the extension was installed before the command */
extern void extension_schema_after(const Node *command);

#endif
