// argmin and argmax, and the min and max of what no fold takes.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "array/simd.h"
#include "engine/aggregate/fold.h"
#include "engine/aggregate/state_for_each_group.h"

namespace scidb {
namespace {

// As in the folds, a NaN wins.
template <class T>
bool number_beats(T candidate, T best, bool greatest) {
  return !(greatest ? candidate <= best : candidate >= best) & !std::isnan(best);
}

template <class T>
SCIDB_WIDE_SIMD T extreme_integer(const T* keys, size_t size, bool greatest) {
  T least = keys[0], most = keys[0];
  for (size_t i = 0; i < size; ++i) {
    least = std::min(least, keys[i]);
    most = std::max(most, keys[i]);
  }
  return greatest ? most : least;
}

template <class T>
T extreme_number(const Column& keys, size_t first, size_t size, bool greatest) {
  if constexpr (std::is_integral_v<T>) {
    return extreme_integer(keys.data<T>() + first, size, greatest);
  } else {
    double extreme = keys.data<T>()[first];
    fold_of(greatest ? FoldKind::Greatest : FoldKind::Least, keys.type)
        .add_run({&extreme, 1}, Values(keys, {}) + first, size);
    return static_cast<T>(extreme);
  }
}

// Whole blocks are passed over with no branch for each key.
template <class T>
SCIDB_WIDE_SIMD size_t first_place_of(T extreme, const T* keys, size_t size) {
  constexpr size_t block = 32;
  const auto wins = [=](T key) { return (key == extreme) | std::isnan(key); };
  size_t first = 0;
  for (; first + block <= size; first += block) {
    int winners = 0;
    for (size_t i = 0; i < block; ++i) winners |= wins(keys[first + i]);
    if (winners != 0) break;
  }
  return std::find_if(keys + first, keys + size, wins) - keys;
}

// For each of `width` columns, the first row that has its extreme.
template <bool greatest, class T>
SCIDB_WIDE_SIMD void find_winning_rows(const T* keys, size_t width, size_t rows, size_t stride, T* __restrict best,
                                       Row* __restrict winners) {
  std::copy_n(keys, width, best);
  std::fill_n(winners, width, 0);
  for (Row row = 1; row < rows; ++row) {
    keys += stride;
    for (size_t i = 0; i < width; ++i) {
      const T key = keys[i], earlier = best[i];
      const bool wins = number_beats(key, earlier, greatest);
      best[i] = wins ? key : earlier;
      winners[i] = wins ? row : winners[i];
    }
  }
}

// It has no padding, since it is sent as it is.
template <class T>
struct BestNumber {
  std::conditional_t<std::is_floating_point_v<T>, double, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>
      key = 0;
  uint64_t result_bits = 0, is_set = 0;
};

// For a key of type T, and a result that is not held as bytes.
template <class T, bool greatest>
class ExtremeNumber : public StateForEachGroup<ExtremeNumber<T, greatest>, BestNumber<T>> {
 public:
  using StateForEachGroup<ExtremeNumber, BestNumber<T>>::StateForEachGroup;

  std::string kind() const override { return greatest ? "greatest" : "least"; }
  bool depends_on_order() const override { return true; }
  bool slides() const override { return true; }
  bool takes_runs() const override { return true; }
  bool takes_rows() const override { return true; }

  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    const T* keys = arguments.front().data<T>();
    // Across an outer axis each row has another group than the one before.
    if (groups.size() > 1 && groups[0] != groups[1]) {
      for (size_t row = 0; row < groups.size(); ++row) {
        if (groups[row] == no_row) continue;
        if (BestNumber<T>& best = this->state_of(groups[row]); improves(keys[row], best)) [[unlikely]]
          take(best, arguments, row);
      }
      return;
    }
    for_each_run(groups, [&](GroupRun run) {
      if (run.end - run.first >= long_run) return ExtremeNumber::add_run(arguments, run);
      size_t winner = run.first;
      for (size_t row = winner + 1; row < run.end; ++row)
        winner += (row - winner) * number_beats(keys[row], keys[winner], greatest);
      if (BestNumber<T>& best = this->state_of(run.group); improves(keys[winner], best)) take(best, arguments, winner);
    });
  }
  void add_run(std::span<const Column> arguments, GroupRun run) override {
    const size_t size = run.end - run.first;
    const T extreme = extreme_number<T>(arguments.front(), run.first, size, greatest);
    if (BestNumber<T>& best = this->state_of(run.group); improves(extreme, best))
      take(best, arguments, run.first + first_place_of(extreme, arguments.front().data<T>() + run.first, size));
  }
  [[gnu::flatten]] void add_rows(std::span<const Column> arguments, const Stripe& stripe) override {
    std::array<T, 1024> keys;
    std::array<Row, 1024> winners, improved;
    for (size_t done = 0; done < stripe.width; done += keys.size()) {
      const size_t first = stripe.first + done, width = std::min(keys.size(), stripe.width - done);
      find_winning_rows<greatest>(arguments.front().data<T>() + first, width, stripe.rows, stripe.stride, keys.data(),
                                  winners.data());
      // Which groups improve cannot be predicted, so they are listed with no branch.
      BestNumber<T>* states = &this->state_of(stripe.group + done);
      size_t count = 0;
      for (size_t i = 0; i < width; ++i) {
        improved[count] = i;
        count += improves(keys[i], states[i]);
      }
      for (const Row i : std::span(improved).first(count))
        take(states[i], arguments, first + winners[i] * stripe.stride + i);
    }
  }

  static void merge_state(BestNumber<T>& best, const BestNumber<T>& later) {
    if (later.is_set != 0 && improves(later.key, best)) best = later;
  }
  Value result(const BestNumber<T>& best) const {
    if (best.is_set == 0) return {};
    const TypeId type = this->result_type();
    return Value::of(type, type == TypeId::Bool ? uint64_t{best.result_bits != 0} : best.result_bits);
  }

 private:
  static constexpr size_t long_run = 32;

  static bool improves(decltype(BestNumber<T>::key) key, const BestNumber<T>& best) {
    return (best.is_set == 0) | number_beats(key, best.key, greatest);
  }
  static void take(BestNumber<T>& best, std::span<const Column> arguments, size_t row) {
    best = {arguments.front().data<T>()[row], 0, 1};
    with_width(width_of(arguments.back().type), [&]<class Bits>(Bits) {
      if constexpr (std::is_integral_v<Bits>) best.result_bits = arguments.back().data<Bits>()[row];
    });
  }
};

struct Best {
  Value key, result;
};

void write(const Best& best, ByteWriter& out) {
  for (const Value* value : {&best.key, &best.result}) {
    out.put(value->type);
    out.put_value(*value);
  }
}

void read(Best& best, ByteReader& in) {
  for (Value* value : {&best.key, &best.result}) *value = in.get_value(in.get_type());
}

class Extreme : public StateForEachGroup<Extreme, Best> {
 public:
  Extreme(Type key, TypeId result, bool greatest)
      : StateForEachGroup(result), key_(std::move(key)), greatest_(greatest) {}

  std::string kind() const override { return greatest_ ? "greatest" : "least"; }
  bool depends_on_order() const override { return true; }

  // The server ranks a batch at once, so that only each group's best row is compared on its own.
  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    if (key_.id != TypeId::Sql) return add_each(arguments, groups);
    Column keys = arguments[0];
    keys.missing = no_row_marks(groups);
    const Column ranks = ranks_of(keys);
    Vector<Row> rows(groups.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::stable_sort(rows.begin(), rows.end(), [&](Row a, Row b) {
      return groups[a] != groups[b] ? groups[a] < groups[b] : wins(compare(ranks, a, ranks, b));
    });
    Vector<Row> best(groups.size(), no_row);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i == 0 || groups[rows[i]] != groups[rows[i - 1]]) best[rows[i]] = groups[rows[i]];
    }
    add_each(arguments, best);
  }

  bool slides() const override { return key_.id != TypeId::Sql; }

  void merge_state(Best& best, const Best& other) const {
    if (other.key.is_null()) return;
    if (other.key.type != key_.id || (!other.result.is_null() && other.result.type != result_type()))
      throw corrupt("the state of an aggregate has the wrong type");
    const bool is_better = best.key.is_null() || with_storage_type(key_.id, [&]<class T>(T) {
                             return beats(other.key.as<T>(), best.key.as<T>());
                           });
    if (is_better) best = other;
  }
  static Value result(const Best& best) { return best.result; }

 private:
  void add_each(std::span<const Column> arguments, std::span<const Row> groups) {
    with_storage_type(key_.id, [&]<class T>(T) {
      const T* keys = arguments.front().data<T>();
      for_each_run(groups, [&](GroupRun run) {
        size_t winner = run.first;
        for (size_t row = winner + 1; row < run.end; ++row) winner = beats(keys[row], keys[winner]) ? row : winner;
        Best& best = state_of(run.group);
        if (best.key.is_null() || beats(keys[winner], best.key.as<T>()))
          best = {arguments.front().at(winner), arguments.back().at(winner)};
      });
    });
  }
  bool wins(int order) const { return greatest_ ? order > 0 : order < 0; }
  template <class T>
  bool beats(T candidate, T best) const {
    return number_beats(candidate, best, greatest_);
  }
  bool beats(std::string_view candidate, std::string_view best) const {
    if (key_.id != TypeId::Sql) return wins(compare_bytes(key_.id, candidate, best));
    const Column ranks =
        ranks_of(Column::from_values(key_.id, {{Value::of(key_.id, candidate), Value::of(key_.id, best)}}));
    return wins(compare(ranks, 0, ranks, 1));
  }
  Column ranks_of(const Column& values) const {
    Column ranks;
    on_backend_thread([&] { ranks = host().rank_sql_values(key_, values); });
    return ranks;
  }

  Type key_;
  bool greatest_;
};

}  // namespace

std::unique_ptr<Accumulator> make_extreme_accumulator(const Type& key, TypeId result, bool greatest) {
  return with_storage_type(key.id, [&]<class T>(T) -> std::unique_ptr<Accumulator> {
    if constexpr (std::is_arithmetic_v<T>) {
      if (!is_bytes(result) && greatest) return std::make_unique<ExtremeNumber<T, true>>(result);
      if (!is_bytes(result)) return std::make_unique<ExtremeNumber<T, false>>(result);
    }
    return std::make_unique<Extreme>(key, result, greatest);
  });
}

}  // namespace scidb
