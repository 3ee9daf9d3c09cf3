#pragma once

#include <memory>

#include "engine/node.h"

namespace scidb {

// Keeps tiles for later: in memory while the budget has room, and past that in a temporary file. It must be destroyed
// on the backend's thread.
class TileStore {
 public:
  TileStore();
  ~TileStore();

  // Any thread may add and get. Returns the tile's number.
  size_t add(Tile tile);
  Tile get(size_t number) const;
  // The part of a tile inside the box, which may have no rows.
  Tile get(size_t number, const Box& box) const;
  // Gives back a tile's memory; it cannot be read again.
  void drop(size_t number);
  size_t size() const;
  Region region(size_t number) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The tiles of a store as an array. Their boxes must be disjoint.
NodePtr make_stored_tiles(Schema schema, std::shared_ptr<TileStore> tiles);

// Computes what is asked of the input once, when opened, for a reader that comes back to the same cells.
NodePtr make_buffer(NodePtr input);
// For a step that reads margins. Each such step cuts the boxes of the next into more, so a long chain of them needs a
// buffer every few steps, or its time would be exponential.
NodePtr ready_for_margins(NodePtr input);

// A node that must do all its work before it can give any cell. `compute` runs when it is opened, and returns the
// result as a node with the same attributes and rank. It may leave out what the request does not ask for.
class BlockingNode : public Node {
 public:
  using Node::Node;
  void produce(const Box& box, TileSink sink) const final;
  size_t margins() const final { return result_ ? result_->margins() : 0; }

 protected:
  virtual NodePtr compute(const Request& request) = 0;

 private:
  Regions prepare(const Request& request) final;

  NodePtr result_;
  Request computed_for_;
};

}  // namespace scidb
