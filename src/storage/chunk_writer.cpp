#include "storage/chunk_writer.h"

#include <algorithm>
#include <bit>
#include <map>

#include "engine/collect/tile_store.h"
#include "engine/read.h"
#include "engine/runtime.h"
#include "storage/fragments.h"

namespace scidb {
namespace {

// Fewer dense cells than this do not show that the array will be dense.
constexpr double fewest_dense_cells = 4096;
// A write like the first may touch this many chunks without filling them.
constexpr double most_thin_chunks = 64;
constexpr size_t largest_chunk_bytes = size_t{8} << 20;
constexpr size_t tasks_per_batch = 256;

enum class Role { Inherited, Erased, Overwritten, Inserted };

// Cells on their way to a chunk. Dense ones are computed when their chunk is written. The rest are held, since only
// their coordinates can tell which chunks they need.
struct Piece {
  Role role;
  Box box;
  double cells;
  std::optional<size_t> held = {};
};
using Pieces = std::vector<Piece>;

struct Task {
  Chunk chunk;
  Pieces pieces;
};

// Fewer cells for an array of very many attributes.
double cells_per_chunk(const Schema& schema, double wanted = chunk_cells) {
  size_t width = 1;
  for (const Attribute& attribute : schema.attributes) width += width_of(attribute.type.id);
  return std::min(wanted, static_cast<double>(std::bit_floor(largest_chunk_bytes / width)));
}

Box declared_box(const Schema& schema) {
  Box box;
  for (const Dimension& dimension : schema.dimensions) box.push_back(dimension.range);
  return box;
}

// What the pieces write.
Region written_region(const Pieces& pieces) {
  Region region{{}, 0};
  for (const Piece& piece : pieces) {
    if (piece.role == Role::Erased) continue;
    extend(region.box, piece.box);
    region.cells += piece.cells;
  }
  return region;
}

bool is_dense(const Region& region) {
  return region.cells >= fewest_dense_cells && suits_dense(region.box, region.cells);
}

// A large array of numbers is scanned so fast that the microseconds for each chunk count, and can spare the tasks. The
// narrower its cells, the sooner that holds.
double wanted_cells(const Schema& schema, const Region& first) {
  constexpr double enough_chunks = 32, fewest_chunks = 8, worthwhile_bytes = 1 << 20;
  double width = 0;
  for (const Attribute& attribute : schema.attributes) {
    if (is_bytes(attribute.type.id)) return chunk_cells;
    width += static_cast<double>(width_of(attribute.type.id));
  }
  if (schema.dataframe || !is_dense(first)) return chunk_cells;
  const double all = volume(first.box);
  return std::clamp(std::clamp(worthwhile_bytes / width, all / enough_chunks, all / fewest_chunks), chunk_cells,
                    4 * chunk_cells);
}

// Even over the declared box, so that arrays of one shape share a grid. But where the first cells are a wide, thin slab
// of that box, the chunks are made thinner.
std::vector<int64_t> choose_edge_bits(const Schema& schema, const Region& first, size_t cell_bytes) {
  const size_t fitting = std::bit_floor(largest_chunk_bytes / std::clamp<size_t>(cell_bytes, 1, largest_chunk_bytes));
  const double cells = cells_per_chunk(schema, std::min(wanted_cells(schema, first), static_cast<double>(fitting)));
  Box shape = declared_box(schema);
  std::vector<int64_t> edges = balanced_edges(shape, cells);
  while (is_dense(first)) {
    double touched = 1;
    std::optional<size_t> thickest;
    const auto slack = [&](size_t dimension) { return edges[dimension] / first.box[dimension].length(); };
    for (size_t dimension = 0; dimension < edges.size(); ++dimension) {
      const int64_t across = (first.box[dimension].length() - 1) / edges[dimension] + 1;
      touched *= static_cast<double>(across);
      if (slack(dimension) >= 2 && (!thickest || slack(dimension) > slack(*thickest))) thickest = dimension;
    }
    if (!thickest || touched <= std::max(most_thin_chunks, 2 * volume(first.box) / cells)) break;
    const Range thinner{0, edges[*thickest] / 2 - 1};
    if (thinner.length() >= shape[*thickest].length()) break;
    shape[*thickest] = thinner;
    edges = balanced_edges(shape, cells);
  }
  for (int64_t& edge : edges) edge = std::countr_zero(static_cast<uint64_t>(edge));
  return edges;
}

class ChunkWriter {
 public:
  ChunkWriter(ChunkSet set, const SetChange& change, const NewVersion& version)
      : set_(std::move(set)),
        change_(change),
        version_(version),
        bounds_(declared_box(set_.schema())),
        capacity_(cells_per_chunk(set_.schema())) {}

  Layout run() {
    Pieces pieces;
    for (const Role role : {Role::Erased, Role::Overwritten, Role::Inserted}) {
      if (source(role)) add_pieces(role, pieces);
    }
    if (set_.layout().cells == 0)
      set_.start_over(choose_edge_bits(set_.schema(), written_region(pieces), change_.cell_bytes));
    layout_ = set_.layout();
    descend_into(top_level(), std::move(pieces), change_.is_segmented, std::nullopt);
    run_tasks();
    return layout_.cells == 0 ? Layout{} : layout_;
  }

 private:
  Node* source(Role role) const {
    if (role == Role::Erased) return change_.erased.get();
    return role == Role::Overwritten ? change_.overwritten.get() : change_.inserted.get();
  }

  // The lowest level at which each axis has at most two blocks, one on either side of 0.
  int top_level() const {
    int level = 0;
    for (size_t dimension = 0; dimension < bounds_.size(); ++dimension) {
      const auto reach = static_cast<uint64_t>(std::max(bounds_[dimension].high, ~bounds_[dimension].low));
      level = std::max(level, static_cast<int>(std::bit_width(reach)) - set_.edge_bits(0, dimension));
    }
    return level;
  }

  void add_pieces(Role role, Pieces& pieces) {
    Node& node = *source(role);
    Request request = Request::everything(node.schema());
    if (role == Role::Erased) request.attributes.assign(request.attributes.size(), false);
    Regions to_hold;
    for (Region& region : node.open(request)) {
      if (suits_dense(region.box, region.cells) && contains(bounds_, region.box)) {
        pieces.push_back({role, std::move(region.box), region.cells});
      } else {
        to_hold.push_back(std::move(region));
      }
    }
    std::vector<Pieces> held(to_hold.size());
    for_each_tile(node, to_hold, [&](size_t region, const Tile& tile) { hold(role, tile, held[region]); });
    for (Pieces& some : held) std::move(some.begin(), some.end(), std::back_inserter(pieces));
  }

  void hold(Role role, const Tile& cells, Pieces& pieces) {
    Tile tile = tighten(cells);
    if (tile.size == 0) return;
    check_bounds(tile.box);
    if (role == Role::Erased) tile.columns.clear();
    Piece piece{role, tile.box, static_cast<double>(tile.cell_count())};
    piece.held = held_.add(std::move(tile));
    pieces.push_back(std::move(piece));
  }

  Tile release(size_t number) {
    Tile tile = held_.get(number);
    held_.drop(number);
    return tile;
  }

  void check_bounds(const Box& box) const {
    for (size_t dimension = 0; dimension < box.size(); ++dimension) {
      check_position(set_.schema().dimensions[dimension], box[dimension].low, set_.table().array_name());
      check_position(set_.schema().dimensions[dimension], box[dimension].high, set_.table().array_name());
    }
  }

  // Cuts a piece of one block along the edges of that level, which is the next one down.
  void cut(Piece piece, int level, Pieces& parts) {
    for (size_t dimension = 0; dimension < piece.box.size(); ++dimension) {
      const int bits = set_.edge_bits(level, dimension);
      const Range range = piece.box[dimension];
      if (range.low >> bits == range.high >> bits) continue;
      checkpoint();
      const Coordinate middle = range.high >> bits << bits;
      const Tile tile = piece.held ? release(*piece.held) : Tile{};
      for (const Range half : {Range{range.low, middle - 1}, Range{middle, range.high}}) {
        Box box = piece.box;
        box[dimension] = half;
        Pieces halves;
        if (piece.held) {
          hold(piece.role, crop(tile, box), halves);
        } else {
          halves.push_back({piece.role, box, std::min(piece.cells, volume(box))});
        }
        if (!halves.empty()) cut(std::move(halves.front()), level, parts);
      }
      return;
    }
    parts.push_back(std::move(piece));
  }

  // `witness` is a chunk that is known to lie inside the block that the pieces come from.
  void descend_into(int level, Pieces pieces, bool dense, const std::optional<GridBlock>& witness) {
    Pieces parts;
    for (Piece& piece : pieces) cut(std::move(piece), level, parts);
    std::map<Point, Pieces> blocks;
    for (Piece& part : parts) blocks[set_.block_at(level, low_corner(part.box)).place].push_back(std::move(part));
    parts = {};
    pieces = {};
    for (auto& [place, inside] : blocks) descend({level, place}, std::move(inside), dense, witness);
  }

  // Writes to the chunk that this block has or should have, or else goes on to smaller blocks.
  void descend(const GridBlock& block, Pieces pieces, bool dense, std::optional<GridBlock> witness) {
    checkpoint();
    const Region written = written_region(pieces);
    dense = dense || is_dense(written);
    if (witness && (witness->level >= block.level || !contains(set_.box_of(block), set_.box_of(*witness))))
      witness.reset();
    Chunk chunk = (witness ? std::nullopt : set_.find(block)).value_or(Chunk{block, {}});
    const bool exists = !chunk.fragments.empty();
    if (!exists && !witness && block.level > 0) witness = set_.find_any_inside(block);
    if (!witness) {
      check_unchanged(chunk, pieces);
      if (!exists && written.cells == 0) return;
      const double room = exists ? 2 * capacity_ - static_cast<double>(chunk.cells()) : capacity_;
      if (block.level == 0 || written.cells == 0 || (!dense && written.cells <= room)) {
        add_task({std::move(chunk), std::move(pieces)});
        return;
      }
      if (exists) dissolve(chunk, pieces);
    }
    // A dissolved chunk's cells may lie far from the dense ones.
    descend_into(block.level - 1, std::move(pieces), dense && !exists, witness);
  }

  void check_unchanged(const Chunk& chunk, const Pieces& pieces) const {
    if (!change_.unchanged_since) return;
    if (!chunk.fragments.empty() && chunk.fragments.back().row.first_version <= *change_.unchanged_since) return;
    const auto was_read = [](const Piece& piece) {
      return piece.role == Role::Erased || piece.role == Role::Overwritten;
    };
    const auto is_inherited = [](const Piece& piece) { return piece.role == Role::Inherited; };
    if (std::any_of(pieces.begin(), pieces.end(), was_read) &&
        std::none_of(pieces.begin(), pieces.end(), is_inherited)) {
      throw concurrent_update(set_.table().array_name());
    }
  }

  void dissolve(const Chunk& chunk, Pieces& pieces) {
    const std::vector<bool> all_attributes(set_.schema().attributes.size(), true);
    hold(Role::Inherited, flatten(read_overlay(set_, chunk.fragments, all_attributes)), pieces);
    for (const Fragment& fragment : chunk.fragments) version_.retire(set_.table(), fragment.row);
    layout_.fragments -= chunk.fragments.size();
  }

  void add_task(Task task) {
    tasks_.push_back(std::move(task));
    if (tasks_.size() == tasks_per_batch) run_tasks();
  }

  Tile collect(const Task& task, Role role) {
    std::vector<Overlay> overlays;
    Box computed;
    for (const Piece& piece : task.pieces) {
      if (piece.role != role) continue;
      if (piece.held) {
        overlays.push_back({release(*piece.held)});
      } else if (task.chunk.block.level == 0) {
        extend(computed, piece.box);
      } else {
        overlays.push_back({gather(*source(role), piece.box)});
      }
    }
    if (!computed.empty()) overlays.push_back({gather(*source(role), computed)});
    if (role == Role::Erased) {
      for (Overlay& overlay : overlays) overlay.tile.columns.clear();
    }
    return tighten(combine(std::move(overlays)).tile);
  }

  void run_tasks() {
    std::vector<ChunkOutcome> outcomes(tasks_.size());
    parallel_for(tasks_.size(), [&](size_t place) {
      const Task& task = tasks_[place];
      const ChunkChange change{collect(task, Role::Inherited), collect(task, Role::Erased),
                               collect(task, Role::Overwritten), collect(task, Role::Inserted)};
      outcomes[place] = update_chunk(set_, task.chunk, change, version_, change_.refuse_occupied);
    });
    for (size_t place = 0; place < tasks_.size(); ++place) {
      const ChunkOutcome& outcome = outcomes[place];
      layout_.cells += outcome.added_cells;
      layout_.fragments += outcome.added_fragments;
      if (outcome.erased_any) layout_.is_tight = false;
      if (outcome.box.empty()) continue;
      extend(layout_.box, outcome.box);
      layout_.levels |= uint64_t{1} << tasks_[place].chunk.block.level;
    }
    tasks_.clear();
  }

  ChunkSet set_;
  const SetChange& change_;
  const NewVersion& version_;
  Box bounds_;
  double capacity_;
  Layout layout_;  // in the new version
  TileStore held_;
  std::vector<Task> tasks_;
};

}  // namespace

void check_position(const Dimension& dimension, Coordinate position, std::string_view array) {
  if (dimension.range.contains(position)) return;
  throw error(sqlstate::outside_bounds, "position {} is outside dimension \"{}\" of array \"{}\"", position,
              dimension.name, array)
      .with_detail(dimension.is_unbounded()
                       ? fmt::format("The dimension starts at {}.", dimension.range.low)
                       : fmt::format("The dimension runs from {} to {}.", dimension.range.low, dimension.range.high));
}

Error concurrent_update(std::string_view array) {
  return error(sqlstate::serialization_failure, "could not serialize access to array \"{}\" due to concurrent update",
               array)
      .with_hint("Run the transaction again.");
}

Layout write_chunks(ChunkSet set, const SetChange& change, const NewVersion& version) {
  return ChunkWriter(std::move(set), change, version).run();
}

}  // namespace scidb
