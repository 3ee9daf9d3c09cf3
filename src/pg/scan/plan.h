// What the planner hands to the executor. It is made of the server's lists, since plans are copied and cached.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "pg/lists.h"

extern "C" {
#include <nodes/nodes.h>
}

namespace scidb::pg {

enum class Comparison { Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater };

// The same test with its sides exchanged.
constexpr Comparison mirrored(Comparison how) {
  if (how == Comparison::Equal || how == Comparison::NotEqual) return how;
  return static_cast<Comparison>(static_cast<int>(Comparison::Greater) - static_cast<int>(how));
}

// Whether the test passes for two values whose order is negative, zero or positive.
constexpr bool holds(Comparison how, int order) {
  if (how == Comparison::NotEqual) return order != 0;
  return order < 0   ? how < Comparison::Equal
         : order > 0 ? how > Comparison::Equal
                     : how != Comparison::Less && how != Comparison::Greater;
}

enum class WindowFunction {
  RowNumber,
  Rank,
  DenseRank,
  PercentRank,
  CumulativeShare,
  Tile,
  Lead,
  NthValue,
  LastValue,
  Aggregate
};
// Where a frame starts or ends: with the row's partition or with its peers, or at an offset from the row. That counts
// rows or groups of peers, or is a difference of the sort key.
enum class FrameEdge { Partition, Peers, Row, Group, Value };
// What a frame leaves out: the row itself, all its peers, or those but the row.
enum class FrameExclusion { Nothing, Row, Group, Ties };

// A part of a query that the engine can compute. Making one is a server call.
class Term {
 public:
  // What `number` means for each is in its comment.
  enum class Kind {
    Unused,
    Null,
    Column,     // its place among the row's columns, where those of joined relations follow the array's
    Input,      // the place of an expression that reads no cell, which PostgreSQL evaluates when the scan starts
    OfValue,    // the place of an expression that PostgreSQL evaluates for each distinct value of one column
    Function,   // its place among the SQL kernels
    Decimal,    // a DecimalOperation
    Days,       // '+' or '-', of a date and days or another date
    Compare,    // a Comparison, of two arguments of one type
    Aggregate,  // an AggregateKind
    Sort,       // SortFlags
    Window,     // how many of its Sorts make the partitions; its Overs follow those
    Over,       // a WindowFunction, of its arguments or of one Aggregate, and then two Edges
    Edge,       // a FrameEdge; a Value has a Sort, and either an Input that is the offset or the key's value there
    InQuery,    // the place of a subquery that reads no cell; it has the tested value, and a Column of the subquery
    Cast,
    In,           // an integer, and an Input that is an array of integers
    Like,         // a text, and an Input whose only special character is %
    WidthBucket,  // a double, and three Inputs
    If,
    And,
    Or,
    Not,
    IsNull,
  };
  enum SortFlags { Descending = 1, NullsFirst = 2 };
  // The places of details: those of an OfValue, an Aggregate, an Over, an Edge and an InQuery.
  enum Detail {
    IsHarmless = 0,   // it can neither fail nor leak its argument
    StepSeconds = 1,  // if not 0, it gives one result for all times within such a step
    AggregateFunction = 0,
    Collation = 1,
    IsDistinct = 2,
    ResultColumn = 0,
    Steps = 1,  // the constant of lag, lead, nth_value or ntile
    Exclusion = 2,
    Offset = 0,  // negative if it precedes; of a Value, only the sign
    PlanNumber = 0,
  };

  Term() = default;
  explicit Term(void* list) : list_(static_cast<List*>(list)) {}
  // Gives no term if an argument is none.
  Term(Kind kind, int number, Oid type, std::initializer_list<Term> arguments = {}) {
    List* parts = lappend(NIL, lappend_int(lappend_int(lappend_int(NIL, static_cast<int>(kind)), number), type));
    for (const Term argument : arguments) {
      if (!argument) return;
      parts = lappend(parts, argument.list_);
    }
    list_ = parts;
  }

  explicit operator bool() const { return list_ != NIL; }
  Kind kind() const { return static_cast<Kind>(head(0)); }
  int number() const { return head(1); }
  Oid type() const { return head(2); }
  int detail(Detail place) const { return head(3 + place); }
  Term with_details(std::initializer_list<int> details) const {
    for (const int detail : details) {
      if (list_) linitial(list_) = lappend_int(static_cast<List*>(linitial(list_)), detail);
    }
    return *this;
  }
  Term with_argument(Term argument) const { return Term(list_ && argument ? lappend(list_, argument.list_) : NIL); }
  int size() const { return list_length(list_) - 1; }
  Term operator[](int argument) const { return Term(list_nth(list_, argument + 1)); }
  List* list() const { return list_; }

 private:
  int head(int place) const { return list_nth_int(static_cast<List*>(linitial(list_)), place); }

  List* list_ = NIL;
};

// A relation that is joined to the rows of those before it. All its lists hold terms.
struct JoinedRelation {
  List* pack() const {
    List* packed =
        lappend(NIL, lappend_int(lappend_int(lappend_int(NIL, static_cast<int>(array)), first_column), type));
    for (List* terms : {conditions, own_keys, earlier_keys, bounds, match_conditions, other_conditions, columns_above})
      packed = lappend(packed, terms);
    return packed;
  }
  static JoinedRelation unpack(const List* packed) {
    const auto part = [&](int place) { return static_cast<List*>(list_nth(packed, place)); };
    return {static_cast<Oid>(linitial_int(part(0))),
            lsecond_int(part(0)),
            static_cast<JoinType>(lthird_int(part(0))),
            part(1),
            part(2),
            part(3),
            part(4),
            part(5),
            part(6),
            part(7)};
  }

  Oid array = InvalidOid;  // without one, the scan's next child gives the rows
  int first_column = 0;
  JoinType type = JOIN_INNER;  // or left, full, semi or anti
  List* conditions = NIL;      // on the array alone
  List* own_keys = NIL;
  List* earlier_keys = NIL;      // that those must equal
  List* bounds = NIL;            // without keys, comparisons of one earlier value with own ones
  List* match_conditions = NIL;  // that a partner must pass too, in a left, a semi or an anti join
  List* other_conditions = NIL;  // on the joined rows
  List* columns_above = NIL;     // that the joins and the outputs read
};

struct ScanPlan {
  // The parts of the query that EXPLAIN shows as pushed.
  enum Shown {
    Filter,
    JoinCondition,
    GroupKey,
    Aggregates,
    Copies,
    SortKey,
    WindowFunctions,
    WindowFilter,
    ShownParts
  };
  // How a child that is a branch hands over its rows.
  enum Branch { ByRows, AsCells };

  List* pack() const;
  static ScanPlan unpack(const List* packed);
  // Then the first expression is the call.
  bool reads_call() const { return !OidIsValid(relation) && !branches; }
  bool reads_subquery() const { return branches && linitial_int(branches) == AsCells; }
  // Then the groups are repeated or sorted as cells, and the tuple has only their `subquery_columns`.
  bool reworks_groups() const { return grouped && (copies || windows); }
  const List* tuple_columns() const { return reworks_groups() ? subquery_columns : outputs; }

  Oid relation = InvalidOid;   // the foreign table that gives the cells
  List* branches = NIL;        // or else the scan's first children do: a subquery, or those of a UNION ALL
  List* branch_columns = NIL;  // the Columns that each of those gives
  bool may_vary = false;       // a call is read, which might give other cells the next time
  bool row_major = false;
  bool grouped = false;          // the outputs are group keys and aggregates, and otherwise columns
  bool with_row_id = false;      // a dataframe's hidden position goes in the ctid
  bool looks_up_totals = false;  // each window is an aggregate of whole partitions, and the rows need no order
  bool offers_cells = false;     // to a scan above, in place of its rows
  int limit = 0;                 // how many rows to keep: with sort keys, or of a series function
  int first_result = 0;          // the column of the first window function, or of a grouping's first output
  List* conditions = NIL;        // terms, in the order to test them
  List* outputs = NIL;           // a term for each column of the scan's tuple
  // In a grouped plan these two only spare work: their columns are outputs, and the executor still tests and sorts.
  List* sort_keys = NIL;
  List* group_conditions = NIL;   // comparisons with a double
  List* grouping_sets = NIL;      // the outputs of each, with an Input or a Null for those that it does not compute
  List* column_types = NIL;       // that the query expects of a call
  List* joined = NIL;             // a JoinedRelation for each further relation
  List* columns_above = NIL;      // as theirs
  List* windows = NIL;            // terms, in the order to sort for them
  List* result_conditions = NIL;  // on their results, or on the groups that a scan above takes
  List* copies = NIL;             // a term that tells how many rows each group gives, if above 0
  List* subquery_columns = NIL;   // for such a scan; Unused where the engine cannot compute one
  List* shown[ShownParts] = {};   // places of expressions

 private:
  template <class Plan, class Visit>
  static void for_each_part(Plan& plan, Visit visit) {
    const auto each = [&](auto&... parts) { (visit(parts), ...); };
    each(plan.relation, plan.branches, plan.branch_columns, plan.may_vary, plan.row_major, plan.grouped,
         plan.with_row_id, plan.looks_up_totals, plan.offers_cells, plan.limit, plan.first_result, plan.conditions,
         plan.outputs, plan.sort_keys, plan.group_conditions, plan.grouping_sets, plan.column_types, plan.joined,
         plan.columns_above, plan.windows, plan.result_conditions, plan.copies, plan.subquery_columns);
    for (auto& part : plan.shown) visit(part);
  }
};

// The first of the list has the numbers.
inline List* ScanPlan::pack() const {
  List *numbers = NIL, *lists = NIL;
  for_each_part(*this, [&]<class Part>(Part part) {
    if constexpr (std::is_pointer_v<Part>) {
      lists = lappend(lists, part);
    } else {
      numbers = lappend_int(numbers, static_cast<int>(part));
    }
  });
  return lcons(numbers, lists);
}

inline ScanPlan ScanPlan::unpack(const List* packed) {
  ScanPlan plan;
  int numbers = 0, lists = 0;
  for_each_part(plan, [&]<class Part>(Part& part) {
    if constexpr (std::is_pointer_v<Part>) {
      part = static_cast<List*>(list_nth(packed, ++lists));
    } else {
      part = static_cast<Part>(list_nth_int(static_cast<const List*>(linitial(packed)), numbers++));
    }
  });
  return plan;
}

}  // namespace scidb::pg
