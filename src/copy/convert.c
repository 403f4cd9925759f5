/*
 * convert.c
 *	  Turns the fields of a row into staged values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/copyfrom_internal.h"
#include "mb/pg_wchar.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "compat/copy.h"
#include "copy/convert.h"
#include "copy/plain.h"

typedef enum PlainKind
{
	PLAIN_NONE,
	PLAIN_BOOL,
	PLAIN_INT2,
	PLAIN_INT4,
	PLAIN_INT8,
	PLAIN_FLOAT4,
	PLAIN_FLOAT8,
	PLAIN_NUMERIC,
	PLAIN_TEXT,
	PLAIN_UUID,
	PLAIN_DATE,
	PLAIN_TIMESTAMP,
	PLAIN_TIMESTAMPTZ
} PlainKind;

typedef struct FieldTarget
{
	PlainKind kind;
	int attribute; /* from 0 */
	int length;	   /* of the type */
	Datum *values;
	bool *nulls;
	bool force_null;
	bool force_not_null;

	/* What the type modifier lets through unchanged */
	int max_bytes;
	int microsecond_step;
	NumericShape shape;
} FieldTarget;

static PlainKind
plain_kind(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return PLAIN_BOOL;
		case INT2OID:
			return PLAIN_INT2;
		case INT4OID:
			return PLAIN_INT4;
		case INT8OID:
			return PLAIN_INT8;
		case FLOAT4OID:
			return PLAIN_FLOAT4;
		case FLOAT8OID:
			return PLAIN_FLOAT8;
		case NUMERICOID:
			return PLAIN_NUMERIC;
		case TEXTOID:
		case VARCHAROID:
			return PLAIN_TEXT;
		case UUIDOID:
			return PLAIN_UUID;
		case DATEOID:
			return PLAIN_DATE;
		case TIMESTAMPOID:
			return PLAIN_TIMESTAMP;
		case TIMESTAMPTZOID:
			return PLAIN_TIMESTAMPTZ;
		default:
			return PLAIN_NONE;
	}
}

static void
apply_type_modifier(FieldTarget *target, int32 typmod)
{
	target->max_bytes = PG_INT32_MAX;
	target->microsecond_step = 1;
	target->shape = (NumericShape){MAX_PLAIN_DIGITS, -1};
	if (typmod < 0)
		return;

	if (target->kind == PLAIN_TEXT)
		target->max_bytes = typmod - VARHDRSZ;
	else if (target->kind == PLAIN_TIMESTAMP || target->kind == PLAIN_TIMESTAMPTZ)
	{
		for (int digits = typmod; digits < MAX_TIMESTAMP_PRECISION; digits++)
			target->microsecond_step *= 10;
	}
	else if (target->kind == PLAIN_NUMERIC)
	{
		/* A negative scale reads as a large one here. */
		int precision = (typmod - VARHDRSZ) >> 16;
		int scale = (typmod - VARHDRSZ) & 0xFFFF;

		if (scale > precision || scale > MAX_PLAIN_DIGITS)
			target->kind = PLAIN_NONE;
		else
			target->shape = (NumericShape){Min(precision - scale, MAX_PLAIN_DIGITS), scale};
	}
}

/* A type modifier that rounds rules this out, as its values would keep ending the run of rows. */
static int *
uniform_lengths(const Converter *converter)
{
	TupleDesc descriptor = RelationGetDescr(converter->stock->rel);
	int *lengths = palloc(converter->nfields * sizeof(int));

	for (int i = 0; i < converter->nfields; i++)
	{
		const FieldTarget *target = &converter->targets[i];
		Form_pg_attribute column = TupleDescAttr(descriptor, target->attribute);

		if (target->kind == PLAIN_NONE || !column->attbyval || target->microsecond_step != 1)
			return NULL;
		lengths[i] = column->attlen;
	}
	return lengths;
}

void
converter_init(Converter *converter, CopyFromState stock, Staging *staging)
{
	*converter = (Converter){
		.stock = stock,
		.staging = staging,
		.nfields = list_length(stock->attnumlist),
		.targets = palloc(list_length(stock->attnumlist) * sizeof(FieldTarget)),
		.z_is_utc = zone_abbreviation_is_utc("z"),
	};
	for (int i = 0; i < converter->nfields; i++)
	{
		int attribute = list_nth_int(stock->attnumlist, i) - 1;
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(stock->rel), attribute);

		converter->targets[i] = (FieldTarget){
			.kind = plain_kind(column->atttypid),
			.attribute = attribute,
			.length = column->attlen,
			.values = staging->values[attribute],
			.nulls = staging->nulls[attribute],
			.force_null = stock->opts.force_null_flags[attribute],
			.force_not_null = stock->opts.force_notnull_flags[attribute],
		};
		apply_type_modifier(&converter->targets[i], column->atttypmod);
	}
	converter->uniform_lengths = uniform_lengths(converter);
}

/* A null comes here too, since a domain may refuse it. */
static void
call_type_function(Converter *converter, int attribute, Field field)
{
	CopyFromState stock = converter->stock;
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(stock->rel), attribute);
	FmgrInfo *function = &stock->in_functions[attribute];
	Oid parameter = stock->typioparams[attribute];
	bool is_null = field.length == NULL_FIELD;
	StringInfo buffer = &stock->attribute_buf;
	Datum value;

	resetStringInfo(buffer);
	if (!is_null)
		appendBinaryStringInfo(buffer, field.bytes, field.length);

	stock->cur_attname = NameStr(column->attname);
	if (stock->opts.binary)
	{
		value =
			ReceiveFunctionCall(function, is_null ? NULL : buffer, parameter, column->atttypmod);
		if (buffer->cursor != buffer->len)
			ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
					errmsg("incorrect binary data format"));
	}
	else
	{
		char *text = is_null ? NULL : buffer->data;

		stock->cur_attval = text;
		value = InputFunctionCall(function, text, parameter, column->atttypmod);
	}
	stock->cur_attname = NULL;
	stock->cur_attval = NULL;

	staging_store(converter->staging, attribute, value, is_null);
	converter->function_calls++;
}

static inline Datum
make_varlena(Staging *staging, const void *bytes, int length)
{
	struct varlena *result = staging_allocate(staging, VARHDRSZ + length);

	SET_VARSIZE(result, VARHDRSZ + length);
	memcpy(VARDATA(result), bytes, length);
	return PointerGetDatum(result);
}

static inline Datum
make_uuid(Staging *staging, const void *bytes)
{
	return PointerGetDatum(memcpy(staging_allocate(staging, UUID_BYTES), bytes, UUID_BYTES));
}

static inline bool
needs_no_rounding(const FieldTarget *target, Timestamp time)
{
	return target->microsecond_step == 1 || time % target->microsecond_step == 0;
}

static bool
session_zone_offset(Timestamp local, int *seconds_east)
{
	struct pg_tm parts;
	fsec_t fraction;

	if (timestamp2tm(local, NULL, &parts, &fraction, NULL, NULL) != 0)
		return false;
	*seconds_east = -DetermineTimeZoneOffset(&parts, session_timezone);
	return true;
}

static inline bool
parse_timestamp(const Converter *converter, const FieldTarget *target, Field field, Datum *value)
{
	PlainTime time;

	if (!plain_timestamp(field, &time) || !needs_no_rounding(target, time.local) ||
		(time.zone == ZONE_Z && !converter->z_is_utc))
		return false;
	if (target->kind == PLAIN_TIMESTAMP)
		time.seconds_east = 0;
	else if (time.zone == ZONE_ABSENT && !session_zone_offset(time.local, &time.seconds_east))
		return false;
	*value = TimestampGetDatum(time.local - time.seconds_east * USECS_PER_SEC);
	return true;
}

static inline bool
parse_integer(Field field, int64 min, int64 max, Datum *value)
{
	int64 integer;

	if (!plain_integer(field, &integer) || integer < min || integer > max)
		return false;
	*value = Int64GetDatum(integer);
	return true;
}

static inline bool
parse_plain(const Converter *converter, const FieldTarget *target, Field field, Datum *value)
{
	union
	{
		bool boolean;
		float4 single_precision;
		float8 double_precision;
		DateADT date;
		uint8 uuid[UUID_BYTES];
		uint16 numeric[MAX_NUMERIC_WORDS];
	} parsed;
	int words;

	switch (target->kind)
	{
		case PLAIN_NONE:
			return false;
		case PLAIN_BOOL:
			if (!plain_bool(field, &parsed.boolean))
				return false;
			*value = BoolGetDatum(parsed.boolean);
			return true;
		case PLAIN_INT2:
			return parse_integer(field, PG_INT16_MIN, PG_INT16_MAX, value);
		case PLAIN_INT4:
			return parse_integer(field, PG_INT32_MIN, PG_INT32_MAX, value);
		case PLAIN_INT8:
			return parse_integer(field, PG_INT64_MIN, PG_INT64_MAX, value);
		case PLAIN_FLOAT4:
			if (!plain_float4(field, &parsed.single_precision))
				return false;
			*value = Float4GetDatum(parsed.single_precision);
			return true;
		case PLAIN_FLOAT8:
			if (!plain_float8(field, &parsed.double_precision))
				return false;
			*value = Float8GetDatum(parsed.double_precision);
			return true;
		case PLAIN_NUMERIC:
			if (!plain_numeric(field, target->shape, parsed.numeric, &words))
				return false;
			*value = make_varlena(converter->staging, parsed.numeric, words * (int) sizeof(uint16));
			return true;
		case PLAIN_TEXT:
			if (field.length > target->max_bytes)
				return false;
			*value = make_varlena(converter->staging, field.bytes, field.length);
			return true;
		case PLAIN_UUID:
			if (!plain_uuid(field, parsed.uuid))
				return false;
			*value = make_uuid(converter->staging, parsed.uuid);
			return true;
		case PLAIN_DATE:
			if (!plain_date(field, &parsed.date))
				return false;
			*value = DateADTGetDatum(parsed.date);
			return true;
		case PLAIN_TIMESTAMP:
		case PLAIN_TIMESTAMPTZ:
			return parse_timestamp(converter, target, field, value);
	}
	return false;
}

/* FORCE_NOT_NULL and FORCE_NULL */
static Field
apply_forcing(const CopyFormatOptions *options, const FieldTarget *target, Field field)
{
	if (field.length == NULL_FIELD && target->force_not_null)
		return (Field){options->null_print, options->null_print_len};
	if (target->force_null && field.length == options->null_print_len &&
		memcmp(field.bytes, options->null_print, field.length) == 0)
		field.length = NULL_FIELD;
	return field;
}

static inline bool
store_plain_null(const FieldTarget *target, int row)
{
	target->values[row] = 0;
	target->nulls[row] = true;
	return target->kind != PLAIN_NONE;
}

void
convert_text_fields(Converter *converter, const Field *fields)
{
	int row = converter->staging->count;

	for (int i = 0; i < converter->nfields; i++)
	{
		const FieldTarget *target = &converter->targets[i];
		Field field = fields[i];

		if (unlikely(target->force_null || target->force_not_null))
			field = apply_forcing(&converter->stock->opts, target, field);
		target->nulls[row] = false;
		if (!(field.length == NULL_FIELD ?
				  store_plain_null(target, row) :
				  parse_plain(converter, target, field, &target->values[row])))
			call_type_function(converter, target->attribute, field);
	}
}

/* Binary text comes in the client's encoding, and nothing has checked it yet. */
static inline bool
is_server_text(Field field)
{
	int encoding = GetDatabaseEncoding();

	return pg_get_client_encoding() == encoding &&
		   pg_encoding_verifymbstr(encoding, field.bytes, field.length) == field.length;
}

/* Takes a value of a plain kind that is passed by value. */
static inline Datum
load_by_value(const char *bytes, int length)
{
	return length == sizeof(int64) ? Int64GetDatum(load_int64(bytes)) :
		   length == sizeof(int32) ? Int32GetDatum(load_int32(bytes)) :
		   length == sizeof(int16) ? Int16GetDatum(load_int16(bytes)) :
									 BoolGetDatum(*bytes != 0);
}

static inline bool
is_in_range(PlainKind kind, Datum value)
{
	if (kind == PLAIN_DATE)
		return IS_VALID_DATE(DatumGetDateADT(value)) || DATE_NOT_FINITE(DatumGetDateADT(value));
	if (kind == PLAIN_TIMESTAMP || kind == PLAIN_TIMESTAMPTZ)
		return IS_VALID_TIMESTAMP(DatumGetTimestamp(value)) ||
			   TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value));
	return true;
}

static inline bool
receive_plain(const Converter *converter, const FieldTarget *target, Field field, Datum *value)
{
	switch (target->kind)
	{
		case PLAIN_NONE:
		case PLAIN_NUMERIC:
			return false;
		case PLAIN_TEXT:
			if (field.length > target->max_bytes || !is_server_text(field))
				return false;
			*value = make_varlena(converter->staging, field.bytes, field.length);
			return true;
		case PLAIN_UUID:
			if (field.length != UUID_BYTES)
				return false;
			*value = make_uuid(converter->staging, field.bytes);
			return true;
		default:
			if (field.length != target->length)
				return false;
			*value = load_by_value(field.bytes, field.length);
			return is_in_range(target->kind, *value) &&
				   needs_no_rounding(target, DatumGetTimestamp(*value));
	}
}

void
convert_binary_fields(Converter *converter, const Field *fields)
{
	int row = converter->staging->count;

	for (int i = 0; i < converter->nfields; i++)
	{
		const FieldTarget *target = &converter->targets[i];
		Field field = fields[i];

		target->nulls[row] = false;
		if (!(field.length == NULL_FIELD ?
				  store_plain_null(target, row) :
				  receive_plain(converter, target, field, &target->values[row])))
			call_type_function(converter, target->attribute, field);
	}
}

int
convert_uniform_rows(Converter *converter, const char *rows, const char *end)
{
	const int *lengths = converter->uniform_lengths;
	int first = converter->staging->count;
	int count = count_uniform_rows(rows, end, lengths, converter->nfields,
								   converter->staging->capacity - first);
	Size stride = binary_row_bytes(lengths, converter->nfields);
	const char *column = rows + sizeof(int16);

	for (int i = 0; i < converter->nfields && count > 0; i++)
	{
		PlainKind kind = converter->targets[i].kind;
		Datum *values = converter->targets[i].values + first;
		int length = lengths[i];

		column += sizeof(int32);
		for (int row = 0; row < count; row++)
		{
			values[row] = load_by_value(column + row * stride, length);
			if (unlikely(!is_in_range(kind, values[row])))
				count = row;
		}
		memset(converter->targets[i].nulls + first, false, count);
		column += length;
	}
	return count;
}
