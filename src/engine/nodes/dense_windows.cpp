#include "engine/nodes/dense_windows.h"

#include <algorithm>
#include <array>
#include <optional>

#include "array/simd.h"
#include "engine/aggregate/slide.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// The other axes are done on this many states at a time, which stay in the cache.
constexpr size_t piece_states = piece_rows / 2;
// A band of whole windows with more states than this would not.
constexpr size_t largest_band = 65536;
constexpr int64_t fewest_piece_lines = 8;

SCIDB_SIMD void scale(const double* values, double factor, double* __restrict products, size_t size) {
  for (size_t i = 0; i < size; ++i) products[i] = values[i] * factor;
}

// One axis of a dense input, for a range of outputs inside it. The window is cut to what it can reach.
struct Span {
  Span(Range input, Range output, Reach reach) : input(intersect(input, widened(output, reach))), output(output) {
    this->reach = {std::min(reach.before, output.high - input.low), std::min(reach.after, input.high - output.low)};
  }
  int64_t width() const { return reach.before + reach.after + 1; }
  SlideAxis axis() const {
    return {static_cast<size_t>(input.length()), static_cast<size_t>(output.length()), static_cast<size_t>(width()),
            input.low - (output.low - reach.before)};
  }

  Range input, output;
  Reach reach{};
};

// One fold over one aggregate's argument: the aggregate's own, or the count of its values.
struct Channel {
  std::optional<Values> values_in(const Tile& lines) const {
    if (lines.columns.empty()) return std::nullopt;
    return Values(lines.columns[argument], lines.columns[argument].missing);
  }

  const Fold* fold;
  size_t argument;
  Stage band{};  // slid along the first axis
};

// The first axis is done a band of lines at a time, and the others on pieces of that band.
class DenseWindows {
 public:
  DenseWindows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list)
      : cells_(std::move(cells)),
        box_(box),
        reach_(reach),
        aggregates_(list.aggregates()),
        slab_(strides_of(cells_.box)[0]),
        piece_lines_(std::max<int64_t>(1, static_cast<int64_t>(piece_states / slab_))) {
    const bool has_empty_cells = static_cast<double>(cells_.count) < volume(cells_.box);
    for (Tile& tile : cells_.tiles) {
      std::vector<Column> arguments(aggregates_.size());
      for (size_t a = 0; a < aggregates_.size(); ++a) {
        if (!aggregates_[a].arguments.empty()) arguments[a] = list.arguments(a, tile).front();
      }
      if (has_empty_cells) positions_.add({tile.box, tile.size, tile.absent, tile.coordinates, {}});
      tile.columns = std::move(arguments);
    }
    for (size_t a = 0; a < aggregates_.size(); ++a) {
      const auto has_missing = [=](const Tile& tile) { return static_cast<bool>(tile.columns[a].missing); };
      is_counted_.push_back(has_empty_cells || std::any_of(cells_.tiles.begin(), cells_.tiles.end(), has_missing));
      if (is_counted_.back()) channels_.push_back({&counting_, a});
      if (aggregates_[a].fold) channels_.push_back({aggregates_[a].fold, a});
    }
  }

  void produce(TileSink sink) {
    const Span outer = span(0, box_[0]);
    const bool is_tall = outer.width() > 4 * std::max(fewest_piece_lines, piece_lines_) && slab_ >= long_line &&
                         outer.width() * slab_ > largest_band;
    is_tall ? slide_in_pieces(outer, sink) : slide_in_bands(outer.width(), sink);
  }

 private:
  Span span(size_t d, Range output) const { return {cells_.box[d], output, reach_[d]}; }

  void slide_in_bands(int64_t width, TileSink sink) {
    const Tile all = lines(cells_.box[0], 0);
    cells_.tiles.clear();
    const bool is_thin = slab_ < long_line;
    const int64_t band =
        is_thin ? std::max(piece_lines_, 4 * width) : std::max<int64_t>(1, piece_lines_ / width) * width;
    for (Coordinate low = box_[0].low; low <= box_[0].high; low += band) {
      const Span outer = span(0, {low, std::min(low + band - 1, box_[0].high)});
      const size_t first = (outer.input.low - all.box[0].low) * slab_;
      for (Channel& channel : channels_) {
        channel.band = slide_values(*channel.fold, *channel.values_in(all) + first, outer.axis(), slab_);
      }
      finish_band(outer.output, is_thin ? band : piece_lines_, sink);
    }
  }

  void slide_in_pieces(const Span& outer, TileSink sink) {
    const int64_t block = outer.width() - 1, height = std::max(fewest_piece_lines, piece_lines_);
    std::vector<TallSlide> slides;
    for (const Channel& channel : channels_) slides.emplace_back(*channel.fold, (block + height - 1) / height, slab_);
    // The block before the first output only fills the slides.
    for (Coordinate start = box_[0].low - block; start <= box_[0].high; start += block) {
      for (Coordinate low = start; low < start + block && low <= box_[0].high; low += height) {
        const Range piece{low, std::min(low + height, start + block) - 1};
        const bool has_outputs = start >= box_[0].low;
        const Tile leaving = has_outputs ? lines(piece, -outer.reach.before) : Tile();
        const Tile entering = lines(piece, outer.reach.after);
        for (size_t c = 0; c < channels_.size(); ++c) {
          Channel& channel = channels_[c];
          const std::optional<Values> values = channel.values_in(entering);
          if (has_outputs) channel.band = slides[c].windows(channel.values_in(leaving), values, piece.length());
          slides[c].enter(values, piece.length());
        }
        if (has_outputs) finish_band(intersect(piece, box_[0]), piece_lines_, sink);
      }
    }
  }

  // An empty cell counts as a missing value.
  Tile lines(Range range, int64_t shift) const {
    checkpoint();
    Box box = cells_.box;
    box[0] = {range.low + shift, range.high + shift};
    Tile tile = cells_.part(box);
    for (Column& column : tile.columns) column.missing = either(tile.absent, column.missing, tile.size);
    return tile;
  }

  void finish_band(Range lines, int64_t step, TileSink sink) {
    Box part = box_;
    for (Coordinate first = lines.low; first <= lines.high; first += step) {
      part[0] = {first, std::min(first + step - 1, lines.high)};
      sink(finish(part, (first - lines.low) * slab_));
    }
  }

  Stage slide_rest(const Channel& channel, size_t offset, const Box& part) const {
    Stage stage{channel.band.planes + offset};
    size_t outer = part[0].length();
    size_t inner = slab_;
    for (size_t d = 1; d < part.size(); ++d) {
      inner /= cells_.box[d].length();
      stage = slide(*channel.fold, std::move(stage), outer, span(d, part[d]).axis(), inner);
      outer *= part[d].length();
    }
    return stage;
  }

  // Without gaps, a window's count is the product of its lengths. Pieces differ only near the ends of the first axis.
  Planes full_counts(const Box& part) {
    const std::array shape = {part[0].length(), std::min(part[0].low - cells_.box[0].low, reach_[0].before),
                              std::min(cells_.box[0].high - part[0].high, reach_[0].after)};
    if (shape == std::exchange(counted_shape_, shape)) return counts_.planes();
    if (line_counts_.empty()) {
      line_counts_.assign(1, 1);
      for (size_t d = part.size(); d-- > 1;) {
        Vector<double> products(line_counts_.size() * part[d].length());
        multiply_counts(d, part[d], products.data());
        line_counts_ = std::move(products);
      }
    }
    counts_ = FoldStates(counting_, line_counts_.size() * part[0].length());
    multiply_counts(0, part[0], counts_.planes().data);
    return counts_.planes();
  }

  void multiply_counts(size_t d, Range range, double* products) const {
    const Range all = cells_.box[d];
    for (Coordinate at = range.low; at <= range.high; ++at) {
      const auto length =
          static_cast<double>(std::min(at - all.low, reach_[d].before) + 1 + std::min(all.high - at, reach_[d].after));
      if (line_counts_.size() == 1) {
        *products = line_counts_[0] * length;
      } else {
        scale(line_counts_.data(), length, products, line_counts_.size());
      }
      products += line_counts_.size();
    }
  }

  Tile finish(const Box& part, size_t offset) {
    Tile result = positions_.tiles.empty() ? Tile::dense(part) : positions_.part(part);
    const Channel* channel = channels_.data();
    for (size_t a = 0; a < aggregates_.size(); ++a) {
      const Fold* fold = aggregates_[a].fold;
      Stage counts;
      if (is_counted_[a]) {
        counts = slide_rest(*channel++, offset, part);
      } else if (!fold || fold->needs_counts) {
        counts.planes = full_counts(part);
      }
      result.columns.push_back(fold ? finish_fold(aggregates_[a], slide_rest(*channel++, offset, part).planes,
                                                  counts.planes.data, result.size)
                                    : counting_.finish(counts.planes, nullptr, result.size));
    }
    return result;
  }

  Mosaic cells_;      // with a column for each aggregate's argument
  Mosaic positions_;  // without columns, and without tiles if no cell is empty
  const Box& box_;
  std::span<const Reach> reach_;
  const std::vector<Aggregate>& aggregates_;
  const Fold& counting_ = fold_of(FoldKind::Count);
  size_t slab_;  // the rows in one step along the first axis
  int64_t piece_lines_;
  std::vector<bool> is_counted_;  // for each aggregate
  std::vector<Channel> channels_;
  std::array<int64_t, 3> counted_shape_{};
  Vector<double> line_counts_;
  FoldStates counts_;
};

}  // namespace

void Mosaic::add(const Tile& tile) {
  tiles.push_back(tile);
  extend(box, tile.box);
  count += tile.cell_count();
}

Tile Mosaic::part(const Box& wanted) const {
  std::vector<Tile> inside;
  for (const Tile& tile : tiles) {
    if (!overlaps(tile.box, wanted)) continue;
    if (Tile cropped = crop(tile, wanted); cropped.size > 0) inside.push_back(std::move(cropped));
  }
  return assemble_dense(inside, wanted);
}

void slide_windows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list,
                   TileSink sink) {
  DenseWindows(std::move(cells), box, reach, list).produce(sink);
}

}  // namespace scidb
