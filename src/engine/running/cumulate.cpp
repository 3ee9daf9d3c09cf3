#include <algorithm>

#include "engine/aggregate/fold.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/cell_collector.h"
#include "engine/running/lines.h"
#include "engine/running/running.h"

namespace scidb {
namespace {

// Rows seen as [outer][length][inner], with lines that run along the middle.
struct Shape {
  static Shape of(const Box& box, size_t dimension) {
    const size_t inner = strides_of(box)[dimension], length = box[dimension].length();
    return {static_cast<size_t>(volume(box)) / inner / length, length, inner};
  }
  size_t lines() const { return outer * inner; }
  size_t size() const { return outer * length * inner; }

  size_t outer, length, inner;
};

// The states of one fold at the end of some lines, in a column so that they can be stored.
struct Totals {
  static Totals cleared(const Fold& fold, size_t lines) {
    Totals totals{Column::allocate(TypeId::Double, fold.planes * lines), lines};
    fold.clear(totals.planes(), lines);
    return totals;
  }
  Planes planes() const { return {states.data<double>(), lines}; }

  Column states;
  size_t lines;
};

// Each aggregate runs two folds: a count of its values, and its own if it is more than a count.
class Folds {
 public:
  explicit Folds(const AggregateList& list) : list_(list) {
    for (const Aggregate& aggregate : list.aggregates()) {
      folds_.push_back(&fold_of(FoldKind::Count));
      folds_.push_back(aggregate.fold != nullptr ? aggregate.fold : folds_.back());
    }
  }

  size_t size() const { return folds_.size(); }
  const Fold& operator[](size_t place) const { return *folds_[place]; }

  std::vector<Totals> cleared(size_t lines) const {
    std::vector<Totals> totals;
    totals.reserve(size());
    for (const Fold* fold : folds_) totals.push_back(Totals::cleared(*fold, lines));
    return totals;
  }

  void add(const Tile& tile, Shape shape, std::span<const Totals> totals) const {
    for (size_t aggregate = 0; aggregate < size() / 2; ++aggregate) {
      const Input input(list_, aggregate, tile);
      for (size_t place = 2 * aggregate; place < 2 * aggregate + 2; ++place) {
        for (size_t outer = 0; outer < shape.outer; ++outer) {
          const Values values = input.values(place) + outer * shape.length * shape.inner;
          const Planes into = totals[place].planes() + outer * shape.inner;
          if (shape.inner == 1) {
            folds_[place]->add_run(into, values, shape.length);
          } else {
            folds_[place]->add_rows(into, values, shape.inner, shape.length, shape.inner);
          }
        }
      }
    }
  }

  // `scan(fold, out, states)` turns each row's own state into a running one. With `keeps_counts` it also gets the
  // counts that this tile's results do not need.
  Batch run(const Tile& tile, bool keeps_counts, FunctionRef<void(size_t, Planes, Planes)> scan) const {
    Batch results;
    for (size_t place = 0; place < size(); place += 2) {
      const Aggregate& aggregate = list_.aggregates()[place / 2];
      const Input input(list_, place / 2, tile);
      const auto running = [&](size_t fold) {
        FoldStates states(*folds_[fold], tile.size);
        const Values values = input.values(fold);
        const bool are_states = folds_[fold]->state_is_value && !input.skip;
        if (!are_states) folds_[fold]->lift(states.planes(), values, tile.size);
        scan(fold, states.planes(), are_states ? Planes{input.column.data<double>(), 0} : states.planes());
        return states;
      };
      const bool counts_matter =
          keeps_counts || input.skip || aggregate.fold == nullptr || aggregate.fold->needs_counts;
      const FoldStates counts = counts_matter ? running(place) : FoldStates();
      results.push_back(aggregate.fold != nullptr
                            ? finish_fold(aggregate, running(place + 1).planes(), counts.planes().data, tile.size)
                            : folds_[place]->finish(counts.planes(), nullptr, tile.size));
    }
    return results;
  }

 private:
  struct Input {
    Input(const AggregateList& list, size_t aggregate, const Tile& tile)
        : column(list.aggregates()[aggregate].arguments.empty() ? Column() : list.arguments(aggregate, tile)[0]),
          skip(either(tile.absent, column.missing, tile.size)) {}
    Values values(size_t fold) const { return {fold % 2 == 1 ? column : Column(), skip}; }

    Column column;
    Buffer skip;
  };

  const AggregateList& list_;
  std::vector<const Fold*> folds_;
};

// Continues lines from their totals so far, and with `updates` leaves the new totals there.
void scan_lines(const Fold& fold, Planes out, Planes states, Shape shape, Planes totals, bool updates) {
  fold.scan(out, states, totals, shape.outer, shape.length, shape.inner);
  for (size_t outer = 0; updates && outer < shape.outer; ++outer) {
    copy_states(fold, totals + outer * shape.inner, out + ((outer + 1) * shape.length - 1) * shape.inner, shape.inner);
  }
}

// Cuts the array into blocks, and finds when it is opened the totals before each. A block can then be read alone.
class DenseCumulate : public Node {
 public:
  DenseCumulate(Schema schema, NodePtr input, size_t dimension, const std::vector<Aggregate>& aggregates,
                const Regions& regions)
      : Node("cumulate", std::move(schema), {std::move(input)}),
        dimension_(dimension),
        list_(aggregates),
        folds_(list_),
        extent_(bounding_box(regions)),
        edges_(edges_following(regions)) {}

  void produce(const Box& box, TileSink sink) const override {
    blocks_.for_each_part(box, [&](size_t block, const Box& part) {
      const Box& whole = blocks_.regions()[block].box;
      const Tile tile = read(whole);
      if (tile.size == 0) return;
      const Shape block_shape = Shape::of(whole, dimension_);
      const std::vector<Totals> totals = totals_before(block, block_shape.lines());
      size_t row = 0;
      for_each_piece(tile, piece_rows / 2, [&](const Tile& piece) {
        const size_t line =
            row / (block_shape.length * block_shape.inner) * block_shape.inner + row % block_shape.inner;
        row += piece.size;
        const bool goes_on = piece.box[dimension_].high < whole[dimension_].high;
        Tile result{piece.box, piece.size, piece.absent, {}, {}};
        result.columns = folds_.run(piece, goes_on, [&](size_t fold, Planes out, Planes states) {
          scan_lines(folds_[fold], out, states, Shape::of(piece.box, dimension_), totals[fold].planes() + line,
                     goes_on);
        });
        if (overlaps(part, piece.box)) sink(crop(result, part));
      });
    });
  }

 private:
  static constexpr size_t nothing_before = SIZE_MAX;

  Tile read(const Box& box) const {
    const Tile tile = gather(input(), box);
    return tile.size == 0 || (!tile.is_sparse() && tile.box == box) ? tile : assemble_dense({&tile, 1}, box);
  }

  std::vector<Totals> load(size_t stored, size_t lines) const {
    const Column all = store_.get(stored)[0];
    std::vector<Totals> totals;
    for (size_t fold = 0, first = 0; fold < folds_.size(); first += totals[fold++].states.size) {
      totals.push_back({all.slice(first, folds_[fold].planes * lines), lines});
    }
    return totals;
  }
  // As one column, since folds have states of different sizes.
  size_t save(std::span<const Totals> totals) {
    Batch parts;
    for (const Totals& fold : totals) parts.push_back(fold.states);
    return store_.add({concatenate(parts)});
  }

  // A copy.
  std::vector<Totals> totals_before(size_t block, size_t lines) const {
    std::vector<Totals> totals = folds_.cleared(lines);
    if (before_[block] == nothing_before) return totals;
    const std::vector<Totals> stored = load(before_[block], lines);
    for (size_t fold = 0; fold < totals.size(); ++fold)
      copy_states(folds_[fold], totals[fold].planes(), stored[fold].planes(), lines);
    return totals;
  }

  Regions prepare(const Request& request) override {
    Box box = intersect(request.box, extent_);
    if (is_empty(box)) return {};
    box[dimension_].low = extent_[dimension_].low;
    // Each of a chain opens its input twice, and would find the totals of all those before it anew.
    if (box != totalled_) find_totals(box);
    return clip(blocks_.regions(), request.box);
  }

  void find_totals(const Box& box) {
    totalled_.clear();
    Request needed{box, std::vector<bool>(input().schema().attributes.size())};
    list_.mark_attributes(needed.attributes);
    input().open(std::move(needed));
    blocks_ = RegionIndex(grid_regions(box, edges_));
    const Regions& blocks = blocks_.regions();

    // Blocks come in row-major order, so the next along the dimension is a fixed distance on.
    const auto is_later = [&](const Region& block) { return block.box[dimension_].low > box[dimension_].low; };
    const size_t step = std::find_if(blocks.begin(), blocks.end(), is_later) - blocks.begin();
    before_.assign(blocks.size(), nothing_before);
    parallel_for(blocks.size(), [&](size_t block) {
      if (blocks[block].box[dimension_].high == box[dimension_].high) return;
      const Shape shape = Shape::of(blocks[block].box, dimension_);
      const std::vector<Totals> totals = folds_.cleared(shape.lines());
      if (const Tile tile = read(blocks[block].box); tile.size > 0) folds_.add(tile, shape, totals);
      before_[block + step] = save(totals);
    });
    for (size_t block = step; block < blocks.size(); ++block) {
      checkpoint();
      if (before_[block] == nothing_before || before_[block - step] == nothing_before) continue;
      const size_t lines = Shape::of(blocks[block].box, dimension_).lines();
      const std::vector<Totals> totals = totals_before(block - step, lines), added = load(before_[block], lines);
      for (size_t fold = 0; fold < totals.size(); ++fold)
        folds_[fold].combine(totals[fold].planes(), totals[fold].planes(), added[fold].planes(), lines);
      store_.drop(std::exchange(before_[block], save(totals)));
    }
    totalled_ = box;
  }

  size_t dimension_;
  AggregateList list_;
  Folds folds_;
  Box extent_, totalled_;
  std::vector<int64_t> edges_;
  RegionIndex blocks_;
  Vector<size_t> before_;
  BatchStore store_;
};

// Takes sorted lines part by part, in order.
class LineScanner {
 public:
  explicit LineScanner(const std::vector<Aggregate>& aggregates)
      : list_(aggregates), folds_(list_), totals_(folds_.cleared(1)), so_far_(list_, 1) {}

  Batch scan_folds(const SortedRuns::Part& part, size_t key_count, const Tile& cells) {
    return folds_.run(cells, true, [&](size_t place, Planes out, Planes states) {
      part.for_each_run(key_count, [&](const SortedRuns::Run& line) {
        if (line.start >= part.start) folds_[place].clear(totals_[place].planes(), 1);
        scan_lines(folds_[place], out + line.first, states + line.first, {1, line.end - line.first, 1},
                   totals_[place].planes(), line.end == cells.size);
      });
    });
  }

  // An accumulator can only merge, so each cell's result is a merge of the states so far.
  Batch scan_accumulators(const SortedRuns::Part& part, size_t key_count, const Tile& cells) {
    constexpr size_t rows_at_once = 64;  // a median's states hold every value
    const Column places = part.places_in_runs(key_count, 0);
    std::vector<Batch> results;
    for (size_t first = 0; first < cells.size; first += rows_at_once) {
      GroupStates finished(list_, std::min(rows_at_once, cells.size - first));
      for (Row group = 0, only = 0; group < finished.size(); ++group) {
        if (places.data<int64_t>()[first + group] == 0) so_far_ = GroupStates(list_, 1);
        so_far_.add({{}, 1, {}, slice(cells.coordinates, first + group, 1), slice(cells.columns, first + group, 1)},
                    {&only, 1});
        finished.merge(so_far_, {&group, 1});
      }
      results.push_back(finished.finish());
    }
    return concatenate(results);
  }

 private:
  AggregateList list_;
  Folds folds_;
  std::vector<Totals> totals_;
  GroupStates so_far_;
};

NodePtr cumulate(const NodePtr& input, size_t dimension, const std::vector<Aggregate>& aggregates,
                 const Schema& schema) {
  constexpr double most_positions_per_cell = 32;
  const bool all_fold = are_folds(aggregates);
  const Request needed = request_for(input->schema(), arguments_of(aggregates));
  const Regions regions = input->open(needed);
  if (regions.empty()) return make_tiles(schema, {});
  if (all_fold && volume(bounding_box(regions)) <= most_positions_per_cell * total_cells(regions)) {
    return std::make_shared<DenseCumulate>(schema, input, dimension, aggregates, regions);
  }

  CellCollector results(schema, CellCollector::Collisions::Error);
  LineScanner scanner(aggregates);
  sort_into_lines(*input, dimension, needed.attributes).for_each_part_in_order([&](const SortedRuns::Part& part) {
    const auto values = part.rows.begin() + static_cast<ptrdiff_t>(schema.rank());
    const Tile cells{{}, row_count(part.rows), {}, {part.rows.begin(), values}, {values, part.rows.end()}};
    const size_t key_count = schema.rank() - 1;
    results.add(
        cells.coordinates,
        all_fold ? scanner.scan_folds(part, key_count, cells) : scanner.scan_accumulators(part, key_count, cells),
        part.start);
  });
  return results.finish();
}

}  // namespace

RunScanner scan_runs(const std::vector<Aggregate>& aggregates, size_t key_count) {
  return [scanner = std::make_shared<LineScanner>(aggregates), key_count](
             const SortedRuns::Part& part, const Tile& cells) { return scanner->scan_folds(part, key_count, cells); };
}

NodePtr make_cumulate(NodePtr input, size_t dimension, std::vector<Aggregate> aggregates) {
  Schema schema = input->schema();
  schema.attributes = result_attributes(aggregates);
  const auto compute = [=, aggregates = std::move(aggregates)](const Request&) {
    return cumulate(input, dimension, aggregates, schema);
  };
  return make_blocking("cumulate", std::move(schema), {std::move(input)}, compute);
}

}  // namespace scidb
