// The operations of tile_ops.h that copy between dense layouts.
#include <algorithm>
#include <cstring>

#include "array/simd.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

// The rows of a box, as runs that are contiguous in two dense tiles that both hold it.
class Runs {
 public:
  Runs(const Box& part, const Box& source, const Box& target) {
    size_t outer = part.size();
    while (outer > 0) {
      length_ *= part[--outer].length();
      if (part[outer] != source[outer] || part[outer] != target[outer]) break;
    }
    const std::vector<size_t> from = strides_of(source);
    const std::vector<size_t> to = strides_of(target);
    for (size_t d = 0; d < part.size(); ++d) {
      first_.from += (part[d].low - source[d].low) * from[d];
      first_.to += (part[d].low - target[d].low) * to[d];
      if (d < outer && part[d].length() > 1) axes_.push_back({static_cast<size_t>(part[d].length()), {from[d], to[d]}});
    }
  }

  size_t length() const { return length_; }
  // Calls `visit` with each run's first row in the source and in the target.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (axes_.empty()) return visit(first_.from, first_.to);
    walk(0, first_, visit);
  }

 private:
  struct Place {
    size_t from = 0, to = 0;
  };
  struct Axis {
    size_t count;
    Place step;
  };

  template <class Visit>
  void walk(size_t depth, Place at, const Visit& visit) const {
    const auto [count, step] = axes_[depth];
    if (depth + 1 < axes_.size()) {
      for (size_t i = 0; i < count; ++i, at.from += step.from, at.to += step.to) walk(depth + 1, at, visit);
      return;
    }
    // What it writes cannot change a local copy, so that stays in registers.
    const Visit local = visit;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i, at.from += step.from, at.to += step.to) local(at.from, at.to);
  }

  size_t length_ = 1;
  Place first_;
  std::vector<Axis> axes_;
};

template <class T>
SCIDB_SIMD void copy_present(const T* from, const uint8_t* absent, T* __restrict to, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    const T ours = from[i], theirs = to[i];
    to[i] = absent[i] != 0 ? theirs : ours;
  }
}

// Leaves alone the rows that `absent` marks in the source.
void copy_runs(const Runs& runs, size_t width, const Buffer& source, const Buffer& target, const uint8_t* absent) {
  with_width(width, [&]<class T>(T) {
    const T* from_values = source.as<T>();
    T* to_values = target.as<T>();
    const size_t length = runs.length();
    if (length == 1 && !absent)
      return runs.for_each([=](size_t from, size_t to) { to_values[to] = from_values[from]; });
    runs.for_each([=](size_t from, size_t to) {
      if (absent) return copy_present(from_values + from, absent + from, to_values + to, length);
      std::memcpy(to_values + to, from_values + from, length * sizeof(T));
    });
  });
}

void scatter(std::span<const Row> rows, size_t width, const Buffer& source, const Buffer& target) {
  with_width(width, [&]<class T>(T) {
    const T* from = source.as<T>();
    T* to = target.as<T>();
    for (size_t i = 0; i < rows.size(); ++i) to[rows[i]] = from[i];
  });
}

// Copies the cells of `tile` that lie in the canvas. A sparse tile must lie wholly in it.
void paint(const Tile& tile, const Tile& canvas, bool over_others) {
  const Vector<Row> rows = tile.is_sparse() ? locate(Tile::dense(canvas.box), tile.coordinates) : Vector<Row>();
  const Box part = intersect(tile.box, canvas.box);
  const Runs runs(part, tile.is_sparse() ? part : tile.box, canvas.box);
  const uint8_t* absent = over_others ? tile.absent_bytes() : nullptr;
  Buffer zeros;
  const auto copy = [&](size_t width, const Buffer& source, const Buffer& target) {
    if (!target) return;
    if (!source && !zeros) zeros = Buffer::filled(tile.size, 0);
    if (tile.is_sparse()) return scatter(rows, width, source ? source : zeros, target);
    copy_runs(runs, width, source ? source : zeros, target, absent);
  };
  copy(1, tile.absent, canvas.absent);
  for (size_t c = 0; c < canvas.columns.size(); ++c) {
    copy(width_of(canvas.columns[c].type), tile.columns[c].values, canvas.columns[c].values);
    copy(1, tile.columns[c].missing, canvas.columns[c].missing);
  }
}

Column blank_column(std::span<const Tile> tiles, size_t place, size_t size, bool covered) {
  bool any_missing = false;
  for (const Tile& tile : tiles) {
    if (place >= tile.columns.size() || !tile.columns[place]) return {};
    any_missing |= static_cast<bool>(tile.columns[place].missing);
  }
  Column column = Column::allocate(tiles.front().columns[place].type, size);
  if (any_missing) column.missing = Buffer::filled(size, 0);
  if (is_bytes(column.type)) {
    const auto text = std::make_shared<TextArena>();
    for (const Tile& tile : tiles) text->keep(tile.columns[place].text);
    column.text = text;
  } else if (!covered) {
    // Stale bits may be subnormal numbers, on which arithmetic is slow.
    std::memset(column.data<void>(), 0, size * width_of(column.type));
  }
  return column;
}

bool any_overlap(std::span<const Tile> tiles) {
  constexpr size_t most_compared = 64;
  if (tiles.size() > most_compared) return true;
  for (size_t i = 0; i < tiles.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (overlaps(tiles[i].box, tiles[j].box)) return true;
    }
  }
  return false;
}

template <class T>
void take_plane(const T* from, T* to, std::span<const size_t> rows, std::span<const size_t> cells, bool contiguous) {
  // Working in strips keeps a transpose's reads in the cache.
  constexpr size_t strip = 8;
  const size_t width = cells.size();
  if (contiguous) {
    for (size_t r = 0; r < rows.size(); ++r) std::memcpy(to + r * width, from + rows[r] + cells[0], width * sizeof(T));
    return;
  }
  size_t c = 0;
  const bool transposes = rows.size() >= strip && rows[1] - rows[0] == 1;
  for (; transposes && c + strip <= width; c += strip) {
    const T* starts[strip];
    for (size_t k = 0; k < strip; ++k) starts[k] = from + cells[c + k];
    for (size_t r = 0; r < rows.size(); ++r) {
      const size_t offset = rows[r];
      __builtin_prefetch(from + cells[std::min(c + strip + r % strip, width - 1)] + offset);
#pragma GCC unroll 8
      for (size_t k = 0; k < strip; ++k) to[r * width + c + k] = starts[k][offset];
    }
  }
  for (size_t r = 0; c < width && r < rows.size(); ++r) {
    // The hardware cannot foresee where the next row starts.
    const T *row = from + rows[r], *next = from + rows[std::min(r + 1, rows.size() - 1)];
    size_t rest = c;
    for (; rest + 2 <= width; rest += 2) {
      __builtin_prefetch(next + cells[rest]);
      to[r * width + rest] = row[cells[rest]];
      to[r * width + rest + 1] = row[cells[rest + 1]];
    }
    if (rest < width) to[r * width + rest] = row[cells[rest]];
  }
}

// Offsets reduced to two axes: all the outer ones as rows, and the inner ones as cells.
class Grid {
 public:
  explicit Grid(const AxisOffsets& offsets) {
    size_t outer = offsets.size();
    while (outer > 0 && cells_.size() == 1) cells_ = combine(cells_, offsets[--outer]);
    while (outer > 0) rows_ = combine(offsets[--outer], rows_);
    for (size_t c = 0; contiguous_ && c < cells_.size(); ++c) contiguous_ = cells_[c] == cells_[0] + c;
  }

  size_t size() const { return rows_.size() * cells_.size(); }
  Buffer take(const Buffer& source, size_t width) const {
    if (!source) return {};
    Buffer target = Buffer::allocate(size(), width);
    if (size() == 0) return target;
    with_width(width, [&]<class T>(T) {
      take_plane(source.as<T>(), target.as<T>(), rows_, cells_, contiguous_ && cells_.size() > 1);
    });
    return target;
  }
  Column take(const Column& column) const {
    if (!column) return {};
    return {column.type, size(), take(column.values, width_of(column.type)), take(column.missing, 1), column.text};
  }

 private:
  static Vector<size_t> combine(const Vector<size_t>& outer, const Vector<size_t>& inner) {
    Vector<size_t> sums(outer.size() * inner.size());
    size_t* next = sums.data();
    for (const size_t a : outer) {
      for (const size_t b : inner) *next++ = a + b;
    }
    return sums;
  }

  Vector<size_t> rows_ = {0}, cells_ = {0};
  bool contiguous_ = true;
};

Tile slice_rows(const Tile& tile, Box box, size_t first) {
  Tile slice = Tile::dense(std::move(box));
  slice.absent = tile.absent.from(first);
  slice.columns.reserve(tile.columns.size());
  for (const Column& column : tile.columns) slice.columns.push_back(column.slice(first, slice.size));
  return slice;
}

Tile crop_dense(const Tile& tile, Box part) {
  const Runs runs(part, tile.box, part);
  if (static_cast<double>(runs.length()) == volume(part)) {
    size_t first = 0;
    runs.for_each([&](size_t from, size_t) { first = from; });
    return slice_rows(tile, std::move(part), first);
  }
  Tile cropped = Tile::dense(std::move(part));
  const auto copy = [&](const Buffer& source, size_t width) {
    if (!source) return Buffer();
    Buffer target = Buffer::allocate(cropped.size, width);
    copy_runs(runs, width, source, target, nullptr);
    return target;
  };
  cropped.absent = copy(tile.absent, 1);
  for (const Column& column : tile.columns) {
    cropped.columns.push_back(column ? Column{column.type, cropped.size, copy(column.values, width_of(column.type)),
                                              copy(column.missing, 1), column.text}
                                     : Column());
  }
  return cropped;
}

Tile crop_sparse(const Tile& tile, const Box& part) {
  const Coordinate* outer = tile.coordinates[0].data<Coordinate>();
  const size_t first = std::lower_bound(outer, outer + tile.size, part[0].low) - outer;
  const size_t end = std::upper_bound(outer + first, outer + tile.size, part[0].high) - outer;
  Vector<Row> rows(end - first);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<Row>(first + i);
  for (size_t d = 1; d < part.size(); ++d) {
    if (part[d] == tile.box[d]) continue;
    const Coordinate* at = tile.coordinates[d].data<Coordinate>();
    std::erase_if(rows, [&](Row row) { return !part[d].contains(at[row]); });
  }
  return select_rows(tile, rows);
}

}  // namespace

Tile crop(const Tile& tile, const Box& box) {
  if (tile.size == 0 || contains(box, tile.box)) return tile;
  Box part = intersect(tile.box, box);
  if (is_empty(part)) return {};
  return tile.is_sparse() ? crop_sparse(tile, part) : crop_dense(tile, std::move(part));
}

void for_each_piece(const Tile& tile, size_t rows, TileSink sink) {
  if (tile.size <= rows + rows / 2) return sink(tile);
  if (tile.is_sparse()) {
    for (size_t first = 0; first < tile.size; first += rows) {
      for_each_box_of_run(sparse_slice(tile, first, std::min(rows, tile.size - first)), sink);
    }
    return;
  }
  // Pieces take whole steps along the first axis whose steps are small enough.
  const std::vector<size_t> strides = strides_of(tile.box);
  const size_t axis =
      std::find_if(strides.begin(), strides.end(), [&](size_t stride) { return stride <= rows; }) - strides.begin();
  const auto steps = static_cast<int64_t>(rows / strides[axis]);
  Box piece = tile.box;
  Point outer = low_corner(tile.box);
  outer.resize(axis);
  size_t first = 0;
  do {
    for (size_t d = 0; d < axis; ++d) piece[d] = {outer[d], outer[d]};
    for (Coordinate low = tile.box[axis].low; low <= tile.box[axis].high; low += steps) {
      piece[axis] = {low, std::min(low + steps - 1, tile.box[axis].high)};
      sink(slice_rows(tile, piece, first));
      first += piece[axis].length() * strides[axis];
    }
  } while (next_point(outer, tile.box));
}

Tile assemble_dense(std::span<const Tile> tiles, const Box& box) {
  if (tiles.size() == 1 && !tiles[0].is_sparse() && tiles[0].box == box) return tiles[0];
  Tile canvas = Tile::dense(box);
  const bool overlapping = any_overlap(tiles);
  size_t rows = 0;
  bool any_absent = false;
  for (const Tile& tile : tiles) {
    rows += tile.size;
    any_absent |= static_cast<bool>(tile.absent);
  }
  const bool covered = !overlapping && rows == canvas.size;
  if (!covered || any_absent) canvas.absent = Buffer::filled(canvas.size, 1);
  for (size_t c = 0; !tiles.empty() && c < tiles.front().columns.size(); ++c) {
    canvas.columns.push_back(blank_column(tiles, c, canvas.size, covered));
  }
  for (const Tile& tile : tiles) paint(tile, canvas, overlapping);
  if (!covered && canvas.cell_count() == canvas.size) canvas.absent = {};
  return canvas;
}

Column take_grid(const Column& column, const AxisOffsets& offsets) { return Grid(offsets).take(column); }

Tile take_grid(const Tile& tile, const AxisOffsets& offsets, Box box) {
  const Grid grid(offsets);
  Tile taken = Tile::dense(std::move(box));
  taken.absent = grid.take(tile.absent, 1);
  taken.columns.reserve(tile.columns.size());
  for (const Column& column : tile.columns) taken.columns.push_back(grid.take(column));
  return taken;
}

}  // namespace scidb
