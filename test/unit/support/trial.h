#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>

#include "support/test_engine.h"

namespace scidb::testing {

// Stops at the first seed that fails.
template <class Body>
void for_seeds(uint64_t count, const Body& body) {
  for (uint64_t seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    body(seed);
  }
}

// One random array named A, and what is needed to check statements on it.
struct Trial : TestEngine {
  Trial(uint64_t seed, int64_t positions, TypeId first_type = TypeId::Void)
      : TestEngine(seed), rank(random.between(1, 4)), box(random_box(random, rank, positions)) {
    using enum TypeId;
    if (first_type == Void) first_type = random.one_of({Double, Double, Float, Int64, Int16, UInt8, UInt64});
    array = random_array(random, box, {first_type, Int32});
    define("A", array);
  }

  void check(const std::string& statement, const Cells& expected) {
    EXPECT_EQ(difference(run(statement), expected), "") << statement << " on " << schema_text(array.schema, dialect);
  }
  // The statement again under `between`, so that it is asked for boxes that are not its own regions.
  void check_with_a_part(const std::string& statement, const Cells& expected) {
    check(statement, expected);
    const Box part = random_part(plan(statement)->schema().box());
    check(fmt::format("between({}, {})", statement, bounds(part)),
          plain_map(expected, [&](Point& point, Cell&) { return holds(part, point); }));
  }
  Box random_part(Box whole) {
    for (Range& range : whole) {
      range.low = random.between(range.low, range.low + range.length() / 3);
      range.high = random.between(range.high - range.length() / 3, range.high);
    }
    return whole;
  }
  static bool holds(const Box& box, const Point& point) {
    return std::equal(box.begin(), box.end(), point.begin(),
                      [](Range range, Coordinate at) { return range.contains(at); });
  }
  static std::string bounds(const Box& box) {
    Point highs;
    for (const Range range : box) highs.push_back(range.high);
    return fmt::format("{}, {}", fmt::join(low_corner(box), ", "), fmt::join(highs, ", "));
  }

  size_t rank;
  Box box;
  TestArray array;
};

}  // namespace scidb::testing
