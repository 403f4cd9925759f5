/*
 * row_list.c
 *	  Writes and reads a list of rows.
 *
 * The rows follow the columns' types.  Each value is a byte that says whether it is null and, if it
 * is not, its bytes with no padding.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "catalog/pg_type.h"

#include "compat/assertion.h"
#include "stream/format/row_list.h"

#define TYPE_BY_VALUE 0x01
#define TYPE_PACKABLE 0x02

/* The descriptor may have changed by the time that the rows are read. */
typedef struct StoredType
{
	int16 length;
	char align;
	uint8 flags;
} StoredType;

struct RowList
{
	int32 natts;
	StoredType types[FLEXIBLE_ARRAY_MEMBER];
};

static Size
heading_bytes(const RowList *list)
{
	return offsetof(RowList, types) + sizeof(StoredType) * list->natts;
}

Size
row_list_begin(RowList *list, TupleDesc desc)
{
	weir_assert(desc->natts <= ROW_LIST_COLUMNS);
	list->natts = desc->natts;
	for (int i = 0; i < desc->natts; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(desc, i);
		bool packable = column->attlen == -1 && column->attstorage != TYPSTORAGE_PLAIN;

		list->types[i] =
			(StoredType){column->attlen, column->attalign,
						 (column->attbyval ? TYPE_BY_VALUE : 0) | (packable ? TYPE_PACKABLE : 0)};
	}
	return heading_bytes(list);
}

/* Returns 0 for a value that cannot be stored as it is. */
static Size
stored_bytes(Datum value, StoredType type)
{
	const char *pointer = DatumGetPointer(value);

	if (type.length > 0)
		return type.length;
	if (type.length != -1 || VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer))
		return 0;
	return VARSIZE_ANY(pointer);
}

Size
row_list_add(RowList *list, Size size, const Datum *values, const bool *nulls,
			 uint32 *by_reference_bytes)
{
	char *start = (char *) list;
	Size referenced = 0;

	for (int i = 0; i < list->natts; i++)
	{
		StoredType type = list->types[i];
		Size bytes = nulls[i] ? 0 : stored_bytes(values[i], type);
		const void *source = DatumGetPointer(values[i]);
		Datum word;

		if ((bytes == 0 && !nulls[i]) || size + 1 + bytes > ROW_LIST_BYTES)
			return 0;
		start[size++] = (char) nulls[i];
		if (nulls[i])
			continue;
		if (type.flags & TYPE_BY_VALUE)
		{
			store_att_byval(&word, values[i], type.length);
			source = &word;
		}
		else
			referenced += bytes;
		memcpy(start + size, source, bytes);
		size += bytes;
	}
	*by_reference_bytes += referenced;
	return size;
}

static Size
unaligned_varlena_bytes(const char *start)
{
	varattrib_4b header;

	if (VARATT_IS_1B(start))
		return VARSIZE_1B(start);
	memcpy(&header, start, VARHDRSZ);
	return VARSIZE_4B(&header);
}

/* Moves *next past the value.  One that is passed by reference is copied, to align it. */
static Datum
read_value(const char **next, ValueType type, bool *is_null)
{
	const char *start = *next + 1;
	Datum word = 0;
	Size size;

	*is_null = **next != 0;
	*next = start;
	if (*is_null)
		return (Datum) 0;
	size = type.length == -1 ? unaligned_varlena_bytes(start) : (Size) type.length;
	*next += size;
	if (!type.by_value)
		return PointerGetDatum(memcpy(palloc(size), start, size));
	memcpy(&word, start, size);
	return fetch_att(&word, true, type.length);
}

int
row_list_read(const RowList *list, int rows, ColumnValues *columns)
{
	const char *next = (const char *) list + heading_bytes(list);
	Size count = (Size) list->natts * rows;
	Datum *values = palloc((sizeof(Datum) + sizeof(bool)) * count);
	bool *nulls = (bool *) (values + count);

	for (int i = 0; i < list->natts; i++)
	{
		StoredType type = list->types[i];

		columns[i] = (ColumnValues){.type = {type.length, (type.flags & TYPE_BY_VALUE) != 0,
											 type.align, (type.flags & TYPE_PACKABLE) != 0},
									.values = values + (Size) i * rows,
									.nulls = nulls + (Size) i * rows};
	}
	for (int row = 0; row < rows; row++)
	{
		for (int i = 0; i < list->natts; i++)
			columns[i].values[row] = read_value(&next, columns[i].type, &nulls[i * rows + row]);
	}
	return list->natts;
}
