/*
 * compat.h
 *	  The only place that knows PostgreSQL versions.  Shims take the shape of
 *	  the newest API.
 */
#ifndef WEIR_COMPAT_H
#define WEIR_COMPAT_H

#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "commands/explain.h"
#include "datatype/timestamp.h"
#include "executor/execdesc.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "utils/acl.h"
#include "utils/rangetypes.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "weir supports PostgreSQL 15 to 18"
#endif
#if SIZEOF_VOID_P != 8 || defined(WORDS_BIGENDIAN)
#error "weir needs a 64-bit little-endian machine"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM < 160000
typedef bool TU_UpdateIndexes;
typedef RelFileNode RelFileLocator;

#define relation_set_new_filelocator relation_set_new_filenode

extern bool object_ownercheck(Oid classid, Oid objectid, Oid roleid);
extern AclResult object_aclcheck(Oid classid, Oid objectid, Oid roleid, AclMode mode);
#endif

#if PG_VERSION_NUM < 170000
#define TransamVariables ShmemVariableCache

extern Oid get_rel_relam(Oid relid);
#endif

#if PG_VERSION_NUM >= 180000
#define index_scan_begin(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define index_scan_begin(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

#if PG_VERSION_NUM >= 170000
#define lock_is_held(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define lock_is_held(tag, mode) LockHeldByMe(tag, mode)
#endif

/* Since 18 a query_id depends on the names of the tables, not on which they are. */
#define QUERY_ID_KNOWS_SCHEMAS (PG_VERSION_NUM < 180000)

/* The parameters of scan_analyze_next_block after the scan, and the block that they name */
#if PG_VERSION_NUM >= 170000
#define SAMPLED_BLOCK_PARAMETERS ReadStream *blocks
#define SAMPLED_BLOCK next_sampled_block(blocks)

/* InvalidBlockNumber at the end */
extern BlockNumber next_sampled_block(ReadStream *blocks);
#else
#define SAMPLED_BLOCK_PARAMETERS BlockNumber sampled, BufferAccessStrategy strategy
#define SAMPLED_BLOCK sampled
#endif

/* What ExecutorRun takes after the count */
#if PG_VERSION_NUM >= 180000
#define MORE_RUN_PARAMETERS
#define MORE_RUN_ARGUMENTS
#else
#define MORE_RUN_PARAMETERS , bool once
#define MORE_RUN_ARGUMENTS , once
#endif

/* For an access method that stores no transaction ids */
extern void report_vacuum(Relation rel, BlockNumber pages, int64 rows, TimestampTz started);
extern void vacuum_pause(void);

/* For ExecSimpleRelationDelete(), which has no plan to recheck with */
extern void recheck_init(EPQState *recheck, EState *executor);

/* simple_heap_update().  The caller indexes the new version, unless that is heap-only. */
extern void heap_update_unindexed(Relation rel, ItemPointer old, HeapTuple tuple);

/* Has the WAL writer flush what has been logged so far, without waiting for it */
extern void wal_writer_wake(void);

/* From the cumulative statistics.  A time is 0 for never. */
typedef struct TableChanges
{
	int64 rows; /* changed since the later of the two times */
	TimestampTz analyzed;
	TimestampTz autoanalyzed;
} TableChanges;

extern TableChanges table_changes(Oid relid);

/* Adds the bytes below pd_upper of a locked page that has room, under generic WAL. */
extern void page_extend_logged(Buffer buffer, const void *low, Size low_size, const void *high,
							   Size high_size);

/* Where a relation's rows are on disk */
extern Oid relation_file_number(Relation rel);
extern Oid relation_tablespace(Relation rel);

/* Can this collation equate different bytes?  InvalidOid cannot. */
extern bool collation_is_bytewise(Oid collation);

/* One way to read an operator as a member of a btree family */
typedef struct BtreeMeaning
{
	Oid family;
	int strategy;
	Oid lefttype;
	Oid righttype;
} BtreeMeaning;

extern List *btree_meanings(Oid opno);
extern Oid ordering_op_family(Oid sortop, bool *descending);

extern SortGroupClause *make_sort_group_clause(Index ref, Oid eqop, Oid sortop, bool nulls_first,
											   bool hashable);

/* A range that is not empty, from bounds that are canonical already */
extern RangeType *range_of_bounds(TypeCacheEntry *type, RangeBound *lower, RangeBound *upper);

/* What a GROUP BY column stands for, if rte is the entry that lists them; else NULL */
extern Node *grouped_expression(const RangeTblEntry *rte, AttrNumber attno);

/* Replaces references to the query's joins by what those stand for */
extern Node *flatten_join_aliases(Query *query, Node *node);

/* Says that the outer join with this range table index can make the Var null */
extern void var_mark_nullable(Var *var, int join);

/* A Var of entry 1 for each column, and a null Const for each dropped one */
extern List *rte_columns(RangeTblEntry *rte);

/* Is rte a table or a view, on which the executor takes locks and checks privileges? */
extern bool rte_names_relation(const RangeTblEntry *rte);
extern void planned_add_relation(PlannedStmt *planned, const Query *query,
								 const RangeTblEntry *rte);

/* Runs a started query forward to its end, in parallel if it is so planned */
extern void executor_run_once(QueryDesc *query);

/* The clauses that the planner groups by, which may leave out redundant ones */
extern List *planner_group_clauses(const PlannerInfo *root);

/* Makes a path count as disabled to the extent that one of its inputs is */
extern void path_add_disabled(Path *path, const Path *input);

/* Is the column generated when read, so that the heap holds a null for it? */
extern bool column_is_virtual(Oid relid, AttrNumber attno);

/* Sets queryId as parse analysis does, if compute_query_id allows */
extern void query_compute_id(Query *query, const char *text);

/* Blanks what describes access to relations, not the result */
extern void query_forget_permissions(Query *query);

/* Since 17, ALTER TABLE can compute a generated column again, even one that a view reads. */
#if PG_VERSION_NUM >= 170000
#define sets_generation_expression(change) ((change)->subtype == AT_SetExpression)
#else
#define sets_generation_expression(change) false
#endif

#endif
