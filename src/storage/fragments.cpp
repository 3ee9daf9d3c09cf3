#include "storage/fragments.h"

#include <algorithm>

#include "array/occupied_box.h"
#include "array/tile_ops.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// Blocks by their place in a fragment: the positions, then the attributes.
using Blocks = std::vector<Bytes>;

std::vector<Fragment::Block> wanted_blocks(const Fragment& fragment, const std::vector<bool>& wanted) {
  std::vector<Fragment::Block> blocks = fragment.blocks();
  std::erase_if(blocks, [&](const Fragment::Block& block) {
    return block.number > 0 && block.number <= fragment.attribute_count() && !wanted[block.number - 1];
  });
  return blocks;
}

Blocks request_blocks(const Fragment& fragment, const std::vector<bool>& wanted, PayloadReader& reader) {
  Blocks blocks(fragment.block_hashes.size());
  for (const auto& [number, extent, hash] : wanted_blocks(fragment, wanted))
    blocks[number] = reader.add(fragment.row, extent, hash);
  return blocks;
}

// A fragment that erases has one more column.
CodedTile decode(const ChunkSet& set, const Fragment& fragment, const Blocks& blocks, const std::vector<bool>& wanted) {
  CodedTile tile{decode_positions(fragment.directory, blocks[0]), std::vector<CodedColumn>(wanted.size())};
  const auto stored = [&](size_t attribute) {
    return decode_coded_attribute(fragment.directory, tile.cells, attribute, blocks[attribute + 1]);
  };
  for (size_t attribute = 0; attribute < wanted.size(); ++attribute) {
    if (!wanted[attribute]) continue;
    checkpoint();
    tile.columns[attribute] =
        attribute < fragment.attribute_count()
            ? stored(attribute)
            : CodedColumn{Column::repeat(set.schema().attributes[attribute].fill_value(), tile.cells.size)};
  }
  if (fragment.erases) tile.columns.push_back(stored(fragment.attribute_count()));
  return tile;
}

}  // namespace

Overlay read_overlay(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted) {
  PayloadReader reader(set.table());
  std::vector<Blocks> blocks;
  for (const Fragment& fragment : fragments) blocks.push_back(request_blocks(fragment, wanted, reader));
  reader.finish();
  std::vector<Overlay> overlays;
  for (size_t place = 0; place < fragments.size(); ++place) {
    overlays.push_back({plain_tile(decode(set, fragments[place], blocks[place], wanted)), fragments[place].erases});
    blocks[place].clear();
  }
  return combine(std::move(overlays));
}

CodedTile read_coded(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted) {
  if (fragments.size() > 1 || fragments[0].erases) return code_tile(flatten(read_overlay(set, fragments, wanted)));
  PayloadReader reader(set.table());
  const Blocks blocks = request_blocks(fragments[0], wanted, reader);
  reader.finish();
  return decode(set, fragments[0], blocks, wanted);
}

void expect_overlay(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted) {
  for (const Fragment& fragment : fragments) {
    if (fragment.row.payload_address.empty()) continue;
    for (const Fragment::Block& block : wanted_blocks(fragment, wanted))
      set.table().expect_read({&fragment.row, block.extent.offset, block.extent.size});
  }
}

Overlay erasure_of(Tile cells, std::span<const Attribute> attributes) {
  cells.columns.clear();
  for (const Attribute& attribute : attributes)
    cells.columns.push_back(Column::repeat(attribute.fill_value(), cells.size));
  cells.columns.push_back(Column::repeat(Value::boolean(true), cells.size));
  return {std::move(cells), true};
}

Overlay combine(std::vector<Overlay> overlays) {
  std::erase_if(overlays, [](const Overlay& overlay) { return overlay.tile.size == 0; });
  if (overlays.empty()) return {};
  if (overlays.size() == 1) return std::move(overlays.front());
  const bool erases =
      std::any_of(overlays.begin(), overlays.end(), [](const Overlay& overlay) { return overlay.erases; });
  std::vector<Tile> tiles;
  for (Overlay& overlay : overlays) {
    Tile& tile = tiles.emplace_back(std::move(overlay.tile));
    if (erases && !overlay.erases) tile.columns.push_back(Column::repeat(Value::boolean(false), tile.size));
  }
  return {assemble(tiles), erases};
}

Tile flatten(Overlay overlay) {
  Tile& tile = overlay.tile;
  if (!overlay.erases) return std::move(tile);
  const Column erased = std::move(tile.columns.back());
  tile.columns.pop_back();
  if (!tile.is_sparse()) {
    const Buffer absent = Buffer::allocate(tile.size);
    for (Row row = 0; row < tile.size; ++row)
      absent.as<uint8_t>()[row] = tile.is_absent(row) || erased.data<uint8_t>()[row] != 0;
    tile.absent = absent;
    return std::move(tile);
  }
  Vector<Row> kept;
  for (Row row = 0; row < tile.size; ++row) {
    if (erased.data<uint8_t>()[row] == 0) kept.push_back(row);
  }
  return kept.empty() ? Tile{} : select_rows(tile, kept);
}

Tile tighten(Tile tile) {
  const size_t cells = tile.size == 0 ? 0 : tile.cell_count();
  if (cells == 0) return {};
  if (tile.is_sparse()) {
    tile = Tile::sparse(std::move(tile.coordinates), std::move(tile.columns));
    if (suits_dense(tile.box, cells)) tile = assemble_dense({&tile, 1}, tile.box);
  } else if (cells < tile.size) {
    const Box box = occupied_box(tile);
    tile = suits_dense(box, cells) ? crop(tile, box) : to_sparse(tile);
  }
  if (cells == tile.size) tile.absent = {};
  return tile;
}

Tile shared_with(const Tile& tile, const Tile& others) {
  if (tile.size == 0 || others.size == 0 || !overlaps(tile.box, others.box)) return {};
  return subtract(tile, subtract(tile, others));
}

}  // namespace scidb
