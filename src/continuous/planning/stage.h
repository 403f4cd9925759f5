/*
 * stage.h
 *	  What the files of the planner of continuous queries share.
 */
#ifndef WEIR_STAGE_H
#define WEIR_STAGE_H

#include "continuous/time/clock.h"
#include "plan/algebra/algebra.h"

struct TimeTest;

/* A plan so far, and what is known of its rows */
typedef struct Stage
{
	Physical *plan;
	Bitmapset *defined; /* logical columns */
	bool only_adds;
	bool is_consolidated; /* no row comes and goes within a step */
	double rows;		  /* as the order of joins expects, or 0 */
	List *clocks;
	List *time_bounds; /* see time/join_clocks.c */

	/* Expressions that have been computed, and what stands for each */
	List *patterns;
	List *replacements;

	/*
	 * If "plan" is still this node, its input only adds rows, and all that it computes is each
	 * row's session. plan_session.c can then replace it.
	 */
	const Physical *sessions;
	Var *session;
	const Clock *session_clock;
} Stage;

typedef struct Planner
{
	const QueryOptions *options;
	Choices *choices;
	QueryPlan *result;
	List *ordered_subqueries; /* those that plan_order.c has been through */
	List *outer_rows;		  /* of the dependent joins: see plan_dependent_join.c */
	Bitmapset *ordinalities;  /* the columns that number functions' rows */
	Bitmapset *windows;		  /* the keys that are windows, which weir.state_ttl spares */
	bool keeps_keys; /* whatever weir.state_ttl says, as a scalar subquery must stay one row */
	RecursionPlan *recursion; /* whose recursive term is being planned, or NULL */
} Planner;

extern Planner *planner_state;

/* planner.c.  "needed" are the logical columns that anything above reads. */
extern Stage *plan_rel(Logical *rel, const Bitmapset *needed);
extern void *stage_add(Stage *stage, Size size, const char *name, PhysicalKind kind);
extern void stage_consolidate(Stage *stage);
extern bool is_input_stream(Oid relid);
extern void stage_filter(Stage *stage, List *quals, const Bitmapset *needed);

/* plan_table.c.  The last goes on from a source that has just been added to the stage. */
extern bool is_followed_table(Oid relid);
extern bool plan_can_start_afresh(bool result_is_stream);
extern void plan_table(Stage *stage, SourcePlan *source, InputPlan *input, const Logical *table);

/* plan_expr.c.  Puts a logical expression in the stage's terms, joining its subqueries to it. */
extern void *stage_expr(Stage *stage, const void *expr, const Bitmapset *needed);

/* The same for an expression that must give a row that goes what it gave when it came */
extern void *stage_repeatable(Stage *stage, const void *expr, const Bitmapset *needed);

/* These take expressions that are in the stage's terms. */
extern Var *stage_column(Stage *stage, Expr *expr);
extern void stage_substitute(Stage *stage, Expr *pattern, Expr *replacement);
extern void shape_add_key(Stage *stage, Shape *shape, Expr *key, const SortGroupClause *clause,
						  List **clocks);
extern void shape_add_order(Stage *stage, Shape *shape, Expr *key, SortGroupClause *clause);

/* The columns that a stock plan must pass on, the sign among them */
extern Bitmapset *stage_passed(Stage *stage, const Bitmapset *needed);
extern List *columns_as_vars(const Bitmapset *columns);

extern Oid weir_function(char *name, int nargs, const Oid *types);
extern bool is_weir_function(Oid function, const char *name);
extern bool reads_clock(const void *expr, bool or_watermark);
extern bool is_timeless(const void *expr);

/*
 * Refuses an expression that varies with more than the query's settings and the bits in "allowed".
 * Under weir.processing_time it passes if no row's value is ever computed a second time.
 */
extern void require_constant(const void *expr, int allowed, bool is_computed_once);

#define HINT_MARK_IMMUTABLE                                                                        \
	"Mark a function IMMUTABLE if it is, and pass it now() or a table's values as arguments. "     \
	"Or compute the value in a view over the result."

extern SortGroupClause *default_clause(Oid type);

/* The windows of a call of weir.tumble or weir.hop, or NULL unless they are constant */
extern WindowSpec *call_windows(const FuncExpr *call, bool hops);
extern Expr *as_timestamptz(Expr *time);
extern Expr *window_start_call(Expr *time, int64 size, int64 origin);
extern Expr *window_from(Expr *start, int64 size);

extern Expr *window_around(Expr *first, Expr *last, int64 gap);

/* The start of a fixed window, and its size; else NULL */
extern Expr *window_start_of(Expr *expr, int64 *size);

/* plan_join.c */
extern Stage *plan_join(Logical *join, const Bitmapset *needed);

/* Looks through a join of one item and no quals */
extern Logical *sole_source(Logical *rel);
extern bool reads_stream(const Logical *rel);

/* The source reads no column of the stage. */
extern void stage_join(Stage *stage, Logical *source, JoinType type, List *quals,
					   const Bitmapset *needed);

/* plan_subquery.c */
extern void stage_join_subquery(Stage *stage, Var *column, const Bitmapset *needed);
extern bool has_one_row_at_most(const Logical *rel);

/* Does a subquery in the quals read both the source's columns and others? */
extern bool quals_need_both_sides(List *quals, const Logical *source);

/* plan_early_group.c.  The aggregate, or a node like it that does some of it below its join. */
extern Logical *with_early_group(Logical *aggregate, const Bitmapset *needed);

/* plan_dependent_join.c */
extern Stage *plan_outer_rows(const Logical *leaf);

/* A condition on a scalar subquery, as a semi or anti join */
typedef struct ScalarTest
{
	Logical *source;
	JoinType type;
	List *quals;
} ScalarTest;

/* plan_scalar_test.c.  NULL if the qual is no such thing. */
extern ScalarTest *as_scalar_test(Expr *qual);

/* The join, with semi joins for the aggregates in it that are only compared with */
extern Logical *with_semi_joins(Logical *join, const Bitmapset *needed);

/* Can what reads those columns raise an error, as a division by one can, short of an overflow? */
extern bool expr_may_fail(const void *expr, const Bitmapset *columns);

/* plan_symmetric_join.c.  Both leave the result in "left". */
extern void plan_symmetric_join(Stage *left, Stage *right, JoinType type, List *quals,
								const Bitmapset *needed);
extern bool plan_asof(Stage *left, Logical *source, JoinType type, const Bitmapset *needed);

/* Is the qual an equality of a key of each side's columns?  Sets both, and how each is hashed. */
extern bool as_join_key(Expr *qual, Bitmapset *const *columns, Expr **keys, KeySpec *specs);

/* If it says "earlier <= later + *offset" of the two sides' times, the later one's side; else -1 */
extern int as_time_bound(Expr *qual, Bitmapset *const *columns, TimeOrder *order, int64 *offset);

/* plan_chain.c.  The inner join of the stages, or NULL, having changed none, if it is no chain. */
extern Stage *plan_chain(List *stages, List *quals, const Bitmapset *needed);

/* plan_lookup.c */
extern bool plan_hop(Stage *stage, const Logical *generator, const Bitmapset *needed);
extern void plan_lookup(Stage *stage, const Logical *generator, JoinType type, List *quals,
						const Bitmapset *needed);

/* For a projection that calls random() or its kin */
extern void plan_random_values(Stage *stage, const Logical *project, const Bitmapset *needed);

extern bool reads_relation(Query *subquery);
extern Physical *make_replay(int number);

/* A stock aggregate or window over a replay of the stage's rows.  Sets *read to what it reads. */
extern Physical *plan_stock_grouping(Logical *rel, const Bitmapset *passed, int number,
									 List **read);

/*
 * plan_statement_join.c.  Returns the stock join to a generator, or a statement join that has it as
 * its input.
 */
extern Physical *plan_statement_join(Physical *stock, const Logical *generator, JoinType type,
									 List *quals);

/* kernels.c */
extern Evaluator *compile_flow_call(Compiler *compiler, Expr *expr);

/*
 * plan_split.c.  Adds splits and gathers where workers can divide the work.  That changes no
 * store's columns.
 */
extern void plan_split(QueryPlan *plan, bool result_is_stream);

/* plan_partitions.c.  It comes last. */
extern void plan_partitions(QueryPlan *plan);

/* Is it chosen that workers take stretches of the input, whatever its keys, and keep nothing? */
extern bool state_stays_in_runner(void);

/* plan_group.c */
extern Stage *plan_group(Logical *aggregate, const Bitmapset *needed);

/* The shape's keys whose equal values can be written differently */
extern Bitmapset *keys_with_spellings(const Shape *shape);

/* For an aggregate over rows that only come.  NULL unless its state can be stored. */
extern GroupCall *plan_stored_call(Aggref *call, int result);

/* plan_session.c.  Returns false unless the keys are those of the stage's sessions. */
extern bool plan_sessions(Stage *stage, const Logical *aggregate, List *keys, List *calls);

/* plan_temporal_filter.c.  With a flag, it keeps every row and gives the test's outcome in that. */
extern void stage_add_temporal_filter(Stage *stage, const struct TimeTest *test, const Var *flag);

/* plan_with.c.  The first comes before the root is planned, and the last afterwards. */
extern void plan_with_queries(void);
extern Stage *plan_with_reader(const Logical *leaf);
extern Physical *add_with_nodes(Physical *root);

/* plan_recursion.c */
extern Stage *plan_recursion(const Logical *rel);

/* plan_singleton.c.  The second starts a join that has no item which reads an input. */
extern Stage *plan_singleton(List *columns, List *values);
extern Stage *plan_first_row(const Logical *join);

/* plan_order.c.  Gives the statement's nodes the orders that they take from their inputs. */
extern void plan_inner_orders(void);

/* The node's input if that is a sort, or else NULL */
extern Logical *sort_below(const Logical *rel);

/* Does its result depend on the order of rows that are peers in its window? */
extern bool window_function_sees_order(const WindowFunc *call, const WindowClause *clause);

/* plan_top.c.  plan_ranking() returns NULL unless it takes a bound on the rank from the quals. */
extern Stage *plan_first_rows(Logical *rel, const Bitmapset *needed);
extern Stage *plan_ranking(Logical *window, List **quals, const Bitmapset *needed);

/* Keys that are clocks are all that is known of the output's times. */
extern Shape ordered_shape(Stage *stage, const Logical *keyed, const Logical *sorted, List **clocks,
						   const Bitmapset *needed);

/* A node with those of the window node's keys that the clauses name */
extern Logical *keys_named(const Logical *window, List *clauses);
extern const WindowClause *window_clause_of(const Logical *window, const WindowFunc *call);

/* plan_frame.c */
extern Stage *plan_windows(Logical *window, const Bitmapset *needed);

/* plan_running.c.  NULL unless all the functions, which share the clause, only look back. */
extern RunningPlan *plan_running(const Logical *window, const WindowClause *clause);

/* RANKINGS for any other function */
extern Ranking ranking_of(Oid function);

/* Larger counts are as good as none, and sums of these cannot overflow. */
#define MAX_COUNT (PG_INT64_MAX / 4)

/* The value of a LIMIT or an OFFSET, or -1 if it has none that is constant */
extern int64 constant_count(const Node *expr);

#endif
