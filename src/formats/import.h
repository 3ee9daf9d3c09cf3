// Files as arrays. No cell is read until the node is opened.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "engine/collect/tile_store.h"
#include "engine/node.h"
#include "formats/cell_builder.h"
#include "formats/input_file.h"

namespace scidb::formats {

// The format is one of SciDB's, with any options after a colon, or a binary template.
NodePtr make_input(Schema schema, InputFilePtr file, std::string_view format, const ImportOptions& options);

// A node that calls `read` with its schema when it is first opened.
NodePtr make_import(std::string name, Schema schema, std::function<NodePtr(const Schema&)> read);

// Fills the one dimension of an array with cells, in the order in which they come.
class CellSequence {
 public:
  explicit CellSequence(const Schema& schema);
  // Takes a dense tile without a box.
  void append(Tile cells);
  NodePtr finish();

 private:
  const Schema& schema_;
  std::shared_ptr<TileStore> tiles_ = std::make_shared<TileStore>();
  Range free_;
};

}  // namespace scidb::formats
