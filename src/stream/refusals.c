/*
 * refusals.c
 *	  The words of each refusal.
 */
#include "postgres.h"

#include "stream/refusals.h"

static const struct
{
	const char *what;
	const char *hint;
} refusals[] = {
	[REFUSE_UPDATE] = {"UPDATE",
					   "A stream is append-only. Insert a row that corrects the old one."},
	[REFUSE_DELETE] = {"DELETE", "Set weir.retention to expire old rows, or call weir.erase to "
								 "remove particular ones."},
	[REFUSE_ROW_LOCK] = {"row locks", "Its rows never change. Leave it out of FOR UPDATE or FOR "
									  "SHARE by naming the other tables after OF."},
	[REFUSE_INDEX] = {"indexes or unique constraints",
					  "Scans skip blocks by their minimum and maximum. For lookups by key, keep "
					  "the rows in a table too."},
	[REFUSE_FOREIGN_KEY] = {"foreign keys", "Use a CHECK constraint or a BEFORE trigger instead."},
	[REFUSE_ROW_TRIGGER] = {"AFTER triggers for each row",
							"Use a statement trigger with a transition table, or a consumer."},
	[REFUSE_REWRITE] = {"being rewritten",
						"Add a new column with a constant default, or copy the rows to a new "
						"stream. Plain VACUUM gives back unused room."},
	[REFUSE_NOT_DURABLE] = {"being temporary or unlogged",
							"Make it permanent. To commit faster, turn off synchronous_commit."},
	[REFUSE_MATERIALIZED_VIEW] = {"being a materialized view", "Use CREATE TABLE AS instead."}};

void
stream_refuse(const char *stream, Refusal refusal)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("stream \"%s\" does not support %s", stream, refusals[refusal].what),
			errhint("%s", refusals[refusal].hint));
	pg_unreachable();
}
