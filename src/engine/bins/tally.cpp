#include "engine/bins/tally.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "engine/collect/ordering.h"
#include "engine/collect/rows.h"
#include "engine/read.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// A bin's edge may move by a tenth of its weight, to find a round number, and by more if there are very many.
constexpr int64_t parts_per_bin = 10;
// What one pass counts, unless more are needed: each thread's counters then stay near its L2 cache.
constexpr uint64_t usual_pieces = 65536;
// So few values are sorted sooner than that many pieces are cleared and read.
constexpr double most_sorted = 1 << 18;
// Far more than any table holds, and so few that the sum of many tallies cannot overflow.
constexpr int64_t most_counted = int64_t{1} << 50;
constexpr uint8_t exact_ends = 64, loose_ends = 65;

// The low bits in which the keys of a leaf may differ.
int free_bits(Key low, Key high) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(low ^ high))); }

Leaf hull_of(const Leaf& leaf) {
  const int bits = free_bits(leaf.low, leaf.high);
  if (bits == 64) return {INT64_MIN, INT64_MAX, leaf.count, true};
  const auto mask = static_cast<Key>((uint64_t{1} << bits) - 1);
  return {leaf.low & ~mask, leaf.high | mask, leaf.count, leaf.is_loose || bits > 0};
}

// The key with the most low zero bits that is above `low` and not above `high`, or else `high`.
Key roundest_between(Key low, Key high) {
  const int bits = std::max(free_bits(low, high) - 1, 0);
  return high >> bits << bits;
}

Leaf merged(const Leaf& a, const Leaf& b) {
  const auto loosens = [](const Leaf& taken, const Leaf& from) {
    return taken.count < 0 && (taken.low <= from.low || taken.high >= from.high);
  };
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.count + b.count,
          a.is_loose || b.is_loose || loosens(a, b) || loosens(b, a)};
}

int64_t count_in(std::span<const Leaf> leaves) {
  int64_t count = 0;
  for (const Leaf& leaf : leaves) count += leaf.count;
  return count;
}

void merge_light(std::span<const Leaf> leaves, int64_t most, Vector<Leaf>& out) {
  if (leaves.size() == 1 || count_in(leaves) <= most) {
    out.push_back(
        {leaves.front().low, leaves.back().high, count_in(leaves), leaves.front().is_loose || leaves.back().is_loose});
    return;
  }
  const Key middle = roundest_between(leaves.front().low, leaves.back().high);
  const auto is_lower = [&](const Leaf& leaf) { return leaf.low < middle; };
  const size_t lower = std::partition_point(leaves.begin(), leaves.end(), is_lower) - leaves.begin();
  merge_light(leaves.first(lower), most, out);
  merge_light(leaves.subspan(lower), most, out);
}

Vector<Leaf> count_each_key(const Node& node, const Regions& regions, size_t attribute) {
  // With it flipped, keys sort as unsigned words.
  constexpr Key sign = INT64_MIN;
  Vector<Key> keys;
  keys.reserve(static_cast<size_t>(total_cells(regions)));
  for (const Tile& tile : read_regions(node, regions)) {
    for_each_row_block(tile, tile.columns[attribute], [&](const RowBlock& rows) {
      keys.resize(keys.size() + rows.size);
      read_keys(tile.columns[attribute], rows, keys.data() + keys.size() - rows.size);
    });
  }
  for (Key& key : keys) key ^= sign;
  sort_words(reinterpret_cast<uint64_t*>(keys.data()), keys.size());
  Vector<Leaf> leaves;
  leaves.reserve(keys.size());
  for (const Key flipped : keys) {
    const Key key = flipped ^ sign;
    if (leaves.empty() || leaves.back().low != key) leaves.push_back({key, key, 0});
    ++leaves.back().count;
  }
  return leaves;
}

// Counts the values of some leaves in even pieces of their hulls.
class PieceCounter {
 public:
  struct Piece {
    Key low = INT64_MAX, high = INT64_MIN;
    int64_t count = 0;
  };

  // Leaves must come in order. `pieces` is a power of two.
  void add_leaf(const Leaf& leaf, uint64_t pieces) {
    const int bits = free_bits(leaf.low, leaf.high), shift = std::max(0, bits - std::countr_zero(pieces));
    const Key low = hull_of(leaf).low;
    lows_.push_back(low);
    divisions_.push_back({low, uint64_t{1} << (bits - shift), piece_count_, shift});
    piece_count_ += divisions_.back().pieces;
  }

  // Gives the pieces that hold anything.
  Vector<Leaf> count(const Node& node, const Regions& regions, size_t attribute) {
    const Bins bins(node.schema().attributes[attribute].type.id, lows_);
    std::vector<Vector<Piece>> lanes(lanes_for(regions));
    for_each_tile_in_lanes(node, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
      lanes[lane].resize(piece_count_);
      const Column& column = tile.columns[attribute];
      for_each_row_block(tile, column, [&](const RowBlock& rows) { count(bins, column, rows, lanes[lane].data()); });
    });
    std::erase_if(lanes, [](const Vector<Piece>& lane) { return lane.empty(); });
    Vector<Leaf> found;
    for (size_t place = 0; place < piece_count_; ++place) {
      if (place % RowBlock::capacity == 0) checkpoint();
      Leaf leaf{INT64_MAX, INT64_MIN, 0};
      for (const Vector<Piece>& lane : lanes) {
        if (lane[place].count > 0) leaf = merged(leaf, {lane[place].low, lane[place].high, lane[place].count});
      }
      if (leaf.count > 0) found.push_back(leaf);
    }
    return found;
  }

  std::atomic<int64_t> nans = 0;

 private:
  struct Division {
    Key low;
    uint64_t pieces, first_piece;
    int shift;
  };

  void count(const Bins& bins, const Column& column, const RowBlock& rows, Piece* pieces) {
    std::array<Key, RowBlock::capacity> keys;
    std::array<uint32_t, RowBlock::capacity> places;
    read_keys(column, rows, keys.data());
    const Key* const end = has_real_keys(column.type) ? std::remove(keys.data(), keys.data() + rows.size, nan_key)
                                                      : keys.data() + rows.size;
    const size_t size = end - keys.data();
    if (size < rows.size) nans += static_cast<int64_t>(rows.size - size);
    bins.place({keys.data(), size}, places.data());
    for (size_t i = 0; i < size; ++i) {
      const Division& division = divisions_[places[i]];
      const uint64_t offset = static_cast<uint64_t>(keys[i] - division.low) >> division.shift;
      if (offset >= division.pieces) continue;
      Piece& piece = pieces[division.first_piece + offset];
      piece = {std::min(piece.low, keys[i]), std::max(piece.high, keys[i]), piece.count + 1};
    }
  }

  Vector<Key> lows_;
  Vector<Division> divisions_ = Vector<Division>(1);  // the first is for keys below all leaves
  uint64_t piece_count_ = 0;
};

}  // namespace

size_t lanes_for(const Regions& regions) {
  return std::clamp<size_t>(regions.size(), 1, static_cast<size_t>(host().thread_count()));
}

Tally::Detail Tally::Detail::for_bins(size_t bins) {
  return {std::clamp<int64_t>(parts_per_bin * static_cast<int64_t>(bins), many_values, 2 * most_equal_weights),
          many_values};
}

Tally Tally::of(Node& node, const Request& request, size_t attribute, Detail detail) {
  Tally tally(node.schema().attributes[attribute].type.id);
  const Regions regions = node.open(request);
  if (total_cells(regions) <= std::min(most_sorted, memory_limit() / 256.0) && !dynamic_cast<CountsElsewhere*>(&node)) {
    tally.leaves_ = count_each_key(node, regions, attribute);
    if (has_real_keys(tally.type_) && !tally.leaves_.empty() && tally.leaves_.back().low == nan_key) {
      tally.nans = tally.leaves_.back().count;
      tally.leaves_.pop_back();
    }
    return tally;
  }
  tally.leaves_.push_back({INT64_MIN, INT64_MAX, static_cast<int64_t>(std::min(total_cells(regions), 0x1p60)) + 1});
  tally.nans = tally.split(std::array{size_t{0}}, node, regions, attribute, detail);
  tally.refine(node, request, attribute, detail);
  return tally;
}

int64_t Tally::total() const { return count_in(leaves_); }

bool Tally::has_few_values() const {
  return leaves_.size() < many_values &&
         std::all_of(leaves_.begin(), leaves_.end(), [](const Leaf& leaf) { return leaf.is_single(); });
}

void Tally::add(Vector<Leaf> leaves) {
  const auto is_before = [](const Leaf& a, const Leaf& b) { return a.low < b.low; };
  if (!std::is_sorted(leaves.begin(), leaves.end(), is_before)) std::sort(leaves.begin(), leaves.end(), is_before);
  Vector<Leaf> all(leaves_.size() + leaves.size());
  std::merge(leaves_.begin(), leaves_.end(), leaves.begin(), leaves.end(), all.begin(), is_before);
  leaves_.clear();
  for (Leaf leaf : all) {
    checkpoint();
    for (; !leaves_.empty() && hull_of(leaves_.back()).high >= hull_of(leaf).low; leaves_.pop_back()) {
      leaf = merged(leaves_.back(), leaf);
    }
    leaves_.push_back(leaf);
  }
  std::erase_if(leaves_, [](const Leaf& leaf) { return leaf.count == 0; });
}

void Tally::add(const Tally& change) {
  nans += change.nans;
  if (!change.leaves_.empty()) add(change.leaves_);
}

Vector<size_t> Tally::coarse_leaves(Detail detail) const {
  const int64_t most = leaves_.size() < detail.leaves ? 0 : std::max<int64_t>(1, total() / detail.parts);
  Vector<size_t> places;
  for (size_t place = 0; place < leaves_.size(); ++place) {
    const Leaf& leaf = leaves_[place];
    const bool hides_an_extreme = leaf.is_loose && (place == 0 || place + 1 == leaves_.size());
    if (!leaf.is_single() && (leaf.count > most || hides_an_extreme)) places.push_back(place);
  }
  return places;
}

bool Tally::is_fine(Detail detail) const { return coarse_leaves(detail).empty(); }

uint64_t Tally::room_for(Detail detail) const {
  int64_t heaviest = 0;
  for (const Leaf& leaf : leaves_) heaviest = std::max(heaviest, leaf.is_single() ? 0 : leaf.count);
  return heaviest == 0 ? UINT64_MAX : std::max<int64_t>(0, total() / detail.parts - heaviest);
}

void Tally::refine(Node& node, const Request& request, size_t attribute, Detail detail) {
  for (Vector<size_t> places = coarse_leaves(detail); !places.empty(); places = coarse_leaves(detail)) {
    Request narrow = request;
    // Several decimals share a key.
    if (type_ != TypeId::Numeric) {
      narrow.bounds.push_back({attribute, value_of_key(leaves_[places.front()].low, type_),
                               value_of_key(leaves_[places.back()].high, type_)});
    }
    split(places, node, node.open(std::move(narrow)), attribute, detail);
  }
}

int64_t Tally::split(std::span<const size_t> places, Node& node, const Regions& regions, size_t attribute,
                     Detail detail) {
  constexpr uint64_t fewest_pieces = 16;
  const int64_t part = std::max<int64_t>(1, total() / detail.parts);
  const uint64_t share = leaves_.size() < detail.leaves ? usual_pieces / places.size() : 0;
  Tally pieces(type_);
  for (const size_t place : places) {
    Leaf& leaf = leaves_[place];
    const auto count = static_cast<uint64_t>(std::max<int64_t>(leaf.count, 0));
    const uint64_t wanted = std::bit_ceil(std::max({fewest_pieces, 2 * count / part, std::min(share, 4 * count)}));
    pieces.leaves_.push_back({leaf.low, leaf.high, static_cast<int64_t>(wanted)});
    leaf.count = 0;
  }
  std::erase_if(leaves_, [](const Leaf& leaf) { return leaf.count == 0; });
  auto* elsewhere = dynamic_cast<CountsElsewhere*>(&node);
  Tally found = elsewhere ? elsewhere->count_pieces(pieces, attribute) : pieces.count_pieces(node, regions, attribute);
  add(std::move(found.leaves_));
  return found.nans;
}

Tally Tally::count_pieces(const Node& node, const Regions& regions, size_t attribute) const {
  PieceCounter counter;
  for (const Leaf& leaf : leaves_) counter.add_leaf(leaf, leaf.count);
  Tally found(type_);
  found.leaves_ = counter.count(node, regions, attribute);
  found.nans = counter.nans;
  return found;
}

void Tally::loosen() {
  if (leaves_.size() >= many_values)
    std::transform(leaves_.begin() + 1, leaves_.end() - 1, leaves_.begin() + 1, hull_of);
}

void Tally::coarsen(Detail detail) {
  if (leaves_.size() < detail.leaves) return;
  Vector<Leaf> coarser;
  for (int64_t most = total() / detail.parts; coarser.size() < detail.leaves; most /= 2) {
    checkpoint();
    coarser.clear();
    merge_light(leaves_, most, coarser);
  }
  leaves_ = std::move(coarser);
  // A hull also takes in more of the values that come later.
  loosen();
}

// Two values that are a part apart lie in different leaves, or are equal. The roundest key between them follows from
// the hulls of those leaves, however large these are.
Vector<Key> Tally::equal_weight_cuts(size_t bins) const {
  Vector<Key> cuts{leaves_.front().low};
  const bool has_few = has_few_values();
  if (has_few && leaves_.size() <= bins) {
    for (const Leaf& leaf : leaves().subspan(1)) cuts.push_back(leaf.low);
    return cuts;
  }
  Vector<int64_t> ends;
  for (const Leaf& leaf : leaves_) ends.push_back(leaf.count + (ends.empty() ? 0 : ends.back()));
  const int64_t count = ends.back(), part = has_few ? 1 : std::max<int64_t>(1, count / Detail::for_bins(bins).parts);
  const auto key_at = [&](int64_t rank) {
    return leaves_[std::upper_bound(ends.begin(), ends.end() - 1, rank) - ends.begin()].low;
  };
  for (size_t bin = 1; bin < bins; ++bin) {
    checkpoint();
    const int64_t rank = static_cast<int64_t>(__int128{count} * bin / bins) - (part + 1) / 2;
    const Key cut = roundest_between(key_at(rank), key_at(rank + part));
    if (cut > cuts.back()) cuts.push_back(cut);
  }
  return cuts;
}

std::optional<Vector<int64_t>> Tally::counts_between(std::span<const Key> cuts) const {
  Vector<int64_t> counts(cuts.size() + 1);
  size_t bin = 0;
  for (const Leaf& leaf : leaves_) {
    while (bin < cuts.size() && cuts[bin] <= leaf.low) ++bin;
    if (bin < cuts.size() && cuts[bin] <= leaf.high) return std::nullopt;
    counts[bin] += leaf.count;
  }
  return counts;
}

void Tally::write(ByteWriter& out) const {
  out.put_signed(nans);
  out.put_count(leaves_.size());
  Key before = 0;
  for (const Leaf& leaf : leaves_) {
    const Leaf hull = hull_of(leaf);
    const int bits = free_bits(leaf.low, leaf.high);
    if (bits < 64 && hull.low == leaf.low && hull.high == leaf.high && (leaf.is_loose || bits == 0)) {
      out.put(static_cast<uint8_t>(bits));
      out.put_signed((leaf.low >> bits) - (before >> bits));
    } else {
      out.put(leaf.is_loose ? loose_ends : exact_ends);
      out.put(leaf.low);
      out.put(leaf.high);
    }
    out.put_signed(leaf.count);
    before = leaf.high;
  }
}

Tally Tally::read(ByteReader& in, TypeId type) {
  Tally tally(type);
  tally.nans = in.get_signed();
  tally.leaves_.resize(in.get_count(in.remaining()));
  const Leaf* before = nullptr;
  int64_t room = most_counted;
  for (Leaf& leaf : tally.leaves_) {
    const auto form = in.get<uint8_t>();
    if (form < exact_ends) {
      leaf.low = (in.get_signed() + (before ? before->high >> form : 0)) << form;
      leaf.high = leaf.low | static_cast<Key>((uint64_t{1} << form) - 1);
    } else {
      leaf.low = in.get<Key>();
      leaf.high = in.get<Key>();
    }
    leaf.is_loose = form != exact_ends && form != 0;
    leaf.count = in.get_signed();
    if (leaf.count > room || leaf.count < -room) throw corrupt("the counts of an index are too large");
    room -= std::abs(leaf.count);
    if (leaf.low > leaf.high || (before && hull_of(*before).high >= hull_of(leaf).low)) {
      throw corrupt("the counts of an index are out of order");
    }
    before = &leaf;
  }
  return tally;
}

}  // namespace scidb
