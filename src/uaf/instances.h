// Reading an input as whole instances, in the order of their identifiers and in bounded memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/collect/batch_store.h"
#include "uaf/source.h"

namespace scidb::uaf {

// What one task keeps from one instance of an input to the next.
struct Scratch {
  std::vector<Column> room;
  // In a grid: the instance's identifiers, and the tiles that hold those instances whose identifiers lie in the box.
  Coordinate at[max_dimensions] = {};
  const void* block = nullptr;
  Box box;
  std::vector<size_t> tiles;
  // The fields of `held_count` instances from `held_first` on, side by side in a tile or in the room.
  Batch held;
  size_t held_first = 0, held_count = 0;
  size_t expected = 1;  // instances that will be loaded in a row, with the next
  size_t adjacent = 0;  // instances after the loaded one that are adjacent to it, and have no flaw
};

// How many points of adjacent instances are checked, or joined, at once. They stay in the cache.
inline constexpr size_t adjacent_points = 8192;

// Instances that follow each other. Many threads may load them at once.
class Block {
 public:
  virtual ~Block() = default;
  virtual size_t points(size_t instance) const = 0;
  // Sets the size, the axes and the columns, which may point into the block and the scratch. Returns how many of the
  // next instances are adjacent: they have its axes, and fields that each go on where the last one's end.
  virtual size_t load(size_t instance, Series& series, Scratch& scratch) const = 0;
  // Some values of a field that the last `load` into that scratch left out.
  virtual Column fetch(size_t /*field*/, size_t /*first*/, size_t /*count*/, Scratch& /*scratch*/) const { return {}; }

  size_t size = 0;
  Batch identifiers;  // a row for each instance
  // Its axes are finite and rise strictly, and a matrix has them in their final form. Otherwise they are raw.
  bool is_grid = false;
  // All its instances have the same axes, which are known to be evenly spaced.
  bool is_even = false;
};

using Blocks = std::vector<std::shared_ptr<const Block>>;

// It belongs on the backend's thread.
class BlockReader {
 public:
  virtual ~BlockReader() = default;
  // None at the end.
  virtual Blocks next() = 0;
};

// Any input: it is read whole, and sorted.
std::unique_ptr<BlockReader> read_sorted(const Source& source);
// The same for some of its rows, which `batch` gives on any thread, as the picked columns.
std::unique_ptr<BlockReader> read_sorted(const Source& source, size_t batches, FunctionRef<Batch(size_t)> batch);
// The rows as they come, each an instance.
std::unique_ptr<BlockReader> read_rows(const Source& source);
// An array whose identifiers are dimensions needs no sort of the whole. Null for any other input.
std::unique_ptr<BlockReader> read_array(const Source& source);

// The regions' bounding box, cut along the first of these dimensions that has more than one value, if any has.
std::optional<std::pair<Box, Box>> halves_of(const Regions& regions, std::span<const size_t> dimensions);

// A slice that does not keep the column alive, and so shares no count of owners for the threads to contend on.
inline Column borrow(const Column& column, size_t first, size_t count) {
  return {column.type, count, Buffer(nullptr, column.data<char>() + first * width_of(column.type)),
          column.missing ? Buffer(nullptr, column.missing_bytes() + first) : Buffer()};
}
// The column in that type, with null_real under each missing Double.
Column convert(Column column, TypeId type);
// How many points may be worked on at once.
size_t points_in_memory(const Source& source);

// The first row of an axis that is null, NaN or infinite, if any.
std::optional<size_t> first_unusable(const Column& axis);
// How many of the `count` instances that lie side by side from the series' `first` on have finite values, up to the
// first that has not.
size_t finite_instances(const Series& series, size_t first, size_t count);
// Makes the series a later one among those that are Scratch::adjacent.
void move_on(Series& series, Scratch& scratch, size_t count);
// Loads an instance, and deals with its flaws as the source's rule says. Throws a Failure or an Error.
void load_checked(const Source& source, const Block& block, size_t instance, Series& series, Scratch& scratch);

}  // namespace scidb::uaf
