#include <algorithm>
#include <cmath>
#include <limits>

#include "pg/scan/group_pruning.h"

namespace scidb::pg {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// NaN comes last, and need not be told from what comes before it.
double estimate_at(const Column& estimates, size_t group) {
  const double estimate = estimates.data<double>()[group];
  return std::isnan(estimate) ? infinity : estimate;
}

bool is_surely_less(double a, double b) {
  constexpr double tolerance = 1e-9;
  return a < b && (std::isinf(a) || std::isinf(b) || b - a > tolerance * (std::fabs(a) + std::fabs(b)));
}

}  // namespace

GroupPruning::GroupPruning(const ScanPlan& plan, const Translator& translate) : limit_(plan.limit) {
  for (const Term test : Each<Term>(plan.group_conditions)) {
    const auto bound = translate(test[1])->constant.as<double>();
    tests_.push_back({static_cast<size_t>(test[0].number()), static_cast<Comparison>(test.number()), bound});
  }
  if (plan.sort_keys == NIL) return;
  const Term key(linitial(plan.sort_keys));
  sorted_output_ = key[0].number();
  sort_flags_ = key.number();
}

Buffer GroupPruning::hopeless(size_t size, Estimate estimate) {
  if (tests_.empty() && !sorted_output_) return {};
  Buffer marks = Buffer::filled(size, 0);
  for (const auto& [output, how, bound] : tests_) {
    const Column estimates = estimate(output);
    for (size_t group = 0; group < estimates.size; ++group) {
      const double value = estimate_at(estimates, group);
      marks.as<uint8_t>()[group] |= estimates.is_missing(group) || (!holds(how, -1) && is_surely_less(value, bound)) ||
                                    (!holds(how, 1) && is_surely_less(bound, value));
    }
  }
  if (sorted_output_) mark_beaten(estimate(*sorted_output_), marks.as<uint8_t>());
  return marks;
}

void GroupPruning::mark_beaten(const Column& estimates, uint8_t* marks) {
  const double sign = sort_flags_ & Term::Descending ? -1 : 1,
               of_null = sort_flags_ & Term::NullsFirst ? -infinity : infinity;
  const auto code_of = [&](size_t group) {
    return estimates.is_missing(group) ? of_null : sign * estimate_at(estimates, group);
  };
  for (size_t group = 0; group < estimates.size; ++group) {
    const double code = code_of(group);
    if (best_.size() == limit_) {
      if (code >= best_.front()) continue;
      std::pop_heap(best_.begin(), best_.end());
      best_.pop_back();
    }
    best_.push_back(code);
    std::push_heap(best_.begin(), best_.end());
  }
  if (best_.size() < limit_) return;
  for (size_t group = 0; group < estimates.size; ++group) marks[group] |= is_surely_less(best_.front(), code_of(group));
}

}  // namespace scidb::pg
