// The operators that move, order, look up and multiply cells, against plain versions that visit one cell at a time.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/memory.h"
#include "engine/collect/ordering.h"
#include "engine/collect/rows.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/stack.h"
#include "engine/running/moving_frames.h"
#include "support/trial.h"

namespace scidb::testing {
namespace {

constexpr uint64_t trials = 16;

// Small enough that a test array spills, and is sorted in many parts.
struct TightBudget {
  explicit TightBudget(bool tight, size_t limit = size_t{12} << 20) : held(tight ? limit / 2 : 0) {
    set_memory_limit(tight ? limit : before);
  }
  ~TightBudget() { set_memory_limit(before); }

  size_t before = memory_limit();
  Reservation held;
};

template <class Check>
void for_each_trial(int64_t positions, TypeId type, const Check& check) {
  for (uint64_t seed = 0; seed < trials; ++seed) {
    SCOPED_TRACE(seed);
    Trial trial(seed, seed % 8 == 1 ? positions : 300, type);
    const TightBudget budget(seed % 2 == 1);
    check(trial);
  }
}

Value whole(int64_t number) { return Value::integer(number); }
int order_of(const Value& a, const Value& b) { return a.is_null() && b.is_null() ? 0 : compare(a, b); }

Cells numbered(const std::vector<Cell>& rows) {
  Cells cells;
  for (const Cell& row : rows) cells[{std::ssize(cells)}] = row;
  return cells;
}

// The cells that share every coordinate but one, in their order along that.
std::map<Point, std::vector<Point>> lines_along(const Cells& cells, size_t dimension) {
  std::map<Point, std::vector<Point>> lines;
  for (const auto& [point, cell] : cells) {
    Point others = point;
    others[dimension] = 0;
    lines[others].push_back(point);
  }
  return lines;
}

TEST(Operators, MoveCellsAlongTheirAxes) {
  for_each_trial(5000, TypeId::Void, [](Trial& t) {
    const auto moved = [&](const auto& move) {
      return plain_map(t.array.cells, [&](Point& point, Cell&) { return move(point); });
    };
    t.check_with_a_part("transpose(A)",
                        moved([](Point& point) { return std::reverse(point.begin(), point.end()), true; }));
    t.check_with_a_part("reverse(A)", moved([&](Point& point) {
                          for (size_t d = 0; d < t.rank; ++d) point[d] = t.box[d].low + t.box[d].high - point[d];
                          return true;
                        }));
    t.check("deldim(adddim(A, z))", t.array.cells);

    std::string steps, scales;
    for (size_t d = 0; d < t.rank; ++d) steps += fmt::format(", {}, {}", t.box[d].low + t.box[d].length() / 3, d + 2);
    t.check_with_a_part("thin(A" + steps + ")", moved([&](Point& point) {
                          for (size_t d = 0; d < t.rank; ++d) {
                            const int64_t offset = point[d] - t.box[d].low - t.box[d].length() / 3,
                                          step = static_cast<int64_t>(d) + 2;
                            if (offset < 0 || offset % step != 0) return false;
                            point[d] = offset / step;
                          }
                          return true;
                        }));

    Cells doubled, repeated, unfolded;
    for (const auto& [point, cell] : t.array.cells) {
      for (const int64_t copy : {0, 1}) {
        Point later = point, wider = point, longer = point;
        later[0] += copy * t.box[0].length();
        wider[0] += point[0] - t.box[0].low + copy;
        longer.push_back(copy);
        doubled[later] = repeated[wider] = cell;
        unfolded[longer] = {copy == 0 ? cell[1] : whole(7)};
      }
    }
    for (size_t d = 1; d < t.rank; ++d) scales += ", 1";
    t.check_with_a_part("concat(A, A)", doubled);
    t.check_with_a_part("xgrid(A, 2" + scales + ")", repeated);
    t.check_with_a_part("unfold(apply(project(A, a1), b, int32(7)))", unfolded);
  });
}

TEST(Operators, KeepRowMajorOrder) {
  for_each_trial(20000, TypeId::String, [](Trial& t) {
    const int64_t width = t.box[0].length(), height = static_cast<int64_t>(volume(t.box)) / width;
    t.check_with_a_part(fmt::format("reshape(A, <a:string, b:int32>[r=1:{}; c=0:{}])", height, width - 1),
                        plain_map(t.array.cells, [&](Point& point, Cell&) {
                          int64_t offset = 0;
                          for (size_t d = 0; d < t.rank; ++d)
                            offset = offset * t.box[d].length() + point[d] - t.box[d].low;
                          point = {1 + offset / width, offset % width};
                          return true;
                        }));
    const int64_t skipped = t.random.between(0, 40), count = t.random.between(0, std::ssize(t.array.cells));
    int64_t place = -1;
    t.check(fmt::format("limit(A, {}, {})", count, skipped),
            plain_map(t.array.cells, [&](Point&, Cell&) { return ++place >= skipped && place < skipped + count; }));

    const int64_t length = t.random.one_of<int64_t>({3, 3, 7, 20});
    std::map<std::pair<Point, Point>, Cell> by_chunk;
    for (const auto& [point, cell] : t.array.cells) {
      Point chunk;
      for (size_t d = 0; d < t.rank; ++d) chunk.push_back((point[d] - t.box[d].low) / length);
      by_chunk[{chunk, point}] = {whole(point[0]), cell[0]};
    }
    std::vector<Cell> rows;
    rows.reserve(by_chunk.size());
    for (const auto& [key, row] : by_chunk) rows.push_back(row);
    for (Dimension& dimension : t.array.schema.dimensions) dimension.chunk_length = length;
    t.define("A", t.array);
    t.check("project(unpack(A, n), d0, a0)", numbered(rows));
  });
}

void check_order(Trial& t) {
  std::vector<Cell> rows, distinct;
  for (const auto& [point, cell] : t.array.cells) rows.push_back({cell[0], cell[1], whole(point.back() % 3)});
  const std::string input = fmt::format("apply(A, k, d{} % 3)", t.rank - 1);
  std::vector<Cell> by_two = rows;
  std::stable_sort(by_two.begin(), by_two.end(), [](const Cell& a, const Cell& b) {
    return a[2] != b[2] ? order_of(a[2], b[2]) < 0 : order_of(a[0], b[0]) > 0;
  });
  t.check("sort(" + input + ", k, a0 desc)", numbered(by_two));
  std::stable_sort(rows.begin(), rows.end(), [](const Cell& a, const Cell& b) { return order_of(a[0], b[0]) < 0; });
  t.check("sort(" + input + ", a0)", numbered(rows));
  for (const Cell& row : rows) {
    if (!row[0].is_null() && (distinct.empty() || order_of(distinct.back()[0], row[0]) != 0))
      distinct.push_back({row[0]});
  }
  t.check("uniq(sort(project(A, a0)))", numbered(distinct));

  const auto below = [](const Cell& a, const Cell& b) { return order_of(a[0], b[0]) < 0; };
  t.check("project(index_lookup(A, uniq(sort(project(A, a0))), a0), a0_index)",
          plain_map(t.array.cells, [&](Point&, Cell& cell) {
            cell = {cell[0].is_null()
                        ? Value::null()
                        : whole(std::lower_bound(distinct.begin(), distinct.end(), cell, below) - distinct.begin())};
            return true;
          }));
}

TEST(Operators, SortStably) {
  for_each_trial(30000, TypeId::Void, check_order);
  for_each_trial(20000, TypeId::String, check_order);
}

TEST(Operators, SortRowsWhoseKeysRepeatMuch) {
  for_seeds(4, [](uint64_t seed) {
    TestEngine engine(seed);
    const bool descends = seed % 2 == 1, has_nulls = seed > 1;
    constexpr int64_t count = 400'000;
    const auto key_of = [&](int64_t i) {
      return has_nulls && i % 5 == 0 ? -1 : std::min<int64_t>(i * i % 1009 % 16, 3);
    };
    std::vector<int64_t> expected(count);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](int64_t i) { return descends ? -key_of(i) : key_of(i); });
    const NodePtr sorted =
        engine.plan(fmt::format("sort(apply(build(<k:uint64 null>[i=0:{}], iif({} and i % 5 = 0, null, min(i * i % "
                                "1009 % 16, 3))), n, i), k {})",
                                count - 1, has_nulls, descends ? "desc" : "asc"));
    const Column numbers = read_all(*sorted).columns[1];
    EXPECT_TRUE(std::ranges::equal(std::span(numbers.data<int64_t>(), numbers.size), expected));
  });
}

using ValuesByGroup = std::map<Point, std::vector<double>>;

// Checks the ranks among the cells that share these dimensions, and returns each group's values in order.
ValuesByGroup check_ranks(Trial& t, const std::vector<size_t>& dimensions) {
  const auto group_of = [&](const Point& point) {
    Point group;
    for (const size_t d : dimensions) group.push_back(point[d]);
    return group;
  };
  ValuesByGroup groups;
  for (const auto& [point, cell] : t.array.cells) {
    if (!cell[0].is_null()) groups[group_of(point)].push_back(number_of(cell[0]));
  }
  for (auto& [at, values] : groups) std::sort(values.begin(), values.end());
  for (const bool averages : {false, true}) {
    t.check(fmt::format("{}(A, a0, d{})", averages ? "avg_rank" : "rank", fmt::join(dimensions, ", d")),
            plain_map(t.array.cells, [&](Point& point, Cell& cell) {
              cell[1] = Value::null();
              if (cell[0].is_null()) return true;
              const std::vector<double>& values = groups[group_of(point)];
              const auto [first, end] = std::equal_range(values.begin(), values.end(), number_of(cell[0]));
              cell[1] = Value::real(static_cast<double>(first - values.begin() + 1) +
                                    (averages ? static_cast<double>(end - first - 1) / 2 : 0));
              return true;
            }));
  }
  return groups;
}

TEST(Operators, RankWithinGroups) {
  for_each_trial(20000, TypeId::Void, [](Trial& t) {
    if (t.rank > 1) check_ranks(t, {t.rank - 1, t.rank / 2});
    ValuesByGroup groups = check_ranks(t, {0});
    Cells quantiles;
    for (Coordinate at = t.box[0].low; at <= t.box[0].high; ++at) {
      for (int64_t k = 0; k <= 4; ++k) {
        const double share = static_cast<double>(k) / 4;
        const auto rank =
            std::max<size_t>(1, static_cast<size_t>(std::ceil(share * static_cast<double>(groups[{at}].size()))));
        quantiles[{at, k}] = {Value::real(share),
                              groups[{at}].empty() ? Value::null() : Value::real(groups[{at}][rank - 1])};
      }
    }
    t.check_with_a_part("quantile(A, 4, a0, d0)", quantiles);
    if (t.rank == 2) t.check("quantile(transpose(A), 4, a0, d0)", quantiles);
  });
}

TEST(Operators, SelectQuantilesOfManyValues) {
  TestEngine engine(1);
  // The numbers below 2^18 in a shuffled order, then as many NaNs, then nulls.
  const std::string values =
      "build(<v:double null>[i=0:599999], iif(i < 262144, i * 40503 % 262144, iif(i < 524288, nan, null)))";
  EXPECT_EQ(engine.values("project(quantile(" + values + ", 4), v_quantile)"), "0; 65535; 131071; 196607; 262143");
  EXPECT_EQ(engine.values("project(between(quantile(" + values + ", 16), 1, 11), v_quantile)"),
            "16383; 32767; 49151; 65535; 81919; 98303; 114687; 131071; 147455; 163839; 180223");
  EXPECT_EQ(engine.values("project(quantile(build(<v:int64>[i=0:299999], i % 3), 2), v_quantile)"), "0; 1; 2");
}

TEST(Operators, SortWordsOfAnySpread) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<uint64_t> words(random.between(0, 3000));
    const int64_t spread = random.between(0, 63);
    for (uint64_t& word : words)
      word = static_cast<uint64_t>(random.fraction() * 0x1p64) >> random.between(spread / 2, spread);
    std::vector<uint64_t> expected = words;
    std::sort(expected.begin(), expected.end());
    sort_words(words.data(), words.size());
    ASSERT_EQ(words, expected);
  }
}

TEST(Operators, Redimension) {
  for_each_trial(20000, TypeId::Int64, [](Trial& t) {
    // The second coordinate lies far apart in some trials, so that positions cannot be packed into one word.
    const auto spread = t.random.one_of<int64_t>({1, 1, 1000, int64_t{1} << 57});
    const std::string input = fmt::format("apply(A, p, d0, q, d{} % 7 * {})", t.rank - 1, spread);
    const std::string axes = fmt::format("p={}:{}; q={}:{}", t.box[0].low, t.box[0].high, -6 * spread, 6 * spread);
    const auto target_of = [&](const Point& point) { return Point{point[0], point.back() % 7 * spread}; };
    Cells firsts, all;
    std::map<Point, int64_t> counts;
    for (const auto& [point, cell] : t.array.cells) {
      Point target = target_of(point);
      firsts.insert({target, {cell[0]}});
      target.push_back(counts[target]++);
      all[target] = {cell[0]};
    }
    t.check_with_a_part(fmt::format("redimension({}, <a0:int64 null>[{}], false)", input, axes), firsts);
    t.check(fmt::format("redimension({}, <a0:int64 null>[{}; n=0:*])", input, axes), all);
    t.check(
        fmt::format("redimension({}, <s:int64 null, m:double null>[{}], median(a0) as m, sum(a0) as s)", input, axes),
        plain_group(t.array.cells, target_of, {{"sum"}, {"median"}}));
    t.check(fmt::format("redimension({}, <m:int64 null>[{}], max(a0) as m)", input, axes),
            plain_group(t.array.cells, target_of, {{"max"}}));
    const std::string failure = t.failure(fmt::format("redimension({}, <a0:int64 null>[{}])", input, axes));
    EXPECT_EQ(failure.starts_with("23505"), firsts.size() < all.size()) << failure;
  });
}

TEST(Operators, GroupAndJoinByValue) {
  for_each_trial(20000, TypeId::String, [](Trial& t) {
    std::map<std::string, int64_t> counts;
    int64_t nulls = 0;
    for (const auto& [point, cell] : t.array.cells) ++(cell[0].is_null() ? nulls : counts[cell[0].bytes]);
    std::vector<Cell> groups;
    int64_t matched = 0, missed = 0;
    for (const auto& [key, count] : counts) {
      groups.push_back({Value::string(key), whole(count)});
      (count % 2 == 0 ? matched : missed) += count;
    }
    t.check("sort(grouped_aggregate(A, count(*), a0), a0)", numbered(groups));
    const std::string even = "filter(grouped_aggregate(A, count(*) as n, a0), n % 2 = 0)";
    t.check(
        "aggregate(equi_join(A, " + even + ", left_names: a0, right_names: a0, left_outer: true), count(*), count(n))",
        numbered({{whole(matched + missed + nulls), whole(matched)}}));
    t.check("count(equi_join(" + even + ", A, 'left_names=a0', 'right_ids=0'))", numbered({{whole(matched)}}));
  });
}

TEST(Operators, GroupByIntegersOfAnySpread) {
  for (const TypeId type : {TypeId::UInt8, TypeId::Int16, TypeId::Int64}) {
    for_each_trial(3000, type, [](Trial& t) {
      std::map<double, int64_t> counts;
      for (const auto& [point, cell] : t.array.cells) {
        if (!cell[0].is_null()) ++counts[number_of(cell[0])];
      }
      std::vector<Cell> groups;
      groups.reserve(counts.size());
      for (const auto& [key, count] : counts) groups.push_back({whole(count), Value::real(key)});
      t.check("sort(project(apply(grouped_aggregate(A, count(*) as n, a0), k, double(a0)), n, k), k)",
              numbered(groups));
    });
  }
}

TEST(Operators, RunAlongLines) {
  for_each_trial(1500, TypeId::Void, [](Trial& t) {
    const size_t dimension = t.random.between(0, std::ssize(t.box) - 1);
    const auto running = [&](int64_t before, int64_t after, std::initializer_list<std::string> functions) {
      Cells results;
      for (const auto& [others, points] : lines_along(t.array.cells, dimension)) {
        std::vector<Value> line;
        for (const Point& point : points) line.push_back(t.array.cells[point][0]);
        for (int64_t at = 0; at < std::ssize(line); ++at) {
          const std::vector<Value> reached(line.begin() + std::max<int64_t>(0, at - before),
                                           line.begin() + std::min(at + after + 1, std::ssize(line)));
          for (const std::string& function : functions)
            results[points[at]].push_back(plain_aggregate(function, reached));
        }
      }
      return results;
    };
    t.check_with_a_part(fmt::format("cumulate(A, sum(a0), count(a0), var(a0), max(a0), d{})", dimension),
                        running(INT32_MAX, 0, {"sum", "count", "var", "max"}));
    t.check(fmt::format("cumulate(A, median(a0), avg(a0), d{})", dimension), running(INT32_MAX, 0, {"median", "avg"}));
    t.check_with_a_part(fmt::format("variable_window(A, d{}, 2, 1, avg(a0), min(a0))", dimension),
                        running(2, 1, {"avg", "min"}));
  });
}

TEST(Operators, AggregateFramesAcrossParts) {
  const Schema schema{{{"v", TypeId::Double}}, {{"row"}}};
  const std::vector<std::string> functions{"count", "sum", "min", "var"};
  for (uint64_t seed = 0; seed < 4 * trials; ++seed) {
    SCOPED_TRACE(seed);
    TestEngine engine(seed);
    Random& random = engine.random;
    const TightBudget budget(seed % 2 == 1);
    std::vector<Value> values;
    RowSet rows;
    for (int64_t part = random.between(1, 30); part > 0; --part) {
      const size_t first = values.size();
      for (int64_t row = random.between(1, 20); row > 0; --row)
        values.push_back(random.chance(0.2) ? Value::null(TypeId::Double) : Value::real(random.fraction()));
      rows.add({Column::from_values(TypeId::Double, std::span(values).subspan(first))}, 0);
    }
    rows.close();
    const auto rising_places = [&](int64_t shift) {
      Column places = Column::allocate(TypeId::Int64, values.size());
      for (int64_t& place : std::span(places.data<int64_t>(), places.size))
        place = random.between(0, std::ssize(values)) / (seed % 3 == 2 ? 2 : 1) + shift;
      std::sort(places.data<int64_t>(), places.data<int64_t>() + places.size);
      return places;
    };
    const Column firsts = rising_places(0), lasts = rising_places(seed % 3 == 2 ? std::ssize(values) / 2 - 1 : -1);
    const auto frames_of = [&](const SortedRuns::Part& part) {
      return FramePieces{FramePlaces{firsts.slice(part.start, part.size()), lasts.slice(part.start, part.size())}};
    };
    std::vector<Aggregate> aggregates;
    aggregates.reserve(functions.size());
    for (const std::string& name : functions) aggregates.push_back(bind_aggregate(name, every_attribute(schema), name));
    const Batch results = aggregate_frames(SortedRuns(rows, {}, true), frames_of, aggregates, seed % 5 != 0)->all();
    for (size_t row = 0; row < values.size(); ++row) {
      const int64_t first = firsts.data<int64_t>()[row], end = std::max(first, lasts.data<int64_t>()[row] + 1);
      for (size_t place = 0; place < functions.size(); ++place) {
        const Value got = results[place].at(row);
        const Value wanted = plain_aggregate(functions[place], {values.begin() + first, values.begin() + end});
        ASSERT_EQ(got.is_null(), wanted.is_null()) << functions[place];
        if (wanted.is_null()) continue;
        ASSERT_NEAR(number_of(got), number_of(wanted), 1e-9) << functions[place];
      }
    }
  }
}

TEST(Operators, StackArraysOfAnyRank) {
  for (uint64_t seed = 0; seed < trials; ++seed) {
    Random random(seed);
    std::vector<NodePtr> inputs;
    Cells expected;
    for (const size_t rank : {2, 1, 3}) {
      const TestArray array = random_array(random, random_box(random, rank, 300), {TypeId::Double});
      for (const auto& [point, cell] : array.cells) {
        Point placed(4);
        placed.front() = std::ssize(inputs);
        std::ranges::copy_backward(point, placed.end());
        expected[placed] = cell;
      }
      inputs.push_back(make_tiles(array.schema, random_tiles(random, array)));
    }
    EXPECT_EQ(cells_of(*make_stack(inputs)), expected) << seed;
  }
}

TEST(Operators, CumulateAcrossBlocks) {
  TestEngine engine(1);
  const Reservation forces_spilling(memory_limit() / 2);
  // With n ones up to a cell, their count and their sum are n, and their mean is 1.
  const auto wrong_cells = [&](const std::string& input, const std::string& dimension, const std::string& n) {
    return engine.values(
        fmt::format("count(filter(cumulate({0}, sum(v), avg(v), count(*), var(v), {1}), v_var > 0 or v_sum <> {2} or "
                    "v_avg <> 1 or count <> {2}))",
                    input, dimension, n));
  };
  const std::string cube = "build(<v:double>[x=-9:90; y=1:70; z=1:130], 1)";
  EXPECT_EQ(wrong_cells(cube, "x", "x + 10"), "0");
  EXPECT_EQ(wrong_cells(cube, "y", "y"), "0");
  EXPECT_EQ(wrong_cells("filter(" + cube + ", z % 2 = 0)", "z", "z / 2"), "0");
  EXPECT_EQ(wrong_cells("build(<v:double>[i=1:300000], 1)", "i", "i"), "0");
  EXPECT_EQ(wrong_cells("redimension(apply(build(<v:double>[i=1:300000], 1), j, i * 1000), <v:double>[j=0:*])", "j",
                        "j / 1000"),
            "0");
}

TestArray random_matrix(Random& random, int64_t rows, int64_t columns) {
  const Coordinate low = random.between(-3, 3);
  TestArray matrix{{{{"v", TypeId::Double, false}}, {{"r", {low, low + rows - 1}}, {"c", {0, columns - 1}}}}, {}};
  for (Coordinate row = low; row < low + rows; ++row) {
    for (Coordinate column = 0; column < columns; ++column) {
      if (random.chance(0.9)) matrix.cells[{row, column}] = {Value::real(static_cast<double>(random.between(-9, 9)))};
    }
  }
  return matrix;
}

TEST(Operators, MultiplyMatrices) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    TestEngine engine(seed);
    const auto length = [&](uint64_t turn) {
      return seed % 4 == turn ? engine.random.between(257, 530) : engine.random.between(1, seed == 3 ? 2 : 20);
    };
    const int64_t rows = length(0), depth = seed == 3 ? 33'000 : length(1), columns = length(2);
    const TestArray left = random_matrix(engine.random, rows, depth),
                    right = random_matrix(engine.random, depth, columns);
    engine.define("L", left);
    engine.define("R", right);
    Cells product;
    for (Point at = {left.schema.box()[0].low, 0};
         product.insert({at, {Value::real(0)}}), next_point(at, {left.schema.box()[0], {0, columns - 1}});) {
    }
    for (const auto& [at, factor] : left.cells) {
      const Coordinate inner = at[1] + right.schema.box()[0].low;
      for (auto other = right.cells.lower_bound({inner, 0}); other != right.cells.end() && other->first[0] == inner;
           ++other) {
        Value& sum = product[{at[0], other->first[1]}][0];
        sum = Value::real(number_of(sum) + number_of(factor[0]) * number_of(other->second[0]));
      }
    }
    // Still spills, but has room for the blocks of both threads, however they interleave.
    const TightBudget budget(seed % 2 == 1, size_t{24} << 20);
    EXPECT_EQ(difference(engine.run("multiply(L, R)"), product), "");
    EXPECT_EQ(
        difference(engine.run("gemm(transpose(L), R, multiply(L, R), transa: true, alpha: 3, beta: -2)"), product), "");
    EXPECT_EQ(difference(engine.run("spgemm(L, R)"),
                         plain_map(product, [](Point&, Cell& cell) { return number_of(cell[0]) != 0; })),
              "");
  }
}

TEST(Operators, DecomposeMatrices) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    TestEngine engine(seed);
    const auto largest = [&](const std::string& cells, const std::string& error) {
      return std::stod(engine.values(fmt::format("aggregate(apply({}, e, abs({})), max(e))", cells, error)));
    };
    const int64_t rows = engine.random.between(1, 90), columns = engine.random.between(1, 90);
    // Every other matrix has a low rank.
    engine.define("L", random_matrix(engine.random, rows, seed % 2 == 0 ? 100 : 2));
    engine.define("R", random_matrix(engine.random, seed % 2 == 0 ? 100 : 2, columns));
    const std::string matrix = "multiply(L, R)", left = "gesvd(" + matrix + ", 'left')",
                      right = "gesvd(" + matrix + ", 'right')";
    const std::string scaled = fmt::format(
        "project(apply(cross_join({} as a, gesvd({}, 'values') as b, a.i, b.i), w, u * sigma), w)", left, matrix);
    EXPECT_LT(largest(fmt::format("gemm({}, {}, {}, beta: -1)", scaled, right, matrix), "gemm"), 1e-9);
    EXPECT_LT(largest(fmt::format("multiply(transpose({0}), {0})", left), "multiply - iif(i = i2, 1, 0)"), 1e-12);
    EXPECT_LT(largest(fmt::format("multiply({0}, transpose({0}))", right), "multiply - iif(i = i2, 1, 0)"), 1e-12);

    const std::string square = "multiply(L, transpose(L))";
    if (seed % 2 == 0) {
      EXPECT_LT(largest(fmt::format("multiply(inverse({0}), {0})", square), "multiply - iif(r = r2, 1, 0)"), 1e-9);
    } else if (rows > 2) {
      EXPECT_EQ(engine.failure("inverse(" + square + ")").substr(0, 5), "22000");
    }
  }
}

}  // namespace
}  // namespace scidb::testing
