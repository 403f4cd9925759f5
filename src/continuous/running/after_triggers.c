/*
 * after_triggers.c
 *	  Notes the TIDs that a step writes, and queues their triggers afterwards.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "continuous/running/after_triggers.h"
#include "engine/rows/spool.h"

#define ROUND_ROWS 1024
#define SPOOL_BYTES ((Size) 256 * 1024)

typedef struct Change
{
	ItemPointerData tid;
	int16 sign;
} Change;

/* The rows whose triggers are queued together */
typedef struct Round
{
	int count;
	Change changes[ROUND_ROWS];
} Round;

struct AfterTriggers
{
	ResultRelInfo *target;
	EState *executor;
	char *enabled; /* each trigger's own setting */
	Round *round;  /* being filled; NULL if no trigger is put off */
	Spool *rounds;
};

/*
 * A deferrable constraint's check is queued only for a row that met a conflict, which is known only
 * while it is inserted.
 */
static bool
can_put_off(const Trigger *trigger)
{
	return TRIGGER_FOR_ROW(trigger->tgtype) && TRIGGER_FOR_AFTER(trigger->tgtype) &&
		   (TRIGGER_FOR_INSERT(trigger->tgtype) || TRIGGER_FOR_DELETE(trigger->tgtype)) &&
		   trigger->tgfoid != F_UNIQUE_KEY_RECHECK;
}

/* The target has its own copy of the triggers' descriptions. */
AfterTriggers *
after_triggers_begin(ResultRelInfo *target, EState *executor)
{
	MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
	AfterTriggers *self = palloc0(sizeof(AfterTriggers));
	int count = target->ri_TrigDesc ? target->ri_TrigDesc->numtriggers : 0;

	self->target = target;
	self->executor = executor;
	self->enabled = palloc(count);
	for (int i = 0; i < count; i++)
	{
		Trigger *trigger = &target->ri_TrigDesc->triggers[i];

		self->enabled[i] = trigger->tgenabled;
		if (!can_put_off(trigger))
			continue;
		trigger->tgenabled = TRIGGER_DISABLED;
		if (self->round == NULL)
		{
			self->round = palloc0(sizeof(Round));
			self->rounds = spool_create();
		}
	}
	MemoryContextSwitchTo(previous);
	AfterTriggerBeginQuery();
	return self;
}

void
after_triggers_note(AfterTriggers *self, const TupleTableSlot *row, int sign)
{
	Round *round = self->round;

	if (round == NULL)
		return;
	round->changes[round->count++] = (Change){row->tts_tid, (int16) sign};
	if (round->count == ROUND_ROWS)
	{
		spool_put(self->rounds, round, sizeof(Round), SPOOL_BYTES);
		round->count = 0;
	}
}

static void
fire_round(const AfterTriggers *self, const Round *round, TupleTableSlot *row)
{
	AfterTriggerBeginQuery();
	for (int i = 0; i < round->count; i++)
	{
		ItemPointerData tid = round->changes[i].tid;

		CHECK_FOR_INTERRUPTS();
		ResetPerTupleExprContext(self->executor);
		if (round->changes[i].sign < 0)
			ExecARDeleteTriggers(self->executor, self->target, &tid, NULL, NULL, false);
		else if (table_tuple_fetch_row_version(self->target->ri_RelationDesc, &tid, SnapshotAny,
											   row))
			ExecARInsertTriggers(self->executor, self->target, row, NIL, NULL);
		else
			elog(ERROR, "could not fetch a result's row for its triggers");
	}
	AfterTriggerEndQuery(self->executor);
}

void
after_triggers_end(AfterTriggers *self)
{
	const char *round;
	TupleTableSlot *row;

	AfterTriggerEndQuery(self->executor);
	if (self->round == NULL)
		return;
	for (int i = 0; i < self->target->ri_TrigDesc->numtriggers; i++)
		self->target->ri_TrigDesc->triggers[i].tgenabled = self->enabled[i];
	row = table_slot_create(self->target->ri_RelationDesc, &self->executor->es_tupleTable);
	while ((round = spool_get(self->rounds)) != NULL)
		fire_round(self, (const Round *) round, row);
	spool_clear(self->rounds);
	fire_round(self, self->round, row);
}
