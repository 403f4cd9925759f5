/*
 * confine.c
 *	  Changes the role and the settings, and undoes what was done under them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "catalog/confine.h"

static object_access_hook_type next_object_access;

void
set_locally(const char *setting, const char *value)
{
	(void) set_config_option(setting, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

int
use_exact_formats(void)
{
	int level = NewGUCNestLevel();

	set_locally("DateStyle", "ISO");
	set_locally("IntervalStyle", "postgres");
	set_locally("extra_float_digits", "3");
	set_locally("array_nulls", "on");
	set_locally("xmloption", "content");
	return level;
}

int
use_exact_settings(void)
{
	int level = use_exact_formats();

	set_locally("search_path", "pg_catalog");
	return level;
}

void
restrict_to_role(Oid role)
{
	Oid current;
	int security;

	GetUserIdAndSecContext(&current, &security);
	SetUserIdAndSecContext(role, security | SECURITY_RESTRICTED_OPERATION);
}

Caller
act_as_owner(Oid owner, const char *search_path)
{
	Caller caller = {.settings_level = NewGUCNestLevel(),
					 .temporary_flag = MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE};

	GetUserIdAndSecContext(&caller.role, &caller.security);
	restrict_to_role(owner);
	if (owner != caller.role)
	{
		bool is_empty = search_path[strspn(search_path, " \t\n\r\f\v")] == '\0';

		search_path = psprintf("%s, pg_temp", is_empty ? "pg_catalog" : search_path);
		MyXactFlags &= ~XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	}
	set_locally("search_path", search_path);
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

/* A cancel, or a conflict with recovery, is meant for the caller. */
static bool
concerns_caller(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK;
}

ErrorData *
attempt_and_undo(void (*step)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	object_access_hook_type hook = object_access_hook;
	ErrorData *volatile error = NULL;

	CHECK_FOR_INTERRUPTS();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	XactReadOnly = true;
	PG_TRY();
	{
		step(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	object_access_hook = hook;
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && concerns_caller(error))
		ReThrowError(error);
	return error;
}

/* A built-in function that is not immutable may run SQL that it is given. */
static void
check_function(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	if (next_object_access)
		next_object_access(access, class, object, column, arg);
	if (access == OAT_FUNCTION_EXECUTE &&
		(func_volatile(object) != PROVOLATILE_IMMUTABLE ||
		 !has_privs_of_role(
			 GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(object)),
			 GetUserId())))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("reading it would run function %s as another role", get_func_name(object)));
}

void
attempt_distrust_functions(void)
{
	if (object_access_hook == check_function)
		return;
	next_object_access = object_access_hook;
	object_access_hook = check_function;
}
