/*
 * serialize.c
 *	  Carries a program between processes, as nested Lists in nodeToString()
 *	  form.  The text lives only in shared memory, so it needs no version.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/lowering/layout.h"
#include "plan/lowering/program.h"

static const Field key_layout[] = {
	FIELD(FIELD_INT32, KeySpec, kind), FIELD(FIELD_INT32, KeySpec, type),
	FIELD(FIELD_INT32, KeySpec, eqop), FIELD(FIELD_INT32, KeySpec, collation), END_OF(KeySpec)};

static const Field domain_layout[] = {{FIELD_STRUCTS, offsetof(Domain, keys), key_layout},
									  END_OF(Domain)};

static const Field column_layout[] = {FIELD(FIELD_INT32, PlanColumn, kind),
									  FIELD(FIELD_INT32, PlanColumn, type),
									  FIELD(FIELD_INT32, PlanColumn, synopsis),
									  FIELD(FIELD_INT32, PlanColumn, stored),
									  FIELD(FIELD_INT32, PlanColumn, position),
									  FIELD(FIELD_INT32, PlanColumn, sublink),
									  FIELD(FIELD_STRUCT, PlanColumn, plan),
									  FIELD(FIELD_NODE, PlanColumn, output),
									  FIELD(FIELD_NODE, PlanColumn, argument_columns),
									  FIELD(FIELD_NODE, PlanColumn, arguments),
									  END_OF(PlanColumn)};

static const Field order_layout[] = {
	FIELD(FIELD_INT32, SynopsisOrder, column), FIELD(FIELD_INT32, SynopsisOrder, sortop),
	FIELD(FIELD_INT32, SynopsisOrder, collation), FIELD(FIELD_BOOL, SynopsisOrder, nulls_first),
	END_OF(SynopsisOrder)};

static const Field stored_layout[] = {
	FIELD(FIELD_INT32, SynopsisColumn, kind), FIELD(FIELD_INT32, SynopsisColumn, domain),
	FIELD(FIELD_INT32, SynopsisColumn, sortop), FIELD(FIELD_INT32, SynopsisColumn, collation),
	END_OF(SynopsisColumn)};

static const Field subprogram_layout[] = {
	FIELD(FIELD_STRUCT, Subprogram, root), FIELD(FIELD_NODE, Subprogram, outputs),
	FIELD(FIELD_NODE, Subprogram, scalars), END_OF(Subprogram)};

#define PROGRAM_FIELDS 8

static const Field program_layout[PROGRAM_FIELDS];

/* The first fields say what a synopsis holds, and the rest how it is kept current. */
#define SYNOPSIS_CONTENT_FIELDS 4

static const Field synopsis_layout[] = {
	FIELD(FIELD_INT32, SynopsisPlan, domain),
	{FIELD_STRUCTS, offsetof(SynopsisPlan, columns), stored_layout},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, order), order_layout},
	{FIELD_STRUCT, offsetof(SynopsisPlan, source), program_layout},
	FIELD(FIELD_INT32, SynopsisPlan, upkeep),
	{FIELD_STRUCTS, offsetof(SynopsisPlan, finders), subprogram_layout},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, part_keys), key_layout},
	FIELD(FIELD_NODE, SynopsisPlan, markers),
	{FIELD_STRUCTS, offsetof(SynopsisPlan, delta_queries), subprogram_layout},
	FIELD(FIELD_NODE, SynopsisPlan, without_delta),
	{FIELD_STRUCT, offsetof(SynopsisPlan, refill), subprogram_layout},
	END_OF(SynopsisPlan)};

static const Field program_layout[PROGRAM_FIELDS] = {
	FIELD(FIELD_STRUCT, Program, root),
	FIELD(FIELD_NODE, Program, outputs),
	{FIELD_STRUCTS, offsetof(Program, columns), column_layout},
	{FIELD_STRUCTS, offsetof(Program, synopses), synopsis_layout},
	{FIELD_STRUCTS, offsetof(Program, domains), domain_layout},
	FIELD(FIELD_INT32, Program, nparameters),
	FIELD(FIELD_INT32, Program, nown_columns),
	END_OF(Program)};

static List *
pack(const void *object, const Field *layout)
{
	List *packed = NIL;

	check_stack_depth();
	if (object == NULL)
		return NIL;
	if (layout == NULL)
		layout = physical_layouts[((const Physical *) object)->kind];
	for (const Field *field = layout; field->kind != FIELD_END; field++)
	{
		const void *member = (const char *) object + field->offset;
		void *value = NULL;
		ListCell *cell;

		if (field->kind == FIELD_INT32)
			value = makeInteger(*(const int32 *) member);
		else if (field->kind == FIELD_BOOL)
			value = makeInteger(*(const bool *) member);
		else if (field->kind == FIELD_NODE || field->kind == FIELD_EXPR)
			value = *(Node *const *) member;
		else if (field->kind == FIELD_STRUCT)
			value = pack(*(void *const *) member, field->layout);
		else
		{
			foreach(cell, *(List *const *) member)
				value = lappend(value, pack(lfirst(cell), field->layout));
		}
		packed = lappend(packed, value);
	}
	return packed;
}

static void *
unpack(const List *packed, const Field *layout)
{
	char *object;

	check_stack_depth();
	if (packed == NIL)
		return NULL;
	if (layout == NULL)
		layout = physical_layouts[intVal(linitial(packed))];
	object = palloc0(layout[list_length(packed)].offset);
	for (int i = 0; i < list_length(packed); i++)
	{
		const Field *field = &layout[i];
		void *member = object + field->offset;
		void *value = list_nth(packed, i);
		ListCell *cell;

		if (field->kind == FIELD_INT32)
			*(int32 *) member = intVal(value);
		else if (field->kind == FIELD_BOOL)
			*(bool *) member = intVal(value) != 0;
		else if (field->kind == FIELD_NODE || field->kind == FIELD_EXPR)
			*(Node **) member = value;
		else if (field->kind == FIELD_STRUCT)
			*(void **) member = unpack(value, field->layout);
		else
		{
			foreach(cell, (List *) value)
				*(List **) member = lappend(*(List **) member, unpack(lfirst(cell), field->layout));
		}
	}
	return object;
}

char *
program_to_string(const Program *program)
{
	return nodeToString(pack(program, program_layout));
}

Program *
program_from_string(const char *text)
{
	return unpack(stringToNode(text), program_layout);
}

static bool
same_packed(const List *ours, const List *theirs, int number, const Field *layout, int nfields)
{
	return number < list_length(theirs) &&
		   equal(list_truncate(pack(list_nth(ours, number), layout), nfields),
				 list_truncate(pack(list_nth(theirs, number), layout), nfields));
}

static bool
reads_other_rows(Physical *plan, void *context)
{
	const Program *const *programs = context;

	return plan->kind == PHYSICAL_JOIN &&
		   !same_packed(programs[0]->synopses, programs[1]->synopses, as_join(plan)->synopsis,
						synopsis_layout, SYNOPSIS_CONTENT_FIELDS);
}

bool
program_reads_contents_of(const Program *program, const Program *other)
{
	const Program *programs[] = {program, other};

	for (int i = 0; i < list_length(program->domains); i++)
	{
		if (!same_packed(program->domains, other->domains, i, domain_layout,
						 lengthof(domain_layout)))
			return false;
	}
	return program_find(program, reads_other_rows, programs) == NULL;
}
