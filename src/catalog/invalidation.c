/*
 * invalidation.c
 *	  Counts the invalidation messages that this process has handled.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "catalog/invalidation.h"

uint64 catalog_generation = 1;
uint64 code_generation = 1;

static void
relation_changed(Datum arg, Oid relid)
{
	catalog_generation++;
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
