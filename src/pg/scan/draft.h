// A scan's plan in the making, and what its paths have in common. These are server calls.
#pragma once

#include <optional>

#include "pg/scan/lowering.h"
#include "pg/scan/planning.h"

namespace scidb::pg {

// In the planner's units, where making a row costs 0.01.
inline constexpr Cost opening_cost = 5;
inline constexpr Cost cell_cost = 0.0001;
inline constexpr Cost sorted_row_cost = 30 * cell_cost;
// So that PostgreSQL keeps the sorts of up to about a thousand rows.
inline constexpr Cost sorter_opening_cost = 50;

// The engine tests them as one expression, whose depth is limited.
inline constexpr int most_conditions = 64;
inline constexpr int most_window_keys = 32;

// The first of a path's private list. In a drafted path, the parts of its plan follow.
enum class PathKind { AnyOrder, RowMajor, Top, Drafted };

inline ScanSource& source_of(const RelOptInfo* relation) { return *static_cast<ScanSource*>(relation->fdw_private); }

struct Draft {
  explicit Draft(const RelOptInfo* relation);
  void show(ScanPlan::Shown part, Expr* expression);
  // Gives columns to what the engine computes of several rows: window functions, or keys and aggregates.
  void add_results(List* computed);
  // An expression that may read those.
  Term of_results(Expr* expression);
  Term sort_key_of_results(Expr* key, const SortGroupClause* clause);
  // So that a scan above can take these in place of the rows.
  void push_subquery_columns(const List* expressions);
  // For a drafted path, whose tuple starts with these outputs.
  List* parts(List* outputs, List* left_to_executor);

  ScanPlan plan;
  Lowering lowering;
  List* local_quals = NIL;
  List* pushed_quals = NIL;
  List* results = NIL;
};

// As the executor orders them: those that read no row, then by security level, then by cost. They may be bare.
List* in_testing_order(PlannerInfo* root, const List* clauses);
// The executor tests the other clauses once, before it starts a scan.
List* testing_rows(const List* clauses);
// Pushes what it can of the clauses, in the order in which the executor would test them.
void push_conditions(Draft& draft, PlannerInfo* root, RelOptInfo* relation, const List* clauses);

// Whether the engine can hand on values of the type between the scans of a query.
bool can_hold(Oid type);
// The columns of a relation that are read above its scan. Nothing if the engine cannot hold one of them.
std::optional<List*> column_terms(const RelOptInfo* relation, int first_column);
// The places of the columns that an expression reads, where a whole row reads them all.
Bitmapset* columns_read(const RelOptInfo* relation, ::Node* expression);
// Whether the clause reads one dimension and nothing else of the array, and so may spare reading chunks.
bool narrows_box(const RelOptInfo* relation, const RestrictInfo* clause);
// Whether each row is made once, and whatever the other relations hold.
bool only_reads_once(const PlannerInfo* root);
// Rows are in row-major order unless the query sorts them anyway. Aggregates such as array_agg see the order.
bool shows_order(const Query* query);
double cells_read(PlannerInfo* root, const RelOptInfo* relation, const List* clauses);
// How many of the first rows the query can return, or 0 if that is not known or too many.
int rows_wanted(const PlannerInfo* root, const RelOptInfo* relation);

Path* new_path(const RelOptInfo* scanned, RelOptInfo* parent, PathKind kind, double rows, List* more = NIL);
// The input is the scanned relation, or a join of it. The children are the joined relations that PostgreSQL reads.
Path* new_drafted_path(const RelOptInfo* scanned, const RelOptInfo* input, RelOptInfo* parent, double rows, List* parts,
                       List* children);
// Its packed ScanPlan, and NIL for any other path.
const List* drafted_plan(const Path* path);
// The engine's work comes before the first row if `blocks`.
void set_costs(PlannerInfo* root, Path* path, Cost engine, List* local_quals, bool blocks);
List* target_entries(const List* expressions);

}  // namespace scidb::pg
