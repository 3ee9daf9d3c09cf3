// What a condition says of the values of the one column that it reads.
#pragma once

#include <optional>
#include <vector>

#include "pg/scan/translation.h"

namespace scidb::pg {

// Nothing if the term reads no column, or several.
std::optional<size_t> sole_column(Term term);

// 1 for a sum of two integers, -1 for a difference, and 0 for any other term.
int sign_of_step(Term term);

// A comparison of something with a constant that is not null, other than <>.
struct ConstantTest {
  Term tested;
  Comparison how;
  Value bound;
};
std::optional<ConstantTest> constant_test(Term condition, const Translator& translate);

// The ranges of the attribute outside which the condition cannot be true. None means that nothing is known.
std::vector<ValueBounds> attribute_ranges(Term condition, size_t attribute, const Translator& translate);
// There must be at least one range.
ValueBounds hull_of(const std::vector<ValueBounds>& ranges);

}  // namespace scidb::pg
