// AFL's expressions, labels and errors, on inputs whose answers can be worked out by hand.
#include <fmt/core.h>
#include <gmock/gmock-matchers.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "afl/array_text.h"
#include "afl/parser.h"
#include "afl/statement.h"
#include "array/error.h"
#include "engine/array_value.h"
#include "support/test_engine.h"

namespace scidb::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

struct Language : ::testing::Test, TestEngine {
  static std::string of_one_cell(const std::string& expression) {
    return "project(apply(build(<zero:int64>[i=0:0], 0), r, " + expression + "), r)";
  }
  void expect_values(std::initializer_list<std::pair<const char*, const char*>> cases) {
    for (const auto& [expression, expected] : cases) EXPECT_EQ(values(of_one_cell(expression)), expected) << expression;
  }
  // Also cuts the cells into tiles in another way each time it is used.
  void define_line(const std::string& type, const std::string& cells, int count) {
    const NodePtr line = plan(fmt::format("build(<v:{}>[i=0:{}], '{}', true)", type, count - 1, cells));
    define("A", {line->schema(), cells_of(*line)});
  }
  Error error_of(const std::string& statement) {
    try {
      run(statement);
    } catch (const Error& failure) {
      return failure;
    }
    return {sqlstate::internal, "no error"};
  }
};

TEST_F(Language, Arithmetic) {
  expect_values({{"1 + 2 * 3 - 4", "3"},
                 {"-7 / 2", "-3"},
                 {"-7 % 3", "-1"},
                 {"7.5 % 2", "1.5"},
                 {"2 ^ 3 ^ 2", "512"},
                 {"1.0 / zero", "inf"},
                 {"uint8(3) - uint8(5)", "-2"},
                 {"floor(-2.5) + ceil(2.5)", "0"},
                 {"-9223372036854775808 % -1", "0"},
                 {"abs(-3)", "3"},
                 {"int32(-2.9)", "-2"},
                 {"max(2, nan)", "nan"},
                 {"18446744073709551615 > -1", "true"},
                 {"uint8(200) > int8(-1)", "true"},
                 {"nan = nan", "false"},
                 {"2 between 1 and 3 and not 1 > 2", "true"},
                 {"hygepmf(1, 2, 2, 2) between 0.6666 and 0.6667", "true"}});
}

TEST_F(Language, ComparesNarrowIntegersWithAnyConstant) {
  EXPECT_EQ(
      values("project(apply(build(<v:uint8>[i=0:0], 255), a, v = 255, b, v < 256, c, -1 < v, d, v = 511), a, b, c, d)"),
      "true,true,true,false");
  EXPECT_EQ(values("project(apply(build(<v:int8>[i=0:0], -128), a, v = -128, b, v > -129, c, v = 128), a, b, c)"),
            "true,true,false");
}

TEST_F(Language, MissingValues) {
  expect_values({{"missing(5) + 1", "null"},
                 {"sqrt(missing(5))", "?5"},
                 {"missing_reason(int8(missing(9)))", "9"},
                 {"missing_reason(1)", "-1"},
                 {"null and false", "false"},
                 {"null or true", "true"},
                 {"null or false", "null"},
                 {"iif(null, 1, 2)", "2"},
                 {"zero is not null", "true"},
                 {"iif(zero = 0, 1, 1 / zero)", "1"},
                 {"zero <> 0 and 1 / zero > 0", "false"},
                 {"iif(zero = 0, 1, 1 / 0)", "1"}});
}

TEST_F(Language, StringsAndTimes) {
  expect_values({{"substr('array', 1, 2) + 'x' * 2", "rrxx"},
                 {"strlen('it\\'s')", "4"},
                 {"regex('abc', 'a.')", "false"},
                 {"regex('a1', '\\w\\d')", "true"},
                 {"format(3.14159, '%.2f m')", "3.14 m"},
                 {"string(1 / 3.0)", "0.333333"},
                 {"double(' 1e3')", "1000"},
                 {"dcast('x', int64(null))", "null"},
                 {"nth_csv('a,b,c', 1)", "b"},
                 {"datetime('2000-02-28') + 86400 * 2", "2000-03-01 00:00:00"},
                 {"datetime('1/2/2001 3:04') - datetime('02-Jan-2001')", "11040"},
                 {"day_of_week('2027-01-02')", "6"},
                 {"hour_of_day('1969-12-31 23:30')", "23"},
                 {"day_of_year('2001-03-01 00:00:00')", "60"},
                 {"day_of_year('2001-03-01', '360_day')", "61"},
                 {"day('2001-02-30 00:00:00')", "30"},
                 {"season(datetime('2020-12-01'))", "DJF"},
                 {"strftime('2011-02-20 13:05', '%d %b %H')", "20 Feb 13"},
                 {"togmt(append_offset('2011-02-20 13:05', 3600))", "2011-02-20 12:05:00"},
                 {"datetimetz('2011-02-20 13:05:00 -02:30')", "2011-02-20 13:05:00 -02:30"}});
}

TEST_F(Language, BadValuesAreErrors) {
  for (const auto& [expression, state] :
       std::initializer_list<std::pair<const char*, const char*>>{{"9223372036854775807 + (zero + 1)", "22003"},
                                                                  {"int16(64000 + zero)", "22003"},
                                                                  {"int64(nan)", "22003"},
                                                                  {"uint8(zero - 1)", "22003"},
                                                                  {"float(1e300)", "22003"},
                                                                  {"int8(100) * int8(2)", "22003"},
                                                                  {"1 % zero", "22012"},
                                                                  {"int64('1.5')", "22P02"},
                                                                  {"datetime('2001-02-30')", "22007"},
                                                                  {"missing(128)", "22003"},
                                                                  {"format(1, '%s')", "22023"},
                                                                  {"regex('a', '(')", "2201B"},
                                                                  {"'a' * 9999999999", "54000"},
                                                                  {"'a' / 1", "42883"}}) {
    EXPECT_THAT(failure(of_one_cell(expression)), StartsWith(state)) << expression;
  }
  EXPECT_THAT(error_of("build(<v:double not null>[i=0:0], null)").hint, HasSubstr("substitute"));
}

TEST_F(Language, ErrorsPointAtTheNameAndOfferTheNearest) {
  define_line("double", "[1,2]", 2);
  const Error in_operator = error_of("filter(regird(A, 2, avg(v)), true)");
  EXPECT_EQ(in_operator.position, 7U);
  EXPECT_THAT(in_operator.hint, HasSubstr("regrid"));
  const Error in_name = error_of("apply(apply(A, speed, v), r, 1 + sped)");
  EXPECT_EQ(in_name.position, 33U);
  EXPECT_THAT(in_name.hint, HasSubstr("speed"));
  EXPECT_THAT(error_of("aggregate(A, stddev(v))").hint, HasSubstr("stdev"));
  EXPECT_THAT(error_of("apply(A, r, sqtr(v))").hint, HasSubstr("sqrt"));
  EXPECT_THAT(failure("apply(join(A, A), r, v)"), StartsWith("42702"));
  EXPECT_THAT(failure("select * from A"), HasSubstr("AQL"));
}

TEST_F(Language, SizeAndNestingHaveLimits) {
  const auto repeated = [](const std::string& text, size_t count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  EXPECT_EQ(values(of_one_cell("zero" + repeated(" + 1", 900))), "900");
  for (const std::string& expression :
       {"1" + repeated(" + 1", 100'000), repeated("(", 100'000), repeated("- ", 100'000) + "zero",
        repeated("not ", 100'000), repeated("func_max(zero, ", 40) + "1" + repeated(")", 40),
        repeated("(", 40) + "zero" + repeated(" between 0 and 1)", 40)}) {
    EXPECT_THAT(failure(of_one_cell(expression)), StartsWith("54001"));
  }
  EXPECT_THAT(failure("show(<" + repeated("a:bool, ", 600'000) + "b:bool>)"), StartsWith("54001"));
  const std::string chain = repeated(" + 1", 600);
  EXPECT_THAT(failure("show(<a:int64 default 1" + chain + ", b:int64 default 1>" + chain + ")"), StartsWith("54001"));
  EXPECT_THAT(failure("aggregate(build(<v:double>[x=0:999999999, y=0:999999999], 1), sum(v))"), StartsWith("54000"));
}

TEST_F(Language, DimensionsInBothSpellings) {
  const auto shown = [&](const std::string& dimensions) {
    return schema_text(plan("build(<v:bool>" + dimensions + ", true)")->schema(), Dialect::Classic);
  };
  EXPECT_EQ(shown("[i=0:9,5,1, j=-1:2*3,2,0]"), "<v:bool NULL> [i=0:9,5,1,j=-1:6,2,0]");
  EXPECT_EQ(shown("[i=0:9:1:5; j=-1:6:0:2]"), "<v:bool NULL> [i=0:9,5,1,j=-1:6,2,0]");
  EXPECT_EQ(shown("[i=0:9, j=0:3] /* a /* nested */ comment */"), "<v:bool NULL> [i=0:9,10,0,j=0:3,4,0]");
}

TEST_F(Language, Macros) {
  module_macros() = afl::parse_module("norm2(a, b) = sqrt(sq(a) + sq(b)) where { sq(x) = x * x; }; loop(a) = loop(a);");
  EXPECT_EQ(values(of_one_cell("norm2(3, 4)")), "5");
  EXPECT_THAT(failure(of_one_cell("loop(1)")), StartsWith("54001"));
  EXPECT_EQ(values("op_range(build(<v:int64>[i=2:7], i), v)"), "2,7,5");

  module_macros() = afl::parse_module("again() = show('again()'); plan() = explain_logical('plan()');");
  EXPECT_THAT(failure("again()"), StartsWith("54001"));
  EXPECT_THAT(failure("plan()"), StartsWith("54001"));
  module_macros().clear();
}

TEST_F(Language, WhatMacrosRepeatIsChargedToTheBudget) {
  std::string expression = "'" + std::string(1 << 20, 'x') + "'";
  for (int level = 0; level < 17; ++level) expression = fmt::format("func_max('', {})", expression);
  const size_t limit = memory_limit();
  set_memory_limit(32 << 20);
  EXPECT_THAT(failure(of_one_cell(expression)), StartsWith("53200"));
  set_memory_limit(limit);
}

TEST_F(Language, AnAxisOfNoLengthSurvivesItsText) {
  const std::string line = "build(<v:int64>[x=3:9], x)";
  for (const std::string& array : {line, "relabel(" + line + ", x, x / 2.0)"}) {
    const Bytes value = make_array_value(*plan("subarray(" + array + ", 100, 200)"));
    std::string text;
    afl::write_array_text(value, [&](std::string_view part) { text += part; });
    EXPECT_EQ(scan_array_value(afl::parse_array_text(text, *this))->schema().dimensions[0].range, (Range{0, -1}));
  }
}

TEST_F(Language, NearestCountsTheDaysOfEachMonth) {
  const std::string days =
      "relabel(build(<v:int64>[t=0:1], t), t, iif(t = 0, '2001-01-31 00:00:00', '2001-02-01 06:00:00'))";
  EXPECT_EQ(values("slice(" + days + ", t, nearest('2001-02-01 00:00:00'))"), "1");
}

TEST_F(Language, AggregatesThatSciDBLacks) {
  const std::string line = "apply(build(<v:double>[i=1:4], iif(i = 4, 3, 2 * i)), w, i)";  // 2, 4, 6, 3
  EXPECT_EQ(values("aggregate(" + line +
                   ", median(v), wavg(v, w), slope(v, i), argmax(v), argmin(v, w), approxdc(v), prod(w))"),
            "3.5,4,0.5,3,1,4,24");
  EXPECT_NEAR(number_of(run("aggregate(" + line + ", corr(v, i))").begin()->second[0]), 2.5 / std::sqrt(5 * 8.75),
              1e-15);
  EXPECT_NEAR(number_of(run("aggregate(build(<v:int64>[i=0:299999], i % 100000), approxdc(v))").begin()->second[0]),
              1e5, 3e3);
  EXPECT_EQ(values("aggregate(build(<v:int64>[i=0:2999999], i * 7 % 3000000), median(v))"), "1499999.5");
}

TEST_F(Language, ArgmaxGivesTheDimensionThoughAnAttributeHasItsName) {
  EXPECT_EQ(values("aggregate(apply(build(<v:int64>[x=0:2], x), x, 7), argmax(v))"), "2");
  EXPECT_EQ(values("aggregate(apply(build(<v:int64>[y=1:2, x=0:2], x * y), x, 7), argmax(v), y)"), "2; 2");
}

TEST_F(Language, SelectionByLabel) {
  const std::string falling = "relabel(build(<v:int64>[lat=0:3], lat), lat, 60 - 30 * lat)";
  EXPECT_EQ(values("between(" + falling + ", 0, 45)"), "1; 2");
  EXPECT_EQ(values("between(" + falling + ", 45, 0)"), "1; 2");
  EXPECT_EQ(values("between(relabel(build(<v:int64>[lat=0:3], lat), lat, 30 * lat), 45, 0)"), "");
  EXPECT_EQ(values("apply(subarray(" + falling + ", null, 0.5), at, lat)"), "2,0; 3,-30");
  EXPECT_EQ(values("slice(" + falling + ", lat, nearest(44))"), "1");
  EXPECT_THAT(failure("slice(" + falling + ", lat, 44)"), StartsWith("2202E"));
  EXPECT_EQ(values("apply(regrid(" + falling + ", 2, sum(v)), at, lat)"), "1,60; 5,0");
  EXPECT_EQ(values("slice(relabel(build(<v:int64>[x=0:3], x), x, float(x / 10.0)), x, 0.1)"), "1");
  const std::string unsorted = "relabel(build(<v:int64>[x=0:4], x), x, x * 2 % 5)";  // 0, 2, 4, 1, 3
  EXPECT_EQ(values("between(" + unsorted + ", 1, 2)"), "1; 3");
  EXPECT_EQ(values("apply(subarray(" + unsorted + ", 1, 2), at, x)"), "1,2; 3,1");
  EXPECT_THAT(error_of("join(" + falling + ", build(<w:int64>[lat=0:3], 1))").hint, HasSubstr("relabel"));
  EXPECT_THAT(failure("join(" + falling + ", relabel(build(<w:int64>[lat=0:3], 1), lat, lat + 1))"),
              HasSubstr("no label in common"));
  EXPECT_EQ(values("apply(merge(" + falling + ", relabel(build(<w:int64>[lat=0:1], 9), lat, 15 * lat)), at, lat)"),
            "0,60; 1,30; 9,15; 2,0; 3,-30");
}

TEST_F(Language, SelectionByLabelsOfSixtyFourBits) {
  const std::string nanoseconds = "relabel(build(<v:int64>[t=0:1], t), t, 1700000000000000000 + 100 * t)";
  EXPECT_EQ(values("slice(" + nanoseconds + ", t, nearest(1700000000000000049))"), "0");
  EXPECT_EQ(values("slice(" + nanoseconds + ", t, nearest(1700000000000000051))"), "1");
  EXPECT_EQ(values("between(" + nanoseconds + ", 0, 18446744073709551615)"), "0; 1");
  const std::string hashes = "relabel(build(<v:int64>[h=0:1], h), h, iif(h = 0, uint64(5), 18446744073709551615))";
  EXPECT_EQ(values("slice(" + hashes + ", h, 5)"), "0");
  EXPECT_EQ(values("slice(" + hashes + ", h, 18446744073709551615)"), "1");
  EXPECT_EQ(values("between(" + hashes + ", -1, 6)"), "0");
}

TEST_F(Language, AMonthlyMeanJoinsADailySeries) {
  const std::string days = "relabel(build(<v:int64>[t=0:2], t), t, datetime('2001-01-31') + 86400 * t)";
  EXPECT_EQ(
      values("project(cross_join(apply(" + days + ", m, month(t)), build(<w:int64>[k=1:12], 10 * k), m, k), v, w)"),
      "0,10; 1,20; 2,20");
}

// Faults that other systems have shipped.
TEST_F(Language, PeerFaults) {
  for (threads = 1; threads <= 8; ++threads) {
    define_line("double", "[1e9,1,2,3,3,3]", 6);
    for (const double scale : {1.0, 1e-20}) {
      const Cells rolling = run(fmt::format("window(apply(A, w, v * {:e}), 2, 0, var(w))", scale));
      EXPECT_NEAR(number_of(rolling.at({3})[0]) / scale / scale, 1, 1e-14);
      EXPECT_NEAR(number_of(rolling.at({4})[0]) / scale / scale, 1 / 3.0, 1e-14);
      EXPECT_EQ(number_of(rolling.at({5})[0]), 0);
    }
    define_line("int16", "[30000,30000]", 2);
    EXPECT_EQ(values("aggregate(A, sum(v))"), "60000");
    define_line("int64", "[9223372036854775807,1]", 2);
    EXPECT_THAT(failure("aggregate(A, sum(v))"), StartsWith("22003"));
    define_line("double", "[null,null,0,0]", 4);
    EXPECT_EQ(values("regrid(A, 2, avg(v))"), "null; 0");
    std::array<std::string, 3> order = {"4", "9", "nan"};
    do {
      define_line("double", fmt::format("[{},{},{}]", order[0], order[1], order[2]), 3);
      EXPECT_EQ(values("aggregate(A, min(v), max(v))"), "nan,nan");
      EXPECT_EQ(values("window(A, 2, 2, max(v))"), "nan; nan; nan");
    } while (std::next_permutation(order.begin(), order.end()));
  }
  for (const int length : {1, 7, 8, 9, 63, 64, 65}) {
    EXPECT_EQ(values(fmt::format(
                  "aggregate(apply(build(<v:int32>[i=1:{}], null), w, v + 1), count(w), max(w), count(*))", length)),
              fmt::format("0,null,{}", length));
  }
  EXPECT_EQ(values("slice(build(<v:int64>[i=1:2, j=1:2], '[[1,2],[3,4]]', true), i, 1)"), "1; 2");
  const NodePtr crossed =
      plan("cross_join(build(<v:bool>[i=0:0, i_2=0:0], true), build(<\"Max Temp\":bool>[i=0:0], true))");
  EXPECT_EQ(column_names(crossed->schema()), (std::vector<std::string>{"i", "i_2", "i_3", "v", "Max Temp"}));
}

TEST_F(Language, CostFollowsTheCellsAndNotTheExtent) {
  constexpr Coordinate far = 999'999'999;
  define("S", {{{{"v", TypeId::Double}}, {{"x", {0, far}}, {"y", {0, far}}}},
               {{{0, 0}, {Value::real(1)}}, {{1, 1}, {Value::real(2)}}, {{far, far}, {Value::real(4)}}}});
  for (int tiling = 0; tiling < 8; ++tiling) {
    EXPECT_EQ(values("window(S, 1, 1, 1, 1, sum(v))"), "3; 3; 4");
    EXPECT_EQ(values("regrid(S, 10, 10, sum(v))"), "3; 4");
    EXPECT_EQ(values("aggregate(S, sum(v), y)"), "1; 2; 4");
    EXPECT_EQ(values("aggregate(cross_join(S as a, S as b, a.y, b.x), count(*))"), "3");
    EXPECT_EQ(values("merge(filter(S, v > 1), S)"), "1; 2; 4");
  }
}

}  // namespace
}  // namespace scidb::testing
