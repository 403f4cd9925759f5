/*
 * change_logs.c
 *	  The names of change logs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/change_logs.h"

#define PREFIX "changes_"

char *
change_log_name(Oid table)
{
	return psprintf(PREFIX "%u", table);
}

Oid
change_log_of(Oid table)
{
	Oid relid = get_relname_relid(change_log_name(table), get_namespace_oid("weir", true));

	return OidIsValid(relid) && change_log_table(relid) == table ? relid : InvalidOid;
}

/* The schema's owner need not be trusted with other roles' rows, so the log's owner counts too. */
Oid
change_log_table(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid table = InvalidOid;
	Form_pg_class class;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	class = (Form_pg_class) GETSTRUCT(tuple);
	if (class->relowner == BOOTSTRAP_SUPERUSERID && class->relkind == RELKIND_RELATION &&
		strncmp(NameStr(class->relname), PREFIX, strlen(PREFIX)) == 0 &&
		class->relnamespace == get_namespace_oid("weir", true))
		table = atooid(NameStr(class->relname) + strlen(PREFIX));
	ReleaseSysCache(tuple);
	return table;
}
