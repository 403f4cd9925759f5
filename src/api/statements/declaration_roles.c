/*
 * declaration_roles.c
 *	  Makes REASSIGN OWNED and DROP OWNED reach declarations, which are rows of
 *	  a table and so have no entries in pg_shdepend.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/acl.h"

#include "api/statements/declaration_api.h"
#include "storage/journal.h"

static List *
declarations_of(const List *roles)
{
	List *owners = NIL;
	List *owned = NIL;
	ListCell *cell;

	foreach(cell, roles)
		owners = lappend_oid(owners, get_rolespec_oid(lfirst(cell), false));
	foreach(cell, declarations_read_with_declined())
	{
		if (list_member_oid(owners, ((Declaration *) lfirst(cell))->owner))
			owned = lappend(owned, lfirst(cell));
	}
	return owned;
}

/* Gives the role's declarations to the heir, or drops them if there is none. */
static void
pass_declarations_on(const List *roles, const RoleSpec *heir)
{
	ListCell *cell;

	CommandCounterIncrement();

	/* A role that has none does not hold up others' declarations. */
	if (!declarations_installed() || declarations_of(roles) == NIL)
		return;
	declarations_lock();
	foreach(cell, declarations_of(roles))
	{
		Declaration *declaration = lfirst(cell);

		if (heir != NULL)
		{
			declaration->owner = get_rolespec_oid(heir, false);
			declaration_store(declaration);
		}
		else
			declaration_delete(declaration->name);
		journal_note_declaration(declaration->name);
	}
}

void
declarations_follow_roles(const Node *command)
{
	if (IsA(command, ReassignOwnedStmt))
		pass_declarations_on(((const ReassignOwnedStmt *) command)->roles,
							 ((const ReassignOwnedStmt *) command)->newrole);
	else if (IsA(command, DropOwnedStmt))
		pass_declarations_on(((const DropOwnedStmt *) command)->roles, NULL);
}
