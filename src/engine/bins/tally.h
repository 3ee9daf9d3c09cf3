// Exact counts of a column's values in some ten thousand small ranges. Bins that are chosen from them depend on the
// values alone, and not on how they were counted, so a stored index and a scan choose the same.
#pragma once

#include <optional>
#include <span>

#include "array/format/bytes.h"
#include "engine/bins/keys.h"
#include "engine/node.h"

namespace scidb {

// A column with fewer distinct values gets a bin for each.
inline constexpr size_t many_values = 10'000;
inline constexpr size_t most_equal_weights = 100'000;

// One for each thread that can be kept busy, for work whose result does not depend on their count.
size_t lanes_for(const Regions& regions);

// Values from `low` to `high`. Its hull is the keys that start with the bits that those two share.
struct Leaf {
  bool is_single() const { return low == high; }

  Key low, high;
  int64_t count;
  bool is_loose = false;  // if so, no value need lie on an end
};

class Tally {
 public:
  // How fine a tally must be to give this many bins of equal weight.
  struct Detail {
    static Detail for_bins(size_t bins);

    int64_t parts;  // no leaf of several values has more than one part of the total
    size_t leaves;  // with fewer than this, each has one value
  };

  explicit Tally(TypeId type) : type_(type) {}
  // Reads one attribute of a node, which has keys, a few times. The node is opened with `request`.
  static Tally of(Node& node, const Request& request, size_t attribute, Detail detail);
  static Tally read(ByteReader& in, TypeId type);
  void write(ByteWriter& out) const;

  TypeId type() const { return type_; }
  // They rise, and their hulls are disjoint. NaN is in none.
  std::span<const Leaf> leaves() const { return leaves_; }
  int64_t total() const;
  bool has_few_values() const;

  // A negative count takes values away. The leaves may come in any order.
  void add(Vector<Leaf> leaves);
  void add(const Tally& change);
  bool is_fine(Detail detail) const;
  // How many values may be added, wherever they fall, to a tally that is to stay fine.
  uint64_t room_for(Detail detail) const;
  // Reads again the values of the leaves that are too coarse, if there are any.
  void refine(Node& node, const Request& request, size_t attribute, Detail detail);
  // Merges what is finer than that.
  void coarsen(Detail detail);
  // If there are many leaves, makes the inner ones their hulls, which are written in fewer bytes.
  void loosen();
  // One pass. Each of our leaves has as its count the number of even pieces to count its hull in, a power of two.
  Tally count_pieces(const Node& node, const Regions& regions, size_t attribute) const;

  // The least value, and the start of each further bin. The tally must be fine enough, and not empty.
  Vector<Key> equal_weight_cuts(size_t bins) const;
  // The count in each bin, unless a cut falls inside a leaf.
  std::optional<Vector<int64_t>> counts_between(std::span<const Key> cuts) const;

  int64_t nans = 0;

 private:
  Vector<size_t> coarse_leaves(Detail detail) const;
  // Returns the count of NaNs that it met.
  int64_t split(std::span<const size_t> places, Node& node, const Regions& regions, size_t attribute, Detail detail);

  TypeId type_;
  Vector<Leaf> leaves_;
};

// For a node that has a better way to make a pass over the cells that were opened than reading them.
class CountsElsewhere {
 public:
  virtual Tally count_pieces(const Tally& pieces, size_t attribute) = 0;

 protected:
  ~CountsElsewhere() = default;
};

}  // namespace scidb
