/*
 * refill.c
 *	  Reads the client's next message into stock COPY's empty buffer.
 */
#include "postgres.h"

#include "commands/copyfrom_internal.h"
#include "commands/progress.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/backend_progress.h"

#include "compat/copy.h"
#include "copy/refill.h"

#define COPY_DATA_MESSAGE 'd'

bool
copy_is_between_messages(CopyFromState stock)
{
	if (stock->copy_src != COPY_FRONTEND || stock->raw_reached_eof ||
		stock->fe_msgbuf->cursor < stock->fe_msgbuf->len)
		return false;
	if (stock->opts.binary)
		return stock->raw_buf_index == stock->raw_buf_len;
	return !stock->need_transcoding && stock->input_buf_index == stock->raw_buf_len;
}

static bool
receive_data(StringInfo message)
{
	bool is_data;

	/* A cancel must not leave half a message read. */
	HOLD_CANCEL_INTERRUPTS();
	pq_startmsgread();
	is_data = pq_peekbyte() == COPY_DATA_MESSAGE;
	if (!is_data)
		pq_endmsgread();
	else if (pq_getbyte() == EOF || pq_getmessage(message, PQ_LARGE_MESSAGE_LIMIT) == EOF)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("unexpected EOF on client connection with an open transaction"));
	RESUME_CANCEL_INTERRUPTS();
	return is_data;
}

void
copy_refill(CopyFromState stock)
{
	bool received;
	int length;

	/* An error in reading belongs to the line to come. */
	stock->line_buf_valid = false;
	stock->cur_lineno++;
	received = receive_data(stock->fe_msgbuf);
	stock->cur_lineno--;
	if (!received)
		return;

	length = Min(stock->fe_msgbuf->len, RAW_BUF_SIZE);
	pq_copymsgbytes(stock->fe_msgbuf, stock->raw_buf, length);
	stock->raw_buf[length] = '\0';
	stock->raw_buf_index = 0;
	stock->raw_buf_len = length;
	if (!stock->opts.binary)
	{
		/* The two buffers are one.  Stock reports a bad byte when it gets there. */
		stock->input_buf_index = 0;
		stock->input_buf_len =
			pg_encoding_verifymbstr(stock->file_encoding, stock->raw_buf, length);
	}
	stock->bytes_processed += length;
	pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64) stock->bytes_processed);
}
