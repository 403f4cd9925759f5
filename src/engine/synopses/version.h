/*
 * version.h
 *	  A build is a statement's program and synopses, and needs no table's
 *	  blocks to stay.  A version is a build as of one sequence number, with the
 *	  stamps that say which readers may use it.
 */
#ifndef WEIR_VERSION_H
#define WEIR_VERSION_H

#include "catalog/dependencies.h"
#include "engine/executable.h"
#include "plan/algebra/families.h"
#include "shmem/statements.h"
#include "storage/stamp.h"

typedef struct StatementBuild
{
	uint64 serial;
	int number; /* of the statement's entry */
	uint64 pattern_serial;
	Oid owner;
	const char *program;
	const char *description; /* the lines of weir.explain */
	int nfamilies;
	Family *families;
	int ndependencies;
	Dependency *dependencies;
	NameData name;
	const char *plan; /* the name of its choices */

	/* Itself, or a build with the same synopses, which it shares.  The rest is only in that. */
	struct StatementBuild *holder;
	Contents contents;
	uint64 sequence; /* the highest that a patch may have */
	uint64 reached;	 /* identifies the stamps as of that, once all its patches are made */
} StatementBuild;

typedef struct StatementVersion
{
	StatementBuild *build;
	uint64 sequence;
	int nstamps;
	TableStamp *stamps;

	/* For weir.max_staleness.  The loader sets them. */
	bool coherent;					  /* one snapshot saw all the tables so */
	volatile TimestampTz stale_since; /* 0 until the loader knows that it is out of date */
} StatementVersion;

/* What the loader has settled, under the tables' locks, before it builds */
typedef struct Blueprint
{
	StatementRef statement;
	Oid owner;
	Program *program;
	char *description;
	const char *plan;
	List *families;
	List *dependencies;
	List *tables; /* TableVersions, one for each distinct leaf */
} Blueprint;

/*
 * These make a region, pinned by the current memory context.  A build that does
 * not fit sets *bytes_needed before it raises the error.
 */
extern StatementVersion *version_build(const Blueprint *blueprint, Size *bytes_needed);

/* Or NULL, unless the other version has all the synopses, and is level with the tables */
extern StatementVersion *version_share(const Blueprint *blueprint, const StatementVersion *other);
extern StatementVersion *version_make(StatementBuild *build, uint64 sequence, const List *stamps);

extern Size version_bytes(const StatementVersion *version);

/* No later than when it went out of date; 0 if it is not known to be */
extern TimestampTz version_stale_since(const StatementVersion *version);

/* Has no write to its tables committed since? */
extern bool version_is_current(const StatementVersion *version);

/* Are its tables, and their partitions, still as they were?  Locks them. */
extern bool version_fits_catalog(const StatementVersion *version);

/* Are the types and functions that it was built with?  If not, it answers for no snapshot. */
extern bool version_fits_definitions(const StatementVersion *version);

/*
 * version_executable.c.  Returns an executable for the whole program, or for one
 * merge's input, that belongs to the current memory context until it is released.
 * The caller keeps the version pinned meanwhile.
 */
extern Executable *version_acquire(const StatementVersion *version);
extern Executable *version_acquire_share(const StatementVersion *version, int merge_id,
										 List *columns);
extern void version_release(Executable *executable);

#endif
