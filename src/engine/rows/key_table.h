/*
 * key_table.h
 *	  A hash table that gives keys dense codes: 1, 2, ... in order of arrival.
 *
 * It serves grouping in private memory, and is frozen into a region to serve a
 * domain, where the loader can add keys up to a fixed capacity while others
 * read.  The slots are partitioned into pages by the keys' hashes, so that
 * no allocation grows with the table.  A slot holds the key itself when that
 * fits in 64 bits, and otherwise its hash, with the key kept aside by code.
 */
#ifndef WEIR_KEY_TABLE_H
#define WEIR_KEY_TABLE_H

#include "fmgr.h"

#include "column/block.h"
#include "engine/rows/rows.h"
#include "plan/algebra/keys.h"

#define NO_CODE 0

typedef uint32 Code;

typedef struct KeyColumn
{
	KeyKind kind;
	ValueType type;
	Oid collation;
	FmgrInfo hash; /* for KEY_GENERIC */
	FmgrInfo equal;
} KeyColumn;

/* One process's means to hash and compare a table's keys */
typedef struct KeyCodec
{
	int ncolumns;
	KeyColumn *columns;
	bool exact;		  /* the slots hold the keys */
	bool nulls_equal; /* as in grouping; otherwise a null key has no code */
} KeyCodec;

typedef struct KeySlot
{
	uint64 word;
	Code code;
} KeySlot;

typedef struct KeyTable
{
	KeySlot **pages;
	uint64 mask; /* slots less one */
	Code ncodes;
	Code null_code;

	MemoryContext context; /* NULL once frozen */
	RowBuffer keys;
	BlockSet frozen_keys;
	Region *region;
	Code capacity;
} KeyTable;

extern void key_codec_init(KeyCodec *codec, List *specs, bool nulls_equal);
extern void key_codec_init_for_group(KeyCodec *codec, List *exprs, List *clauses, bool nulls_equal);

/* For whole rows of any types, equal only if identical.  A table then keeps them all in "keys". */
extern void key_codec_init_for_images(KeyCodec *codec, Vector *const *like, int count);

/* Hashes rows 0 to count - 1.  Equal keys give equal words in every process. */
extern void key_words(const KeyCodec *codec, Vector *const *keys, int count, uint64 *words);

/* The same for single values that are not null */
extern uint64 key_value_word(KeyColumn *column, Datum value);
extern bool key_values_equal(KeyColumn *column, Datum a, Datum b);

extern void key_table_init(KeyTable *table, const KeyCodec *codec, MemoryContext context);
extern void key_table_insert(KeyTable *table, const KeyCodec *codec, Vector *const *keys, int count,
							 Code *codes);
extern void key_table_lookup(const KeyTable *table, const KeyCodec *codec, Vector *const *keys,
							 int count, Code *codes);
extern const KeyTable *key_table_freeze(KeyTable *table, Region *region);

/* Lists the rows whose codes are the first sightings of those above "known" */
extern int first_sightings(const Code *codes, int count, Code known, RowIndex *rows);

#define KEY_PARTITIONS 256

static inline int
partition_of_word(uint64 word)
{
	return (int) (word * HASH_MULTIPLIER >> 56);
}

#endif
