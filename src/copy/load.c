/*
 * load.c
 *	  The loop that takes the place of CopyFrom() for a stream.
 *
 * PostgreSQL keeps its CopyFromState, and opens, reads and transcodes the input.
 * We take whole rows out of its buffer, and leave the state as its own parser
 * would have.  When the next row is not whole or not plain, NextCopyFrom()
 * reads that one, filling the buffer on the way.  So the header, the end of the
 * data and every malformed row are PostgreSQL's to deal with.
 *
 * A row is checked before the next is read, so errors arise in stock's order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/copyfrom_internal.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/backend_progress.h"
#include "utils/memutils.h"

#include "compat/copy.h"
#include "copy/convert.h"
#include "copy/load.h"
#include "copy/refill.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

typedef struct Load
{
	CopyFromState stock;
	CommandId cid;
	Staging staging;
	Converter converter;

	Dialect dialect;
	Field *fields;
	char *scratch;
	Field line;			   /* the current one, unless stock read it: then "bytes" is NULL */
	int uniform_row_bytes; /* 0 unless convert_uniform_rows() applies */
	int rows_ahead;		   /* rows that it has staged, and that are not yet consumed or counted */

	EState *estate;
	ResultRelInfo *target;
	TupleTableSlot *slot;
	bool has_checks;
	int nrequired;
	const bool **required; /* the staged nulls for each NOT NULL column */
	EventTimeRule event_time;

	uint64 direct_rows;
	uint64 stock_rows;
} Load;

/* Stock's callback shows line_buf, which we fill only when it is wanted. */
static void
report_context(void *argument)
{
	Load *load = argument;

	if (load->line.bytes != NULL)
	{
		resetStringInfo(&load->stock->line_buf);
		appendBinaryStringInfo(&load->stock->line_buf, load->line.bytes, load->line.length);
		load->stock->line_buf_valid = true;
	}
	CopyFromErrorCallback(load->stock);
}

static void
prepare_for_lines(Load *load)
{
	const CopyFormatOptions *options = &load->stock->opts;

	load->dialect.delimiter = options->delim[0];
	load->dialect.null_marker = (Field){options->null_print, options->null_print_len};
	if (options->csv_mode)
	{
		load->dialect.quote = options->quote[0];
		load->dialect.escape = options->escape[0];
	}
	load->scratch = palloc(INPUT_BUF_SIZE);

	/* The error may be that memory has run out. */
	enlargeStringInfo(&load->stock->line_buf, INPUT_BUF_SIZE);
}

static void
prepare_checks(Load *load)
{
	TupleDesc descriptor = RelationGetDescr(load->stock->rel);

	load->has_checks = descriptor->constr != NULL && descriptor->constr->num_check > 0;
	load->required = palloc(descriptor->natts * sizeof(bool *));
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (TupleDescAttr(descriptor, i)->attnotnull)
			load->required[load->nrequired++] = load->staging.nulls[i];
	}
	load->event_time = event_time_rule(load->stock->rel);
}

static void
begin_load(Load *load, CopyFromState stock, EState *estate)
{
	*load = (Load){.stock = stock, .cid = GetCurrentCommandId(true), .estate = estate};

	copy_init_range_table(estate, stock);
	load->target = makeNode(ResultRelInfo);
	ExecInitResultRelation(estate, load->target, 1);
	load->slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(stock->rel), &TTSOpsVirtual);

	staging_init(&load->staging, stock->rel);
	converter_init(&load->converter, stock, &load->staging);
	load->fields = palloc(load->converter.nfields * sizeof(Field));
	if (!stock->opts.binary)
		prepare_for_lines(load);
	else if (load->converter.uniform_lengths != NULL)
		load->uniform_row_bytes =
			binary_row_bytes(load->converter.uniform_lengths, load->converter.nfields);
	prepare_checks(load);
}

static inline bool
take_binary_row(Load *load)
{
	CopyFromState stock = load->stock;
	const char *row = stock->raw_buf + stock->raw_buf_index;
	const char *end = stock->raw_buf + stock->raw_buf_len;
	const char *next;

	if (load->rows_ahead == 0 && load->uniform_row_bytes > 0)
		load->rows_ahead = convert_uniform_rows(&load->converter, row, end);
	if (load->rows_ahead > 0)
	{
		load->rows_ahead--;
		stock->raw_buf_index += load->uniform_row_bytes;
		stock->cur_lineno++;
		return true;
	}

	next = split_binary_row(row, end, load->fields, load->converter.nfields);
	if (next == NULL)
		return false;
	stock->raw_buf_index = next - stock->raw_buf;
	stock->cur_lineno++;
	convert_binary_fields(&load->converter, load->fields);
	return true;
}

static inline bool
take_line(Load *load)
{
	CopyFromState stock = load->stock;
	const char *line = stock->input_buf + stock->input_buf_index;
	const char *next;

	/* The first line decides which line ending all must have. */
	if (stock->eol_type == EOL_UNKNOWN)
		return false;
	load->dialect.line_end = stock->eol_type == EOL_NL ? LINE_END_LF :
							 stock->eol_type == EOL_CR ? LINE_END_CR :
														 LINE_END_CRLF;
	next = (stock->opts.csv_mode ? split_csv_line : split_text_line)(
		&load->dialect, line, stock->input_buf + stock->input_buf_len, load->fields,
		load->converter.nfields, load->scratch);
	if (next == NULL)
		return false;
	stock->input_buf_index = next - stock->input_buf;
	stock->cur_lineno++;
	load->line = (Field){line, next - line - line_end_length(load->dialect.line_end)};
	convert_text_fields(&load->converter, load->fields);
	return true;
}

static inline bool
take_row(Load *load)
{
	return load->stock->opts.binary ? take_binary_row(load) : take_line(load);
}

static void
fill_defaults(Load *load, ExprContext *context)
{
	for (int i = 0; i < load->stock->num_defaults; i++)
	{
		bool is_null;
		Datum value = ExecEvalExpr(copy_default_expression(load->stock, i), context, &is_null);

		staging_store(&load->staging, load->stock->defmap[i], value, is_null);
	}
}

static void
report_progress(const Load *load)
{
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED,
								 (int64) (load->direct_rows + load->stock_rows));
}

/* The buffer is about to be overwritten, perhaps after a wait for input. */
static void
leave_buffer(Load *load)
{
	load->line.bytes = NULL;
	report_progress(load);
}

static bool
refill(Load *load)
{
	if (!copy_is_between_messages(load->stock))
		return false;
	leave_buffer(load);
	copy_refill(load->stock);
	return true;
}

/* Returns false at the end of the data. */
static bool
take_stock_row(Load *load, ExprContext *context)
{
	TupleTableSlot *slot = ExecClearTuple(load->slot);

	leave_buffer(load);
	if (!NextCopyFrom(load->stock, context, slot->tts_values, slot->tts_isnull))
		return false;
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		staging_store(&load->staging, i, slot->tts_values[i], slot->tts_isnull[i]);
	return true;
}

static void
check_constraints(Load *load, int row)
{
	TupleTableSlot *slot = ExecClearTuple(load->slot);

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_isnull[i] = load->staging.nulls[i][row];
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : load->staging.values[i][row];
	}
	ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(load->stock->rel);
	ExecConstraints(load->target, slot, load->estate);
}

static inline void
check_event_time(Load *load, int row)
{
	int attribute = load->event_time.column - 1;
	bool is_null = load->staging.nulls[attribute][row];

	event_time_check(load->stock->rel, &load->event_time,
					 is_null ? 0 : load->staging.values[attribute][row], is_null);
}

static inline void
check_row(Load *load)
{
	int row = load->staging.count;
	bool lacks_value = false;

	for (int i = 0; i < load->nrequired; i++)
		lacks_value |= load->required[i][row];
	if (lacks_value || load->has_checks)
		check_constraints(load, row);
	if (load->event_time.column != 0)
		check_event_time(load, row);
}

/* Uniform rows have their nulls in the same columns, so NOT NULL holds if it did for the first. */
static void
take_rows_ahead(Load *load)
{
	CopyFromState stock = load->stock;
	uint64 last_line = stock->cur_lineno + load->rows_ahead;
	int end = load->staging.count + load->rows_ahead;

	for (int row = load->staging.count; load->event_time.column != 0 && row < end; row++)
	{
		stock->cur_lineno++;
		check_event_time(load, row);
	}
	stock->cur_lineno = last_line;
	stock->raw_buf_index += load->rows_ahead * load->uniform_row_bytes;
	load->direct_rows += load->rows_ahead;
	load->staging.count = end;
	load->rows_ahead = 0;
}

static void
write_staged(Load *load)
{
	/* A failure to write is not the last line's fault. */
	load->line.bytes = NULL;
	load->stock->line_buf_valid = false;
	staging_write(&load->staging, load->cid);
	load->rows_ahead = 0;
	report_progress(load);
}

static void
load_rows(Load *load)
{
	ExprContext *context = GetPerTupleExprContext(load->estate);
	MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	for (;;)
	{
		bool is_direct;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);

		is_direct = take_row(load) || (refill(load) && take_row(load));
		if (is_direct)
			fill_defaults(load, context);
		else if (!take_stock_row(load, context))
			break;
		check_row(load);

		load->direct_rows += is_direct;
		load->stock_rows += !is_direct;
		load->staging.count++;
		if (load->rows_ahead > 0 && load->stock->num_defaults == 0 && !load->has_checks)
			take_rows_ahead(load);
		if (staging_is_full(&load->staging))
			write_staged(load);
	}
	write_staged(load);
	MemoryContextSwitchTo(previous);
}

uint64
load_stream(CopyFromState stock)
{
	EState *estate = CreateExecutorState();
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);
	Load load;
	ErrorContextCallback callback = {error_context_stack, report_context, &load};

	begin_load(&load, stock, estate);
	error_context_stack = &callback;
	load_rows(&load);
	error_context_stack = callback.previous;

	ereport(DEBUG1,
			errmsg_internal("COPY into stream \"%s\" parsed " UINT64_FORMAT
							" rows directly and " UINT64_FORMAT " with the stock parser",
							RelationGetRelationName(stock->rel), load.direct_rows, load.stock_rows),
			errdetail_internal("In the former, " UINT64_FORMAT
							   " values went to their type's own function.",
							   load.converter.function_calls));

	MemoryContextSwitchTo(previous);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	ExecCloseRangeTableRelations(estate);
	FreeExecutorState(estate);
	return load.direct_rows + load.stock_rows;
}
