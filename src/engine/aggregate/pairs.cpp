// The aggregates of two doubles.
#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "array/error.h"
#include "array/lanes.h"
#include "engine/aggregate/state_for_each_group.h"

namespace scidb {
namespace {

// Several vectors of sums hide the latency of an addition.
constexpr size_t weighted_block = 4 * simd::lanes;

// Of products and of weights, over whole blocks.
SCIDB_SIMD std::pair<double, double> sum_weighted(const double* values, const double* weights, size_t size) {
  using Vector = simd::VectorOf<double>;
  std::array<Vector, weighted_block / simd::lanes> products{}, totals{};
  for (size_t first = 0; first < size; first += weighted_block) {
#pragma GCC unroll 4
    for (size_t way = 0; way < products.size(); ++way) {
      const auto weight = simd::load_lanes<Vector>(weights + first + way * simd::lanes);
      products[way] += simd::load_lanes<Vector>(values + first + way * simd::lanes) * weight;
      totals[way] += weight;
    }
  }
  const auto sum = [](const auto& parts) { return parts[0] + parts[1] + (parts[2] + parts[3]); };
  return {sum(sum(products)), sum(sum(totals))};
}

struct WeightedSums {
  void add(const double* values, const double* their_weights, size_t size) {
    size_t i = size - size % weighted_block;
    if (i > 0) {
      const auto [of_products, of_weights] = sum_weighted(values, their_weights, i);
      merge({of_products, of_weights});
    }
    for (; i < size; ++i) merge({values[i] * their_weights[i], their_weights[i]});
  }
  void merge(const WeightedSums& other) { *this = {products + other.products, weights + other.weights}; }
  Value result(PairStatistic /*statistic*/) const { return weights == 0 ? Value() : Value::real(products / weights); }

  double products = 0, weights = 0;
};

constexpr uint64_t centring_step = 256;

// Sums of deviations from an origin, and of their products. As in the variance's fold, the origin stays near the mean.
// V is a double, or a vector with a state in each lane.
template <class V>
struct ComomentsOf {
  // The pair counts where `kept` is 1, and not where it is 0.
  ComomentsOf with(V value_y, V value_x, V kept = V{} + 1) const {
    const V from_y = count == 0 ? value_y : origin_y, from_x = count == 0 ? value_x : origin_x;
    const V dy = kept == 0 ? V{} : value_y - from_y, dx = kept == 0 ? V{} : value_x - from_x;
    return {count + kept, from_y, from_x, y + dy, x + dx, yy + dy * dy, xy + dx * dy, xx + dx * dx};
  }
  ComomentsOf merged(const ComomentsOf& later) const {
    const ComomentsOf other =
        later.moved_to(count == 0 ? later.origin_y : origin_y, count == 0 ? later.origin_x : origin_x);
    return {count + other.count, other.origin_y, other.origin_x, y + other.y,
            x + other.x,         yy + other.yy,  xy + other.xy,  xx + other.xx};
  }
  ComomentsOf moved_to(V new_y, V new_x) const {
    const V dy = count == 0 ? V{} : origin_y - new_y, dx = count == 0 ? V{} : origin_x - new_x;
    const V sum_y = y + count * dy, sum_x = x + count * dx;
    return {count, new_y, new_x, sum_y, sum_x, yy + dy * (y + sum_y), xy + dx * y + dy * sum_x, xx + dx * (x + sum_x)};
  }
  ComomentsOf centred() const {
    const V divisor = count == 0 ? V{} + 1 : count;
    return moved_to(origin_y + y / divisor, origin_x + x / divisor);
  }
  // The statistic, and a number that is 1 where there is none and else 0.
  std::pair<V, V> statistic(PairStatistic wanted) const {
    const V one = V{} + 1;
    const V spread_x = xx - x * x / count, shared = xy - x * y / count;
    if (wanted == PairStatistic::Covariance) return {shared / (count - 1), count < 2 ? one : V{}};
    const V lacks_slope = count < 2 ? one : spread_x <= 0 ? one : V{};
    if (wanted == PairStatistic::Slope) return {shared / spread_x, lacks_slope};
    const V spread_y = yy - y * y / count;
    const auto root = [](V square) { return simd::map_lanes(square, [](double lane) { return std::sqrt(lane); }); };
    const V ratio = shared / (root(spread_x) * root(spread_y));
    return {ratio < -1 ? -one : ratio > 1 ? one : ratio, spread_y <= 0 ? one : lacks_slope};
  }

  V count{}, origin_y{}, origin_x{}, y{}, x{}, yy{}, xy{}, xx{};
};

using LanesOfComoments = ComomentsOf<simd::VectorOf<double>>;

// Calls `visit` with each member, and its place.
template <class State, class Visit>
void for_each_part(State& state, const Visit& visit) {
  size_t place = 0;
  auto& [count, origin_y, origin_x, y, x, yy, xy, xx] = state;
  std::apply([&](auto&... parts) { (visit(parts, place++), ...); },
             std::tie(count, origin_y, origin_x, y, x, yy, xy, xx));
}

SCIDB_SIMD ComomentsOf<double> sum_in_lanes(const double* values_y, const double* values_x, size_t steps) {
  using V = simd::VectorOf<double>;
  LanesOfComoments state;
  for (size_t i = 0; i < steps * simd::lanes; i += simd::lanes)
    state = state.with(simd::load_lanes<V>(values_y + i), simd::load_lanes<V>(values_x + i));
  const auto& [count, origin_y, origin_x, y, x, yy, xy, xx] = state;
  ComomentsOf<double> total;
  for (size_t i = 0; i < simd::lanes; ++i)
    total = total.merged({count[i], origin_y[i], origin_x[i], y[i], x[i], yy[i], xy[i], xx[i]});
  return total.centred();
}

struct Comoments {
  void add(const double* values_y, const double* values_x, size_t size) {
    size_t i = 0;
    while (size - i >= 8 * simd::lanes) {
      const size_t steps = std::min<size_t>((size - i) / simd::lanes, centring_step);
      merge({sum_in_lanes(values_y + i, values_x + i, steps)});
      i += steps * simd::lanes;
    }
    for (uint64_t count = count_so_far(); i < size; ++i) {
      sums = sums.with(values_y[i], values_x[i]);
      if (++count % centring_step == 0) sums = sums.centred();
    }
  }
  void merge(const Comoments& later) {
    if (sums.count == 0 || later.sums.count == 0) return void(*this = sums.count == 0 ? later : *this);
    const bool passes_step = count_so_far() % centring_step + later.count_so_far() >= centring_step;
    sums = sums.merged(later.sums);
    if (passes_step) sums = sums.centred();
  }
  Value result(PairStatistic statistic) const {
    const auto [value, is_missing] = sums.statistic(statistic);
    return is_missing != 0 ? Value() : Value::real(value);
  }
  // A count from another server may be any double.
  uint64_t count_so_far() const {
    return sums.count >= 0 && sums.count < 0x1p62 ? static_cast<int64_t>(sums.count) : 0;
  }

  ComomentsOf<double> sums;
};

// Van Herk's method, as in StateForEachGroup::slide, with a block of a line in each lane.
struct MovingPairs {
  using V = simd::VectorOf<double>;
  using State = LanesOfComoments;
  using Rows = std::array<size_t, simd::lanes>;

  static constexpr size_t parts = sizeof(State) / sizeof(V);

  State with_row(const State& state, const Rows& first, size_t step) const {
    const auto read = [&](const auto& value_at) {
      return simd::make_lanes<V>([&](size_t lane) { return value_at(first[lane] + step * stride); });
    };
    const auto pairs_at = [&](const auto& place, V kept) {
      return state.with(read([&](size_t row) { return values_y[place(row)]; }),
                        read([&](size_t row) { return values_x[place(row)]; }), kept);
    };
    if (first.back() + step * stride >= size) {
      return pairs_at([&](size_t row) { return std::min(row, size - 1); },
                      read([&](size_t row) { return row < size && !(gaps && gaps[row]) ? 1.0 : 0.0; }));
    }
    static constexpr double weights[] = {0, 1};
    return pairs_at(std::identity(), gaps ? read([&](size_t row) { return weights[gaps[row] == 0]; }) : V{} + 1);
  }

  // The first rows of the blocks do not fall.
  void do_blocks(const Rows& first) const {
    State state;
    for (size_t step = width; step-- > 0;) {
      state = with_row(state, first, step);
      if ((width - step) % centring_step == 0) state = state.centred();
      for_each_part(state, [&](const V& part, size_t place) { ends[step * parts + place].value = part; });
    }
    state = {};
    for (size_t step = 0; step < width; ++step) {
      State end;
      for_each_part(end, [&](V& part, size_t place) { part = ends[step * parts + place].value; });
      const auto [values, lacking] = end.merged(state).statistic(statistic);
      for (size_t lane = 0; lane < simd::lanes; ++lane) {
        const size_t row = first[lane] + step * stride;
        if (row >= size) break;
        results[row] = values[lane];
        missing[row] = lacking[lane] != 0;
      }
      state = with_row(state, first, width + step);
      if ((step + 1) % centring_step == 0) state = state.centred();
    }
  }

  PairStatistic statistic;
  const double *values_y, *values_x;
  const uint8_t* gaps;
  size_t size, width, stride;
  simd::Unaligned<V>* ends;  // room for a block's states
  double* results;
  uint8_t* missing;
};

// By value, so that no result can be taken to overwrite these.
SCIDB_SIMD void do_blocks(MovingPairs moving, MovingPairs::Rows first) { moving.do_blocks(first); }

Column moving_pairs(PairStatistic statistic, std::span<const Column> arguments, size_t width, size_t stride) {
  const size_t size = arguments[0].size;
  // With fewer blocks than lanes, the states would take more room this way.
  if (width * simd::lanes > size) return {};
  Column results = Column::allocate(TypeId::Double, size);
  results.missing = Buffer::allocate(size);
  const Buffer ends = Buffer::allocate(width, sizeof(MovingPairs::State));
  const MovingPairs moving{statistic,
                           arguments[0].data<double>(),
                           arguments[1].data<double>(),
                           arguments[0].missing_bytes(),
                           size,
                           width,
                           stride,
                           ends.as<simd::Unaligned<MovingPairs::V>>(),
                           results.data<double>(),
                           results.missing_bytes()};
  for (size_t start = 0, line = 0; start < size;) {
    checkpoint();
    MovingPairs::Rows first;
    for (size_t& row : first) {
      row = start + line;
      if (++line == stride) start += width * std::exchange(line, 0);
    }
    do_blocks(moving, first);
  }
  return results;
}

template <class State>
class Pairs : public StateForEachGroup<Pairs<State>, State> {
 public:
  explicit Pairs(PairStatistic statistic) : StateForEachGroup<Pairs, State>(TypeId::Double), statistic_(statistic) {}

  std::string kind() const override { return fmt::format("pairs {}", static_cast<int>(statistic_)); }
  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    const double *first = arguments[0].data<double>(), *second = arguments[1].data<double>();
    for_each_run(groups, [&](GroupRun run) {
      if (run.end > run.first + 1) return Pairs::add_run(arguments, run);
      this->state_of(run.group).add(first + run.first, second + run.first, 1);
    });
  }
  bool slides() const override { return true; }
  Column slide_rows(std::span<const Column> arguments, size_t width, size_t stride) const override {
    return std::is_same_v<State, Comoments> ? moving_pairs(statistic_, arguments, width, stride) : Column();
  }
  bool takes_runs() const override { return true; }
  // The state stays in registers.
  void add_run(std::span<const Column> arguments, GroupRun run) override {
    const double *first = arguments[0].data<double>() + run.first, *second = arguments[1].data<double>() + run.first;
    State state = this->state_of(run.group);
    state.add(first, second, run.end - run.first);
    this->state_of(run.group) = state;
  }
  static void merge_state(State& state, const State& later) { state.merge(later); }
  Value result(const State& state) const { return state.result(statistic_); }

 private:
  PairStatistic statistic_;
};

}  // namespace

std::unique_ptr<Accumulator> make_pair_accumulator(PairStatistic statistic) {
  if (statistic == PairStatistic::WeightedMean) return std::make_unique<Pairs<WeightedSums>>(statistic);
  return std::make_unique<Pairs<Comoments>>(statistic);
}

}  // namespace scidb
