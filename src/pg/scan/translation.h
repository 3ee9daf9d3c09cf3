// Terms as the engine's expressions, for one run of a scan.
#pragma once

#include <vector>

#include "engine/expression/expression.h"
#include "pg/scan/rows.h"

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

// The expressions of a plan that PostgreSQL evaluates.
class PlanExpressions {
 public:
  PlanExpressions(PlanState* owner, const ScanPlan& plan, List* expressions);

  // The places of a call's arguments follow those of the plan's own expressions.
  int first_argument() const { return own_count_; }
  // `value` is for the expression of an OfValue term. Allocates in the current context.
  NullableDatum evaluate(int place, NullableDatum value = {}) const;

 private:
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

class Translator {
 public:
  // Both must outlive the expressions that it makes.
  Translator(const Schema& schema, const PlanExpressions& expressions) : schema_(schema), expressions_(expressions) {}

  const Schema& schema() const { return schema_; }
  Field field_of(Term column) const { return Field::of_column(schema_, column.number()); }
  ExpressionPtr operator()(Term term) const;
  IntegerSet integers(Term input) const;

 private:
  ExpressionPtr expression(Term term) const;
  ExpressionPtr column(Term term) const;
  ExpressionPtr of_value(Term term) const;
  ExpressionPtr comparison(Term term) const;
  ExpressionPtr membership(Term term) const;

  const Schema& schema_;
  const PlanExpressions& expressions_;
};

}  // namespace scidb::pg
