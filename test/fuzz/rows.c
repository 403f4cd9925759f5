/*
 * rows.c
 *	  Checks split.c against a model that reads a byte at a time.
 */
#include "postgres.h"

#include "fuzz.h"

typedef struct Model
{
	Dialect dialect;
	const char *cursor;
	const char *end;
	char *value; /* of the field last read */
	int length;
} Model;

int
field_count(const uint8 *settings)
{
	return settings[0] % MAX_FIELDS + 1;
}

Dialect
dialect_for(Parser parser, const uint8 *settings)
{
	static const char *const markers[] = {"", "\\N", "NULL", "\\", "\\x", "a"};
	const char *marker = markers[settings[4] % lengthof(markers)];

	return (Dialect){
		.line_end = settings[0] / MAX_FIELDS % 3,
		.delimiter = (parser == PARSER_CSV ? ",;\t\\" : "\t|,N")[settings[1] % 4],
		.quote = "\"\"'."[settings[2] % 4],
		.escape = "\"\\',"[settings[3] % 4],
		.null_marker = {marker, (int) strlen(marker)},
	};
}

static char
next_byte(Model *model)
{
	verify(model->cursor < model->end);
	return *model->cursor++;
}

static bool
at_separator(const Model *model)
{
	verify(model->cursor < model->end);
	return *model->cursor == model->dialect.delimiter || *model->cursor == '\n' ||
		   *model->cursor == '\r';
}

/* Returns whether any of it was quoted. */
static bool
read_csv_field(Model *model)
{
	const Dialect *dialect = &model->dialect;
	bool in_quotes = false;
	bool was_quoted = false;

	while (in_quotes || !at_separator(model))
	{
		char byte = next_byte(model);

		/* It would change the number of the line. */
		verify(byte != '\n' && byte != '\r' && model->cursor < model->end);
		if (in_quotes && byte == dialect->escape &&
			(*model->cursor == dialect->escape || *model->cursor == dialect->quote))
			model->value[model->length++] = next_byte(model);
		else if (byte == dialect->quote)
		{
			in_quotes = !in_quotes;
			was_quoted = true;
		}
		else
			model->value[model->length++] = byte;
	}
	return was_quoted;
}

/* Returns whether it had an escape that gives a byte by number. */
static bool
read_text_field(Model *model)
{
	static const char letters[] = "bfnrtv";
	bool has_number = false;

	while (!at_separator(model))
	{
		char byte = next_byte(model);

		if (byte == '\\')
		{
			const char *letter;

			byte = next_byte(model);
			verify(byte != '.');
			has_number |= byte != '\0' && strchr("01234567x", byte) != NULL;
			if (byte != '\0' && (letter = strchr(letters, byte)) != NULL)
				byte = "\b\f\n\r\t\v"[letter - letters];
		}
		model->value[model->length++] = byte;
	}
	return has_number;
}

static void
check_field(Model *model, Parser parser, Field field)
{
	const char *start = model->cursor;
	Field marker = model->dialect.null_marker;
	bool was_quoted;
	bool has_number;

	model->length = 0;
	was_quoted = parser == PARSER_CSV && read_csv_field(model);
	has_number = parser == PARSER_TEXT && read_text_field(model);
	if (!was_quoted && model->cursor - start == marker.length &&
		memcmp(start, marker.bytes, marker.length) == 0)
		verify(field.length == NULL_FIELD);
	else
		verify(!has_number && field.length == model->length &&
			   memcmp(field.bytes, model->value, field.length) == 0);
}

static bool
check_line(Parser parser, const uint8 *settings, Field text)
{
	Model model = {dialect_for(parser, settings), text.bytes, text.bytes + text.length, NULL, 0};
	int count = field_count(settings);
	char *scratch = malloc(text.length);
	Field fields[MAX_FIELDS];
	const char *next = (parser == PARSER_CSV ? split_csv_line : split_text_line)(
		&model.dialect, text.bytes, model.end, fields, count, scratch);

	if (next != NULL)
	{
		model.value = malloc(text.length);
		verify(text.length < 2 || memcmp(text.bytes, "\\.", 2) != 0);
		for (int i = 0; i < count; i++)
		{
			verify(i == 0 || next_byte(&model) == model.dialect.delimiter);
			check_field(&model, parser, fields[i]);
		}
		verify(model.dialect.line_end == LINE_END_LF || next_byte(&model) == '\r');
		verify(model.dialect.line_end == LINE_END_CR || next_byte(&model) == '\n');
		verify(next == model.cursor);
		free(model.value);
	}
	free(scratch);
	return next != NULL;
}

static uint32
next_integer(Model *model, int bytes)
{
	uint32 result = 0;

	while (bytes-- > 0)
		result = result << 8 | (uint8) next_byte(model);
	return result;
}

/* The first row's lengths are the ones to look for. */
static void
check_uniform_rows(const Field *first, int count, Field text)
{
	const int limit = 3;
	const char *end = text.bytes + text.length;
	const char *cursor = text.bytes;
	int lengths[MAX_FIELDS];
	Field fields[MAX_FIELDS];
	int rows = 0;

	for (int i = 0; i < count; i++)
		lengths[i] = Max(first[i].length, 0);
	while (rows < limit && (cursor = split_binary_row(cursor, end, fields, count)) != NULL)
	{
		bool is_alike = true;

		for (int i = 0; i < count; i++)
			is_alike &= fields[i].length == lengths[i];
		if (!is_alike)
			break;
		rows++;
	}
	verify(count_uniform_rows(text.bytes, end, lengths, count, limit) == rows);
}

static bool
check_binary_row(int count, Field text)
{
	Model model = {.cursor = text.bytes, .end = text.bytes + text.length};
	Field fields[MAX_FIELDS];
	const char *next = split_binary_row(text.bytes, model.end, fields, count);

	if (next == NULL)
		return false;
	verify(next_integer(&model, 2) == (uint32) count);
	for (int i = 0; i < count; i++)
	{
		verify(next_integer(&model, 4) == (uint32) fields[i].length);
		if (fields[i].length == NULL_FIELD)
			continue;
		verify(fields[i].length >= 0 && fields[i].bytes == model.cursor);
		for (int j = 0; j < fields[i].length; j++)
			(void) next_byte(&model);
	}
	verify(next == model.cursor);
	check_uniform_rows(fields, count, text);
	return true;
}

bool
check_row(Parser parser, const uint8 *settings, Field text)
{
	return parser == PARSER_BINARY ? check_binary_row(field_count(settings), text) :
									 check_line(parser, settings, text);
}
