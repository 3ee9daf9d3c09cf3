// The core operators against the plain reference, over shapes, tilings, gaps and counts of threads.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/trial.h"

namespace scidb::testing {
namespace {

constexpr const char* folds = "count(*), count(a0), sum(a0), avg(a0), var(a0), stdev(a0), min(a0), max(a0)";

std::vector<PlainCall> plain_folds(bool with_median = false) {
  std::vector<PlainCall> calls = {{"cells"}, {"count"}, {"sum"}, {"avg"}, {"var"}, {"stdev"}, {"min"}, {"max"}};
  if (with_median) calls.push_back({"median"});
  return calls;
}

TEST(EngineProperty, Aggregate) {
  for_seeds(80, [](uint64_t seed) {
    Trial trial(seed, seed % 16 == 0 ? 60'000 : 1500);
    std::vector<size_t> kept;
    std::string names;
    for (size_t d = 0; d < trial.rank; ++d) {
      if (trial.random.chance(0.5)) kept.insert(trial.random.chance(0.3) ? kept.begin() : kept.end(), d);
    }
    for (const size_t d : kept) names += fmt::format(", d{}", d);
    const auto group_of = [&](const Point& point) {
      Point group(kept.empty(), 0);
      for (const size_t d : kept) group.push_back(point[d]);
      return group;
    };
    if (trial.array.cells.empty()) return;
    const bool with_median = seed % 5 < 2;
    trial.check_with_a_part(fmt::format("aggregate(A, {}{}{})", folds, with_median ? ", median(a0)" : "", names),
                            plain_group(trial.array.cells, group_of, plain_folds(with_median)));
  });
}

TEST(EngineProperty, Regrid) {
  for_seeds(80, [](uint64_t seed) {
    Trial trial(seed, 2000);
    std::vector<int64_t> blocks(trial.rank);
    for (int64_t& block : blocks) block = trial.random.one_of<int64_t>({1, 1, 2, 3, 8, 50, 5000});
    const auto block_of = [&](Point point) {
      for (size_t d = 0; d < point.size(); ++d) point[d] = trial.box[d].low + (point[d] - trial.box[d].low) / blocks[d];
      return point;
    };
    const bool with_median = seed % 5 < 2;
    trial.check_with_a_part(
        fmt::format("regrid(A, {}, {}{})", fmt::join(blocks, ", "), folds, with_median ? ", median(a0)" : ""),
        plain_group(trial.array.cells, block_of, plain_folds(with_median)));
  });
}

TEST(EngineProperty, Window) {
  for_seeds(100, [](uint64_t seed) {
    Trial trial(seed, 400);
    std::vector<std::pair<int64_t, int64_t>> reach(trial.rank);
    std::string numbers;
    for (auto& [before, after] : reach) {
      before = trial.random.one_of<int64_t>({0, 1, 1, 2, 7, 31, 1000});
      after = trial.random.one_of<int64_t>({0, 1, 1, 3, 7, 31});
      numbers += fmt::format("{}, {}, ", before, after);
    }
    const bool with_median = seed % 7 == 0;
    trial.check_with_a_part(fmt::format("window(A, {}{}{})", numbers, folds, with_median ? ", median(a0)" : ""),
                            plain_window(trial.array.cells, reach, plain_folds(with_median)));
  });
}

TEST(EngineProperty, WindowOfMedians) {
  for_seeds(80, [](uint64_t seed) {
    Trial trial(seed, 600);
    std::vector<std::pair<int64_t, int64_t>> reach(trial.rank);
    std::string numbers;
    for (auto& [before, after] : reach) {
      before = trial.random.between(0, seed % 2 == 0     ? 2
                                       : trial.rank == 1 ? 200
                                                         : 16 / static_cast<int64_t>(trial.rank));
      after = trial.random.one_of<int64_t>({0, 1, 1, 2, 5});
      numbers += fmt::format("{}, {}, ", before, after);
    }
    trial.check_with_a_part(fmt::format("window(A, {}median(a0), median(a1))", numbers),
                            plain_window(trial.array.cells, reach, {{"median", 0}, {"median", 1}}));
  });
  EXPECT_EQ(
      TestEngine().values("window(build(<v:double>[i=0:7], iif(i = 1, nan, iif(i > 5, inf, i))), 1, 1, median(v))"),
      "nan; nan; nan; 3; 4; 5; inf; inf");
  EXPECT_EQ(TestEngine().values("between(window(build(<v:double>[i=0:199], iif(i = 1, nan, iif(i > 53, inf, i))), 50, "
                                "50, median(v)), 50, 54)"),
            "nan; nan; 52; 53; inf");
}

// Too large for the plain reference, so the transposed array is the reference: there the long reach lies on the last
// axis, whose path the other tests check.
TEST(EngineProperty, WindowsDownWideArrays) {
  for_seeds(16, [](uint64_t seed) {
    TestEngine engine(seed);
    const bool is_tall = seed % 2 == 0;
    const int64_t before = is_tall ? engine.random.one_of({0, 40, 97, 500}) : engine.random.between(0, 2);
    const int64_t after = is_tall ? engine.random.between(70, 130) : engine.random.one_of({0, 1, 9});
    const std::string grid = fmt::format(
        "filter(build(<v:double null>[x=-7:{}, y=0:{}], iif(x * y % {} = 3, null, (x * 7919 + y * 104729) % 1009)), "
        "{})",
        engine.random.between(150, 400), engine.random.between(950, 1100), engine.random.one_of({1, 17}),
        engine.random.one_of<std::string>({"true", "(x + y) % 5 > 0", "x < 20 or x > 140"}));
    const auto window = [](const std::string& input, const std::string& reach, char name) {
      return fmt::format("window({0}, {1}, sum(v) as {2}0, max(v) as {2}1, count(v) as {2}2, var(v) as {2}3)", input,
                         reach, name);
    };
    const std::string tall = window(grid, fmt::format("{}, {}, 1, 2", before, after), 'a');
    const std::string wide = window("transpose(" + grid + ")", fmt::format("1, 2, {}, {}", before, after), 'b');
    EXPECT_EQ(engine.values(fmt::format("aggregate(filter(join({}, transpose({})), a0 = b0 and a2 = b2 and "
                                        "(a2 < 2 or (a1 = b1 and abs(a3 - b3) <= 1e-9 * b3))), count(*))",
                                        tall, wide)),
              engine.values("aggregate(" + grid + ", count(*))"));
  });
}

TEST(EngineProperty, WindowOfEveryWidthOnALongArray) {
  TestEngine engine(1);
  for (int64_t before = 0; before < 140; ++before) {
    // The sum of the integers from `low` to `high`, cut at the array's ends.
    const std::string sum =
        fmt::format("(max(x - {0}, 0) + min(x + 2, 19999)) * (min(x + 2, 19999) - max(x - {0}, 0) + 1) / 2", before);
    const auto right = [&](std::string_view dimensions, const std::string& reach) {
      return engine.values(fmt::format(
          "aggregate(filter(window(build(<v:double>[{}], x), {}, sum(v) as s, min(v) as m), s = {} and m = max(x - {}, "
          "0)), count(*))",
          dimensions, reach, sum, before));
    };
    EXPECT_EQ(right("x=0:19999, y=0:2", fmt::format("{}, 2, 0, 0", before)), "60000");
    EXPECT_EQ(right("y=0:2, x=0:19999", fmt::format("0, 0, {}, 2", before)), "60000");
  }
}

TEST(EngineProperty, ApplyAndFilter) {
  for_seeds(40, [](uint64_t seed) {
    Trial trial(seed, seed % 8 == 0 ? 30'000 : 1500, TypeId::Double);
    const Coordinate cut = trial.random.between(trial.box[0].low, trial.box[0].high);
    const Cells expected = plain_map(trial.array.cells, [&](Point& point, Cell& cell) {
      const Value x = cell[0];
      const Value n = cell[1];
      const bool divides = !n.is_null() && number_of(n) != 0;
      cell.push_back(x.is_null() || n.is_null()
                         ? Value::null()
                         : Value::real(std::sqrt(number_of(x) * number_of(x) + 1) * 2 - number_of(n)));
      cell.push_back(Value::integer(divides ? 1000 / n.as<int32_t>() : point.back()));
      cell.push_back(x.is_null() ? x : Value::real(-number_of(x)));
      return point[0] >= cut && ((!x.is_null() && number_of(x) > -20) || (!n.is_null() && number_of(n) < 3));
    });
    trial.check_with_a_part(fmt::format("filter(apply(A, r, sqrt(a0 * a0 + 1) * 2 - a1, q, iif(a1 <> 0, 1000 / a1, "
                                        "d{}), m, -a0), d0 >= {} and (a0 > -20 or a1 < 3))",
                                        trial.rank - 1, cut),
                            expected);
  });
}

// An expression of the attributes a0 to a3 as text, and as a function of a cell's values.
struct Arithmetic {
  std::string text;
  std::function<double(const std::vector<double>&)> value;
};

Arithmetic random_arithmetic(Random& random, int64_t operations) {
  if (operations == 0) {
    const int64_t place = random.between(0, 4);
    if (place == 4) return {"0.375", [](auto&) { return 0.375; }};
    return {fmt::format("double(a{})", place), [=](auto& cell) { return cell[place]; }};
  }
  const char operation = random.one_of({'+', '-', '-', '*', '/', '/', 'r', 'n'});
  const bool is_unary = operation == 'r' || operation == 'n';
  const int64_t on_left = is_unary ? operations - 1 : random.between(0, operations - 1);
  const Arithmetic a = random_arithmetic(random, on_left);
  if (operation == 'r')
    return {"sqrt(abs(" + a.text + "))", [=](auto& cell) { return std::sqrt(std::abs(a.value(cell))); }};
  if (operation == 'n') return {"-(" + a.text + ")", [=](auto& cell) { return -a.value(cell); }};
  const Arithmetic b = random_arithmetic(random, operations - 1 - on_left);
  return {fmt::format("({} {} {})", a.text, operation, b.text), [=](auto& cell) {
            const double x = a.value(cell), y = b.value(cell);
            return operation == '+' ? x + y : operation == '-' ? x - y : operation == '*' ? x * y : x / y;
          }};
}

TEST(EngineProperty, FusedArithmetic) {
  for_seeds(120, [](uint64_t seed) {
    Trial trial(seed, 10);
    using enum TypeId;
    const TestArray array =
        random_array(trial.random, random_box(trial.random, 1, 700), {Double, Float, Double, Int32});
    trial.define("B", array);
    const Arithmetic arithmetic = random_arithmetic(trial.random, trial.random.one_of({2, 3, 5, 12, 40}));
    // Only an expression of one operand keeps a missing code.
    trial.check("project(apply(B, r, 1 * " + arithmetic.text + "), r)", plain_map(array.cells, [&](Point&, Cell& cell) {
                  std::vector<double> numbers;
                  bool is_null = false;
                  for (const Value& value : cell) {
                    is_null |= value.is_null() &&
                               arithmetic.text.find(fmt::format("a{}", numbers.size())) != std::string::npos;
                    numbers.push_back(value.is_null() ? 0 : number_of(value));
                  }
                  cell = {is_null ? Value::null() : Value::real(arithmetic.value(numbers))};
                  return true;
                }));
  });
}

// The kernels take a quicker way while all the values of a vector are small.
TEST(EngineProperty, IntegersOfEverySize) {
  for_seeds(108, [](uint64_t seed) {
    TestEngine engine(seed);
    const int64_t largest = int64_t{1} << seed % 54;
    const auto drawn = [&](int64_t most) {
      return engine.random.one_of({most, -most, engine.random.between(-most, most)});
    };
    TestArray array{{{{"a", TypeId::Int64}, {"b", TypeId::Int64}}, {{"i", {0, 99}}}}, {}};
    for (Coordinate i = 0; i < 100; ++i) {
      array.cells[{i}] = {Value::integer(drawn(largest - 1)), Value::integer(drawn(seed < 54 ? 9 : 511) | 1)};
    }
    engine.define("A", array);
    const Cells expected = plain_map(array.cells, [](Point&, Cell& cell) {
      const int64_t a = cell[0].as<int64_t>(), b = cell[1].as<int64_t>();
      cell.clear();
      for (const int64_t result : {a / b, a % b, a * b, a, a / 4, a >> 2, -(-a >> 2)})
        cell.push_back(Value::integer(result));
      return true;
    });
    const Cells found = engine.run(
        "project(apply(A, q, a / b, r, a % b, p, a * b, d, int64(double(a)), t, int64(a / 4.0), f, floor(a / 4.0), "
        "c, ceil(a / 4.0)), q, r, p, d, t, f, c)");
    EXPECT_TRUE(found == expected) << difference(found, expected);
  });
}

TEST(EngineProperty, QuotientsOfLargeIntegersBesideAMultiple) {
  for_seeds(62, [](uint64_t bits) {
    TestEngine engine(bits);
    TestArray array{{{{"a", TypeId::Int64}, {"b", TypeId::Int64}}, {{"i", {0, 299}}}}, {}};
    for (Coordinate i = 0; i < 300; ++i) {
      const int64_t most = int64_t{1} << bits, b = engine.random.between(1, most >> engine.random.between(0, bits));
      const int64_t a = engine.random.between(-most, most) / b * b + engine.random.between(-1, 1);
      array.cells[{i}] = {Value::integer(a), Value::integer(i % 2 == 0 ? b : -b)};
    }
    engine.define("A", array);
    const Cells expected = plain_map(array.cells, [](Point&, Cell& cell) {
      const int64_t a = cell[0].as<int64_t>(), b = cell[1].as<int64_t>();
      cell = {Value::integer(a / b), Value::integer(a % b)};
      return true;
    });
    EXPECT_TRUE(engine.run("project(apply(A, q, a / b, r, a % b), q, r)") == expected);
  });
}

TEST(EngineProperty, FirstPlaceOfAnExtremeDownColumns) {
  for_seeds(20, [](uint64_t seed) {
    TestEngine engine(seed);
    const int64_t rows = engine.random.between(1, 20), width = engine.random.one_of({7, 8, 45, 1100});
    const std::string_view type = engine.random.one_of({"double", "float", "int8", "int64"});
    const bool has_nans = type == "double" || type == "float";
    const std::string array = fmt::format("build(<v:{}>[i=1:{}; j=1:{}], iif(i * j % 13 = 0, {}, (i * i + j) % 7))",
                                          type, rows, width, has_nans ? "nan" : "3");
    Cells expected;
    for (int64_t j = 1; j <= width; ++j) {
      std::vector<int64_t> highs, lows;
      for (int64_t i = 1; i <= rows; ++i) {
        highs.push_back(i * j % 13 != 0 ? (i * i + j) % 7 : has_nans ? 9 : 3);
        lows.push_back(highs.back() == 9 ? -1 : highs.back());
      }
      expected[{j}] = {Value::integer(std::ranges::max_element(highs) - highs.begin() + 1),
                       Value::integer(std::ranges::min_element(lows) - lows.begin() + 1)};
    }
    EXPECT_EQ(difference(engine.run("aggregate(" + array + ", argmax(v, i), argmin(v, i), j)"), expected), "");
  });
}

TEST(EngineProperty, WeightedMeanAndPlaceOfTheGreatest) {
  for_seeds(20, [](uint64_t seed) {
    Trial trial(seed, 3000, TypeId::Int16);
    struct Line {
      double products = 0, weights = 0, greatest = -INFINITY;
      Value place;
    };
    std::map<Point, Line> lines;
    for (const auto& [point, cell] : trial.array.cells) {
      Line& line = lines[{point[0]}];
      if (cell[0].is_null()) continue;
      const double value = number_of(cell[0]), weight = std::abs(static_cast<double>(point.back())) + 1;
      line = {line.products + value * weight, line.weights + weight, std::max(line.greatest, value), line.place};
      // Ties go to whichever chunk comes first, so the place is told by its value.
      line.place = Value::real(2 * line.greatest);
    }
    Cells expected;
    for (const auto& [point, line] : lines) {
      expected[point] = {line.weights > 0 ? Value::real(line.products / line.weights) : Value::null(), line.place};
    }
    trial.check(fmt::format("aggregate(apply(A, w, abs(double(d{})) + 1, x, 2.0 * a0), wavg(a0, w), argmax(a0, x), d0)",
                            trial.rank - 1),
                expected);
  });
}

// Large tiles compute a function of one coordinate once for each position, and give accumulators whole runs.
TEST(EngineProperty, FunctionOfOneCoordinateOnLargeTiles) {
  for_seeds(9, [](uint64_t seed) {
    TestEngine engine(seed);
    const size_t axis = seed % 3;
    const std::string input =
        fmt::format("build(<v:double>[d0=-3:{}, d1=5:{}, d2=0:{}], (d0 * 31 + d1 * 17 + d2) % 101)",
                    engine.random.between(8, 20), engine.random.between(20, 45), engine.random.between(16, 40));
    const Cells cells = engine.run(input);
    const auto weight = [&](const Point& point) { return std::abs(static_cast<double>(point[axis])) / 4 + 1; };
    const std::string weighted = fmt::format("apply({}, w, abs(double(d{})) / 4 + 1)", input, axis);
    EXPECT_EQ(difference(engine.run(weighted), plain_map(cells,
                                                         [&](Point& point, Cell& cell) {
                                                           cell.push_back(Value::real(weight(point)));
                                                           return true;
                                                         })),
              "");

    struct Plane {
      double products = 0, weights = 0, greatest = -INFINITY, its_weight = 0;
    };
    std::map<Point, Plane> planes;
    for (const auto& [point, cell] : cells) {
      Plane& plane = planes[{point[0]}];
      const double value = number_of(cell[0]);
      plane.products += value * weight(point);
      plane.weights += weight(point);
      if (value > plane.greatest) std::tie(plane.greatest, plane.its_weight) = std::pair(value, weight(point));
    }
    Cells expected;
    for (const auto& [point, plane] : planes)
      expected[point] = {Value::real(plane.products / plane.weights), Value::real(plane.its_weight)};
    EXPECT_EQ(difference(engine.run("aggregate(" + weighted + ", wavg(v, w), argmax(v, w), d0)"), expected), "");
  });
}

TEST(EngineProperty, SubarrayAndSlice) {
  for_seeds(40, [](uint64_t seed) {
    Trial trial(seed, 1500, TypeId::String);
    const Box part = trial.random_part(trial.box);
    trial.check_with_a_part(fmt::format("subarray(A, {})", Trial::bounds(part)),
                            plain_map(trial.array.cells, [&](Point& point, Cell&) {
                              const bool inside = Trial::holds(part, point);
                              for (size_t d = 0; d < point.size(); ++d) point[d] -= part[d].low;
                              return inside;
                            }));
    const int64_t d = trial.random.between(0, static_cast<int64_t>(trial.rank) - 1);
    trial.check(fmt::format("slice(A, d{}, {})", d, part[d].low),
                plain_map(trial.array.cells, [&](Point& point, Cell&) {
                  const bool inside = point[d] == part[d].low;
                  point.erase(point.begin() + d);
                  if (point.empty()) point = {0};
                  return inside;
                }));
  });
}

TEST(EngineProperty, JoinAndMerge) {
  for_seeds(50, [](uint64_t seed) {
    Trial trial(seed, 1500, TypeId::String);
    const TestArray other = random_array(trial.random, trial.random_part(trial.box), {TypeId::String, TypeId::Int32});
    trial.define("B", other);
    std::vector<std::pair<size_t, size_t>> pairs;
    for (size_t d = 0; d < trial.rank; ++d) pairs.emplace_back(d, d);
    trial.check_with_a_part("join(B, A)", plain_cross_join(other.cells, trial.array.cells, pairs));
    Cells merged = other.cells;
    merged.insert(trial.array.cells.begin(), trial.array.cells.end());
    trial.check_with_a_part("merge(B, A)", merged);
  });
}

TEST(EngineProperty, CrossJoin) {
  for_seeds(80, [](uint64_t seed) {
    Trial trial(seed, 400);
    Box box;
    std::vector<std::pair<size_t, size_t>> pairs;
    std::string names;
    for (size_t d = trial.rank; d-- > 0;) {
      if (trial.random.chance(0.25)) box.push_back({-1, 1});
      if (trial.random.chance(0.4)) continue;
      pairs.emplace_back(d, box.size());
      names += fmt::format(", A.d{}, B.d{}", d, box.size());
      box.push_back(trial.random_part(trial.box)[d]);
    }
    if (box.empty()) box.push_back({5, 9});
    const TestArray other = random_array(trial.random, box, {TypeId::Double});
    trial.define("B", other);
    trial.check_with_a_part(fmt::format("cross_join(A, B{})", names),
                            plain_cross_join(trial.array.cells, other.cells, pairs));
  });
}

TEST(EngineProperty, CrossJoinOnAnAttribute) {
  for_seeds(40, [](uint64_t seed) {
    Trial trial(seed, 400);
    Box box = {{-60, 60}};
    if (seed % 2 == 0) box.push_back({0, 2});
    const TestArray other = random_array(trial.random, box, {TypeId::Double});
    trial.define("B", other);
    // The attribute stands in as a last coordinate.
    const Cells keyed = plain_map(trial.array.cells, [](Point& point, Cell& cell) {
      point.push_back(cell[1].as<int32_t>());
      return !cell[1].is_null();
    });
    trial.check_with_a_part(
        "cross_join(A, B, A.a1, B.d0)",
        plain_map(plain_cross_join(keyed, other.cells, {{trial.rank, 0}}), [&](Point& point, Cell&) {
          point.erase(point.begin() + static_cast<ptrdiff_t>(trial.rank));
          return true;
        }));
  });
}

TEST(EngineProperty, LabelsMatchInAnyOrder) {
  for_seeds(40, [](uint64_t seed) {
    TestEngine engine(seed);
    const TestArray left = random_array(engine.random, {{0, 29}, {0, 9}}, {TypeId::Double});
    const TestArray right = random_array(engine.random, {{0, 36}, {0, 9}}, {TypeId::Double});
    engine.define("A", left);
    engine.define("B", right);
    const int64_t step = engine.random.one_of<int64_t>({1, 36, 5});
    const Cells moved = plain_map(right.cells, [&](Point& point, Cell&) {
      point[0] = (point[0] * step + 36) % 37;
      return true;
    });
    const Cells joined =
        engine.run(fmt::format("join(relabel(A, d0, d0 / 2.0), relabel(B, d0, (d0 * {} + 36) % 37 / 2.0))", step));
    EXPECT_EQ(difference(joined, plain_cross_join(left.cells, moved, {{0, 0}, {1, 1}})), "");
  });
}

TEST(EngineProperty, ThreadsChangeNoBit) {
  TestEngine engine;
  const std::string grid = "build(<v:double>[x=0:999, y=0:899], sin(x * y) * exp(x % 20))";
  for (const std::string& input :
       {grid, "window(" + grid + ", 5, 5, avg(v) as v)", "regrid(" + grid + ", 7, 9, var(v) as v)"}) {
    const std::string statement = "aggregate(" + input + ", sum(v), var(v))";
    engine.threads = 1;
    const std::string alone = engine.values(statement);
    for (engine.threads = 2; engine.threads <= 5; engine.threads += 3) EXPECT_EQ(engine.values(statement), alone);
  }
}

}  // namespace
}  // namespace scidb::testing
