#include "engine/aggregate/accumulators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "array/error.h"
#include "array/hash.h"
#include "array/lanes.h"
#include "array/simd.h"
#include "engine/aggregate/state_for_each_group.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"

namespace scidb {
namespace {

class Concatenation : public RowByRow<Concatenation, Vector<char>> {
 public:
  Concatenation() : RowByRow(TypeId::String) {}

  std::string kind() const override { return "concatenation"; }
  bool depends_on_order() const override { return true; }
  static void add_row(Vector<char>& text, std::span<const Column> arguments, size_t row) {
    merge_state(text, arguments[0].data<std::string_view>()[row]);
  }
  static void merge_state(Vector<char>& text, std::span<const char> more) {
    text.insert(text.end(), more.begin(), more.end());
  }
  static Value result(const Vector<char>& text) { return Value::string({text.data(), text.size()}); }
};

// The least hashes seen. Their spacing tells how many distinct values there were.
struct LeastHashes {
  static constexpr size_t kept = 16384;

  void add(uint64_t hash) {
    if (hash >= bound) return;
    hashes.push_back(hash);
    if (hashes.size() >= next_trim) trim();
  }
  void trim() {
    sort_words(hashes.data(), hashes.size());
    hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
    if (hashes.size() >= kept) {
      hashes.resize(kept);
      bound = hashes.back();
    }
    next_trim = 2 * hashes.size() + 64;
  }

  Vector<uint64_t> hashes;
  uint64_t bound = UINT64_MAX;
  size_t next_trim = 64;
};

void write(LeastHashes& state, ByteWriter& out) {
  state.trim();
  for (const uint64_t hash : state.hashes) out.put(hash);
}

void read(LeastHashes& state, ByteReader& in) {
  while (in.remaining() > 0) state.hashes.push_back(in.get<uint64_t>());
}

// Both zeros are one value, and so are all NaNs, whose bits differ from one CPU to another.
uint64_t hash_at(const Column& column, size_t row) {
  if (is_bytes(column.type))
    return std::hash<std::string_view>{}(identity_of(column.type, column.data<std::string_view>()[row]));
  if (is_floating(column.type)) {
    const double number = column.type == TypeId::Float ? column.data<float>()[row] : column.data<double>()[row];
    if (number == 0) return 0;
    if (std::isnan(number)) return UINT64_MAX;
  }
  return with_width(width_of(column.type),
                    [&]<class T>(T) -> uint64_t { return std::hash<T>{}(column.data<T>()[row]); });
}

class Distinct : public RowByRow<Distinct, LeastHashes> {
 public:
  Distinct() : RowByRow(TypeId::UInt64) {}

  std::string kind() const override { return "distinct"; }
  static void add_row(LeastHashes& state, std::span<const Column> arguments, size_t row) {
    state.add(mix_bits(hash_at(arguments[0], row)));
  }
  static void merge_state(LeastHashes& state, const LeastHashes& other) {
    for (const uint64_t hash : other.hashes) state.add(hash);
  }
  static Value result(LeastHashes& state) {
    state.trim();
    if (state.hashes.size() < LeastHashes::kept) return Value::of<uint64_t>(TypeId::UInt64, state.hashes.size());
    const double estimate = (LeastHashes::kept - 1) * 0x1p64 / static_cast<double>(state.bound);
    return Value::of(TypeId::UInt64, static_cast<uint64_t>(std::min(estimate, 0x1p63)));
  }
};

// A later zero takes an overflow back, so it is only noted.
struct Factors {
  __int128 product = 1;
  bool overflowed = false;
};

void write(const Factors& state, ByteWriter& out) {
  out.put(state.product);
  out.put_count(state.overflowed);
}

void read(Factors& state, ByteReader& in) { state = {in.get<__int128>(), in.get_flag()}; }

class IntegerProduct : public RowByRow<IntegerProduct, Factors> {
 public:
  using RowByRow::RowByRow;

  std::string kind() const override { return "product"; }
  void add_row(Factors& state, std::span<const Column> arguments, size_t row) const {
    const int64_t bits = arguments[0].data<int64_t>()[row];
    merge_state(state, {is_signed(result_type()) ? static_cast<__int128>(bits) : static_cast<uint64_t>(bits)});
  }
  static void merge_state(Factors& state, const Factors& other) {
    state.overflowed |= other.overflowed;
    __int128 product = 0;
    if (__builtin_mul_overflow(state.product, other.product, &product)) {
      state.overflowed = true;
    } else {
      state.product = product;
    }
  }
  Value result(const Factors& state) const {
    const auto bits = static_cast<uint64_t>(state.product);
    const bool fits =
        state.product == (is_signed(result_type()) ? static_cast<__int128>(static_cast<int64_t>(bits)) : bits);
    if (state.product == 0 || (fits && !state.overflowed)) return Value::of(result_type(), bits);
    throw error(sqlstate::out_of_range, "{} overflow in prod", type_name(result_type()));
  }
};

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

// Sums of deviations from an origin, and of their products. As in the variance's fold, the origin stays near the mean.
struct Comoments {
  static constexpr uint64_t centring_step = 256;

  void add(const double* values_y, const double* values_x, size_t size) {
    for (size_t i = 0; i < size; ++i) add(values_y[i], values_x[i]);
  }
  void add(double value_y, double value_x) {
    if (count == 0) std::tie(origin_y, origin_x) = std::pair(value_y, value_x);
    const double dy = value_y - origin_y;
    const double dx = value_x - origin_x;
    y += dy;
    x += dx;
    yy += dy * dy;
    xy += dx * dy;
    xx += dx * dx;
    if (++count % centring_step == 0) *this = centred();
  }
  void merge(const Comoments& later) {
    if (count == 0 || later.count == 0) return void(*this = count == 0 ? later : *this);
    const Comoments other = later.moved_to(origin_y, origin_x);
    const bool passes_step = count % centring_step + other.count >= centring_step;
    *this = {count + other.count, origin_y,      origin_x,      y + other.y,
             x + other.x,         yy + other.yy, xy + other.xy, xx + other.xx};
    if (passes_step) *this = centred();
  }
  Comoments moved_to(double new_y, double new_x) const {
    const double dy = origin_y - new_y;
    const double dx = origin_x - new_x;
    const double sum_y = y + static_cast<double>(count) * dy;
    const double sum_x = x + static_cast<double>(count) * dx;
    return {count, new_y, new_x, sum_y, sum_x, yy + dy * (y + sum_y), xy + dx * y + dy * sum_x, xx + dx * (x + sum_x)};
  }
  Comoments centred() const {
    return moved_to(origin_y + y / static_cast<double>(count), origin_x + x / static_cast<double>(count));
  }
  Value result(PairStatistic statistic) const {
    const auto n = static_cast<double>(count);
    const double spread_x = xx - x * x / n;
    const double spread_y = yy - y * y / n;
    const double shared = xy - x * y / n;
    if (count < 2 || spread_x <= 0) return {};
    if (statistic == PairStatistic::Slope) return Value::real(shared / spread_x);
    return spread_y <= 0 ? Value()
                         : Value::real(std::clamp(shared / (std::sqrt(spread_x) * std::sqrt(spread_y)), -1.0, 1.0));
  }

  uint64_t count = 0;
  double origin_y = 0, origin_x = 0, y = 0, x = 0, yy = 0, xy = 0, xx = 0;
};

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

std::unique_ptr<Accumulator> make_concatenation_accumulator() { return std::make_unique<Concatenation>(); }
std::unique_ptr<Accumulator> make_distinct_accumulator() { return std::make_unique<Distinct>(); }
std::unique_ptr<Accumulator> make_integer_product_accumulator(TypeId type) {
  return std::make_unique<IntegerProduct>(type);
}
std::unique_ptr<Accumulator> make_pair_accumulator(PairStatistic statistic) {
  if (statistic == PairStatistic::WeightedMean) return std::make_unique<Pairs<WeightedSums>>(statistic);
  return std::make_unique<Pairs<Comoments>>(statistic);
}

}  // namespace scidb
