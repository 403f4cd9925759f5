/*
 * executable.h
 *	  What a plan's operators have in common while they run in this process.
 *
 * Statements, scans and continuous queries all have one.  What only one of those
 * uses needs is in a struct of its own, which the others leave NULL.  driver.h
 * makes the operators and runs requests through them.
 */
#ifndef WEIR_EXECUTABLE_H
#define WEIR_EXECUTABLE_H

#include "nodes/memnodes.h"
#include "port/atomics.h"
#include "utils/memutils.h"

#include "engine/synopses/synopsis.h"
#include "shmem/watches.h"

/* What a scan reads of one table: the rows at these positions, or with NULL all that are live */
typedef struct ScanInput
{
	const struct TableVersion *table;
	const uint32 *positions;
	int count;
} ScanInput;

/* op_scan.c.  One for each TableVersion. */
extern List *whole_table_inputs(const List *tables);

/* See monitor.h */
typedef struct Monitor
{
	uint64 plan; /* as watches name it; 0 if it cannot be watched */
	List *lines; /* the Physical of each line of weir.explain, or NULL */
	uint32 generation;
	Watch *watch;
	bool is_metering; /* this request */
	int weight;		  /* the requests that it stands for */
	int skipped;

	/* Of the requests measured since the weight was set */
	int64 calls;
	int64 nanoseconds;
} Monitor;

/* This process's share, when workers split a plan's keys or rows among them */
typedef struct WorkShare
{
	int number;
	int count;					   /* 1 if the plan is not split */
	const uint8 *partition_shares; /* NULL to give each an even stretch of the partitions */
	int64 *partition_rows;		   /* if not NULL, splits count their rows here */
	pg_atomic_uint32 *task_state;  /* in a serving worker */
} WorkShare;

/* For answering a declared statement from one of its versions */
typedef struct StatementRun
{
	const struct StatementVersion *version;
	const MergePlan *merge; /* in a serving worker, which runs only what is below this */
	uint64 worker_requests; /* of this request, that workers served */

	/* An idle executable is used again only while these are the same. */
	uint64 build_serial;
	uint64 contents_generation;
	uint64 code_generation;
} StatementRun;

/* For filling a synopsis, or for following a message of changes */
typedef struct LoaderRun
{
	List *inputs;			 /* ScanInputs; a table that has none sends no rows */
	uint64 earlier_sequence; /* of the synopses before the message */
	int64 *allowance;		 /* of rows to read; NULL for no limit */
	const struct SavedStateRequest *saved_request;
} LoaderRun;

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
	Vector **scalars; /* by column number; the parameters are 1 to n */
	uint64 tick;	  /* counts requests */

	/* The batch of the parameter stream: a value for each of "fed", row after row */
	int nfed;
	Vector **fed;
	const NullableDatum *batch;
	int batch_rows;
	int batch_row; /* of the current request */
	uint64 batch_serial;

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
	int work_claims;		/* see executable_claim_work_memory() */

	/*
	 * While no row has been returned, a request that outgrows work_mem can still be
	 * left to the stock plan, which spills.  It sets "gave_up" and raises an error
	 * that is safe to catch without a subtransaction.
	 */
	bool may_give_up;
	bool gave_up;

	bool reusable; /* may outlive the query that made it */

	WorkShare share;

	/* Optional: operators for the kinds from FIRST_OWN_KIND on, and kernels for some calls */
	OpConstructor create_own;
	struct Evaluator *(*compile_own)(struct Compiler *compiler, Expr *expr);

	/* Each use's own.  At most one is set. */
	StatementRun *statement;
	LoaderRun *loader;
	struct EState *executor; /* a scan's: that of the stock plan, whose Params it reads */
	struct Flow *flow;		 /* a continuous query's */
} Executable;

extern Executable *executable_create(const Program *program, const Contents *contents,
									 MemoryContext context);

extern void executable_load_row(Executable *executable, int row);
extern Vector *executable_scalar(Executable *executable, int id);
extern MemoryContext executable_add_context(Executable *executable);
extern void executable_note_memory(Executable *executable, MemoryContext context);
extern void executable_check_memory(Executable *executable, MemoryContext context);

/*
 * A continuous query's work memory is the part of its limit that its stores leave: a quarter.
 * Whatever holds a step's rows claims an equal part of that when it is made, and flushes or spills
 * the context that has them when it is full.
 */
extern void executable_claim_work_memory(Executable *executable);
extern Size executable_work_memory(const Executable *executable);
extern bool executable_work_is_full(const Executable *executable, MemoryContext context);

static inline void
context_empty(MemoryContext context)
{
	if (!context->isReset || context->firstchild != NULL)
		MemoryContextReset(context);
}

static inline int
share_of_partition(const WorkShare *share, int partition)
{
	return share->partition_shares ? share->partition_shares[partition] :
									 partition * share->count / KEY_PARTITIONS;
}

static inline void
executable_charge(const Executable *executable, int rows)
{
	const LoaderRun *loader = executable->loader;

	if (unlikely(loader != NULL) && loader->allowance != NULL && (*loader->allowance -= rows) < 0)
		report_unpatchable("the change reaches too many rows");
}

#endif
