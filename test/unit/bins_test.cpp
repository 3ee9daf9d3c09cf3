// The fast ways to place values, against a plain search.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "engine/bins/tally.h"
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

Column column_of(const std::vector<double>& numbers) {
  Column column = Column::allocate(TypeId::Double, numbers.size());
  std::copy(numbers.begin(), numbers.end(), column.data<double>());
  return column;
}

std::vector<double> random_bounds(std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  const double origin = normal(random) * std::pow(10, random() % 12), step = std::exp(9 * normal(random));
  const uint64_t shape = random() % 3;
  std::vector<double> bounds(1 + random() % 300);
  for (size_t place = 0; place < bounds.size(); ++place) {
    const double even = origin + static_cast<double>(place) * step;
    bounds[place] = shape == 0 ? even : shape == 1 ? normal(random) : std::exp(200 * normal(random)) - 1;
  }
  std::sort(bounds.begin(), bounds.end());
  return bounds;
}

TEST(Bins, PlaceValuesOnAndBesideEachBound) {
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 300; ++turn) {
    const std::vector<double> bounds = random_bounds(random);
    std::vector<Key> cuts;
    std::vector<double> values{NAN, -NAN, INFINITY, -INFINITY, -0.0, 1e308, -1e308};
    for (const double bound : bounds) {
      cuts.push_back(key_of_real(bound));
      values.insert(values.end(),
                    {bound, std::nextafter(bound, -INFINITY), (bound + bounds[random() % bounds.size()]) / 2});
    }
    cuts.push_back(nan_key);
    const Bins bins(TypeId::Double, cuts);
    for (const double value : values) {
      const size_t below = std::upper_bound(bounds.begin(), bounds.end(), value) - bounds.begin();
      ASSERT_EQ(bins.place(Value::real(value)), below + std::isnan(value)) << value << " in turn " << turn;
    }
  }
}

TEST(Bins, PlaceTheEndsOfTheIntegers) {
  const std::vector<Key> cuts{INT64_MIN, -1, -1, 0, INT64_MAX};
  const Bins bins(TypeId::Int64, cuts);
  for (const Key key : {INT64_MIN, INT64_MIN + 1, Key{-2}, Key{-1}, Key{0}, INT64_MAX - 1, INT64_MAX}) {
    EXPECT_EQ(bins.place(Value::integer(key)), std::upper_bound(cuts.begin(), cuts.end(), key) - cuts.begin()) << key;
  }
}

TEST(Tally, ChoosesTheSameEvenBinsHoweverFineItIs) {
  std::mt19937_64 random(2);
  std::cauchy_distribution<double> cauchy;
  std::vector<double> values(300'000);
  for (double& value : values) value = cauchy(random);
  const Box box{{1, std::ssize(values)}};
  const NodePtr node = make_tiles({{{"v", TypeId::Double}}, {{"i", box[0]}}}, {Tile::dense(box, {column_of(values)})});
  const Request request = Request::everything(node->schema());
  const Vector<Key> cuts = Tally::of(*node, request, 0, Tally::Detail::for_bins(1000)).equal_weight_cuts(1000);
  Tally finer = Tally::of(*node, request, 0, {100'000, 50'000});
  EXPECT_EQ(finer.equal_weight_cuts(1000), cuts);
  finer.coarsen(Tally::Detail::for_bins(1000));
  EXPECT_EQ(finer.equal_weight_cuts(1000), cuts);

  std::sort(values.begin(), values.end());
  ASSERT_EQ(cuts.size(), 1000U);
  for (size_t bin = 0; bin < cuts.size(); ++bin) {
    const auto below = std::lower_bound(values.begin(), values.end(), real_of_key(cuts[bin])) - values.begin();
    EXPECT_NEAR(below, 300 * bin, 15);
  }
}

TEST(Tally, CountsEachOfAFewValues) {
  std::mt19937_64 random(3);
  std::vector<double> values(5000);
  std::map<Key, int64_t> counts;
  for (double& value : values) {
    value =
        random() % 50 == 0 ? NAN : std::ldexp(static_cast<double>(random() % 41) - 20, static_cast<int>(random() % 9));
    ++counts[key_of_real(value)];
  }
  const Box box{{1, std::ssize(values)}};
  const NodePtr node = make_tiles({{{"v", TypeId::Double}}, {{"i", box[0]}}}, {Tile::dense(box, {column_of(values)})});
  const Tally tally = Tally::of(*node, Request::everything(node->schema()), 0, Tally::Detail::for_bins(10));
  std::map<Key, int64_t> found{{nan_key, tally.nans}};
  for (const Leaf& leaf : tally.leaves()) found[leaf.is_single() ? leaf.low : 0] += leaf.count;
  EXPECT_EQ(found, counts);
  EXPECT_TRUE(std::ranges::is_sorted(tally.leaves(), {}, &Leaf::low));
}

}  // namespace
}  // namespace scidb
