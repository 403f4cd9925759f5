/*
 * call.c
 *	  Node support for Call.
 */
#include "postgres.h"

#include "nodes/readfuncs.h"

#include "scan/statements/call.h"

#define CALL_NODE_NAME "WeirCall"

static List *
call_fields(const Call *call)
{
	List *numbers =
		list_make5_int(call->statement.number, (int) (call->statement.serial >> 32),
					   (int) call->statement.serial, call->cursor_options, call->is_generic);

	return list_make5(numbers, call->arguments, call->types, call->functions, call->query);
}

static void
set_fields(Call *call, List *fields)
{
	List *numbers = linitial(fields);

	call->statement.number = list_nth_int(numbers, 0);
	call->statement.serial =
		(uint64) list_nth_int(numbers, 1) << 32 | (uint32) list_nth_int(numbers, 2);
	call->cursor_options = list_nth_int(numbers, 3);
	call->is_generic = list_nth_int(numbers, 4) != 0;
	call->arguments = list_nth(fields, 1);
	call->types = list_nth(fields, 2);
	call->functions = list_nth(fields, 3);
	call->query = list_nth(fields, 4);
}

static void
copy_call(ExtensibleNode *target, const ExtensibleNode *source)
{
	set_fields((Call *) target, copyObject(call_fields((const Call *) source)));
}

static bool
calls_equal(const ExtensibleNode *a, const ExtensibleNode *b)
{
	return equal(call_fields((const Call *) a), call_fields((const Call *) b));
}

static void
write_call(StringInfo text, const ExtensibleNode *call)
{
	appendStringInfoChar(text, ' ');
	outNode(text, call_fields((const Call *) call));
}

static void
read_call(ExtensibleNode *call)
{
	set_fields((Call *) call, nodeRead(NULL, 0));
}

void
call_register(void)
{
	static const ExtensibleNodeMethods methods = {CALL_NODE_NAME, sizeof(Call), copy_call,
												  calls_equal,	  write_call,	read_call};

	RegisterExtensibleNodeMethods(&methods);
}

Call *
call_make(void)
{
	Call *call = (Call *) newNode(sizeof(Call), T_ExtensibleNode);

	call->node.extnodename = CALL_NODE_NAME;
	return call;
}
