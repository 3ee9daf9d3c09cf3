// Decides which parts of a query the engine can compute with PostgreSQL's own answers, and makes terms of them.
// These are server calls.
#pragma once

#include <string_view>

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/bitmapset.h>
#include <nodes/primnodes.h>
}

namespace scidb::pg {

// No term unless the operator is the plain order of the value's type, or its reverse.
Term sorted_by(Term value, Oid order, bool nulls_first);

class Lowering {
 public:
  // The plans of the statement's subqueries.
  explicit Lowering(const List* subplans = NIL) : subplans_(subplans) {}

  // Returns the number of its first column. The first ones are dimensions, and `labelled` has the places of those with
  // labels. Unless it `knows_lengths`, a char(n) column may be padded to another length than the query says.
  int add_relation(Index relation, int columns, int dimensions, const Bitmapset* labelled, bool knows_lengths);
  // One that no expression can name.
  int add_column() { return column_count_++; }
  bool is_dimension(Term column) const { return bms_is_member(column.number(), dimensions_); }

  // Each gives no term, and changes nothing, for what must be left to PostgreSQL.
  Term expression(Expr* source);
  Term aggregate(Aggref* source);
  Term group_key(Expr* source, Oid equality);
  Term sort_key(Expr* source, Oid order, bool nulls_first);
  // The test's left side is `tested`, and its right side must be a finite constant, which becomes a double.
  Term estimated_test(Term tested, const OpExpr* test);

  // Keeps an expression in the plan, and gives its place.
  int keep(Expr* source);
  // A constant that is not null.
  Term input(Oid type, Datum value);
  List* kept() const { return kept_; }

 private:
  bool may_lower(Expr* source) const;
  // `guarded` marks what only some rows compute, such as a branch of CASE. It must not be computed ahead of time.
  Term lower(Expr* source, bool guarded);
  Term lower_node(Expr* source, bool guarded);
  Term column_term(const Var* column) const;
  Term of_value(Expr* source, Var* column);
  bool is_worth_remembering(Expr* source, const Var* column) const;
  Term operation(const char* name, const List* arguments, Oid type, Oid collation, bool guarded);
  Term of_date_or_text(std::string_view name, const List* arguments, bool guarded);
  Term decimal_operation(const char* name, const List* arguments, bool guarded);
  Term width_bucket(const List* arguments, bool guarded);
  Term like(Expr* text, Expr* pattern, Oid collation, bool guarded);
  Term comparison(Comparison how, Expr* left, Expr* right, Oid collation, bool guarded);
  Term decimal_comparison(Comparison how, Expr* integer, Expr* decimal, bool guarded);
  Term membership(const ScalarArrayOpExpr* test, bool guarded);
  Term subquery_test(const SubPlan* test, bool guarded);
  Term logic(const BoolExpr* source, bool guarded);
  Term choice(const CaseExpr* source, bool guarded);
  Term first_present(const CoalesceExpr* source, bool guarded);
  Term truth_test(const BooleanTest* source, bool guarded);
  Term of_equality(const OpExpr* source, bool guarded);
  Term extreme(const MinMaxExpr* source, bool guarded);
  Term attempt(Term term, int kept_before);

  const List* subplans_;
  Bitmapset* relations_ = nullptr;
  List* first_columns_ = NIL;  // by the relation's place in the query
  int column_count_ = 0;
  Bitmapset *dimensions_ = nullptr, *labelled_ = nullptr;
  bool knows_lengths_ = true;
  List* kept_ = NIL;
};

}  // namespace scidb::pg
