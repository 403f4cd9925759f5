/*
 * program.h
 *	  A CQL plan: operators over a parameter stream, and the synopses that
 *	  they probe.  Each synopsis is filled at time 0 by a program of its own.
 *
 * Operators pass few columns.  A join adds only the position of the synopsis
 * row that it found, and values are read from there when an expression needs
 * them.
 */
#ifndef WEIR_PROGRAM_H
#define WEIR_PROGRAM_H

#include "plan/algebra/keys.h"
#include "plan/lowering/physical.h"

#define MAX_KEY_COLUMNS 32

typedef enum PlanColumnKind
{
	COLUMN_VECTOR, /* an operator produces it */
	COLUMN_SCALAR, /* a parameter or an argument */
	COLUMN_STORED, /* read from a synopsis at "position" */
	COLUMN_SUBPLAN
} PlanColumnKind;

typedef struct PlanColumn
{
	int kind;
	Oid type;

	int synopsis;
	int stored;
	int position;

	int sublink; /* a SubLinkType */
	Physical *plan;
	Expr *output;
	List *argument_columns;
	List *arguments;

	/* For weir.explain only */
	const char *qualifier;
	const char *name;
} PlanColumn;

typedef enum StoredKind
{
	STORED_VALUE,
	STORED_CODE, /* the value's code in a domain; 0 for null */

	/* The greatest value, or the hull of the ranges, from one end of the run to each row */
	STORED_RUNNING_MAX,
	STORED_HULL_FORWARD,
	STORED_HULL_BACKWARD
} StoredKind;

typedef struct SynopsisColumn
{
	int kind;
	int domain; /* of a code */
	Oid sortop; /* of a running maximum */
	Oid collation;
} SynopsisColumn;

typedef struct SynopsisOrder
{
	int column;
	Oid sortop; /* InvalidOid for a code */
	Oid collation;
	bool nulls_first;
} SynopsisOrder;

/* Gives each distinct key a dense code.  Synopses that join share one. */
typedef struct Domain
{
	List *keys; /* of KeySpec */
} Domain;

#define NO_DOMAIN (-1)

/* Operators beside the program's own, that use its columns and synopses */
typedef struct Subprogram
{
	Physical *root;
	List *outputs;
	List *scalars; /* that it takes as parameters */
} Subprogram;

/* How a synopsis follows changes to its tables */
typedef enum Upkeep
{
	UPKEEP_REBUILD,
	UPKEEP_SIGNED,	 /* the changed rows go through "source", and are added or taken away */
	UPKEEP_REFILL,	 /* they go through "finders" to keys, and "refill" gives each key's rows */
	UPKEEP_REGROUP,	 /* likewise, but to parts of runs, whose rows are replaced */
	UPKEEP_RECOMPUTE /* "refill" gives all the rows */
} Upkeep;

/* Rows in runs, one for each key code, each sorted by "order" */
typedef struct SynopsisPlan
{
	int domain; /* NO_DOMAIN if all rows are one run */
	List *columns;
	List *order;

	struct Program *source; /* outputs the keys, then a value for each column */

	int upkeep;
	List *part_keys;	/* KeySpecs of the finders' outputs, which are the refill's parameters */
	List *finders;		/* a Subprogram for each table that the source reads */
	Subprogram *refill; /* outputs what "source" does */
	List *markers;		/* columns with each row's part keys; NIL to compute the old rows again */

	/* If the refill has a saved aggregate */
	List *delta_queries; /* output the part keys, then the saved aggregate's input */
	List *without_delta; /* OIDs of the tables that have none, and whose changes cost a recount */
} SynopsisPlan;

typedef struct Program
{
	Physical *root;
	List *outputs;
	List *columns; /* of PlanColumn; column n is element n - 1, the parameters first */
	List *synopses;
	List *domains;
	int nparameters;
	int nown_columns; /* those that requests use; the rest belong to upkeep */
} Program;

extern PlanColumn *program_column(const Program *program, int id);
extern Var *program_add_column(Program *program, PlanColumnKind kind, const Node *like);

/* Calls "visit" on every operator, the program's own subplans included, until it returns true */
typedef bool (*PhysicalVisitor)(Physical *plan, void *context);
extern Physical *program_find(const Program *program, PhysicalVisitor visit, void *context);

/* serialize.c.  The text leaves out the columns' names. */
extern char *program_to_string(const Program *program);
extern Program *program_from_string(const char *text);

/* Can the program's requests be served from synopses that were built for the other? */
extern bool program_reads_contents_of(const Program *program, const Program *other);

/*
 * describe.c.  Each line ends in a newline.  "labels" are the parameters' numbers in the declared
 * text.
 */
extern char *program_describe(const Program *program, List *labels);

/* For each leading line of that text, its node, or NULL for a heading */
extern List *program_lines(const Program *program);

/* partition.c.  Adds the split and merge operators. */
extern void program_partition(Program *program);

#endif
