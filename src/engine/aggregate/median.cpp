// Selecting by rank, and the median of each group.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/hash.h"
#include "array/simd.h"
#include "engine/aggregate/accumulators.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

constexpr size_t values_between_checkpoints = size_t{1} << 18;
// Up to this many values, comparing each with all the others is quicker than partitioning.
constexpr size_t few_values = 12;

// Has no branch on the values, which would be mispredicted half the time.
template <class Test>
size_t move_to_front(std::span<double> values, Test belongs) {
  size_t front = 0;
  for (size_t first = 0; first < values.size(); first += values_between_checkpoints) {
    if (first > 0) checkpoint();
    for (double& place : values.subspan(first, std::min(values_between_checkpoints, values.size() - first))) {
      const double value = place;
      place = values[front];
      values[front] = value;
      front += belongs(value);
    }
  }
  return front;
}

// The middle one of three, from places that no usual order of the values favours.
double pivot_of(std::span<const double> values) {
  const auto drawn = [&](uint64_t turn) {
    return values[static_cast<unsigned __int128>(mix_bits(3 * values.size() + turn)) * values.size() >> 64];
  };
  const double a = drawn(0), b = drawn(1);
  return std::clamp(drawn(2), std::min(a, b), std::max(a, b));
}

// An insertion sort without branches.
void sort_few(std::span<double> values) {
  for (size_t next = 1; next < values.size(); ++next) {
    double carried = values[next];
    for (double& place : values.first(next)) {
      const double held = place;
      place = carried < held ? carried : held;
      carried = held > carried ? held : carried;
    }
    values[next] = carried;
  }
}

SCIDB_SIMD bool any_nan(const double* values, size_t size) {
  int64_t any = 0;
  for (size_t i = 0; i < size; ++i) any |= std::isnan(values[i]) ? -1 : 0;
  return any != 0;
}

double median_of(std::span<double> values) {
  if (any_nan(values.data(), values.size())) return NAN;
  const size_t half = values.size() / 2;
  const double upper = select_rank(values, half);
  if (values.size() % 2 == 1) return upper;
  const double lower = *std::max_element(values.begin(), values.begin() + static_cast<ptrdiff_t>(half));
  return midpoint_of(lower, upper);
}

struct Piece {
  Buffer values;
  Vector<Row> groups;
};

// Keeps the values as they come, and brings each group's together only at the end.
template <class Base>
class KeptValues : public Base {
 public:
  KeptValues(TypeId type, PushResult push_result) : type_(type), push_result_(std::move(push_result)) {}

  void resize(size_t groups) override { groups_ = groups; }

  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    keep(arguments[0].data<double>(), groups);
  }

  void merge(const Accumulator& other, std::span<const Row> groups) override {
    for (const Piece& piece : static_cast<const KeptValues&>(other).pieces_) {
      checkpoint();
      Vector<Row> ours(piece.groups.size());
      std::transform(piece.groups.begin(), piece.groups.end(), ours.begin(), [&](Row group) { return groups[group]; });
      if (std::find(ours.begin(), ours.end(), no_row) != ours.end()) {
        keep(piece.values.as<double>(), ours);
      } else {
        pieces_.push_back({piece.values, std::move(ours)});
      }
    }
  }

  Column finish() override {
    Vector<size_t> places(groups_ + 1);
    for (const Piece& piece : pieces_) {
      checkpoint();
      for (const Row group : piece.groups) ++places[group];
    }
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    const Buffer room = Buffer::allocate(places.back(), sizeof(double));
    auto* values = room.as<double>();
    for (; !pieces_.empty(); pieces_.pop_back()) {
      checkpoint();
      const double* next = pieces_.back().values.as<double>();
      for (const Row group : pieces_.back().groups) values[places[group]++] = *next++;
    }
    ColumnBuilder results(type_, groups_);
    for (size_t group = 0, first = 0; group < groups_; first = places[group++]) {
      checkpoint();
      first == places[group] ? results.push_missing() : push_result_({values + first, values + places[group]}, results);
    }
    return results.finish();
  }

 private:
  void keep(const double* values, std::span<const Row> groups) {
    const size_t size = groups.size() - std::count(groups.begin(), groups.end(), no_row);
    if (size == 0) return;
    // With one place to spare, the loop needs no branch.
    Piece piece{Buffer::allocate(size + 1, sizeof(double)), Vector<Row>(size + 1)};
    for (size_t row = 0, kept = 0; row < groups.size(); kept += groups[row++] != no_row) {
      piece.values.as<double>()[kept] = values[row];
      piece.groups[kept] = groups[row];
    }
    piece.groups.pop_back();
    pieces_.push_back(std::move(piece));
  }

  TypeId type_;
  PushResult push_result_;
  size_t groups_ = 0;
  Vector<Piece> pieces_;
};

class Median final : public KeptValues<PortableAccumulator> {
 public:
  Median()
      : KeptValues(TypeId::Double,
                   [](std::span<double> values, ColumnBuilder& results) { results.push(median_of(values)); }) {}
  std::string kind() const override { return "median"; }
};

}  // namespace

double select_rank(std::span<double> values, size_t rank) {
  while (values.size() > few_values) {
    const double pivot = pivot_of(values);
    size_t front = move_to_front(values, [=](double x) { return x < pivot; });
    if (front == 0) {
      // The pivot is the least, so those that equal it are set aside.
      front = move_to_front(values, [=](double x) { return !(x > pivot); });
      if (rank < front) return pivot;
    }
    values = rank < front ? values.first(front) : values.subspan(front);
    rank -= rank < front ? 0 : front;
  }
  sort_few(values);
  return values[rank];
}

std::span<double> without_nans(std::span<double> values) {
  if (!any_nan(values.data(), values.size())) return values;
  return values.first(move_to_front(values, [](double x) { return !std::isnan(x); }));
}

std::unique_ptr<Accumulator> make_keeping_accumulator(TypeId type, PushResult push_result) {
  return std::make_unique<KeptValues<Accumulator>>(type, std::move(push_result));
}

std::unique_ptr<Accumulator> make_median_accumulator() { return std::make_unique<Median>(); }

bool is_median(const Aggregate& aggregate) {
  return aggregate.make_accumulator && dynamic_cast<const Median*>(aggregate.make_accumulator().get()) != nullptr;
}

}  // namespace scidb
