// What the accumulators with a state of fixed meaning for each group share.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>

#include "engine/aggregate/accumulators.h"
#include "engine/runtime.h"

namespace scidb {

// An accumulator made of one State for each group. Self has merge_state and result. A State that cannot be sent as
// its bytes may have a `write` and a `read`.
template <class Self, class State>
class StateForEachGroup : public PortableAccumulator {
 public:
  explicit StateForEachGroup(TypeId result) : result_(result) {}

  void resize(size_t groups) final { states_.resize(groups); }
  void merge(const Accumulator& other, std::span<const Row> groups) final {
    const Vector<State>& theirs = static_cast<const StateForEachGroup&>(other).states_;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (i % 256 == 0) checkpoint();
      if (groups[i] != no_row) self().merge_state(states_[groups[i]], theirs[i]);
    }
  }
  // Van Herk's method: a window is the end of one block and the start of the next.
  void slide(size_t width, size_t stride) final {
    const size_t size = states_.size(), block = width * stride;
    for (size_t start = 0; width > 1 && start < size; start += block) {
      const size_t end = std::min(start + block, size);
      for (size_t group = end; group-- > start + stride;) {
        if (group % 256 == 0) checkpoint();
        self().merge_state(states_[group - stride], states_[group]);
      }
      for (size_t line = start; line < start + stride && line + block < size; ++line) {
        State head;
        for (size_t group = line + stride, steps = 0; group < end; group += stride) {
          if (steps++ % 256 == 0) checkpoint();
          if (const size_t last = group + block - stride; last < size) self().merge_state(head, states_[last]);
          self().merge_state(states_[group], head);
        }
      }
    }
  }
  [[gnu::flatten]] void merge_frames(Frames frames) final {
    size_t steps = 0;
    states_ = merged_frames(std::move(states_), frames, [&](State& state, const State& later) {
      if (++steps % 256 == 0) checkpoint();
      self().merge_state(state, later);
    });
  }
  Column finish() final {
    ColumnBuilder results(result_, states_.size());
    for (State& state : states_) {
      if ((&state - states_.data()) % 64 == 0 || !is_plain) checkpoint();
      results.push_value(self().result(state));
    }
    return results.finish();
  }

  bool has_small_states() const final { return is_plain || has_format; }
  void write_state(Row group, ByteWriter& out) final {
    if constexpr (is_plain) out.put(states_[group]);
    if constexpr (has_format) write(states_[group], out);
  }
  void merge_written_state(Row group, ByteReader& in) final {
    State later;
    if constexpr (is_plain) later = in.get<State>();
    if constexpr (has_format) read(later, in);
    self().merge_state(states_[group], later);
  }

 protected:
  TypeId result_type() const { return result_; }
  State& state_of(Row group) { return states_[group]; }
  Self& self() { return static_cast<Self&>(*this); }

 private:
  static constexpr bool has_format = requires(State & state, ByteWriter& out) { write(state, out); };
  static constexpr bool is_plain = !has_format && std::is_trivially_copyable_v<State>;

  TypeId result_;
  Vector<State> states_;
};

// The same, for a Self that has add_row too.
template <class Self, class State>
class RowByRow : public StateForEachGroup<Self, State> {
 public:
  using StateForEachGroup<Self, State>::StateForEachGroup;

  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    for (size_t row = 0; row < groups.size(); ++row) {
      if (groups[row] != no_row) this->self().add_row(this->state_of(groups[row]), arguments, row);
    }
  }
};

// Visits each run of rows that share a group.
template <class Visit>
void for_each_run(std::span<const Row> groups, const Visit& visit) {
  constexpr size_t stride = 32;
  for (size_t first = 0, end = 1; first < groups.size(); first = end++) {
    const Row group = groups[first];
    if (end < groups.size() && groups[end] == group) {
      while (end + stride <= groups.size() && groups[end + stride - 1] == group &&
             std::memcmp(&groups[end - 1], &groups[end], stride * sizeof(Row)) == 0)
        end += stride;
      while (end < groups.size() && groups[end] == group) ++end;
    }
    if (group != no_row) visit(GroupRun{group, first, end});
  }
}

}  // namespace scidb
