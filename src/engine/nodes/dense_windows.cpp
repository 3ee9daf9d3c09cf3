#include "engine/nodes/dense_windows.h"

#include <algorithm>
#include <optional>

#include "array/simd.h"
#include "engine/aggregate/slide.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// The other axes are done on this many states at a time, which stay in the cache.
constexpr size_t piece_states = piece_rows;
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
  std::vector<ValueLines> strips = {};
  Stage band{};  // slid along the first axis
};

void mark_empty_cells_missing(Tile& tile) {
  for (Column& column : tile.columns) column.missing = either(tile.absent, column.missing, tile.size);
}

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
    if (slab_ < long_line) return slide_thin(outer.width(), sink);
    cut_into_strips();
    const bool is_tall =
        outer.width() > 4 * std::max(fewest_piece_lines, piece_lines_) && outer.width() * slab_ > largest_band;
    is_tall ? slide_in_pieces(outer, sink) : slide_in_bands(outer.width(), sink);
  }

 private:
  Span span(size_t d, Range output) const { return {cells_.box[d], output, reach_[d]}; }
  ptrdiff_t line_at(Coordinate at) const { return at - cells_.box[0].low; }

  void slide_thin(int64_t width, TileSink sink) {
    Tile all = cells_.part(cells_.box);
    cells_.tiles.clear();
    mark_empty_cells_missing(all);
    const int64_t band = std::max(piece_lines_, 4 * width);
    for (Coordinate low = box_[0].low; low <= box_[0].high; low += band) {
      const Span outer = span(0, {low, std::min(low + band - 1, box_[0].high)});
      for (Channel& channel : channels_) {
        const Values first = *channel.values_in(all) + line_at(outer.input.low) * slab_;
        channel.band = slide_values(*channel.fold, first, outer.axis(), slab_);
      }
      finish_band(outer.output, band, sink);
    }
  }

  void cut_into_strips() {
    strips_ = cells_.strips();
    cells_.tiles.clear();
    for (std::vector<Tile>& blocks : strips_) {
      std::for_each(blocks.begin(), blocks.end(), mark_empty_cells_missing);
      for (Channel& channel : channels_) {
        ValueLines& lines = channel.strips.emplace_back(strides_of(blocks[0].box)[0]);
        for (const Tile& block : blocks) lines.add_block(channel.values_in(block), block.box[0].length());
      }
    }
  }

  // Calls `visit` for each channel's strips in turn, with the strip's part of that channel's band.
  template <class Visit>
  void for_each_strip(const Visit& visit) const {
    for (const Channel& channel : channels_) {
      Planes first = channel.band.planes;
      for (const ValueLines& lines : channel.strips) {
        visit(*channel.fold, lines, StateLines{std::exchange(first, first + lines.length()), slab_});
      }
    }
  }

  void make_bands(int64_t lines) {
    for (Channel& channel : channels_) channel.band = Stage(*channel.fold, lines * slab_);
  }

  void slide_in_bands(int64_t width, TileSink sink) {
    const int64_t band = std::min(std::max<int64_t>(1, piece_lines_ / width) * width, box_[0].length());
    make_bands(band);
    for (Coordinate low = box_[0].low; low <= box_[0].high; low += band) {
      const Span outer = span(0, {low, std::min(low + band - 1, box_[0].high)});
      for_each_strip([&](const Fold& fold, const ValueLines& lines, StateLines out) {
        slide_down(fold, lines, line_at(outer.input.low), outer.axis(), out);
      });
      finish_band(outer.output, piece_lines_, sink);
    }
  }

  void slide_in_pieces(const Span& outer, TileSink sink) {
    const int64_t block = outer.width() - 1, height = std::max(fewest_piece_lines, piece_lines_);
    make_bands(height);
    std::vector<std::pair<TallSlide, StateLines>> slides;
    for_each_strip([&](const Fold& fold, const ValueLines& lines, StateLines out) {
      slides.emplace_back(TallSlide(fold, lines, (block + height - 1) / height), out);
    });
    // The block before the first output only fills the slides.
    for (Coordinate start = box_[0].low - block; start <= box_[0].high; start += block) {
      for (Coordinate low = start; low < start + block && low <= box_[0].high; low += height) {
        checkpoint();
        const Range piece{low, std::min(low + height, start + block) - 1};
        const bool has_outputs = start >= box_[0].low;
        const ptrdiff_t leaving = line_at(low) - outer.reach.before, entering = line_at(low) + outer.reach.after;
        for (auto& [slide, out] : slides)
          slide.advance(leaving, entering, piece.length(), has_outputs ? &out : nullptr);
        if (has_outputs) finish_band(intersect(piece, box_[0]), piece_lines_, sink);
      }
    }
  }

  // In even pieces of about `step` lines.
  void finish_band(Range lines, int64_t step, TileSink sink) {
    const int64_t pieces = std::max<int64_t>(1, (lines.length() + step / 2) / step);
    Box part = box_;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      part[0] = {lines.low + lines.length() * piece / pieces, lines.low + lines.length() * (piece + 1) / pieces - 1};
      sink(finish(part, (part[0].low - lines.low) * slab_));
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
    const Range reached = widened(part[0], reach_[0]);
    const bool is_inner = intersect(reached, cells_.box[0]) == reached;
    if (is_inner && part[0].length() <= inner_lines_counted_) return counts_.planes();
    inner_lines_counted_ = is_inner ? part[0].length() : 0;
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

  Mosaic cells_;                           // with a column for each aggregate's argument
  Mosaic positions_;                       // without columns, and without tiles if no cell is empty
  std::vector<std::vector<Tile>> strips_;  // what the channels' lines point into
  const Box& box_;
  std::span<const Reach> reach_;
  const std::vector<Aggregate>& aggregates_;
  const Fold& counting_ = fold_of(FoldKind::Count);
  size_t slab_;  // the rows in one step along the first axis
  int64_t piece_lines_;
  std::vector<bool> is_counted_;  // for each aggregate
  std::vector<Channel> channels_;
  int64_t inner_lines_counted_ = 0;
  Vector<double> line_counts_;
  FoldStates counts_;
};

}  // namespace

void slide_windows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list,
                   TileSink sink) {
  DenseWindows(std::move(cells), box, reach, list).produce(sink);
}

}  // namespace scidb
