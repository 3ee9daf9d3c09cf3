#include "engine/nodes/dense_windows.h"

#include <algorithm>
#include <optional>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "engine/aggregate/slide.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// Results are handed on in pieces of this many states, which stay in L2.
constexpr size_t piece_states = piece_rows;
// All axes are done on this many at a time, which stay in L1.
constexpr size_t step_states = 512;
// A ring of more states than this would leave the caches.
constexpr size_t largest_ring = 65536;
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

struct LaterAxis {
  AxisSlide slide;
  size_t outer;       // its lines in one step along the first axis
  FoldStates result;  // unless it is the last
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
  std::optional<RingSlide> ring = {};  // fills the band for each step
  Stage band{};                        // slid along the first axis
  std::vector<LaterAxis> later_axes = {};
};

void mark_empty_cells_missing(Tile& tile) {
  for (Column& column : tile.columns) column.missing = either(tile.absent, column.missing, tile.size);
}

// The first axis is done into a band of lines, and the others on a few lines of that band at a time.
class DenseWindows {
 public:
  DenseWindows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list)
      : cells_(std::move(cells)),
        box_(box),
        reach_(reach),
        aggregates_(list.aggregates()),
        slab_(strides_of(cells_.box)[0]),
        piece_lines_(std::max<int64_t>(1, static_cast<int64_t>(piece_states / slab_))),
        step_lines_(std::clamp<int64_t>(static_cast<int64_t>(step_states / slab_), 1, box[0].length())) {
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
    for (Channel& channel : channels_) plan_later_axes(channel);
  }

  void produce(TileSink sink) {
    const Span outer = span(0, box_[0]);
    if (slab_ < long_line) return slide_thin(outer.width(), sink);
    cut_into_strips();
    const bool is_tall =
        outer.width() > 4 * std::max(fewest_piece_lines, piece_lines_) && outer.width() * slab_ > largest_ring;
    is_tall ? slide_in_pieces(outer, sink) : slide_in_rings(outer, sink);
  }

 private:
  Span span(size_t d, Range output) const { return {cells_.box[d], output, reach_[d]}; }
  ptrdiff_t line_at(Coordinate at) const { return at - cells_.box[0].low; }

  void plan_later_axes(Channel& channel) const {
    size_t outer = 1, inner = slab_;
    for (size_t d = 1; d < box_.size(); ++d) {
      const SlideAxis axis = span(d, box_[d]).axis();
      if (axis.width > 1 && !channel.later_axes.empty())
        channel.later_axes.back().result = FoldStates(*channel.fold, step_lines_ * outer * inner);
      inner /= cells_.box[d].length();
      if (axis.width > 1) channel.later_axes.push_back({{*channel.fold, step_lines_ * outer, axis, inner}, outer, {}});
      outer *= axis.outputs;
    }
  }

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

  void slide_in_rings(const Span& outer, TileSink sink) {
    for (Channel& channel : channels_) {
      channel.ring.emplace(*channel.fold, channel.strips, line_at(box_[0].low) - outer.reach.before, outer.width());
      if (!channel.later_axes.empty()) channel.band = Stage(*channel.fold, step_lines_ * slab_);
    }
    finish_band(box_[0], piece_lines_, sink);
  }

  void slide_in_pieces(const Span& outer, TileSink sink) {
    const int64_t block = outer.width() - 1, height = std::max(fewest_piece_lines, piece_lines_);
    std::vector<std::pair<TallSlide, StateLines>> slides;
    for (Channel& channel : channels_) {
      channel.band = Stage(*channel.fold, height * slab_);
      Planes first = channel.band.planes;
      for (const ValueLines& lines : channel.strips) {
        slides.emplace_back(TallSlide(*channel.fold, lines, (block + height - 1) / height),
                            StateLines{std::exchange(first, first + lines.length()), slab_});
      }
    }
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

  // Slides a few lines along the later axes. They lie at `offset` in the band, unless a ring makes them now.
  void slide_step(Channel& channel, size_t offset, size_t lines, Planes out, const double* divisors) const {
    Planes states = channel.ring && channel.later_axes.empty() ? out : channel.band.planes;
    std::span<const char> lifted;
    if (channel.ring) {
      const bool has_help = lines == 1 && !channel.later_axes.empty() && channel.later_axes.back().slide.reads_ahead();
      for (size_t line = 0; line < lines; ++line) {
        lifted = channel.ring->advance(states + line * slab_);
        for (size_t at = 0; !has_help && at < lifted.size(); at += 2 * cache_line)
          read_ahead_in_turns(lifted.data(), at, 1);
      }
    } else {
      states = states + offset;
      if (channel.later_axes.empty()) copy_states(*channel.fold, out, states, lines * slab_);
    }
    for (const auto& [slide, outer, result] : channel.later_axes) {
      const Planes to = result ? result.planes() : out;
      slide.run(std::exchange(states, to), to, lines * outer, lifted.data(), result ? nullptr : divisors);
    }
  }

  FoldStates slide_piece(Channel& channel, size_t offset, const Box& part, bool finishes = false) {
    const auto size = static_cast<size_t>(volume(part));
    const size_t line_size = size / part[0].length();
    const bool divides = !channel.later_axes.empty() && channel.later_axes.back().slide.can_divide();
    FoldStates states(*channel.fold, size);
    for (int64_t line = 0; line < part[0].length(); line += step_lines_) {
      checkpoint();
      const Range lines{part[0].low + line, std::min(part[0].low + line + step_lines_ - 1, part[0].high)};
      const Planes out = states.planes() + line * line_size;
      const double* counts = finishes ? full_counts(*channel.fold, lines) : nullptr;
      slide_step(channel, offset + line * slab_, lines.length(), out, divides ? counts : nullptr);
      // At once, so that the divider works while memory delivers.
      if (finishes && !divides) channel.fold->finish_in_place(out.data, counts, lines.length() * line_size);
    }
    return states;
  }

  // Without gaps, a window's count is the product of its lengths. Pieces differ only near the ends of the first axis.
  double* full_counts(const Fold& fold, Range lines) {
    if (&fold != &counting_ && !fold.needs_counts) return nullptr;
    const Range reached = widened(lines, reach_[0]);
    const bool is_inner = intersect(reached, cells_.box[0]) == reached;
    if (is_inner && lines.length() <= inner_lines_counted_) return counts_.data();
    inner_lines_counted_ = is_inner ? lines.length() : 0;
    if (line_counts_.empty()) {
      line_counts_.assign(1, 1);
      for (size_t d = box_.size(); d-- > 1;) {
        Vector<double> products(line_counts_.size() * box_[d].length());
        multiply_counts(d, box_[d], products.data());
        line_counts_ = std::move(products);
      }
    }
    counts_.resize(line_counts_.size() * lines.length());
    multiply_counts(0, lines, counts_.data());
    return counts_.data();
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
    Channel* channel = channels_.data();
    for (size_t a = 0; a < aggregates_.size(); ++a) {
      const Fold* fold = aggregates_[a].fold;
      if (fold && fold->finish_in_place && !is_counted_[a]) {
        const Column doubles{TypeId::Double, result.size, slide_piece(*channel++, offset, part, true).buffer()};
        result.columns.push_back(cast_column(doubles, aggregates_[a].type.id));
        continue;
      }
      const FoldStates counted = is_counted_[a] ? slide_piece(*channel++, offset, part) : FoldStates();
      double* counts = counted ? counted.planes().data : full_counts(fold ? *fold : counting_, part[0]);
      result.columns.push_back(
          fold ? finish_fold(aggregates_[a], slide_piece(*channel++, offset, part).planes(), counts, result.size)
               : counting_.finish({counts, 0}, nullptr, result.size));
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
  int64_t piece_lines_, step_lines_;
  std::vector<bool> is_counted_;  // for each aggregate
  std::vector<Channel> channels_;
  int64_t inner_lines_counted_ = 0;
  Vector<double> line_counts_, counts_;
};

}  // namespace

void slide_windows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list,
                   TileSink sink) {
  DenseWindows(std::move(cells), box, reach, list).produce(sink);
}

}  // namespace scidb
