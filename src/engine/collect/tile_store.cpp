#include "engine/collect/tile_store.h"

#include <algorithm>

#include "engine/collect/batch_store.h"
#include "engine/collect/rows.h"
#include "engine/mutex.h"

namespace scidb {
namespace {

// Below this, a read of the temporary file costs more than the rows that it leaves out.
constexpr int64_t shortest_line = 64;

// The runs of a dense tile's rows that make up a part of its box. None if they would be too short.
std::vector<BatchStore::Slice> lines_of(size_t batch, const Box& whole, const Box& part) {
  size_t cut = whole.size() - 1;
  while (cut > 0 && part[cut] == whole[cut]) --cut;
  const std::vector<size_t> strides = strides_of(whole);
  const size_t length = part[cut].length() * strides[cut];
  if (length < shortest_line && volume(part) > static_cast<double>(shortest_line)) return {};

  std::vector<BatchStore::Slice> lines;
  Point point = low_corner(part);
  do {
    size_t first = 0;
    for (size_t axis = 0; axis <= cut; ++axis) first += (point[axis] - whole[axis].low) * strides[axis];
    lines.push_back({batch, first, length});
  } while (cut > 0 && next_point({point.data(), cut}, part));
  return lines;
}

bool covers(const Request& done, const Request& wanted) {
  const auto is_wanted = [&](const ValueBounds& applied) {
    return std::any_of(wanted.bounds.begin(), wanted.bounds.end(), [&](const ValueBounds& own) {
      return own.attribute == applied.attribute && own.low == applied.low && own.high == applied.high;
    });
  };
  return std::all_of(done.bounds.begin(), done.bounds.end(), is_wanted) && contains(done.box, wanted.box) &&
         std::equal(done.attributes.begin(), done.attributes.end(), wanted.attributes.begin(), std::greater_equal());
}

class StoredTiles : public Node {
 public:
  StoredTiles(Schema schema, std::shared_ptr<TileStore> tiles)
      : Node("stored tiles", std::move(schema)), tiles_(std::move(tiles)) {
    // Tiles are numbered as the threads finish them, and the order in which they are read must not depend on that.
    numbers_.resize(tiles_->size());
    Regions added;
    for (size_t number = 0; number < numbers_.size(); ++number) {
      numbers_[number] = number;
      added.push_back(tiles_->region(number));
    }
    std::erase_if(numbers_, [&](size_t number) { return added[number].cells == 0; });
    std::sort(numbers_.begin(), numbers_.end(), [&](size_t left, size_t right) {
      const Box &a = added[left].box, &b = added[right].box;
      return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                          [](Range x, Range y) { return x.low < y.low; });
    });
    Regions sorted;
    for (size_t number : numbers_) sorted.push_back(std::move(added[number]));
    index_ = RegionIndex(std::move(sorted));
  }

  void produce(const Box& box, TileSink sink) const override {
    index_.for_each_part(box, [&](size_t place, const Box& part) {
      checkpoint();
      const Tile tile = tiles_->get(numbers_[place], part);
      if (tile.size > 0) sink(tile);
    });
  }
  double estimated_cells() const override { return total_cells(index_.regions()); }

 private:
  Regions prepare(const Request& request) override { return clip(index_.regions(), request.box); }

  std::shared_ptr<TileStore> tiles_;
  std::vector<size_t> numbers_;
  RegionIndex index_;
};

}  // namespace

// A tile is kept as a batch of its columns, then its coordinates, then its mask of empty cells.
struct TileStore::State {
  struct Entry {
    Region region;
    size_t rows, attributes, batch;
  };

  const Entry& entry(size_t number) const {
    const std::lock_guard lock(mutex);
    return entries[number];
  }

  static Tile tile_of(const Entry& entry, Box box, size_t rows, const Batch& batch) {
    const auto coordinates = batch.begin() + static_cast<ptrdiff_t>(entry.attributes);
    return {std::move(box), rows, batch.back().values, {coordinates, batch.end() - 1}, {batch.begin(), coordinates}};
  }

  BatchStore batches;
  mutable Mutex mutex;
  std::deque<Entry> entries;
};

TileStore::TileStore() : state_(std::make_unique<State>()) {}
TileStore::~TileStore() = default;

size_t TileStore::add(Tile tile) {
  State::Entry entry{{std::move(tile.box), static_cast<double>(tile.size)}, tile.size, tile.columns.size(), 0};
  Batch batch = std::move(tile.columns);
  batch.insert(batch.end(), tile.coordinates.begin(), tile.coordinates.end());
  batch.push_back({TypeId::Bool, tile.size, tile.absent});
  tile = {};
  entry.batch = state_->batches.add(std::move(batch));
  const std::lock_guard lock(state_->mutex);
  state_->entries.push_back(std::move(entry));
  return state_->entries.size() - 1;
}

Tile TileStore::get(size_t number) const {
  const State::Entry& entry = state_->entry(number);
  return State::tile_of(entry, entry.region.box, entry.rows, state_->batches.get(entry.batch));
}

Tile TileStore::get(size_t number, const Box& box) const {
  const State::Entry& entry = state_->entry(number);
  const Box& whole = entry.region.box;
  if (contains(box, whole)) return get(number);
  if (!overlaps(box, whole)) return {};
  if (volume(whole) == static_cast<double>(entry.rows) && state_->batches.is_spilled(entry.batch)) {
    const Box part = intersect(box, whole);
    const std::vector<BatchStore::Slice> lines = lines_of(entry.batch, whole, part);
    if (!lines.empty()) return State::tile_of(entry, part, lines.size() * lines[0].count, state_->batches.get(lines));
  }
  return crop(get(number), box);
}

void TileStore::drop(size_t number) { state_->batches.drop(state_->entry(number).batch); }

size_t TileStore::size() const {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.size();
}

Region TileStore::region(size_t number) const { return state_->entry(number).region; }

NodePtr make_stored_tiles(Schema schema, std::shared_ptr<TileStore> tiles) {
  return std::make_shared<StoredTiles>(std::move(schema), std::move(tiles));
}

NodePtr make_buffer(NodePtr input) {
  Node& source = *input;
  return make_blocking("buffer", source.schema(), {std::move(input)},
                       [&source](const Request& request) { return materialize(source, request); });
}

NodePtr ready_for_margins(NodePtr input) { return input->margins() < 2 ? input : make_buffer(input); }

void BlockingNode::produce(const Box& box, TileSink sink) const {
  if (!result_) return;
  const Box inside = intersect(box, result_->schema().box());
  if (!is_empty(inside)) result_->produce(inside, sink);
}

Regions BlockingNode::prepare(const Request& request) {
  // Without this, a chain of operators that each open their input twice would take exponential time.
  if (!result_ || !covers(computed_for_, request)) {
    result_.reset();
    result_ = compute(request);
    computed_for_ = request;
  }
  return result_->open(request);
}

}  // namespace scidb
