/*
 * call.h
 *	  What a plan keeps of a statement that matched a declaration.
 *
 * A Call is a node, so that plans that hold one can be copied and cached.  It
 * names the statement by number and serial, never by an address in the arena.
 */
#ifndef WEIR_CALL_H
#define WEIR_CALL_H

#include "nodes/extensible.h"

#include "shmem/statements.h"

typedef struct Call
{
	ExtensibleNode node;
	StatementRef statement;
	List *arguments; /* see pattern_match() */
	List *types;	 /* of the plan's parameters */
	List *functions; /* that the caller must be allowed to execute */

	/* For planning the fallback */
	Query *query;
	int cursor_options;
	bool is_generic;

	/* Made at the first execution, in the node's own memory context; a copy starts without */
	struct Arguments *compiled_arguments;
	struct Fallback *fallback;
	uint64 checked_generation; /* of code, when "functions" were last checked */
	Oid checked_role;

	/* Handed from ExecutorStart to the scan node */
	struct Admission *admission;
} Call;

extern void call_register(void);
extern Call *call_make(void);

#endif
