/*
 * refusals.h
 *	  What a stream does not do, and what to do instead.
 */
#ifndef WEIR_REFUSALS_H
#define WEIR_REFUSALS_H

typedef enum Refusal
{
	REFUSE_UPDATE,
	REFUSE_DELETE,
	REFUSE_ROW_LOCK,
	REFUSE_INDEX,
	REFUSE_FOREIGN_KEY,
	REFUSE_ROW_TRIGGER,
	REFUSE_REWRITE,
	REFUSE_NOT_DURABLE,
	REFUSE_MATERIALIZED_VIEW
} Refusal;

extern void stream_refuse(const char *stream, Refusal refusal) __attribute__((noreturn));

#endif
