/*
 * key_table.c
 *	  Open addressing with linear probing, a batch of keys at a time so that
 *	  their cache misses overlap.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/compat.h"
#include "engine/rows/key_table.h"
#include "plan/lowering/program.h"

#define PAGE_SHIFT 11
#define PAGE_SLOTS (UINT64CONST(1) << PAGE_SHIFT)
#define INITIAL_SLOTS 16
#define MIN_FROZEN_SLOTS 1024 /* leaves a small domain room for new keys */
#define NULL_WORD UINT64CONST(0x6E756C6C6E756C6C)

static void
init_column(KeyColumn *column, const KeySpec *spec)
{
	RegProcedure hash;
	RegProcedure unused;

	column->kind = (KeyKind) spec->kind;
	column->type = value_type(spec->type);
	column->collation = spec->collation;
	if (column->kind != KEY_GENERIC)
		return;
	if (!get_op_hash_functions(spec->eqop, &hash, &unused))
		elog(ERROR, "could not find hash function for operator %u", spec->eqop);
	fmgr_info(hash, &column->hash);
	fmgr_info(get_opcode(spec->eqop), &column->equal);
}

void
key_codec_init(KeyCodec *codec, List *specs, bool nulls_equal)
{
	int bytes = 0;
	ListCell *cell;

	codec->ncolumns = list_length(specs);
	codec->columns = palloc0(sizeof(KeyColumn) * codec->ncolumns);
	codec->nulls_equal = nulls_equal;
	codec->exact = codec->ncolumns == 1 || !nulls_equal;
	foreach(cell, specs)
	{
		KeyColumn *column = &codec->columns[foreach_current_index(cell)];

		init_column(column, lfirst(cell));
		bytes += column->type.length;
		codec->exact &= column->kind == KEY_WORD && bytes <= (int) sizeof(uint64);
	}
}

void
key_codec_init_for_group(KeyCodec *codec, List *exprs, List *clauses, bool nulls_equal)
{
	List *specs = NIL;
	ListCell *expr;
	ListCell *clause;

	forboth(expr, exprs, clause, clauses)
	{
		KeySpec *spec = palloc(sizeof(KeySpec));

		if (!key_spec_for_group(spec, lfirst(expr), lfirst(clause)))
			elog(ERROR, "grouping key cannot be hashed");
		specs = lappend(specs, spec);
	}
	key_codec_init(codec, specs, nulls_equal);
}

void
key_codec_init_for_images(KeyCodec *codec, Vector *const *like, int count)
{
	*codec = (KeyCodec){count, palloc0(sizeof(KeyColumn) * count), false, true};
	for (int i = 0; i < count; i++)
	{
		codec->columns[i].kind = like[i]->type.by_value ? KEY_WORD : KEY_BYTES;
		codec->columns[i].type = like[i]->type;
	}
}

static inline uint64
word_of(KeyColumn *column, Datum value, int length)
{
	const char *bytes;
	Size size;

	if (column->kind == KEY_WORD)
		return datum_word(value, length);
	if (column->kind == KEY_GENERIC)
		return DatumGetUInt32(FunctionCall1Coll(&column->hash, column->collation, value));
	bytes = value_bytes(value, column->type, &size);
	return hash_span(bytes, size);
}

uint64
key_value_word(KeyColumn *column, Datum value)
{
	return word_of(column, value, column->type.length);
}

static uint64
value_word(KeyColumn *column, const Vector *vector, int row)
{
	return vector_is_null(vector, row) ?
			   NULL_WORD :
			   word_of(column, vector_value(vector, row), vector->type.length);
}

void
key_words(const KeyCodec *codec, Vector *const *keys, int count, uint64 *words)
{
	if (codec->columns[0].kind == KEY_WORD && !vector_has_nulls(keys[0]))
	{
		for (int row = 0; row < count; row++)
			words[row] = datum_word(vector_value(keys[0], row), keys[0]->type.length);
	}
	else
	{
		for (int row = 0; row < count; row++)
			words[row] = value_word(&codec->columns[0], keys[0], row);
	}

	for (int i = 1; i < codec->ncolumns; i++)
	{
		KeyColumn *column = &codec->columns[i];
		int bits = 8 * column->type.length;
		bool is_plain = column->kind == KEY_WORD && !vector_has_nulls(keys[i]);

		for (int row = 0; row < count; row++)
		{
			uint64 word =
				is_plain ? (uint64) datum_word(vector_value(keys[i], row), keys[i]->type.length) :
						   value_word(column, keys[i], row);

			if (codec->exact)
				words[row] = words[row] << bits | (word & ((UINT64CONST(1) << bits) - 1));
			else
				words[row] = hash_word(words[row]) + word;
		}
	}
}

/* A null equals nothing, and a wide integer may not fit the bits that its column is packed in. */
static bool
can_match(const KeyCodec *codec, Vector *const *keys, int row)
{
	for (int i = 0; i < codec->ncolumns; i++)
	{
		Datum value = vector_value(keys[i], row);

		if (vector_is_null(keys[i], row))
			return false;
		if (codec->exact && codec->ncolumns > 1 &&
			datum_word(value, keys[i]->type.length) !=
				datum_word(value, codec->columns[i].type.length))
			return false;
	}
	return true;
}

/* An integer that probes may be of another width. */
static inline bool
value_equals(KeyColumn *column, Datum known, Datum value, int width)
{
	const char *known_bytes;
	const char *bytes;
	Size known_length;
	Size length;

	if (column->kind == KEY_WORD)
		return datum_word(known, column->type.length) == datum_word(value, width);
	if (column->kind == KEY_GENERIC)
		return DatumGetBool(FunctionCall2Coll(&column->equal, column->collation, known, value));
	known_bytes = value_bytes(known, column->type, &known_length);
	bytes = value_bytes(value, column->type, &length);
	return length == known_length && memcmp(bytes, known_bytes, length) == 0;
}

bool
key_values_equal(KeyColumn *column, Datum a, Datum b)
{
	return value_equals(column, a, b, column->type.length);
}

static bool
key_equals(const KeyTable *table, const KeyCodec *codec, Code code, Vector *const *keys, int row)
{
	const BlockSet *frozen = &table->frozen_keys;
	int64 position =
		code - 1 + (code > frozen->nrows ? blockset_tail_start(frozen) - frozen->nrows : 0);

	for (int i = 0; i < codec->ncolumns; i++)
	{
		bool known_is_null = table->context && buffered_is_null(&table->keys.columns[i], code - 1);
		Datum known = table->context ? table->keys.columns[i].values[code - 1] :
									   column_value(&frozen->columns[i], position);

		if (known_is_null != vector_is_null(keys[i], row) ||
			(!known_is_null && !value_equals(&codec->columns[i], known, vector_value(keys[i], row),
											 keys[i]->type.length)))
			return false;
	}
	return true;
}

static inline KeySlot *
slot_at(const KeyTable *table, uint64 index)
{
	index &= table->mask;
	return &table->pages[index >> PAGE_SHIFT][index & (PAGE_SLOTS - 1)];
}

/* The key's slot, or the empty one where it would go */
static inline KeySlot *
find_slot(const KeyTable *table, const KeyCodec *codec, uint64 word, Vector *const *keys, int row)
{
	for (uint64 index = hash_word(word);; index++)
	{
		KeySlot *slot = slot_at(table, index);

		if (slot->code == NO_CODE ||
			(slot->word == word &&
			 (codec->exact || key_equals(table, codec, slot->code, keys, row))))
			return slot;
	}
}

static void
prefetch_slots(const KeyTable *table, const uint64 *words, int count)
{
	for (int row = 0; table->mask >= PAGE_SLOTS && count > 1 && row < count; row++)
		__builtin_prefetch(slot_at(table, hash_word(words[row])));
}

static uint64
page_count(const KeyTable *table)
{
	return (table->mask >> PAGE_SHIFT) + 1;
}

static Size
page_bytes(const KeyTable *table)
{
	return Min(table->mask + 1, PAGE_SLOTS) * sizeof(KeySlot);
}

static void
allocate_slots(KeyTable *table, uint64 slots)
{
	table->mask = slots - 1;
	table->pages = MemoryContextAlloc(table->context, sizeof(KeySlot *) * page_count(table));
	for (uint64 page = 0; page < page_count(table); page++)
		table->pages[page] = MemoryContextAllocZero(table->context, page_bytes(table));
}

static void
make_room(KeyTable *table, uint64 ncodes)
{
	KeyTable old = *table;
	uint64 slots = table->mask + 1;

	while (ncodes > slots / 4 * 3)
		slots *= 2;
	allocate_slots(table, slots);
	for (uint64 i = 0; i <= old.mask; i++)
	{
		const KeySlot *slot = slot_at(&old, i);
		uint64 index = hash_word(slot->word);

		CHECK_FOR_INTERRUPTS();
		if (slot->code == NO_CODE)
			continue;
		while (slot_at(table, index)->code != NO_CODE)
			index++;
		*slot_at(table, index) = *slot;
	}
	for (uint64 page = 0; page < page_count(&old); page++)
		pfree(old.pages[page]);
	pfree(old.pages);
}

void
key_table_init(KeyTable *table, const KeyCodec *codec, MemoryContext context)
{
	Vector *types;
	Vector **like;

	*table = (KeyTable){.context = context};
	allocate_slots(table, INITIAL_SLOTS);
	if (codec->exact)
		return;
	types = MemoryContextAlloc(context, sizeof(Vector) * codec->ncolumns);
	like = MemoryContextAlloc(context, sizeof(Vector *) * codec->ncolumns);
	for (int i = 0; i < codec->ncolumns; i++)
	{
		types[i].type = codec->columns[i].type;
		like[i] = &types[i];
	}
	rows_init(&table->keys, context, like, codec->ncolumns);
}

static bool
needs_row_checks(const KeyCodec *codec, Vector *const *keys)
{
	return codec->ncolumns > 1 || vector_has_nulls(keys[0]);
}

static void
keep_frozen_key(KeyTable *table, const KeyCodec *codec, Vector *const *keys, int row)
{
	NullableDatum key[MAX_KEY_COLUMNS];

	if (table->ncodes == table->capacity)
		report_unpatchable("the domain has no room for more keys");
	if (codec->exact)
		return;
	for (int i = 0; i < codec->ncolumns; i++)
		key[i] = (NullableDatum){
			value_store(vector_value(keys[i], row), codec->columns[i].type, table->region), false};
	(void) blockset_append(&table->frozen_keys, table->region, key);
}

static Code
add_key(KeyTable *table, const KeyCodec *codec, Vector *const *keys, int row)
{
	if (table->ncodes >= MAX_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a key can have at most %lld distinct values", (long long) MAX_ROWS),
				errhint("Leave the statement to the stock planner."));
	if (table->context == NULL)
		keep_frozen_key(table, codec, keys, row);
	else if (!codec->exact)
		rows_append(&table->keys, keys, (Selection){1, &every_row[row]});
	return ++table->ncodes;
}

/* Are the keys integers, with no null among them or in the table? */
static bool
are_plain_words(const KeyTable *table, const KeyCodec *codec, Vector *const *keys)
{
	for (int i = 0; table->context != NULL && !codec->exact && i < codec->ncolumns; i++)
	{
		if (codec->columns[i].kind != KEY_WORD ||
			codec->columns[i].type.length != keys[i]->type.length || keys[i]->mask == 0 ||
			vector_has_nulls(keys[i]) || table->keys.columns[i].nulls != NULL)
			return false;
	}
	return table->context != NULL && !codec->exact;
}

/* Given the other columns, the word decides the last, so that need not be compared. */
static inline bool
words_equal(const KeyTable *table, Code code, Vector *const *keys, int row)
{
	for (int i = 0; i < table->keys.ncolumns - 1; i++)
	{
		if (datum_word(table->keys.columns[i].values[code - 1] ^ keys[i]->values[row],
					   keys[i]->type.length) != 0)
			return false;
	}
	return true;
}

static void
insert_words(KeyTable *table, Vector *const *keys, const uint64 *words, int count, Code *codes)
{
	RowBuffer *known = &table->keys;

	rows_reserve(known, count);
	for (int row = 0; row < count; row++)
	{
		uint64 index = hash_word(words[row]);
		KeySlot *slot;

		while ((slot = slot_at(table, index++))->code != NO_CODE &&
			   (slot->word != words[row] || !words_equal(table, slot->code, keys, row)))
			;
		if (slot->code == NO_CODE)
		{
			for (int i = 0; i < known->ncolumns; i++)
				known->columns[i].values[known->nrows] = keys[i]->values[row];
			*slot = (KeySlot){words[row], table->ncodes = ++known->nrows};
		}
		codes[row] = slot->code;
	}
}

void
key_table_insert(KeyTable *table, const KeyCodec *codec, Vector *const *keys, int count,
				 Code *codes)
{
	uint64 words[BATCH_ROWS];
	bool check_rows = needs_row_checks(codec, keys) && (codec->exact || !codec->nulls_equal);

	if (table->context != NULL && table->ncodes + count > (table->mask + 1) / 4 * 3)
		make_room(table, table->ncodes + count);
	key_words(codec, keys, count, words);
	prefetch_slots(table, words, count);
	if (are_plain_words(table, codec, keys))
	{
		insert_words(table, keys, words, count, codes);
		return;
	}
	for (int row = 0; row < count; row++)
	{
		KeySlot *slot;

		if (check_rows && !can_match(codec, keys, row))
		{
			if (codec->nulls_equal && table->null_code == NO_CODE)
				table->null_code = add_key(table, codec, keys, row);
			codes[row] = table->null_code;
			continue;
		}
		slot = find_slot(table, codec, words[row], keys, row);
		if (slot->code == NO_CODE)
		{
			Code code = add_key(table, codec, keys, row);

			/* Readers of a frozen table take the code as the sign that the rest is there. */
			slot->word = words[row];
			pg_write_barrier();
			slot->code = code;
		}
		codes[row] = slot->code;
	}
}

void
key_table_lookup(const KeyTable *table, const KeyCodec *codec, Vector *const *keys, int count,
				 Code *codes)
{
	uint64 words[BATCH_ROWS];
	bool check_rows = needs_row_checks(codec, keys);

	key_words(codec, keys, count, words);
	prefetch_slots(table, words, count);
	for (int row = 0; row < count; row++)
	{
		if (check_rows && !can_match(codec, keys, row))
			codes[row] = NO_CODE;
		else
			codes[row] = find_slot(table, codec, words[row], keys, row)->code;
	}
}

const KeyTable *
key_table_freeze(KeyTable *table, Region *region)
{
	KeyTable *frozen = region_alloc(region, sizeof(KeyTable));

	if (table->mask + 1 < MIN_FROZEN_SLOTS)
		make_room(table, MIN_FROZEN_SLOTS / 2);
	*frozen = (KeyTable){.mask = table->mask, .ncodes = table->ncodes, .region = region};
	frozen->capacity = (Code) Min((table->mask + 1) / 8 * 7, MAX_ROWS);
	frozen->pages = region_alloc(region, sizeof(KeySlot *) * page_count(table));
	for (uint64 page = 0; page < page_count(table); page++)
	{
		CHECK_FOR_INTERRUPTS();
		frozen->pages[page] = region_copy(region, table->pages[page], page_bytes(table));
	}
	blockset_init(&frozen->frozen_keys, region, table->keys.nrows, table->keys.ncolumns);
	for (int i = 0; i < table->keys.ncolumns; i++)
		rows_store_column(&table->keys.columns[i], NULL, table->keys.nrows,
						  &frozen->frozen_keys.columns[i], region);
	return frozen;
}

int
first_sightings(const Code *codes, int count, Code known, RowIndex *rows)
{
	int found = 0;

	for (int row = 0; row < count; row++)
	{
		rows[found] = (RowIndex) row;
		found += codes[row] > known + found;
	}
	return found;
}
