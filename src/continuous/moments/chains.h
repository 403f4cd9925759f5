/*
 * chains.h
 *	  What a relation's place in the chains of queries asks of ticks and steps.
 */
#ifndef WEIR_CHAINS_H
#define WEIR_CHAINS_H

typedef enum ChainRole
{
	/* A result or a queue.  Its rows belong to the moments of its query's inputs. */
	CHAIN_DERIVED = 1,

	/* A query reads it. */
	CHAIN_FOLLOWED = 2,

	/* Its rows reach a query with several inputs, so its ticks must keep up with the others'. */
	CHAIN_COMPARED = 4,

	/* Its rows reach a query that reads several results, which need moments in common. */
	CHAIN_ALIGNED = 8
} ChainRole;

/* In a transaction */
extern bool has_chain_role(Oid relid, ChainRole role);

#endif
