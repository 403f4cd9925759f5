/*
 * executable.h
 *	  A program made ready to run in this process, over one version's synopses.
 *
 * Give it a batch of the parameter stream with executable_feed().  For each row
 * of that, a request, call executable_begin(), then executable_next() until it
 * returns 0 or enough, then executable_end().
 * All buffers are made once, so a light request allocates nothing.
 */
#ifndef WEIR_EXECUTABLE_H
#define WEIR_EXECUTABLE_H

#include "port/atomics.h"

#include "engine/monitor.h"
#include "engine/synopses/synopsis.h"

/* What a scan reads of one table: the rows at these positions, or with NULL all that are live */
typedef struct ScanInput
{
	const struct TableVersion *table;
	const uint32 *positions;
	int count;
} ScanInput;

/* op_scan.c.  One for each TableVersion. */
extern List *whole_table_inputs(const List *tables);

struct Compiler;
struct Executable;

/* "needed" are the vector columns that the caller will read. */
typedef struct Op *(*OpConstructor)(struct Executable *executable, const Physical *plan,
									const Bitmapset *needed);

typedef struct Executable
{
	MemoryContext context;
	const Program *program;
	const Contents *contents;
	uint64 sequence;  /* of the version being read */
	List *inputs;	  /* ScanInputs; a table that has none sends no rows */
	Vector **scalars; /* by column number; the parameters are 1 to n */
	uint64 tick;	  /* counts requests */

	/* The batch of the parameter stream: a value for each of "fed", row after row */
	int nfed;
	Vector **fed;
	const NullableDatum *batch;
	int batch_rows;
	int batch_row; /* of the current request */
	uint64 batch_serial;

	OpConstructor create_own; /* for the kinds of node from FIRST_OWN_KIND on */
	struct Op *root;
	int noutputs;
	struct Evaluator **evaluators;
	Vector **outputs;
	MemoryContext scratch;

	Monitor monitor;
	List *ops;
	const Physical *making; /* while its operator is being made */
	List *holdings;			/* memory contexts */
	List *holders;			/* for each, the Physical that it serves */

	List *request_contexts; /* emptied when a request ends */
	Size memory_limit;		/* for each operator that keeps rows */

	/*
	 * While no row has been returned, a request that outgrows work_mem can still be
	 * left to the stock plan, which spills.  It sets "gave_up" and raises an error
	 * that is safe to catch without a subtransaction.
	 */
	bool may_give_up;
	bool gave_up;

	bool reusable; /* may outlive the query that made it */

	struct EState *executor; /* in a node of a stock plan, whose Params it can then read */

	/* In the loader, for a message */
	uint64 earlier_sequence;
	int64 *allowance; /* of rows to read */
	const struct SavedStateRequest *saved_request;

	/* Outside the loader */
	const struct StatementVersion *version;
	uint64 build_serial;
	uint64 contents_generation;
	uint64 code_generation;
	uint64 worker_requests; /* of this request, that workers served */

	/* In a continuous query.  The function may give a kernel for a call, or NULL. */
	struct Flow *flow;
	struct Evaluator *(*compile_own)(struct Compiler *compiler, Expr *expr);

	/* Of the workers that split the plan's keys among them */
	int share;
	int nshares;
	const uint8 *partition_shares; /* NULL to give each an even stretch of the partitions */
	int64 *partition_rows;		   /* if not NULL, splits count their rows here */

	/* In a serving worker */
	const MergePlan *merge;
	pg_atomic_uint32 *task_state;
} Executable;

extern Executable *executable_create(const Program *program, const Contents *contents,
									 MemoryContext context);

/* Compiled, in the current memory context: the program, or one of its subprograms */
extern Executable *executable_for_loader(const Program *program, const Subprogram *part,
										 const Contents *contents);

/* Instantiates the whole program, or only what is below a merge */
extern void executable_compile(Executable *executable);
extern void executable_compile_share(Executable *executable, const Physical *merge, List *columns);

extern void executable_feed(Executable *executable, const NullableDatum *batch, int nrows);
extern void executable_begin(Executable *executable, int row);
extern int executable_next(Executable *executable);
extern void executable_end(Executable *executable);

/* For operators */
extern void executable_load_row(Executable *executable, int row);
extern Vector *executable_scalar(Executable *executable, int id);
extern MemoryContext executable_add_context(Executable *executable);
extern void executable_note_memory(Executable *executable, MemoryContext context);
extern void executable_check_memory(Executable *executable, MemoryContext context);

static inline int
share_of_partition(const Executable *executable, int partition)
{
	return executable->partition_shares ? executable->partition_shares[partition] :
										  partition * executable->nshares / KEY_PARTITIONS;
}

static inline void
executable_charge(const Executable *executable, int rows)
{
	if (unlikely(executable->allowance != NULL) && (*executable->allowance -= rows) < 0)
		report_unpatchable("the change reaches too many rows");
}

#endif
