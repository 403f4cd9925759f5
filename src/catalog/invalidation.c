/*
 * invalidation.c
 *	  Counts the invalidation messages that this process has handled.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "catalog/invalidation.h"

#define REMEMBERED_CHANGES 4096

uint64 catalog_generation = 1;
uint64 code_generation = 1;
uint64 relation_generation = 1;

/* A ring, by generation.  InvalidOid stands for all relations. */
static Oid changed[REMEMBERED_CHANGES];

static void
relation_changed(Datum arg, Oid relid)
{
	catalog_generation++;
	changed[relation_generation++ % REMEMBERED_CHANGES] = relid;
}

bool
relations_changed_since(uint64 generation, List **relids)
{
	*relids = NIL;
	if (generation == 0 || relation_generation - generation > REMEMBERED_CHANGES)
		return false;
	for (; generation < relation_generation; generation++)
		*relids = lappend_oid(*relids, changed[generation % REMEMBERED_CHANGES]);
	list_sort(*relids, list_oid_cmp);
	list_deduplicate_oid(*relids);
	return *relids == NIL || OidIsValid(linitial_oid(*relids));
}

static void
code_changed(Datum arg, int cacheid, uint32 hash)
{
	catalog_generation++;
	code_generation++;
}

void
invalidation_init(void)
{
	static const int caches[] = {PROCOID,	TYPEOID, OPEROID,		 AMOPOPID,	  AGGFNOID,
								 CONSTROID, AUTHOID, AUTHMEMROLEMEM, NAMESPACEOID};

	CacheRegisterRelcacheCallback(relation_changed, (Datum) 0);
	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], code_changed, (Datum) 0);
}
