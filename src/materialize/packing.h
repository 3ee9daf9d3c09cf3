// Packing groups of rows into segments, by the rules that `segopt` names.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace scidb::materializing {

struct Packing {
  enum class Fit { Next, First, Best, Worst };
  // Takes a checked value of `segopt`, or an empty one.
  static Packing named(std::string_view name);

  Fit fit = Fit::Next;
  bool largest_first = false;
};

// Throws past the limit on segments.
void check_segment_count(int64_t count);

// Places one group at a time. Of segments that suit equally well, the first is taken. A group that is larger than
// the capacity gets a segment to itself.
class Packer {
 public:
  Packer(Packing::Fit fit, int64_t capacity) : fit_(fit), capacity_(capacity) {}

  // Segments are numbered from 0, as they are opened.
  int64_t place(int64_t rows);
  // Under next fit, the next group starts a segment.
  void close();

 private:
  size_t choose(int64_t rows) const;
  size_t first_with_room(int64_t rows) const;
  int64_t room(size_t segment) const { return most_room_[leaves() + segment]; }
  void set_room(size_t segment, int64_t room);
  size_t leaves() const { return most_room_.size() / 2; }

  Packing::Fit fit_;
  int64_t capacity_;
  size_t count_ = 0;
  std::vector<int64_t> most_room_{0, 0};          // a tree of maxima from node 1 down, with a leaf for each segment
  std::set<std::pair<int64_t, size_t>> by_room_;  // for best fit
};

}  // namespace scidb::materializing
