/*
 * owner.c
 *	  Changes to an owner's role and path, and back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/owner.h"

Caller
act_as_owner(Oid owner, const char *search_path)
{
	Caller caller = {.settings_level = NewGUCNestLevel(),
					 .temporary_flag = MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE};

	GetUserIdAndSecContext(&caller.role, &caller.security);
	SetUserIdAndSecContext(owner, caller.security | SECURITY_RESTRICTED_OPERATION);
	if (owner != caller.role)
	{
		bool is_empty = search_path[strspn(search_path, " \t\n\r\f\v")] == '\0';

		search_path = psprintf("%s, pg_temp", is_empty ? "pg_catalog" : search_path);
		MyXactFlags &= ~XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	}
	(void) set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	return caller;
}

void
return_to_caller(Caller caller)
{
	if (GetUserId() != caller.role && (MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE))
		refuse_temporary_objects();
	MyXactFlags |= caller.temporary_flag;
	AtEOXact_GUC(false, caller.settings_level);
	SetUserIdAndSecContext(caller.role, caller.security);
}

void
refuse_temporary_objects(void)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("cannot use temporary objects in a process that other roles share"),
			errhint("Have the functions and triggers of a query use permanent objects."));
	pg_unreachable();
}
