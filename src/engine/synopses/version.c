/*
 * version.c
 *	  Builds statement versions, and tells whether they still hold.
 */
#include "postgres.h"

#include "engine/synopses/version.h"
#include "engine/synopses/time_zero.h"
#include "storage/table_version.h"

StatementVersion *
version_make(StatementBuild *build, uint64 sequence, const List *stamps)
{
	Region *region = region_create(CurrentMemoryContext, sizeof(StatementVersion));
	StatementVersion *version = region_root(region);
	ListCell *cell;

	region_depend_on(region, region_of_root(build));
	version->build = build;
	version->sequence = sequence;
	version->stamps = region_alloc(region, sizeof(TableStamp) * list_length(stamps));
	foreach(cell, stamps)
		stamp_copy(&version->stamps[version->nstamps++], lfirst(cell), region);
	return version;
}

static StatementBuild *
begin_build(const Blueprint *blueprint)
{
	Region *region = region_create(CurrentMemoryContext, sizeof(StatementBuild));
	StatementBuild *build = region_root(region);
	ListCell *cell;

	region_begin_trial(region);
	build->holder = build;
	build->name = statement_entry(blueprint->statement.number)->name;
	build->plan = region_strdup(region, blueprint->plan);
	build->serial = segment_next_serial();
	build->number = blueprint->statement.number;
	build->owner = blueprint->owner;
	build->pattern_serial = blueprint->statement.serial;
	build->program = region_strdup(region, program_to_string(blueprint->program));
	build->description = region_strdup(region, blueprint->description);
	build->families = region_alloc(region, sizeof(Family) * list_length(blueprint->families));
	foreach(cell, blueprint->families)
	{
		Family *family = &build->families[build->nfamilies++];

		*family = *(Family *) lfirst(cell);
		family->leaves = region_copy(region, family->leaves, sizeof(Oid) * family->nleaves);
	}
	build->dependencies =
		region_alloc(region, sizeof(Dependency) * list_length(blueprint->dependencies));
	foreach(cell, blueprint->dependencies)
		build->dependencies[build->ndependencies++] = *(Dependency *) lfirst(cell);
	return build;
}

StatementVersion *
version_build(const Blueprint *blueprint, Size *bytes_needed)
{
	StatementBuild *build = begin_build(blueprint);
	List *stamps = NIL;
	ListCell *cell;

	foreach(cell, blueprint->tables)
		stamps = lappend(stamps, &((TableVersion *) lfirst(cell))->stamp);
	contents_build(&build->contents, blueprint->program, whole_table_inputs(blueprint->tables),
				   region_of_root(build));
	if ((*bytes_needed = region_end_trial(region_of_root(build))) > 0)
		arena_report_full();
	return version_make(build, 0, stamps);
}

static bool
is_level_with(const StatementVersion *version, const List *tables)
{
	int level = 0;
	ListCell *cell;

	foreach(cell, tables)
	{
		for (int i = 0; i < version->nstamps; i++)
			level += version->stamps[i].serial == ((TableVersion *) lfirst(cell))->stamp.serial;
	}
	return level == version->nstamps && level == list_length(tables);
}

StatementVersion *
version_share(const Blueprint *blueprint, const StatementVersion *other)
{
	StatementBuild *holder = other->build->holder;
	StatementBuild *build;
	List *stamps = NIL;

	if (holder->owner != blueprint->owner || holder->sequence != other->sequence ||
		!is_level_with(other, blueprint->tables) || !version_fits_definitions(other) ||
		!program_reads_contents_of(blueprint->program, program_from_string(holder->program)))
		return NULL;
	build = begin_build(blueprint);
	if (region_end_trial(region_of_root(build)) > 0)
		arena_report_full();
	region_depend_on(region_of_root(build), region_of_root(build->holder = holder));
	for (int i = 0; i < other->nstamps; i++)
		stamps = lappend(stamps, &other->stamps[i]);
	return version_make(build, other->sequence, stamps);
}

Size
version_bytes(const StatementVersion *version)
{
	return region_bytes(region_of_root(version)) + region_bytes(region_of_root(version->build));
}

TimestampTz
version_stale_since(const StatementVersion *version)
{
	TimestampTz earliest = version->stale_since;

	for (int i = 0; version->stale_since == 0 && i < version->nstamps; i++)
	{
		TimestampTz since = stamp_stale_since(&version->stamps[i]);

		if (since != 0 && (earliest == 0 || since < earliest))
			earliest = since;
	}
	return earliest;
}

bool
version_is_current(const StatementVersion *version)
{
	for (int i = 0; i < version->nstamps; i++)
	{
		if (!stamp_is_current(&version->stamps[i]))
			return false;
	}
	return true;
}

static bool
family_is_unchanged(const Family *family)
{
	bool unsettled = false;
	List *leaves = relation_leaves(family->relid, family->inherit, &unsettled);
	ListCell *cell;

	if (unsettled || list_length(leaves) != family->nleaves)
		return false;
	foreach(cell, leaves)
	{
		if (lfirst_oid(cell) != family->leaves[foreach_current_index(cell)])
			return false;
	}
	return true;
}

bool
version_fits_catalog(const StatementVersion *version)
{
	for (int i = 0; i < version->build->nfamilies; i++)
	{
		if (!family_is_unchanged(&version->build->families[i]))
			return false;
	}
	for (int i = 0; i < version->nstamps; i++)
	{
		if (!stamp_fits_relation(&version->stamps[i]))
			return false;
	}
	return true;
}

bool
version_fits_definitions(const StatementVersion *version)
{
	for (int i = 0; i < version->build->ndependencies; i++)
	{
		if (!dependency_holds(&version->build->dependencies[i]))
			return false;
	}
	return true;
}
