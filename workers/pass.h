/*
 * pass.h
 *	  One pass of a database's loader: make memory agree with the catalog and
 *	  with the tables.
 */
#ifndef WEIR_PASS_H
#define WEIR_PASS_H

#include "datatype/timestamp.h"

#include "catalog/declaration.h"
#include "engine/synopses/version.h"
#include "storage/table_version.h"

typedef struct Pass
{
	bool urgent; /* someone waits in weir.sync(), so nothing is held back */

	/* Results */
	bool installed;
	bool blocked;		  /* by a lock or an old transaction */
	TimestampTz retry_at; /* 0 if nothing is left to do */
	bool in_recovery;	  /* so nothing tells the loader of writes or DDL */
	TimestampTz poll_at;  /* 0 unless a table is hot */
	int64 folding_us;	  /* spent on incremental messages */

	List *tables;	  /* of TrackedTable, by OID */
	List *statements; /* of TrackedStatement */
	uint64 round;	  /* the serial of the last round of folding */
} Pass;

typedef struct TrackedTable
{
	Oid relid;
	Oid payer;		   /* for its memory */
	TableEntry *entry; /* NULL while there is no place for it */
	bool verified;	   /* against the catalog, since that last changed */
	uint64 layout;
} TrackedTable;

typedef struct TrackedStatement
{
	Declaration *declaration;
	Oid payer;
	StatementEntry *entry;
	bool verified;
	bool binds;
	bool outdated; /* its version does not fit the catalog */
	List *leaves;
} TrackedStatement;

extern void pass_run(Pass *pass);
extern TrackedTable *pass_find_table(const Pass *pass, Oid relid);

/* Returns true if the time has come, or the pass is urgent; else asks for a pass then. */
extern bool pass_may_start(Pass *pass, TimestampTz not_before);

/* Returns false if the payer has had its turn, and asks for another pass. */
extern bool pass_has_turn(Pass *pass, Oid payer);

/* The state in which the error leaves a table or a statement.  If pending, it is tried again soon.
 */
extern BuildState pass_note_error(Pass *pass, const ErrorData *error);

/* refresh_table.c.  Only the loader changes a table's version, so it needs no pin. */
extern TableVersion *table_loaded(const TrackedTable *table);
extern void table_drop(const TrackedTable *table);

/* Returns NULL if the table has been dropped or detached meanwhile. */
extern Relation table_open_if_attached(Oid relid);

/* Drops the table's blocks if DDL has outdated them */
extern void table_survey(Pass *pass, TrackedTable *table);
extern void table_load(Pass *pass, TrackedTable *table);

/* Loads a table that no statement is waiting for, if it fits and it is not too soon */
extern void table_refresh(Pass *pass, TrackedTable *table);

/* Returns a number that changes whenever the table does. */
extern uint64 table_identity(const TrackedTable *table);

/* bind_statement.c */
extern void statement_bind(Pass *pass, TrackedStatement *tracked);

/* Within worker_attempt(): takes the role of the statement's owner, and starts the time limit. */
extern void statement_begin_work(TrackedStatement *tracked);

/* Makes it invalid until it is declared again, or weir.worker_timeout is raised */
extern void statement_note_overrun(void *tracked);
extern bool statement_pattern_is(StatementEntry *entry, const Query *query);

/* refresh_statement.c */
extern void statement_refresh(Pass *pass, TrackedStatement *tracked);

/*
 * propagate.c.  Folds the journal into all loaded tables under one snapshot, and
 * advances the statements.  "may_drop" drops the tables that need a full load.
 */
extern void pass_propagate(Pass *pass, bool may_drop);
extern void version_publish(const Pass *pass, StatementEntry *entry, StatementVersion *version);

/* eviction.c.  "claimant" may be NULL. */

extern bool can_make_room(const Pass *pass, const TrackedStatement *claimant, Size bytes);
extern bool make_room(const Pass *pass, const TrackedStatement *claimant, Size bytes);

/* An estimate of what did not fit, raised if need be above what is free */
extern Size at_least_more_than_free(Size estimate);

#endif
