/*
 * chains.c
 *	  Works out the relations' roles from the catalog of queries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "catalog/invalidation.h"
#include "catalog/query.h"
#include "continuous/moments/chains.h"

typedef struct Link
{
	Oid relid;
	int roles;
	const ContinuousQuery *writer; /* valid only while the roles are being found */
} Link;

static HTAB *links;
static uint64 links_generation;

static Link *
link_of(Oid relid)
{
	bool found;
	Link *link = hash_search(links, &relid, HASH_ENTER, &found);

	if (!found)
		*link = (Link){.relid = relid};
	return link;
}

/* Gives the role to all that the query reads, directly or not. */
static void
spread_upstream(const ContinuousQuery *query, ChainRole role)
{
	ListCell *input;
	ListCell *read;

	check_stack_depth();
	forboth(input, query->inputs, read, query->read)
	{
		Link *link =
			link_of(lfirst_oid(list_member_oid(query->tables, lfirst_oid(input)) ? read : input));
		bool had_role = link->roles & role;

		link->roles |= role;
		if (!had_role && link->writer != NULL)
			spread_upstream(link->writer, role);
	}
}

static void
note_inputs(const ContinuousQuery *query)
{
	int results = 0;
	ListCell *input;
	ListCell *read;

	forboth(input, query->inputs, read, query->read)
	{
		link_of(lfirst_oid(input))->roles |= CHAIN_FOLLOWED;
		if (link_of(lfirst_oid(input))->writer == NULL)
			continue;
		link_of(lfirst_oid(read))->roles |= CHAIN_DERIVED;
		results++;
	}
	if (list_length(query->inputs) > 1)
		spread_upstream(query, CHAIN_COMPARED);
	if (results > 1)
		spread_upstream(query, CHAIN_ALIGNED);
}

static void
find_roles(void)
{
	uint64 generation = catalog_generation;
	List *queries = continuous_queries();
	ListCell *cell;

	links_generation = 0;
	if (links != NULL)
		hash_destroy(links);
	links = NULL;
	links = hash_create("weir chains", 64,
						&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Link)},
						HASH_ELEM | HASH_BLOBS);
	foreach(cell, queries)
	{
		const ContinuousQuery *query = lfirst(cell);

		*link_of(query->result) = (Link){query->result, CHAIN_DERIVED, query};
	}
	foreach(cell, queries)
		note_inputs(lfirst(cell));
	links_generation = generation;
}

bool
has_chain_role(Oid relid, ChainRole role)
{
	const Link *link;

	if (links_generation != catalog_generation)
		find_roles();
	link = hash_search(links, &relid, HASH_FIND, NULL);
	return link != NULL && (link->roles & role);
}
