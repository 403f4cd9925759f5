/*
 * checks.c
 *	  Checks of the arguments that several SQL functions take.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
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
