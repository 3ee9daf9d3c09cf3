// What the planner hands to the executor. It is made of the server's lists, since plans are copied and cached.
#pragma once

#include <initializer_list>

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
// Where a frame starts or ends: with the row's partition, with its peers, or an offset of rows from it.
enum class FrameEdge { Partition, Peers, Row };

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
    Over,       // a WindowFunction, of its arguments or of one Aggregate
    Cast,
    In,    // an integer, and an Input that is an array of integers
    Like,  // a text, and an Input whose only special character is %
    If,
    And,
    Or,
    Not,
    IsNull,
  };
  enum SortFlags { Descending = 1, NullsFirst = 2 };
  // The places of details: those of an OfValue, of an Aggregate, and of an Over.
  enum Detail {
    IsHarmless = 0,   // it can neither fail nor leak its argument
    StepSeconds = 1,  // if not 0, it gives one result for all times within such a step
    AggregateFunction = 0,
    Collation = 1,
    IsDistinct = 2,
    ResultColumn = 0,
    Steps = 1,       // the constant of lag, lead, nth_value or ntile
    FrameStart = 2,  // these two are FrameEdges, each followed by its offset
    FrameEnd = 4,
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
  int detail(Detail place, int after = 0) const { return head(3 + place + after); }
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
    for (List* terms : {conditions, own_keys, earlier_keys, other_conditions, columns_above})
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
            part(5)};
  }

  Oid array = InvalidOid;  // without one, the scan's next child gives the rows
  int first_column = 0;
  JoinType type = JOIN_INNER;  // or left, full, semi or anti
  List* conditions = NIL;      // on the array alone
  List* own_keys = NIL;
  List* earlier_keys = NIL;      // that those must equal
  List* other_conditions = NIL;  // on the joined rows
  List* columns_above = NIL;     // that the joins and the outputs read
};

struct ScanPlan {
  // The parts of the query that EXPLAIN shows as pushed.
  enum Shown { Filter, JoinCondition, GroupKey, Aggregates, SortKey, WindowFunctions, WindowFilter, ShownParts };

  List* pack() const;
  static ScanPlan unpack(const List* packed);
  // Then the first expression is the call.
  bool reads_call() const { return !OidIsValid(relation) && !reads_subquery; }

  Oid relation = InvalidOid;    // the foreign table that gives the cells
  bool reads_subquery = false;  // or else the scan's first child does
  bool row_major = false;
  bool grouped = false;          // the outputs are group keys and aggregates, and otherwise columns
  bool with_row_id = false;      // a dataframe's hidden position goes in the ctid
  bool looks_up_totals = false;  // each window is an aggregate of whole partitions, and the rows need no order
  int limit = 0;                 // how many rows to keep: with sort keys, or of a series function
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
  List* window_conditions = NIL;  // on their results
  List* subquery_columns = NIL;   // of those results, for a scan above; Unused where the engine cannot compute one
  List* shown[ShownParts] = {};   // places of expressions
};

inline List* ScanPlan::pack() const {
  List* numbers = NIL;
  for (const int number : {static_cast<int>(relation), int{reads_subquery}, int{row_major}, int{grouped},
                           int{with_row_id}, int{looks_up_totals}, limit}) {
    numbers = lappend_int(numbers, number);
  }
  List* packed = NIL;
  for (List* part : {numbers, conditions, outputs, sort_keys, group_conditions, grouping_sets, column_types, joined,
                     columns_above, windows, window_conditions, subquery_columns})
    packed = lappend(packed, part);
  for (List* part : shown) packed = lappend(packed, part);
  return packed;
}

inline ScanPlan ScanPlan::unpack(const List* packed) {
  const auto part = [&](int place) { return static_cast<List*>(list_nth(packed, place)); };
  const auto number = [&](int place) { return list_nth_int(part(0), place); };
  return {static_cast<Oid>(number(0)),
          number(1) != 0,
          number(2) != 0,
          number(3) != 0,
          number(4) != 0,
          number(5) != 0,
          number(6),
          part(1),
          part(2),
          part(3),
          part(4),
          part(5),
          part(6),
          part(7),
          part(8),
          part(9),
          part(10),
          part(11),
          {part(12), part(13), part(14), part(15), part(16), part(17), part(18)}};
}

}  // namespace scidb::pg
