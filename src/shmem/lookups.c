/*
 * lookups.c
 *	  A fixed table of the statements that continuous queries have declared.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/ledger.h"
#include "shmem/lookups.h"
#include "shmem/registry.h"
#include "shmem/segment.h"

#define MAX_LOOKUPS 256
#define MAX_SQL_BYTES 2048

typedef struct Lookup
{
	Oid dbid; /* InvalidOid when unused */
	Oid anchor;
	int number;
	Oid owner;
	char sql[MAX_SQL_BYTES];
} Lookup;

static struct SharedLookups
{
	uint64 generation;
	Lookup each[MAX_LOOKUPS];
	Account *accounts[MAX_LOOKUPS];
	Ledger ledger;
} * shared;

void
lookups_shmem_init(void)
{
	bool is_new;

	shared = segment_allocate("weir lookups", sizeof(*shared), &is_new);
	if (is_new)
		memset(shared, 0, sizeof(*shared));
}

/* The lookup's own place, or else an unused one */
static Lookup *
find_place(Oid anchor, int number)
{
	Lookup *unused = NULL;

	for (Lookup *lookup = shared->each; lookup < shared->each + MAX_LOOKUPS; lookup++)
	{
		if (lookup->dbid == MyDatabaseId && lookup->anchor == anchor && lookup->number == number)
			return lookup;
		if (!OidIsValid(lookup->dbid))
			unused = lookup;
	}
	return unused;
}

void
lookup_declare(Oid anchor, int number, const Declaration *declaration)
{
	Oid payer = declaration ? payer_for(declaration->owner) : InvalidOid;
	Lookup wanted = {0};
	Lookup *place;
	bool changes;

	if (declaration != NULL && strlen(declaration->sql) < MAX_SQL_BYTES)
	{
		wanted = (Lookup){MyDatabaseId, anchor, number, declaration->owner, ""};
		strlcpy(wanted.sql, declaration->sql, MAX_SQL_BYTES);
	}
	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	place = find_place(anchor, number);
	if (place != NULL)
	{
		Account **account = &shared->accounts[place - shared->each];

		account_give_back(account);
		if (OidIsValid(wanted.dbid) && !ledger_take(&shared->ledger, payer, MAX_LOOKUPS, account))
			memset(&wanted, 0, sizeof(Lookup));
	}
	if ((changes = place != NULL && memcmp(place, &wanted, sizeof(Lookup)) != 0))
	{
		*place = wanted;
		shared->generation++;
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
	if (changes)
		database_request_pass(MyDatabaseId);
}

void
lookups_forget(Oid dbid, Oid anchor, int from_number)
{
	bool changes = false;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_EXCLUSIVE);
	for (Lookup *lookup = shared->each; lookup < shared->each + MAX_LOOKUPS; lookup++)
	{
		if (lookup->dbid != dbid || (OidIsValid(anchor) && lookup->anchor != anchor) ||
			lookup->number < from_number)
			continue;
		memset(lookup, 0, sizeof(Lookup));
		account_give_back(&shared->accounts[lookup - shared->each]);
		shared->generation++;
		changes = true;
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
	if (changes && dbid == MyDatabaseId)
		database_request_pass(dbid);
}

static bool
has_declaration(const List *declarations, const char *name)
{
	ListCell *cell;

	foreach(cell, declarations)
	{
		if (strcmp(((Declaration *) lfirst(cell))->name, name) == 0)
			return true;
	}
	return false;
}

List *
lookups_read(void)
{
	List *declarations = NIL;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	for (const Lookup *lookup = shared->each; lookup < shared->each + MAX_LOOKUPS; lookup++)
	{
		Declaration *declaration;

		if (lookup->dbid != MyDatabaseId)
			continue;
		declaration = palloc(sizeof(Declaration));
		*declaration = (Declaration){
			.owner = lookup->owner, .search_path = "pg_catalog", .sql = pstrdup(lookup->sql)};
		declaration->name = psprintf(LOOKUP_PREFIX "%016llx",
									 (unsigned long long) declaration_fingerprint(declaration));
		if (!has_declaration(declarations, declaration->name))
			declarations = lappend(declarations, declaration);
	}
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return declarations;
}

uint64
lookups_generation(void)
{
	uint64 generation;

	LWLockAcquire(segment_lock(LOCK_STREAMS), LW_SHARED);
	generation = shared->generation;
	LWLockRelease(segment_lock(LOCK_STREAMS));
	return generation;
}
