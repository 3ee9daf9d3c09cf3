#include "engine/nodes/padded_windows.h"

#include <algorithm>
#include <numeric>

#include "engine/aggregate/accumulators.h"
#include "engine/nodes/median_windows.h"

namespace scidb {
namespace {

// Each position of the padded box costs about as much as a cell.
constexpr double most_positions_per_cell = 16;
// On the high side, for one state.
constexpr double bytes_per_position = 128;

Column slid_states(const Aggregate& aggregate, std::span<const Column> arguments, const Buffer& gaps,
                   const WindowLayout& layout) {
  const std::unique_ptr<Accumulator> states = aggregate.make_accumulator();
  const auto is_long = [](Range window) { return window.length() > 1; };
  if (std::ranges::count_if(layout.window, is_long) == 1) {
    const size_t axis = std::ranges::find_if(layout.window, is_long) - layout.window.begin();
    if (Column results = states->slide_rows(arguments, layout.window[axis].length(), layout.strides[axis]))
      return results;
  }
  Vector<Row> groups(arguments[0].size);
  std::iota(groups.begin(), groups.end(), 0);
  for (size_t row = 0; gaps && row < groups.size(); ++row) groups[row] = gaps.as<uint8_t>()[row] ? no_row : groups[row];
  states->resize(groups.size());
  states->add(arguments, groups);
  // The last axis goes first, so that rows are merged in their order.
  for (size_t d = layout.window.size(); d-- > 0;) states->slide(layout.window[d].length(), layout.strides[d]);
  return states->finish();
}

Column padded_column(const Aggregate& aggregate, std::vector<Column> arguments, const Tile& input,
                     const WindowLayout& layout) {
  Buffer gaps = input.absent;
  for (const Column& argument : arguments) gaps = either(gaps, argument.missing, input.size);
  arguments[0].missing = gaps;
  const Column all =
      is_median(aggregate) ? median_windows(arguments[0], layout) : slid_states(aggregate, arguments, gaps, layout);
  Box starts = input.box;
  for (size_t d = 0; d < starts.size(); ++d) starts[d].high -= layout.window[d].high;
  Column results = crop(Tile::dense(input.box, {all}), starts).columns[0];
  if (!results.has_missing()) results.missing = {};
  return results;
}

}  // namespace

PaddedWindows::PaddedWindows(const AggregateList& list) : list_(list) {
  std::vector<Aggregate> folds;
  for (const Aggregate& aggregate : list.aggregates()) {
    if (!aggregate.make_accumulator) {
      folds.push_back(aggregate);
    } else {
      takes_all_ &= is_median(aggregate) || aggregate.make_accumulator()->slides();
    }
  }
  takes_all_ &= folds.size() < list.aggregates().size();
  if (takes_all_) folds_ = AggregateList(std::move(folds));
}

std::optional<Tile> PaddedWindows::compute(const Mosaic& cells, const Box& box, std::span<const Reach> reach) const {
  if (!takes_all_) return std::nullopt;
  Box padded = box;
  WindowLayout layout;
  for (size_t d = 0; d < box.size(); ++d) {
    const Reach useful{std::min(reach[d].before, box[d].high - cells.box[d].low),
                       std::min(reach[d].after, cells.box[d].high - box[d].low)};
    padded[d] = widened(box[d], useful);
    // At the ends of all coordinates there is no room for padding.
    if (box[d].low - padded[d].low != useful.before || padded[d].high - box[d].high != useful.after)
      return std::nullopt;
    layout.window.push_back({0, useful.before + useful.after});
    layout.starts.push_back({0, box[d].length() - 1});
  }
  const double room = static_cast<double>(memory_limit()) / 8 / bytes_per_position;
  if (volume(padded) > std::min({most_positions_per_cell * static_cast<double>(cells.count), room, double{no_row}}))
    return std::nullopt;
  layout.strides = strides_of(padded);

  const Tile input = cells.part(padded);
  Tile result = crop({input.box, input.size, input.absent, {}, {}}, box);
  if (result.cell_count() == 0) return Tile();
  std::vector<Tile> parts;
  if (!folds_.aggregates().empty())
    slide_windows(cells, box, reach, folds_, [&](const Tile& part) { parts.push_back(part); });
  const Tile folded = parts.empty() ? Tile() : assemble_dense(parts, box);
  auto next_folded = folded.columns.begin();
  for (size_t a = 0; a < list_.aggregates().size(); ++a) {
    const Aggregate& aggregate = list_.aggregates()[a];
    result.columns.push_back(aggregate.make_accumulator
                                 ? padded_column(aggregate, list_.arguments(a, input), input, layout)
                                 : *next_folded++);
  }
  return result;
}

}  // namespace scidb
