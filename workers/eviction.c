/*
 * eviction.c
 *	  Makes room within weir.memory for a statement, coldest things first.
 *
 * Blocks go before synopses, for a statement is still served without them; it
 * needs them again only to follow a write.  Synopses yield only to a statement
 * that is clearly hotter, so two statements do not take turns.  Nothing is
 * evicted unless that makes enough room.  Only this database's memory is taken,
 * and only the owner's own if it is the owner's quota that is full.
 */
#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "workers/pass.h"

#define HEAT_HALF_LIFE_US (60.0 * USECS_PER_SEC)

/* How many times hotter, and by how many requests, a statement must be to evict another */
#define HEAT_RATIO 2.0
#define HEAT_MARGIN 8.0

typedef enum Rank
{
	RANK_IDLE_BLOCKS, /* that no statement reads */
	RANK_OWN_VERSION, /* the claimant's, being replaced */
	RANK_BLOCKS,
	RANK_SYNOPSES
} Rank;

typedef struct Victim
{
	Rank rank;
	double heat;
	Size bytes;
	const TrackedTable *table;
	StatementEntry *statement;
} Victim;

static void
statement_update_heat(StatementEntry *entry)
{
	TimestampTz now = GetCurrentTimestamp();
	uint64 requests = pg_atomic_read_u64(&entry->hits) + pg_atomic_read_u64(&entry->fallbacks);

	entry->heat *= exp2((double) Min(entry->heat_time - now, 0) / HEAT_HALF_LIFE_US);
	entry->heat += (double) (requests - Min(entry->heat_requests, requests));
	entry->heat_requests = requests;
	entry->heat_time = now;
}

Size
at_least_more_than_free(Size estimate)
{
	Size available = arena_free_bytes();

	return estimate > available ? estimate : available + Max(available / 4, BLCKSZ);
}

static List *
add_victim(List *victims, Victim victim)
{
	return victim.bytes > 0 ?
			   lappend(victims, memcpy(palloc(sizeof(Victim)), &victim, sizeof(Victim))) :
			   victims;
}

static Victim
table_victim(const Pass *pass, const TrackedTable *table)
{
	Victim victim = {RANK_IDLE_BLOCKS, 0, region_bytes(region_of_root(table_loaded(table))), table,
					 NULL};
	ListCell *cell;

	foreach(cell, pass->statements)
	{
		const TrackedStatement *reader = lfirst(cell);

		if (reader->entry == NULL || !reader->binds ||
			!list_member_oid(reader->leaves, table->relid))
			continue;
		victim.rank = RANK_BLOCKS;
		victim.heat += reader->entry->heat;
	}
	return victim;
}

/* A backend may withdraw the version at any time, and a pin that lasted would keep its memory. */
static Size
published_bytes(StatementEntry *entry)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir pin", ALLOCSET_SMALL_SIZES);
	const StatementVersion *version = published_pin(&entry->version, context);
	Size bytes = version ? version_bytes(version) : 0;

	MemoryContextDelete(context);
	return bytes;
}

static int
coldest_first(const ListCell *a, const ListCell *b)
{
	const Victim *left = lfirst(a);
	const Victim *right = lfirst(b);

	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return (left->heat > right->heat) - (left->heat < right->heat);
}

/* "payer" is InvalidOid if anyone's memory will do. */
static List *
add_statement_victims(List *victims, const Pass *pass, const StatementEntry *claimant, Oid payer)
{
	ListCell *cell;

	foreach(cell, pass->statements)
	{
		StatementEntry *entry = ((TrackedStatement *) lfirst(cell))->entry;
		Rank rank;

		if (entry == NULL ||
			(OidIsValid(payer) && ((TrackedStatement *) lfirst(cell))->payer != payer))
			continue;
		rank = entry == claimant ? RANK_OWN_VERSION : RANK_SYNOPSES;
		if (rank == RANK_OWN_VERSION || entry->heat * HEAT_RATIO + HEAT_MARGIN < claimant->heat)
			victims = add_victim(victims,
								 (Victim){rank, entry->heat, published_bytes(entry), NULL, entry});
	}
	return victims;
}

static List *
list_victims(const Pass *pass, const TrackedStatement *claimant, Size bytes)
{
	Oid payer = bytes > arena_allowance() ? arena_payer() : InvalidOid;
	List *victims = NIL;
	ListCell *cell;

	foreach(cell, pass->statements)
	{
		if (((TrackedStatement *) lfirst(cell))->entry != NULL)
			statement_update_heat(((TrackedStatement *) lfirst(cell))->entry);
	}
	foreach(cell, pass->tables)
	{
		const TrackedTable *table = lfirst(cell);

		if (table_loaded(table) != NULL && (!OidIsValid(payer) || table->payer == payer) &&
			(claimant == NULL || !list_member_oid(claimant->leaves, table->relid)))
			victims = add_victim(victims, table_victim(pass, table));
	}
	if (claimant != NULL && claimant->entry != NULL)
		victims = add_statement_victims(victims, pass, claimant->entry, payer);
	list_sort(victims, coldest_first);
	return victims;
}

static bool
frees_enough(const List *victims, Size bytes)
{
	Size room = arena_free_bytes();
	ListCell *cell;

	foreach(cell, victims)
		room += ((Victim *) lfirst(cell))->bytes;
	return room >= bytes;
}

bool
can_make_room(const Pass *pass, const TrackedStatement *claimant, Size bytes)
{
	return frees_enough(list_victims(pass, claimant, bytes), bytes);
}

static void
evict(const Victim *victim)
{
	if (victim->table != NULL)
	{
		TableEntry *entry = victim->table->entry;

		table_drop(victim->table);
		entry->attempted = table_identity(victim->table);
		entry->status.bytes_needed = victim->bytes;
		table_entry_set_status(entry, BUILD_NO_MEMORY, "evicted to make room in weir.memory");
		return;
	}
	published_set(&victim->statement->version, NULL);
	if (victim->rank == RANK_OWN_VERSION)
		return;
	victim->statement->status.bytes_needed = victim->statement->build_bytes = victim->bytes;
	statement_set_status(victim->statement, BUILD_NO_MEMORY,
						 "evicted from weir.memory for a hotter statement");
}

bool
make_room(const Pass *pass, const TrackedStatement *claimant, Size bytes)
{
	Size room = arena_free_bytes();
	List *victims = room < bytes ? list_victims(pass, claimant, bytes) : NIL;
	ListCell *cell;

	if (!frees_enough(victims, bytes))
		return false;
	foreach(cell, victims)
	{
		if (room >= bytes)
			break;
		room += ((Victim *) lfirst(cell))->bytes;
		evict(lfirst(cell));
	}
	return true;
}
