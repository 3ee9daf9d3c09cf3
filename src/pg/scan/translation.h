// Terms as the engine's expressions, for one run of a scan.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/expression/expression.h"
#include "pg/scan/rows.h"

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

class SubqueryValues;

// The expressions of a plan that PostgreSQL evaluates.
class PlanExpressions {
 public:
  PlanExpressions(PlanState* owner, const ScanPlan& plan, List* expressions);

  // The places of a call's arguments follow those of the plan's own expressions.
  int first_argument() const { return own_count_; }
  // `value` is for the expression of an OfValue term. Allocates in the current context.
  NullableDatum evaluate(int place, NullableDatum value = {}) const;
  // Runs the subquery of an InQuery term, unless its values are known.
  const SubqueryValues& values_of(Term test) const;
  // For when the scan starts over.
  void forget_changed_subqueries();

 private:
  PlanState* owner_;
  mutable std::map<int, std::shared_ptr<SubqueryValues>> subqueries_;  // by their plans' numbers
  int own_count_;
  std::vector<ExprState*> states_;
  ExprContext* context_;
};

// The members of an array of integers.
struct IntegerSet {
  Vector<int64_t> members;  // rising and distinct
  bool has_null = false;    // among its elements
  bool is_null = false;
};

// Where the cells have a column of the plan: in a field, or else as an expression.
struct PlanColumn {
  Field field;
  ExpressionPtr value = {};
};
void place_column(std::vector<PlanColumn>& columns, size_t number, PlanColumn column);
// From `first` on, the attributes are the columns of these terms.
void place_as_attributes(std::vector<PlanColumn>& columns, const List* terms, size_t first);
// The columns of the array's rows, numbered from `first`.
std::vector<PlanColumn> columns_from(const Schema& schema, size_t first);
// Those of the plan's own source.
std::vector<PlanColumn> source_columns(const ScanPlan& plan, const Schema& schema);

struct KeyAxis {
  size_t dimension;
  Range range;
};

class Translator {
 public:
  // The first two must outlive the expressions that it makes. Without `columns`, they are those of the array's rows.
  Translator(const Schema& schema, const PlanExpressions& expressions, std::vector<PlanColumn> columns = {})
      : schema_(schema), expressions_(expressions), columns_(std::move(columns)) {}

  const Schema& schema() const { return schema_; }
  const PlanExpressions& expressions() const { return expressions_; }
  const std::vector<PlanColumn>& columns() const { return columns_; }
  // For other cells.
  Translator with(const Schema& schema, std::vector<PlanColumn> columns) const {
    return {schema, expressions_, std::move(columns)};
  }
  void set_column(size_t number, ExpressionPtr value);
  Field field_at(size_t column) const {
    return columns_.empty() ? Field::of_column(schema_, column) : columns_[column].field;
  }
  Field field_of(Term column) const { return field_at(column.number()); }
  // Nothing unless the term is a bare dimension.
  std::optional<size_t> dimension_in(Term term) const;
  // The same for a list of one term, with the positions that it can have.
  std::optional<KeyAxis> sole_dimension(const List* terms) const;
  ExpressionPtr operator()(Term term) const;
  std::vector<ExpressionPtr> each(const List* terms) const;
  IntegerSet integers(Term input) const;

 private:
  ExpressionPtr expression(Term term) const;
  ExpressionPtr column(Term term) const;
  ExpressionPtr of_value(Term term) const;
  ExpressionPtr comparison(Term term) const;
  ExpressionPtr membership(Term term) const;

  const Schema& schema_;
  const PlanExpressions& expressions_;
  std::vector<PlanColumn> columns_;
};

}  // namespace scidb::pg
