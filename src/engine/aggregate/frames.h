// Merging states over frames of any lengths, in three steps for each state. None is ever subtracted.
#pragma once

#include <span>

#include "array/column.h"

namespace scidb {

// Frame i is from firsts[i] to before ends[i], which is no earlier. Neither ever falls.
struct Frames {
  size_t size() const { return firsts.size(); }

  std::span<const Row> firsts, ends;
};

// Each frame is the tail of the states before a border, and the head of those after it. Once a frame starts at the
// border, its own states are replaced by their tails, and its end is the next border.
template <class State, class Load, class Store, class Combine, class Emit>
void for_each_frame(Frames frames, const State& nothing, Load load, Store store, Combine combine, Emit emit) {
  State head = nothing;
  for (size_t frame = 0, border = 0, reached = 0; frame < frames.size(); ++frame) {
    const size_t first = frames.firsts[frame], end = frames.ends[frame];
    if (first >= border) {
      State tail = head = nothing;
      for (size_t place = end; place-- > first;) store(place, tail = combine(load(place), tail));
      border = reached = end;
    }
    for (; reached < end; ++reached) head = combine(head, load(reached));
    emit(frame, first < end ? combine(load(first), head) : nothing);
  }
}

// `merge` adds a later state to its first argument.
template <class State, class Merge>
Vector<State> merged_frames(Vector<State> states, Frames frames, Merge merge) {
  Vector<State> results(frames.size());
  for_each_frame(
      frames, State(), [&](size_t place) { return states[place]; },
      [&](size_t place, const State& state) { states[place] = state; },
      [&](State state, const State& later) {
        merge(state, later);
        return state;
      },
      [&](size_t frame, State state) { results[frame] = std::move(state); });
  return results;
}

}  // namespace scidb
