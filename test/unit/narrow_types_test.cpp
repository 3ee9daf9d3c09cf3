// The paths for integers of up to 32 bits, against plain arithmetic on 64.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>
#include <optional>

#include "engine/expression/functions.h"
#include "support/trial.h"

namespace scidb::testing {
namespace {

struct NarrowType {
  TypeId id;
  Range values;

  // Often at an end, where a type that is too narrow would show.
  int64_t draw(Random& random) const {
    return random.one_of({values.low, values.high, values.high - 1, random.between(values.low, values.high),
                          random.between(std::max<int64_t>(values.low, -3), 3)});
  }
  Value value_of(int64_t number) const { return cast_value(Value::integer(number), id); }
};

constexpr std::array<NarrowType, 6> narrow_types = {{{TypeId::Int8, {INT8_MIN, INT8_MAX}},
                                                     {TypeId::UInt8, {0, UINT8_MAX}},
                                                     {TypeId::Int16, {INT16_MIN, INT16_MAX}},
                                                     {TypeId::UInt16, {0, UINT16_MAX}},
                                                     {TypeId::Int32, {INT32_MIN, INT32_MAX}},
                                                     {TypeId::UInt32, {0, UINT32_MAX}}}};

using Result = std::optional<int64_t>;

// None for a division by zero, or a result outside the range.
Result plain_operation(char operation, Result left, Result right, Range range = {INT64_MIN, INT64_MAX}) {
  if (!left || !right || (*right == 0 && (operation == '/' || operation == '%'))) return std::nullopt;
  const __int128 a = *left, b = *right;
  const __int128 exact = operation == '+'   ? a + b
                         : operation == '-' ? a - b
                         : operation == '*' ? a * b
                         : operation == '/' ? a / b
                                            : a % b;
  return exact < range.low || exact > range.high ? Result() : static_cast<int64_t>(exact);
}

struct Formula {
  std::string text;
  std::function<Result(int64_t a, int64_t b)> value;
};

Formula random_formula(Random& random, int64_t operations) {
  if (operations == 0) {
    const int64_t number = random.one_of({0, 1, 2, 7, 255, 256, 32768, 65537});
    return random.one_of<Formula>({{"int64(a)", [](int64_t a, int64_t) { return a; }},
                                   {"int64(b)", [](int64_t, int64_t b) { return b; }},
                                   {fmt::format("{}", number), [=](int64_t, int64_t) { return number; }},
                                   {fmt::format("({})", -number), [=](int64_t, int64_t) { return -number; }}});
  }
  const char operation = random.one_of({'+', '-', '*', '/', '%'});
  const int64_t on_left = random.between(0, operations - 1);
  const Formula left = random_formula(random, on_left), right = random_formula(random, operations - 1 - on_left);
  return {fmt::format("({} {} {})", left.text, operation, right.text),
          [=](int64_t a, int64_t b) { return plain_operation(operation, left.value(a, b), right.value(a, b)); }};
}

// The cells that have a result must give it, and each of a few that have none must fail.
void check_formula(TestEngine& engine, const NarrowType& first, const NarrowType& second, const Formula& formula) {
  const Schema schema{{{"a", first.id}, {"b", second.id}}, {{"i", {0, 299}}}};
  const std::string statement = fmt::format("project(apply(A, r, {}), r)", formula.text);
  TestArray sound{schema, {}};
  Cells expected;
  for (Coordinate i = 0, failures = 0; i < 300; ++i) {
    const int64_t a = first.draw(engine.random), b = second.draw(engine.random);
    const Cell cell = {first.value_of(a), second.value_of(b)};
    if (const Result result = formula.value(a, b)) {
      sound.cells[{i}] = cell;
      expected[{i}] = {Value::integer(*result)};
    } else if (++failures < 4) {
      engine.define("A", {schema, {{{i}, cell}}});
      EXPECT_EQ(engine.failure(statement).substr(0, 2), "22") << formula.text << " of " << a << " and " << b;
    }
  }
  engine.define("A", sound);
  EXPECT_EQ(difference(engine.run(statement), expected, 0), "") << formula.text;
}

TEST(NarrowTypes, ArithmeticOnWidenedValues) {
  for_seeds(600, [](uint64_t seed) {
    TestEngine engine(seed);
    check_formula(engine, narrow_types[seed % 6], narrow_types[seed / 6 % 4],
                  random_formula(engine.random, engine.random.between(1, 4)));
  });
}

TEST(NarrowTypes, ArithmeticWithinOneType) {
  for_seeds(90, [](uint64_t seed) {
    TestEngine engine(seed);
    const NarrowType& type = narrow_types[seed % 6];
    const char operation = std::string_view("+-*/%")[seed / 6 % 5];
    // The difference of unsigned values is signed.
    const int64_t shift = operation == '-' && is_unsigned(type.id) ? type.values.length() / 2 : 0;
    const Range results{type.values.low - shift, type.values.high - shift};
    check_formula(engine, type, type, {fmt::format("a {} b", operation), [&](int64_t a, int64_t b) {
                                         return plain_operation(operation, a, b, results);
                                       }});
  });
}

// Long runs of the extreme values would overflow a partial sum that is kept too long.
TEST(NarrowTypes, Folds) {
  for_seeds(18, [](uint64_t seed) {
    TestEngine engine(seed);
    const NarrowType& type = narrow_types[seed % 6];
    const Box box = std::array<Box, 3>{{{{0, 33'999}, {0, 0}}, {{0, 0}, {0, 33'999}}, {{0, 4}, {0, 2100}}}}[seed / 6];
    const int64_t usual = engine.random.one_of({type.values.low, type.values.high, type.values.high});
    const int64_t other = type.draw(engine.random);
    const bool has_nulls = seed % 4 == 3;
    const std::string input = fmt::format(
        "build(<a0:{} null>[d0=0:{}, d1=0:{}], iif((d0 + d1) % 97 = 0, {}, iif({} and d0 % 11 = d1 % 13, null, {})))",
        type_name(type.id), box[0].high, box[1].high, other, has_nulls, usual);
    const Cells cells = engine.run(input);
    for (const size_t kept : {0, 1}) {
      if (box[kept].length() > 10'000) continue;
      const Cells expected = plain_group(cells, [&](const Point& point) { return Point{point[kept]}; },
                                         {{"sum"}, {"avg"}, {"min"}, {"max"}});
      const std::string statement = fmt::format("aggregate({}, sum(a0), avg(a0), min(a0), max(a0), d{})", input, kept);
      EXPECT_EQ(difference(engine.run(statement), expected, 1e-15), "") << statement;
    }
  });
}

}  // namespace
}  // namespace scidb::testing
