/*
 * row_format.c
 *	  Compares and copies the values of stored rows.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "flow/runs/runs.h"

int
format_compare_order(const RowFormat *format, const Datum *a, const Datum *b)
{
	for (SortKey *key = format->sorter.keys; key < format->sorter.keys + format->sorter.nkeys;
		 key++)
	{
		int i = key->column;
		int result = ApplySortComparator(a[i], format_nulls(format, a)[i], b[i],
										 format_nulls(format, b)[i], &key->support);

		if (result != 0)
			return result;
	}
	return 0;
}

int
format_compare(const RowFormat *format, const Datum *a, const Datum *b)
{
	int result = format_compare_order(format, a, b);

	for (int k = 0; result == 0 && k < format->nidentity; k++)
	{
		int i = format->identity[k];

		result = format_nulls(format, a)[i] - format_nulls(format, b)[i];
		if (result == 0 && a[i] != b[i] && !format_nulls(format, a)[i])
			result = compare_images(a[i], b[i], format->types[i]);
	}
	return result;
}

bool
row_precedes(const void *place, const Datum *values)
{
	const RowPlace *sought = place;

	return format_compare(sought->format, values, sought->values) < 0;
}

bool
row_precedes_peers(const void *place, const Datum *values)
{
	const RowPlace *sought = place;

	return format_compare_order(sought->format, values, sought->values) < 0;
}

bool
row_is_not_after(const void *place, const Datum *values)
{
	const RowPlace *sought = place;

	return sought->values == NULL || format_compare(sought->format, values, sought->values) <= 0;
}

void *
format_copy(const RowFormat *format, const Datum *values, Size offset, MemoryContext context)
{
	const bool *nulls = format_nulls(format, values);
	Size size = offset + format_array_bytes(format);
	char *made;
	Datum *copy;
	char *data;

	for (int i = 0; i < format->ncolumns; i++)
	{
		if (!format->types[i].by_value && !nulls[i])
			size += MAXALIGN(datumGetSize(values[i], false, format->types[i].length));
	}
	made = MemoryContextAlloc(context, size);
	copy = (Datum *) (made + offset);
	data = (char *) copy + format_array_bytes(format);
	for (int i = 0; i < format->ncolumns; i++)
	{
		copy[i] = (format_nulls(format, copy)[i] = nulls[i]) ? 0 : values[i];
		if (format->types[i].by_value || nulls[i])
			continue;
		size = datumGetSize(values[i], false, format->types[i].length);
		copy[i] = PointerGetDatum(memcpy(data, DatumGetPointer(values[i]), size));
		data += MAXALIGN(size);
	}
	return made;
}
