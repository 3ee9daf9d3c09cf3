// UNION, INTERSECT and EXCEPT as one grouping of all their branches' rows. Each side of an INTERSECT or an EXCEPT marks
// its rows in a further column, and the marks that a group has tell whether it is in the result, or for the ALL
// forms how often.
#include "pg/scan/draft.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_aggregate.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <optimizer/tlist.h>
#include <utils/fmgroids.h>
#include <utils/selfuncs.h>
}

namespace scidb::pg {
namespace {

// Every row carries them all.
constexpr int most_marks = 16;

// Null for a leaf, which is a subquery.
const SetOperationStmt* as_operation(const ::Node* node) {
  return IsA(node, SetOperationStmt) ? reinterpret_cast<const SetOperationStmt*>(node) : nullptr;
}

int last_leaf(const ::Node* node) {
  while (const SetOperationStmt* operation = as_operation(node)) node = operation->rarg;
  return reinterpret_cast<const RangeTblRef*>(node)->rtindex;
}

Relids add_leaves(Relids leaves, const ::Node* node) {
  check_stack_depth();
  const SetOperationStmt* operation = as_operation(node);
  return operation ? add_leaves(add_leaves(leaves, operation->larg), operation->rarg)
                   : bms_add_member(leaves, last_leaf(node));
}

// Leaves are numbered from left to right.
const SetOperationStmt* operation_on(const Query* query, Relids leaves) {
  const int first = bms_next_member(leaves, -1), last = bms_prev_member(leaves, -1);
  for (const SetOperationStmt* operation = as_operation(query->setOperations);;) {
    const int split = last_leaf(operation->larg);
    if (first <= split && split < last) return operation;
    operation = as_operation(last <= split ? operation->larg : operation->rarg);
  }
}

bool has_source(PlannerInfo* root, Relids leaves) {
  for (int leaf = -1; (leaf = bms_next_member(leaves, leaf)) >= 0;) {
    if (has_scan_source(root, find_base_rel(root, leaf))) return true;
  }
  return false;
}

bool is_within_recursion(const PlannerInfo* root) {
  while (root && !root->hasRecursion) root = root->parent_root;
  return root != nullptr;
}

// As the planner estimates them for an INTERSECT, but not for a UNION, whose rows it takes to be all distinct.
double distinct_rows(const Path* branch) {
  PlannerInfo* inner = branch->parent->subroot;
  const Query* query = inner ? inner->parse : nullptr;
  if (!query || query->groupClause || query->groupingSets || query->distinctClause || query->hasAggs)
    return branch->rows;
  return estimate_num_groups(inner, get_tlist_exprs(query->targetList, false), branch->rows, nullptr, nullptr);
}

Expr* mark_value(bool is_set) {
  return &makeConst(INT2OID, -1, InvalidOid, sizeof(int16), Int16GetDatum(is_set), false, true)->xpr;
}

Expr* aggregate_of_mark(Oid function, Oid type, Var* mark) {
  Aggref* call = makeNode(Aggref);
  call->aggfnoid = function;
  call->aggtype = call->aggtranstype = type;
  call->aggargtypes = lappend_oid(NIL, INT2OID);
  call->args = target_entries(lappend(NIL, mark));
  call->aggkind = AGGKIND_NORMAL;
  call->location = -1;
  return &call->xpr;
}

Expr* operator_call(Expr* left, const char* name, Expr* right, Oid type) {
  List* qualified = lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup(name)));
  Expr* call = make_opclause(OpernameGetOprid(qualified, type_of(left), type_of(right)), type, false, left, right,
                             InvalidOid, InvalidOid);
  set_opfuncid(castNode(OpExpr, call));
  return call;
}

// max(mark) = is_set, a form by which groups are dropped before they become rows.
Expr* test_of_mark(Var* mark, bool is_set) {
  return operator_call(aggregate_of_mark(F_MAX_INT2, INT2OID, mark), "=", mark_value(is_set), BOOLOID);
}

Expr* count_value(int64 count) {
  return &makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(count), false, FLOAT8PASSBYVAL)->xpr;
}

Expr* extreme_count(MinMaxOp which, Expr* one, Expr* other) {
  MinMaxExpr* extreme = makeNode(MinMaxExpr);
  extreme->minmaxtype = INT8OID;
  extreme->op = which;
  extreme->args = lappend(lappend(NIL, one), other);
  extreme->location = -1;
  return &extreme->xpr;
}

class SetGrouping {
 public:
  SetGrouping(PlannerInfo* root, const SetOperationStmt* top)
      : root_(root), top_(top), place_in_query_(list_length(root->parse->rtable) + 1) {
    for (int place = 0; place < list_length(top->colTypes); ++place) {
      Var* key = add_column(list_nth_node(TargetEntry, root->parse->targetList, place)->resname,
                            list_nth_oid(top->colTypes, place), list_nth_int(top->colTypmods, place),
                            list_nth_oid(top->colCollations, place));
      keys_ = lappend(keys_, key);
    }
  }

  // Null unless the engine can do it. `order` is the query's, or NIL.
  Path* make_path(RelOptInfo* output, const List* order) {
    List* having = top_->all ? NIL : tests_of(as_node(top_), true, true);
    Expr* copies = top_->all ? copies_of(as_node(top_), true) : nullptr;
    List* branches = mark_count() <= most_marks ? marked_branches() : NIL;
    if (!branches) return nullptr;
    RelOptInfo* stacked = add_relation();
    if (!read_union(*new_scan_source(root_, stacked, list_copy(columns_)), stacked, branches)) return nullptr;
    stacked->rows = stacked->tuples = source_of(stacked).cells;

    GroupingClauses clauses{target_entries(keys_),
                            static_cast<List*>(copyObjectImpl(top_->groupClauses)),
                            nullptr,
                            having,
                            copies,
                            static_cast<List*>(copyObjectImpl(order))};
    for (SortGroupClause* clause : Each<SortGroupClause*>(clauses.order))
      clause->tleSortGroupRef = get_sortgroupclause_tle(clause, root_->processed_tlist)->resno;
    for (int place = 0; place < list_length(keys_); ++place) {
      list_nth_node(TargetEntry, clauses.entries, place)->ressortgroupref = place + 1;
      list_nth_node(SortGroupClause, clauses.keys, place)->tleSortGroupRef = place + 1;
    }
    clauses.target = make_pathtarget_from_tlist(clauses.entries);
    clauses.target->width = output->reltarget->width;
    // Before 18, the rows of an INTERSECT or an EXCEPT end with a flag that nobody reads.
    if (list_length(output->reltarget->exprs) > list_length(keys_))
      add_column_to_pathtarget(clauses.target, &makeNullConst(INT4OID, -1, InvalidOid)->xpr, 0);
    Path* path = new_grouping_path(root_, stacked, stacked, output, clauses);
    if (!path) return nullptr;
    path->rows = 0;
    for (const Path* branch : Each<const Path*>(branches))
      path->rows += top_->all ? branch->rows : distinct_rows(branch);
    return path;
  }

 private:
  int mark_count() const { return list_length(columns_) - list_length(keys_); }

  Var* add_column(const char* name, Oid type, int32 modifier, Oid collation) {
    names_ = lappend(names_, makeString(pstrdup(name)));
    Var* column = makeVar(place_in_query_, static_cast<AttrNumber>(list_length(names_)), type, modifier, collation, 0);
    columns_ = lappend(columns_, column);
    return column;
  }

  Var* add_mark() { return add_column(psprintf("side_%d", mark_count() + 1), INT2OID, -1, InvalidOid); }

  // Null for a branch: a leaf, an operation that compares rows in another way, or one that needs counts where the top
  // has none.
  const SetOperationStmt* as_part(const ::Node* node) const {
    check_stack_depth();
    const SetOperationStmt* operation = as_operation(node);
    const bool is_part = operation && (top_->all || operation->op != SETOP_EXCEPT || !operation->all) &&
                         equal(operation->colTypes, top_->colTypes) &&
                         equal(operation->colCollations, top_->colCollations);
    return is_part ? operation : nullptr;
  }

  bool only_unites(const ::Node* node) const {
    const SetOperationStmt* part = as_part(node);
    return !part ||
           (part->op == SETOP_UNION && (part->all || !top_->all) && only_unites(part->larg) && only_unites(part->rarg));
  }

  void add_branches(const ::Node* node, int mark) {
    if (const SetOperationStmt* part = as_part(node)) {
      add_branches(part->larg, mark);
      return add_branches(part->rarg, mark);
    }
    branches_ = lappend(branches_, as_node(node));
    branch_marks_ = lappend_int(branch_marks_, mark);
  }

  // What a group passes if the node has its row, or if not `has_row`, lacks it. Adds the node's branches.
  // A node `is_alone` if other tests drop every group that has a row from elsewhere.
  List* tests_of(const ::Node* node, bool has_row, bool is_alone) {
    if (mark_count() > most_marks) return NIL;
    if (only_unites(node)) {
      add_branches(node, is_alone ? -1 : mark_count());
      if (is_alone) return NIL;
      return lappend(NIL, test_of_mark(add_mark(), has_row));
    }
    const SetOperationStmt* part = as_part(node);
    const bool subtracts = part->op == SETOP_EXCEPT;
    List* left = tests_of(part->larg, has_row, is_alone && subtracts && only_unites(part->rarg));
    List* right = tests_of(part->rarg, has_row != subtracts, false);
    if (has_row != (part->op == SETOP_UNION)) return list_concat(left, right);
    return lappend(NIL, make_orclause(lappend(lappend(NIL, make_ands_explicit(left)), make_ands_explicit(right))));
  }

  // How often the node has a group's row, where a negative count may stand for 0 if so allowed. Adds its branches.
  Expr* copies_of(const ::Node* node, bool may_be_negative) {
    if (mark_count() > most_marks) return count_value(0);
    if (only_unites(node)) {
      add_branches(node, mark_count());
      return aggregate_of_mark(F_SUM_INT2, INT8OID, add_mark());
    }
    const SetOperationStmt* part = as_part(node);
    const auto unless_all_once = [&](Expr* count) {
      return part->all ? count : extreme_count(IS_LEAST, count, count_value(1));
    };
    const bool intersects = part->op == SETOP_INTERSECT, subtracts = part->op == SETOP_EXCEPT;
    Expr* left = copies_of(part->larg, subtracts || (intersects && may_be_negative));
    Expr* right = copies_of(part->rarg, intersects && may_be_negative);
    if (intersects) return unless_all_once(extreme_count(IS_LEAST, left, right));
    if (!subtracts) return unless_all_once(operator_call(left, "+", right, INT8OID));
    Expr* rest = operator_call(unless_all_once(left), "-", right, INT8OID);
    return may_be_negative ? rest : extreme_count(IS_GREATEST, rest, count_value(0));
  }

  // The planner's path for each, whose columns it has already cast. NIL if it has merged one into its parent.
  List* marked_branches() const {
    List* paths = NIL;
    for (int place = 0; place < list_length(branches_); ++place) {
      const ::Node* node = as_node(list_nth(branches_, place));
      RelOptInfo* branch = as_operation(node) ? fetch_upper_rel(root_, UPPERREL_SETOP, add_leaves(nullptr, node))
                                              : find_base_rel(root_, last_leaf(node));
      Path* path = branch->cheapest_total_path;
      if (!path) return NIL;
      PathTarget* target = create_empty_pathtarget();
      target->exprs = list_truncate(list_copy(path->pathtarget->exprs), list_length(keys_));
      for (int mark = 0; mark < mark_count(); ++mark)
        target->exprs = lappend(target->exprs, mark_value(mark == list_nth_int(branch_marks_, place)));
      paths = lappend(paths, create_projection_path(root_, branch, path, target));
    }
    return paths;
  }

  // As the planner would have it for a UNION ALL of the marked branches.
  RelOptInfo* add_relation() const {
    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_SUBQUERY;
    entry->inh = true;
    entry->eref = makeAlias("branches", names_);
    root_->parse->rtable = lappend(root_->parse->rtable, entry);
    expand_planner_arrays(root_, 1);
    root_->simple_rte_array[place_in_query_] = entry;
    RelOptInfo* relation = build_simple_rel(root_, place_in_query_, nullptr);
    relation->reltarget->exprs = columns_;
    return relation;
  }

  PlannerInfo* root_;
  const SetOperationStmt* top_;
  int place_in_query_;
  List *keys_ = NIL, *columns_ = NIL, *names_ = NIL;  // the columns are the keys, and then the marks
  List *branches_ = NIL, *branch_marks_ = NIL;
};

// Null unless the engine can do it.
Path* new_set_operation_path(PlannerInfo* root, RelOptInfo* relation, const List* order) {
  if (!has_source(root, relation->relids)) return nullptr;
  const SetOperationStmt* operation = operation_on(root->parse, relation->relids);
  if ((operation->op == SETOP_UNION && operation->all) || !operation->colTypes) return nullptr;
  Path* path = SetGrouping(root, operation).make_path(relation, order);
  if (!path) return nullptr;
  const Path* theirs = static_cast<const Path*>(linitial(relation->pathlist));
  path->rows = clamp_row_est(Min(path->rows, theirs->rows));
  const Cost sorting = order ? sorter_opening_cost + path->rows * sorted_row_cost : 0;
  path->startup_cost += sorting;
  path->total_cost += sorting;
  // The result's columns belong to no relation, so only an Append can give them. With one child it leaves the plan.
  path = &create_append_path(root, relation, lappend(NIL, path), NIL, NIL, nullptr, 0, false, -1)->path;
  // The planner has already fitted its own paths to the operation above.
  if (equal(theirs->pathtarget->exprs, relation->reltarget->exprs)) return path;
  return &create_projection_path(root, relation, path, theirs->pathtarget)->path;
}

}  // namespace

void add_set_operation_path(PlannerInfo* root, RelOptInfo* relation) {
  if (is_within_recursion(root)) return;
  if (IS_SIMPLE_REL(relation)) {
    if (!IS_DUMMY_REL(fetch_upper_rel(relation->subroot, UPPERREL_FINAL, nullptr))) add_subquery_paths(root, relation);
  } else if (Path* path = new_set_operation_path(root, relation, NIL)) {
    add_path(relation, path);
  }
}

// The path does not tell its order, since an Append would look for the keys among its child's columns.
void add_sorted_set_operation_path(PlannerInfo* root, RelOptInfo* relation, RelOptInfo* ordered) {
  // Keeping only the first rows is quicker, even if PostgreSQL does it.
  if (is_within_recursion(root) || rows_wanted(root, relation) > 0) return;
  if (Path* path = new_set_operation_path(root, relation, root->parse->sortClause)) add_path(ordered, path);
}

}  // namespace scidb::pg
