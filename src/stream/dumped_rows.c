/*
 * dumped_rows.c
 *	  Checksums of rows that do not depend on the server's version or settings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/tuptable.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "column/value.h"
#include "stream/dumped_rows.h"

/* A checksum's low bits hold the number of columns. */
#define COLUMN_BITS 11
#define COLUMN_MASK ((1 << COLUMN_BITS) - 1)

/* Hashes only the ASCII bytes, since the others change with the database's encoding. */
static uint64
hash_ascii(char *text)
{
	int length = 0;

	for (const char *c = text; *c != '\0'; c++)
	{
		if (!IS_HIGHBIT_SET(*c))
			text[length++] = *c;
	}
	return hash_bytes_extended((const unsigned char *) text, length, 0);
}

/* Dumps hold these hashes, so they must not change.  Other types do not count. */
static uint64
hash_value(Datum value, Form_pg_attribute attribute)
{
	int64 word;

	switch (getBaseType(attribute->atttypid))
	{
		case BOOLOID:
		case DATEOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			word = datum_word(value, attribute->attlen);
			return hash_bytes_extended((const unsigned char *) &word, sizeof(word), 0);
		case NUMERICOID:
			return hash_ascii(DatumGetCString(DirectFunctionCall1(numeric_out, value)));
		case TEXTOID:
		case VARCHAROID:
			return hash_ascii(TextDatumGetCString(value));
		case UUIDOID:
			return hash_bytes_extended(DatumGetUUIDP(value)->data, UUID_LEN, 0);
		default:
			return 0;
	}
}

static int
count_columns(TupleDesc desc)
{
	int count = 0;

	for (int i = 0; i < desc->natts; i++)
		count += !TupleDescAttr(desc, i)->attisdropped;
	return count;
}

int64
checksum_before(StreamReader *reader, int64 offset)
{
	TupleDesc desc = RelationGetDescr(reader->directory.stream);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	uint64 sum = 0;
	bool found;

	/* A sum, because a restore can give an inheritance child's columns another order */
	reader_seek(reader, offset);
	reader->position = offset;
	found = reader_next(reader, BackwardScanDirection, slot);
	for (int i = 0; found && i < desc->natts; i++)
	{
		if (!slot->tts_isnull[i] && !TupleDescAttr(desc, i)->attisdropped)
			sum += hash_value(slot->tts_values[i], TupleDescAttr(desc, i));
	}
	ExecDropSingleTupleTableSlot(slot);
	return found ? (int64) ((sum >> 1) & ~(uint64) COLUMN_MASK) | count_columns(desc) :
				   POSITION_UNKNOWN;
}

bool
has_dumped_rows(StreamReader *reader, const Position *position)
{
	TupleDesc desc = RelationGetDescr(reader->directory.stream);
	int64 rows = reader->state.restored_rows;
	int64 checksum;

	if (reader_end_offset(reader) < rows)
		return false;

	/* A migration may have added or dropped columns since the restore. */
	if (position->checksum == POSITION_UNKNOWN || count_columns(desc) != desc->natts ||
		(position->checksum & COLUMN_MASK) != desc->natts)
		return true;

	/* If the last row has expired or been erased since, there is nothing to compare. */
	checksum = checksum_before(reader, rows);
	return checksum == position->checksum || checksum == POSITION_UNKNOWN ||
		   reader->position != rows - 1;
}
