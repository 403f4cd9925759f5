/*
 * stream_options.h
 *	  A stream's options and the names of its consumers.
 *
 * They are labels: an object on the table, and "event_time" on that column.
 */
#ifndef WEIR_STREAM_OPTIONS_H
#define WEIR_STREAM_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "catalog/label.h"

#define EVENT_TIME_LABEL "event_time"
#define DEFAULT_MAX_FUTURE "1 day"

typedef enum StreamOption
{
	OPTION_LATENESS,
	OPTION_IDLE_TIMEOUT,
	OPTION_RETENTION,
	OPTION_MAX_FUTURE,
	OPTION_MAX_SIZE,
	STREAM_OPTIONS
} StreamOption;

#define OPTION_UNSET (-1)

/* As users wrote them */
typedef struct StreamLabel
{
	char *options[STREAM_OPTIONS]; /* NULL if unset */
	List *consumers;			   /* of String */
} StreamLabel;

typedef struct StreamOptions
{
	AttrNumber event_time;		  /* 0 if there is none */
	int64 values[STREAM_OPTIONS]; /* microseconds or bytes, or OPTION_UNSET */
} StreamOptions;

/* These raise an error for a name or a value that is not allowed. */
extern StreamOption stream_option_named(const char *name);
extern int64 stream_option_parse(StreamOption option, const char *value);
extern Datum option_interval(const char *value);
extern int64 option_amount(const char *name, const char *value, bool is_size, bool may_be_zero);
extern StreamLabel stream_label_parse(const char *json);

extern StreamLabel stream_label_read(Oid relid);
extern StreamOptions stream_options(Relation rel);

/* The caller holds at least ShareUpdateExclusiveLock. */
extern void stream_label_write(Relation rel, const StreamLabel *label);
extern void stream_set_event_time(Relation rel, AttrNumber column);

/* A month counts as 30 days. */
extern int64 interval_microseconds(Datum interval);

#endif
