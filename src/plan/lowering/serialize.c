/*
 * serialize.c
 *	  Carries a program between processes, as nested Lists in nodeToString()
 *	  form.  The text lives only in shared memory, so it needs no version.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/lowering/program.h"

typedef enum FieldKind
{
	FIELD_END,
	FIELD_INT32,
	FIELD_BOOL,
	FIELD_NODE,
	FIELD_STRUCT,
	FIELD_STRUCTS
} FieldKind;

typedef struct Field
{
	FieldKind kind;
	Size offset; /* for FIELD_END, the size of the struct */
	const struct Field *layout;
} Field;

static const Field key_layout[] = {{FIELD_INT32, offsetof(KeySpec, kind), NULL},
								   {FIELD_INT32, offsetof(KeySpec, type), NULL},
								   {FIELD_INT32, offsetof(KeySpec, eqop), NULL},
								   {FIELD_INT32, offsetof(KeySpec, collation), NULL},
								   {FIELD_END, sizeof(KeySpec), NULL}};

static const Field domain_layout[] = {{FIELD_STRUCTS, offsetof(Domain, keys), key_layout},
									  {FIELD_END, sizeof(Domain), NULL}};

static const Field bound_layout[] = {
	{FIELD_INT32, offsetof(Bound, kind), NULL}, {FIELD_INT32, offsetof(Bound, column), NULL},
	{FIELD_INT32, offsetof(Bound, opno), NULL}, {FIELD_INT32, offsetof(Bound, collation), NULL},
	{FIELD_NODE, offsetof(Bound, value), NULL}, {FIELD_END, sizeof(Bound), NULL}};

static const Field physical_layout[] = {
	{FIELD_INT32, offsetof(Physical, kind), NULL},
	{FIELD_STRUCTS, offsetof(Physical, inputs), physical_layout},
	{FIELD_NODE, offsetof(Physical, columns), NULL},
	{FIELD_NODE, offsetof(Physical, exprs), NULL},
	{FIELD_NODE, offsetof(Physical, keys), NULL},
	{FIELD_NODE, offsetof(Physical, clauses), NULL},
	{FIELD_NODE, offsetof(Physical, quals), NULL},
	{FIELD_NODE, offsetof(Physical, detail), NULL},
	{FIELD_NODE, offsetof(Physical, argument_columns), NULL},
	{FIELD_NODE, offsetof(Physical, arguments), NULL},
	{FIELD_INT32, offsetof(Physical, join_type), NULL},
	{FIELD_INT32, offsetof(Physical, synopsis), NULL},
	{FIELD_BOOL, offsetof(Physical, coded), NULL},
	{FIELD_BOOL, offsetof(Physical, distinct), NULL},
	{FIELD_BOOL, offsetof(Physical, ordered), NULL},
	{FIELD_BOOL, offsetof(Physical, earlier), NULL},
	{FIELD_NODE, offsetof(Physical, member), NULL},
	{FIELD_STRUCTS, offsetof(Physical, bounds), bound_layout},
	{FIELD_INT32, offsetof(Physical, merge_id), NULL},
	{FIELD_NODE, offsetof(Physical, shipped), NULL},
	{FIELD_END, sizeof(Physical), NULL}};

static const Field column_layout[] = {{FIELD_INT32, offsetof(PlanColumn, kind), NULL},
									  {FIELD_INT32, offsetof(PlanColumn, type), NULL},
									  {FIELD_INT32, offsetof(PlanColumn, synopsis), NULL},
									  {FIELD_INT32, offsetof(PlanColumn, stored), NULL},
									  {FIELD_INT32, offsetof(PlanColumn, position), NULL},
									  {FIELD_INT32, offsetof(PlanColumn, sublink), NULL},
									  {FIELD_STRUCT, offsetof(PlanColumn, plan), physical_layout},
									  {FIELD_NODE, offsetof(PlanColumn, output), NULL},
									  {FIELD_NODE, offsetof(PlanColumn, argument_columns), NULL},
									  {FIELD_NODE, offsetof(PlanColumn, arguments), NULL},
									  {FIELD_END, sizeof(PlanColumn), NULL}};

static const Field order_layout[] = {{FIELD_INT32, offsetof(SynopsisOrder, column), NULL},
									 {FIELD_INT32, offsetof(SynopsisOrder, sortop), NULL},
									 {FIELD_INT32, offsetof(SynopsisOrder, collation), NULL},
									 {FIELD_BOOL, offsetof(SynopsisOrder, nulls_first), NULL},
									 {FIELD_END, sizeof(SynopsisOrder), NULL}};

static const Field stored_layout[] = {{FIELD_INT32, offsetof(SynopsisColumn, kind), NULL},
									  {FIELD_INT32, offsetof(SynopsisColumn, domain), NULL},
									  {FIELD_INT32, offsetof(SynopsisColumn, sortop), NULL},
									  {FIELD_INT32, offsetof(SynopsisColumn, collation), NULL},
									  {FIELD_END, sizeof(SynopsisColumn), NULL}};

static const Field subprogram_layout[] = {
	{FIELD_STRUCT, offsetof(Subprogram, root), physical_layout},
	{FIELD_NODE, offsetof(Subprogram, outputs), NULL},
	{FIELD_NODE, offsetof(Subprogram, scalars), NULL},
	{FIELD_END, sizeof(Subprogram), NULL}};

#define PROGRAM_FIELDS 8

static const Field program_layout[PROGRAM_FIELDS];

/* The first so many say what it holds, and the rest how it is kept current. */
#define SYNOPSIS_CONTENT_FIELDS 4

static const Field synopsis_layout[] = {
	{FIELD_INT32, offsetof(SynopsisPlan, domain), NULL},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, columns), stored_layout},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, order), order_layout},
	{FIELD_STRUCT, offsetof(SynopsisPlan, source), program_layout},
	{FIELD_INT32, offsetof(SynopsisPlan, upkeep), NULL},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, finders), subprogram_layout},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, part_keys), key_layout},
	{FIELD_NODE, offsetof(SynopsisPlan, markers), NULL},
	{FIELD_STRUCTS, offsetof(SynopsisPlan, delta_queries), subprogram_layout},
	{FIELD_NODE, offsetof(SynopsisPlan, without_delta), NULL},
	{FIELD_STRUCT, offsetof(SynopsisPlan, refill), subprogram_layout},
	{FIELD_END, sizeof(SynopsisPlan), NULL}};

static const Field program_layout[PROGRAM_FIELDS] = {
	{FIELD_STRUCT, offsetof(Program, root), physical_layout},
	{FIELD_NODE, offsetof(Program, outputs), NULL},
	{FIELD_STRUCTS, offsetof(Program, columns), column_layout},
	{FIELD_STRUCTS, offsetof(Program, synopses), synopsis_layout},
	{FIELD_STRUCTS, offsetof(Program, domains), domain_layout},
	{FIELD_INT32, offsetof(Program, nparameters), NULL},
	{FIELD_INT32, offsetof(Program, nown_columns), NULL},
	{FIELD_END, sizeof(Program), NULL}};

static List *
pack(const void *object, const Field *layout)
{
	List *packed = NIL;

	check_stack_depth();
	for (const Field *field = layout; object != NULL && field->kind != FIELD_END; field++)
	{
		const void *member = (const char *) object + field->offset;
		void *value = NULL;
		ListCell *cell;

		if (field->kind == FIELD_INT32)
			value = makeInteger(*(const int32 *) member);
		else if (field->kind == FIELD_BOOL)
			value = makeInteger(*(const bool *) member);
		else if (field->kind == FIELD_NODE)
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
		else if (field->kind == FIELD_NODE)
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
		   !same_packed(programs[0]->synopses, programs[1]->synopses, plan->synopsis,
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
