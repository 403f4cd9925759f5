/*
 * checks.c
 *	  Checks of callers and arguments that several SQL functions make.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "compat/compat.h"

void
require_relation(Oid relid)
{
	if (get_rel_name(relid) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid),
				errhint("Pass the name of a table."));
}

void
require_owner(Oid relid)
{
	require_relation(relid);
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

void
require_arguments(FunctionCallInfo fcinfo, int count, const char *names)
{
	for (int i = 0; i < count; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d cannot be null", i + 1), errhint("Pass %s.", names));
	}
}

const TriggerData *
require_trigger(FunctionCallInfo fcinfo, TriggerEvent kind)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		(trigger->tg_event & (TRIGGER_EVENT_TIMINGMASK | TRIGGER_EVENT_ROW)) != kind)
		refuse_trigger(fcinfo);
	return trigger;
}

void
refuse_trigger(FunctionCallInfo fcinfo)
{
	ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("weir.%s is only for the triggers that weir makes",
				   get_func_name(fcinfo->flinfo->fn_oid)),
			errhint("Drop any other trigger that calls it."));
	pg_unreachable();
}

bool
may_see_all(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

bool
may_see_declaration(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner) || may_see_all();
}
