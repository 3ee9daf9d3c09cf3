// The operations of tile_ops.h that work on cells by their coordinates.
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "array/simd.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

class Points {
 public:
  explicit Points(std::span<const Column> coordinates) {
    for (const Column& column : coordinates) axes_.push_back(column.data<Coordinate>());
  }

  // Row-major order.
  int compare(size_t row, const Points& other, size_t other_row) const {
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (axes_[d][row] != other.axes_[d][other_row]) return axes_[d][row] < other.axes_[d][other_row] ? -1 : 1;
    }
    return 0;
  }

 private:
  std::vector<const Coordinate*> axes_;
};

// Takes the rows of points one dimension further.
SCIDB_WIDE_SIMD void step_into(Range range, const Coordinate* at, std::span<Row> rows) {
  const auto length = static_cast<uint64_t>(range.length());
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto offset = static_cast<uint64_t>(at[i] - range.low);
    const Row inside = rows[i] * static_cast<Row>(length) + static_cast<Row>(offset);
    rows[i] = (rows[i] == no_row) | (offset >= length) ? no_row : inside;
  }
}

Vector<Row> locate_in_dense(const Tile& tile, std::span<const Column> coordinates) {
  Vector<Row> rows(coordinates.front().size, 0);
  for (size_t d = 0; d < coordinates.size(); ++d) step_into(tile.box[d], coordinates[d].data<Coordinate>(), rows);
  if (tile.absent) {
    for (Row& row : rows) row = row == no_row || tile.absent_bytes()[row] ? no_row : row;
  }
  return rows;
}

Vector<Row> locate_in_sparse(const Tile& tile, std::span<const Column> coordinates) {
  const Points cells(tile.coordinates);
  const Points points(coordinates);
  Vector<Row> rows(coordinates.front().size);
  size_t low = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    // Points mostly rise, so gallop on from the last one found.
    size_t high = tile.size;
    if (i > 0 && points.compare(i, points, i - 1) >= 0) {
      high = low;
      for (size_t step = 1; high < tile.size && cells.compare(high, points, i) < 0; step *= 2) {
        low = high + 1;
        high = std::min(high + step, tile.size);
      }
    } else {
      low = 0;
    }
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (cells.compare(middle, points, i) < 0) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    rows[i] = low < tile.size && cells.compare(low, points, i) == 0 ? static_cast<Row>(low) : no_row;
  }
  return rows;
}

// One stable pass of a radix sort for each digit in which the coordinates differ.
void sort_by_axis(const Coordinate* at, Vector<Row>& order, Vector<Row>& scratch) {
  constexpr int digit_bits = 11;
  const auto [least, greatest] = std::minmax_element(at, at + order.size());
  const Coordinate low = *least;
  const auto bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(*greatest - low)));
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [&](size_t row) {
      return static_cast<uint64_t>(at[row] - low) >> shift & ((1 << digit_bits) - 1);
    };
    std::array<Row, 1 << digit_bits> starts{};
    for (size_t row = 0; row < order.size(); ++row) ++starts[digit(row)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Row{0});
    for (const Row row : order) scratch[starts[digit(row)]++] = row;
    order.swap(scratch);
  }
}

// The rows from `first` to `end` agree on the dimensions before `depth`. An open side may go on in other rows.
void split_run(const Tile& cells, size_t first, size_t end, size_t depth, bool open_before, bool open_after,
               TileSink sink) {
  if (first == end) return;
  if (depth + 1 == cells.box.size() || (!open_before && !open_after))
    return sink(sparse_slice(cells, first, end - first));
  const Coordinate* at = cells.coordinates[depth].data<Coordinate>();
  if (at[first] == at[end - 1]) return split_run(cells, first, end, depth + 1, open_before, open_after, sink);
  const size_t middle = open_before ? std::upper_bound(at + first, at + end, at[first]) - at : first;
  const size_t tail = open_after ? std::lower_bound(at + middle, at + end, at[end - 1]) - at : end;
  split_run(cells, first, middle, depth + 1, true, false, sink);
  split_run(cells, middle, tail, depth, false, false, sink);
  split_run(cells, tail, end, depth + 1, false, true, sink);
}

std::vector<Column> concatenate_all(std::span<const Tile> tiles, std::vector<Column> Tile::*columns) {
  std::vector<Column> whole;
  for (size_t c = 0; c < (tiles.front().*columns).size(); ++c) {
    std::vector<Column> parts;
    parts.reserve(tiles.size());
    for (const Tile& tile : tiles) parts.push_back(c < (tile.*columns).size() ? (tile.*columns)[c] : Column());
    whole.push_back(concatenate(parts));
  }
  return whole;
}

// A bit for each of 64 bytes that is zero.
uint64_t zero_bits(const uint8_t* bytes) {
  uint64_t bits = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t part = 0; part < 64; part += 16) {
    const __m128i sixteen = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + part));
    bits |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(sixteen, _mm_setzero_si128()))) << part;
  }
#else
  for (size_t byte = 0; byte < 64; ++byte) bits |= uint64_t{bytes[byte] == 0} << byte;
#endif
  return bits;
}

}  // namespace

bool suits_dense(const Box& box, double cells) { return volume(box) <= 8 * cells + 64; }

Row* list_zeros(const uint8_t* bytes, size_t size, Row first, Row* out) {
  constexpr Row stride = 64;
  Row done = 0;
  while (done + stride <= size) {
    // Strides without a zero are dropped first, without a branch that could not be foreseen.
    std::array<uint64_t, 64> words;
    std::array<Row, words.size()> starts;
    size_t kept = 0;
    for (; kept < words.size() && done + stride <= size; done += stride) {
      const uint64_t bits = words[kept] = zero_bits(bytes + done);
      starts[kept] = first + done;
      kept += bits != 0;
    }
    for (size_t word = 0; word < kept; ++word) {
      uint64_t bits = words[word];
      do {
        *out++ = starts[word] + std::countr_zero(bits);
      } while ((bits &= bits - 1) != 0);
    }
  }
  for (; done < size; ++done) {
    if (bytes[done] == 0) *out++ = first + done;
  }
  return out;
}

Vector<Row> present_rows(const Tile& tile) {
  Vector<Row> rows(tile.cell_count());
  if (tile.absent) {
    list_zeros(tile.absent_bytes(), tile.size, 0, rows.data());
  } else {
    std::iota(rows.begin(), rows.end(), 0);
  }
  return rows;
}

Tile sparse_slice(const Tile& tile, size_t first, size_t count) {
  if (count == tile.size) return tile;
  const auto slices = [&](const std::vector<Column>& columns) {
    std::vector<Column> sliced;
    sliced.reserve(columns.size());
    for (const Column& column : columns) sliced.push_back(column.slice(first, count));
    return sliced;
  };
  return Tile::sparse(slices(tile.coordinates), slices(tile.columns));
}

Tile select_rows(const Tile& tile, std::span<const Row> rows) {
  if (rows.empty()) return {};
  if (tile.is_sparse()) {
    if (rows.back() - rows.front() + 1 == rows.size()) return sparse_slice(tile, rows.front(), rows.size());
    return Tile::sparse(take(tile.coordinates, rows), take(tile.columns, rows));
  }
  std::vector<Column> coordinates(tile.box.size());
  Vector<Row> rest(rows.begin(), rows.end());
  for (size_t d = tile.box.size(); d-- > 0;) {
    coordinates[d] = Column::allocate(TypeId::Int64, rows.size());
    Coordinate* at = coordinates[d].data<Coordinate>();
    const Coordinate low = tile.box[d].low;
    const auto length = static_cast<Row>(tile.box[d].length());
    // The rows rise, so a division is needed only where a line ends.
    Row line = 0;
    for (size_t i = 0; i < rest.size(); ++i) {
      if (rest[i] - line * length >= length) line = rest[i] / length;
      at[i] = low + (rest[i] - line * length);
      rest[i] = line;
    }
  }
  return Tile::sparse(std::move(coordinates), rows.size() == tile.size ? tile.columns : take(tile.columns, rows));
}

Tile to_sparse(const Tile& tile) { return tile.is_sparse() ? tile : select_rows(tile, present_rows(tile)); }

Tile assemble(std::span<const Tile> tiles) {
  std::vector<Tile> parts;
  Box box;
  size_t rows = 0;
  for (const Tile& tile : tiles) {
    if (tile.size == 0) continue;
    parts.push_back(tile);
    extend(box, tile.box);
    rows += tile.size;
  }
  if (parts.size() <= 1) return parts.empty() ? Tile() : parts.front();
  if (suits_dense(box, static_cast<double>(rows))) return assemble_dense(parts, box);
  for (Tile& part : parts) part = to_sparse(part);
  std::erase_if(parts, [](const Tile& part) { return part.size == 0; });
  if (parts.empty()) return {};
  return tile_of_cells(concatenate_all(parts, &Tile::coordinates), concatenate_all(parts, &Tile::columns));
}

Tile subtract(const Tile& tile, const Tile& removed) {
  if (tile.size == 0 || removed.size == 0 || !overlaps(tile.box, removed.box)) return tile;
  if (tile.is_sparse()) {
    const Vector<Row> found = locate(removed, tile.coordinates);
    Vector<Row> kept;
    for (size_t row = 0; row < found.size(); ++row) {
      if (found[row] == no_row) kept.push_back(static_cast<Row>(row));
    }
    return select_rows(tile, kept);
  }
  Tile positions = removed;
  positions.columns.clear();
  positions = crop(positions, tile.box);
  if (positions.size == 0) return tile;
  const Tile hits = assemble_dense({&positions, 1}, tile.box);
  Tile rest = tile;
  rest.absent = Buffer::allocate(tile.size);
  for (size_t row = 0; row < tile.size; ++row) rest.absent_bytes()[row] = tile.is_absent(row) || !hits.is_absent(row);
  return rest;
}

Vector<Row> locate(const Tile& tile, std::span<const Column> coordinates) {
  if (tile.size == 0) return Vector<Row>(coordinates.front().size, no_row);
  return tile.is_sparse() ? locate_in_sparse(tile, coordinates) : locate_in_dense(tile, coordinates);
}

Vector<Row> row_major_order(std::span<const Column> coordinates) {
  constexpr size_t radix_worthwhile = 256;
  Vector<Row> order(coordinates.front().size);
  std::iota(order.begin(), order.end(), 0);
  const Points points(coordinates);
  const auto comes_before = [&](Row a, Row b) { return points.compare(a, points, b) < 0; };
  if (std::is_sorted(order.begin(), order.end(), comes_before)) return order;
  if (order.size() < radix_worthwhile) {
    std::stable_sort(order.begin(), order.end(), comes_before);
    return order;
  }
  Vector<Row> scratch(order.size());
  for (size_t d = coordinates.size(); d-- > 0;) sort_by_axis(coordinates[d].data<Coordinate>(), order, scratch);
  return order;
}

Tile tile_of_cells(std::span<const Column> coordinates, std::span<const Column> columns) {
  Vector<Row> order = row_major_order(coordinates);
  if (order.empty()) return {};
  const Points points(coordinates);
  size_t kept = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    if (i + 1 == order.size() || points.compare(order[i], points, order[i + 1]) != 0) order[kept++] = order[i];
  }
  if (kept == order.size() && std::is_sorted(order.begin(), order.end())) {
    return Tile::sparse({coordinates.begin(), coordinates.end()}, {columns.begin(), columns.end()});
  }
  order.resize(kept);
  return Tile::sparse(take(coordinates, order), take(columns, order));
}

void for_each_box_of_run(const Tile& sorted_cells, TileSink sink) {
  split_run(sorted_cells, 0, sorted_cells.size, 0, true, true, sink);
}

}  // namespace scidb
