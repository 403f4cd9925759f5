/*
 * declaration_dump.c
 *	  Carries declarations through pg_dump.
 *
 * The table weir.dumped_declaration is always empty, so any role may read it.
 * Its filter for pg_dump adds the declarations that the role may see, and its
 * trigger stores the rows that are restored.  Dumps of 0.1.0 name the view
 * weir.declaration, which has the same columns and the same trigger.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "api/api.h"
#include "api/statements/declaration_api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "plan/lowering/choices.h"
#include "storage/journal.h"

static void
dump_declaration(FunctionCallInfo fcinfo, const Declaration *declaration, const char *owner)
{
	ViewRow row = {0};

	put(&row, DirectFunctionCall1(namein, CStringGetDatum(declaration->name)), true);
	put_text(&row, quote_identifier(owner));
	put(&row, BoolGetDatum(declaration->is_declined), true);
	put(&row, CStringGetTextDatum(declaration->search_path), true);
	put(&row, text_array(declaration->type_names), true);
	put(&row, CStringGetTextDatum(declaration->sql), true);
	put_text(&row, declaration->plan);
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_declarations_to_dump);
Datum
weir_declarations_to_dump(PG_FUNCTION_ARGS)
{
	bool sees_all = pg_class_aclcheck(declarations_relid(), GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	bool hides_some = false;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, declarations_read_as_of(GetActiveSnapshot()))
	{
		const Declaration *declaration = lfirst(cell);
		const char *owner = GetUserNameFromId(declaration->owner, true);

		/* The statement of a dropped role does not run, and must not come to run as another. */
		if (owner == NULL)
			continue;
		if (sees_all || has_privs_of_role(GetUserId(), declaration->owner))
			dump_declaration(fcinfo, declaration, owner);
		else
			hides_some |= !declaration->is_declined;
	}
	if (hides_some)
		ereport(WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the accelerated statements of other roles are left out of the dump"),
				errhint("To include them, dump as a member of pg_read_all_stats."));
	return (Datum) 0;
}

static bool
takes_restored_declarations(Oid relid)
{
	Oid schema = get_namespace_oid("weir", true);

	return OidIsValid(relid) && relid != declarations_relid() &&
		   (relid == get_relname_relid("dumped_declaration", schema) ||
			relid == get_relname_relid("declaration", schema));
}

/* As with a table whose owner cannot be set, the restoring role keeps it. */
static Oid
restored_owner(const char *statement, text *role)
{
	List *names = textToQualifiedNameList(role);
	Oid owner = list_length(names) == 1 ? get_role_oid(strVal(linitial(names)), true) : InvalidOid;

	if (OidIsValid(owner) && has_privs_of_role(GetUserId(), owner))
		return owner;
	ereport(WARNING,
			errmsg("accelerated statement \"%s\" now belongs to role \"%s\"", statement,
				   GetUserNameFromId(GetUserId(), false)),
			errdetail("Role %s does not exist, or the current role lacks its privileges.",
					  text_to_cstring(role)));
	return GetUserId();
}

static Declaration *
restored_declaration(HeapTuple tuple, TupleDesc desc)
{
	Datum values[DECLARATION_COLUMNS];
	bool nulls[DECLARATION_COLUMNS];
	Declaration *declaration;

	heap_deform_tuple(tuple, desc, values, nulls);
	if (memchr(nulls, true, DECLARATION_PLAN) != NULL)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("only the plan of a restored declaration can be null"),
				errhint("Declare statements with weir.accelerate."));
	values[DECLARATION_OWNER] =
		ObjectIdGetDatum(restored_owner(NameStr(*DatumGetName(values[DECLARATION_NAME])),
										DatumGetTextPP(values[DECLARATION_OWNER])));
	declaration = declaration_from_values(values, nulls);
	(void) choices_parse(declaration->plan);
	return declaration;
}

/*
 * The statement is not analysed, since its tables may come later.  One that cannot be restored must
 * not fail the COPY, which would lose all the others.
 */
static void
restore_declaration(const Declaration *declaration)
{
	const Declaration *existing;

	require_statement_name(declaration->name);

	/* These only concern weir.auto_accelerate, and nothing would bound their number. */
	if (declaration->is_declined && !superuser())
		return;
	declarations_lock();
	existing = declaration_find(declaration->name);
	if (existing != NULL && !may_change_declaration(existing))
	{
		ereport(
			WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("accelerated statement \"%s\" is not restored, as another role has that name",
				   declaration->name));
		return;
	}
	if (existing == NULL && !superuser())
		require_room_for_declaration();
	declaration_store(declaration);
	journal_note_declaration(declaration->name);
}

WEIR_FUNCTION(weir_restore_declaration);
Datum
weir_restore_declaration(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ||
		!takes_restored_declarations(RelationGetRelid(trigger->tg_relation)))
		refuse_trigger(fcinfo);
	require_preload();
	restore_declaration(
		restored_declaration(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation)));
	return PointerGetDatum(TRIGGER_FIRED_INSTEAD(trigger->tg_event) ? trigger->tg_trigtuple : NULL);
}
