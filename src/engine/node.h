#pragma once

#include <memory>
#include <string>
#include <vector>

#include "array/schema.h"
#include "array/tile_ops.h"
#include "engine/regions.h"

namespace scidb {

// The reader will drop each cell whose attribute is missing or outside [low, high], so a scan may skip chunks by their
// statistics. The values have the attribute's type, and a null one is an open end. A chunk with a NaN is never skipped.
struct ValueBounds {
  size_t attribute;
  Value low, high;
};

// What a reader wants of a node.
struct Request {
  static Request everything(const Schema& schema);

  Box box;
  std::vector<bool> attributes;
  std::vector<ValueBounds> bounds = {};
};

class Node;
using NodePtr = std::shared_ptr<Node>;

// One step of a plan: an array that is computed on demand, a box at a time. A node has one reader.
class Node {
 public:
  Node(std::string name, Schema schema, std::vector<NodePtr> inputs = {});
  virtual ~Node();

  const Schema& schema() const { return schema_; }
  // For changes that leave the cells as they are: names, qualifiers, labels, declared chunks, wider bounds.
  Schema& edit_schema() { return schema_; }
  const std::vector<NodePtr>& inputs() const { return inputs_; }

  // Gets ready on the backend's thread, and returns disjoint regions inside the box that hold all of its cells there.
  // An operator that must see its whole input does that work here. A later call replaces an earlier one.
  Regions open(Request request);

  // Passes on the cells inside `box`, which is any part of the box that was opened. The tiles lie inside it, have
  // rows, have disjoint boxes, hold at least the attributes requested, and come in an order that depends on the box
  // alone. The sink may keep copies of them. Many threads call this at once.
  virtual void produce(const Box& box, TileSink sink) const = 0;

  // One line for EXPLAIN. After a run it may tell what was read.
  virtual std::string describe() const { return name_; }
  // For the planner, without reading any cell. By default the first input's, or else the volume.
  virtual double estimated_cells() const;
  // The most steps in a row, down from this one, that each read a margin around the box that they are asked for.
  virtual size_t margins() const;

 protected:
  // The request's box is not empty and lies within the schema's.
  virtual Regions prepare(const Request& request) = 0;
  Node& input(size_t place = 0) const { return *inputs_[place]; }

 private:
  std::string name_;
  Schema schema_;
  std::vector<NodePtr> inputs_;
};

// The plan below a node, one indented line each.
std::vector<std::string> describe_plan(const Node& root);

}  // namespace scidb
