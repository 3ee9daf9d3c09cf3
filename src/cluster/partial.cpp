#include "cluster/partial.h"

#include <algorithm>
#include <cstring>

#include "cluster/plan_format.h"
#include "engine/aggregate/accumulators.h"
#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

bool is_count(const Aggregate& aggregate) { return !aggregate.fold && !aggregate.make_accumulator; }

// Null for a plugin's.
std::unique_ptr<PortableAccumulator> make_portable(const Aggregate& aggregate) {
  std::unique_ptr<Accumulator> accumulator = aggregate.make_accumulator();
  if (!dynamic_cast<PortableAccumulator*>(accumulator.get())) return nullptr;
  return std::unique_ptr<PortableAccumulator>(static_cast<PortableAccumulator*>(accumulator.release()));
}

// A fold's state travels as the count of its values, and then its planes.
template <size_t planes>
Column pack_states(Planes states, const double* counts, size_t size) {
  ColumnBuilder packed(TypeId::Binary, size);
  for (size_t group = 0; group < size; ++group) {
    double words[planes + 1] = {counts[group]};
    for (size_t plane = 0; plane < planes; ++plane) {
      std::memcpy(words + plane + 1, states.data + plane * states.stride + group, sizeof(double));
    }
    packed.push(std::string_view(reinterpret_cast<const char*>(words), sizeof words));
  }
  return packed.finish();
}

constexpr decltype(Fold::finish) packers[] = {pack_states<0>, pack_states<1>, pack_states<2>,
                                              pack_states<3>, pack_states<4>, pack_states<5>};

class MergedFolds final : public Accumulator {
 public:
  explicit MergedFolds(Aggregate whole) : whole_(std::move(whole)), fold_(*whole_.fold), states_(fold_, 0) {}

  void resize(size_t groups) override {
    const size_t before = counts_.size();
    counts_.resize(groups);
    if (groups > capacity_) {
      capacity_ = std::max(groups, 2 * capacity_);
      FoldStates larger(fold_, capacity_);
      copy_states(fold_, larger.planes(), states_.planes(), before);
      states_ = std::move(larger);
    }
    fold_.clear(states_.planes() + before, groups - before);
  }

  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    const FoldStates unpacked(fold_, groups.size());
    const Planes planes = unpacked.planes();
    Vector<Row> targets;
    for (size_t row = 0; row < groups.size(); ++row) {
      if (groups[row] == no_row) continue;
      ByteReader in(arguments[0].data<std::string_view>()[row]);
      counts_[groups[row]] += in.get<double>();
      for (size_t plane = 0; plane < fold_.planes; ++plane) {
        std::memcpy(planes.data + plane * planes.stride + targets.size(), in.take(sizeof(double)).data(),
                    sizeof(double));
      }
      targets.push_back(groups[row]);
    }
    fold_.merge_scattered(states_.planes(), planes, targets.data(), targets.size());
  }

  void merge(const Accumulator& other, std::span<const Row> groups) override {
    const auto& later = static_cast<const MergedFolds&>(other);
    fold_.merge_scattered(states_.planes(), later.states_.planes(), groups.data(), groups.size());
    for (size_t place = 0; place < groups.size(); ++place) {
      if (groups[place] != no_row) counts_[groups[place]] += later.counts_[place];
    }
  }

  Column finish() override { return finish_fold(whole_, states_.planes(), counts_.data(), counts_.size()); }

 private:
  Aggregate whole_;
  const Fold& fold_;
  FoldStates states_;
  Vector<double> counts_;
  size_t capacity_ = 0;
};

// The whole's own accumulator, which either gives written states in place of results or takes them in place of rows.
class HalfAccumulator final : public Accumulator {
 public:
  HalfAccumulator(const Aggregate& whole, bool is_first) : whole_(make_portable(whole)), is_first_(is_first) {}

  void resize(size_t groups) override { whole_->resize(size_ = groups); }
  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    if (is_first_) return whole_->add(arguments, groups);
    for (size_t row = 0; row < groups.size(); ++row) {
      if (groups[row] == no_row) continue;
      ByteReader state(arguments[0].data<std::string_view>()[row]);
      whole_->merge_written_state(groups[row], state);
    }
  }
  void merge(const Accumulator& other, std::span<const Row> groups) override {
    whole_->merge(*static_cast<const HalfAccumulator&>(other).whole_, groups);
  }
  Column finish() override {
    if (!is_first_) return whole_->finish();
    ColumnBuilder states(TypeId::Binary, size_);
    ByteWriter state;
    for (Row group = 0; group < size_; ++group) {
      checkpoint();
      state.truncate(0);
      whole_->write_state(group, state);
      states.push(state.view());
    }
    return states.finish();
  }

 private:
  std::unique_ptr<PortableAccumulator> whole_;
  bool is_first_;
  size_t size_ = 0;
};

}  // namespace

bool can_split(std::span<const Aggregate> aggregates) {
  return std::all_of(aggregates.begin(), aggregates.end(), [](const Aggregate& aggregate) {
    if (!aggregate.make_accumulator) return !aggregate.fold || aggregate.fold->planes < std::size(packers);
    const std::unique_ptr<PortableAccumulator> accumulator = make_portable(aggregate);
    return accumulator && accumulator->has_small_states();
  });
}

bool depend_on_order(std::span<const Aggregate> aggregates) {
  return std::any_of(aggregates.begin(), aggregates.end(), [](const Aggregate& aggregate) {
    return aggregate.make_accumulator && make_portable(aggregate)->depends_on_order();
  });
}

FirstHalves::FirstHalves(std::vector<Aggregate> aggregates) : aggregates_(std::move(aggregates)) {
  if (!can_split(aggregates_)) throw malformed("an aggregate has no state that could travel");
  for (Aggregate& aggregate : aggregates_) {
    if (is_count(aggregate)) continue;
    if (aggregate.fold) {
      aggregate.fold = &folds_.emplace_back(aggregate.fold->finished_by(packers[aggregate.fold->planes]));
    } else {
      aggregate.make_accumulator = [whole = aggregate] { return std::make_unique<HalfAccumulator>(whole, true); };
    }
    aggregate.type = TypeId::Binary;
  }
}

std::vector<Aggregate> second_halves(std::span<const Aggregate> aggregates, const Schema& states, size_t first) {
  std::vector<Aggregate> halves;
  for (const Aggregate& whole : aggregates) {
    const ExpressionPtr state = attribute_of(states, first + halves.size());
    if (is_count(whole)) {
      halves.push_back(bind_aggregate("sum", {state}, whole.name));
      continue;
    }
    halves.push_back({whole.name, whole.type, {state}, nullptr, [whole]() -> std::unique_ptr<Accumulator> {
                        if (whole.fold) return std::make_unique<MergedFolds>(whole);
                        return std::make_unique<HalfAccumulator>(whole, false);
                      }});
  }
  return halves;
}

}  // namespace scidb::cluster
