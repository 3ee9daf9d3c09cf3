#include "materialize/packing.h"

#include <algorithm>

#include "array/error.h"
#include "storage/segments.h"

namespace scidb::materializing {

Packing Packing::named(std::string_view name) {
  if (name.empty()) return {};
  return {static_cast<Fit>(std::string_view("nfbw").find(name.front())), name.substr(2).starts_with('d')};
}

void check_segment_count(int64_t count) {
  if (count <= max_segments) return;
  throw error(sqlstate::limit_exceeded, "a table cannot have more than {} segments", max_segments)
      .with_hint("Make them larger with segmentation or splitseg, or lay the table out again with replace.");
}

int64_t Packer::place(int64_t rows) {
  const size_t segment = choose(rows);
  if (segment == count_) {
    check_segment_count(static_cast<int64_t>(++count_));
    if (count_ > leaves()) {
      std::vector<int64_t> tree(4 * leaves());
      std::copy(most_room_.begin() + std::ssize(most_room_) / 2, most_room_.end(),
                tree.begin() + std::ssize(most_room_));
      for (size_t node = most_room_.size() - 1; node > 0; --node)
        tree[node] = std::max(tree[2 * node], tree[2 * node + 1]);
      most_room_ = std::move(tree);
    }
    set_room(segment, std::max<int64_t>(capacity_ - rows, 0));
  } else {
    set_room(segment, room(segment) - rows);
  }
  return static_cast<int64_t>(segment);
}

void Packer::close() {
  if (count_ > 0 && fit_ == Packing::Fit::Next) set_room(count_ - 1, 0);
}

size_t Packer::choose(int64_t rows) const {
  switch (fit_) {
    case Packing::Fit::Next: return count_ > 0 && room(count_ - 1) >= rows ? count_ - 1 : count_;
    case Packing::Fit::First: return first_with_room(rows);
    case Packing::Fit::Worst: return first_with_room(std::max(rows, most_room_[1]));
    case Packing::Fit::Best: break;
  }
  const auto tightest = by_room_.lower_bound({rows, 0});
  return tightest == by_room_.end() ? count_ : tightest->second;
}

size_t Packer::first_with_room(int64_t rows) const {
  if (most_room_[1] < rows) return count_;
  size_t node = 1;
  while (node < leaves()) node = 2 * node + (most_room_[2 * node] < rows);
  return node - leaves();
}

void Packer::set_room(size_t segment, int64_t room) {
  size_t node = leaves() + segment;
  if (fit_ == Packing::Fit::Best) {
    by_room_.erase({most_room_[node], segment});
    by_room_.insert({room, segment});
  }
  most_room_[node] = room;
  if (fit_ == Packing::Fit::Next) return;
  for (node /= 2; node > 0; node /= 2) most_room_[node] = std::max(most_room_[2 * node], most_room_[2 * node + 1]);
}

}  // namespace scidb::materializing
