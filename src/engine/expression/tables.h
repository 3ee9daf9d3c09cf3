// Functions of one value, computed once for each distinct value. Throughout, `function` is an expression whose only
// input is attribute 0, and a result that can raise an error is not computed before a cell needs it.
#pragma once

#include "engine/expression/expression.h"

namespace scidb {

// Attribute 0, for a `function`.
ExpressionPtr function_input(const Type& type);
// Whether no part of the expression can fail, so that it may be computed for values that no cell needs.
bool is_harmless(const Expression& expression);
// The same expression on other arguments.
ExpressionPtr with_arguments(const ExpressionPtr& expression, std::vector<ExpressionPtr> arguments);

// function(entries[place - first]), where `place` is an integer that names an entry unless it is missing.
ExpressionPtr of_entries(ExpressionPtr function, Column entries, ExpressionPtr place, int64_t first = 0);
// The same for uint16 codes that are used many times. The results may be worked out at once.
ExpressionPtr of_codes(ExpressionPtr function, Column entries, ExpressionPtr codes);
// function(value). The results are remembered in a hash table and, for integers close together, in a plain one.
ExpressionPtr remembered(ExpressionPtr function, ExpressionPtr value);
// Whether any part of the expression is remembered.
bool remembers(const Expression& expression);
// Takes into the plain tables whatever depends on one of them alone.
ExpressionPtr with_tables_extended(const ExpressionPtr& expression);

}  // namespace scidb
