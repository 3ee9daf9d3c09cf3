// Named arrays, as the query languages see them. Every call belongs on the backend's thread and checks the caller's
// rights.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array/function_ref.h"
#include "engine/node.h"
#include "storage/segments.h"

namespace scidb {

struct ArrayName {
  std::string text() const { return space.empty() ? name : space + "." + name; }
  bool operator==(const ArrayName&) const = default;

  std::string space;  // the SQL schema; empty for the search path
  std::string name;
};

struct Version {
  int64_t number;
  int64_t time;  // microseconds since 1970, UTC
};

// What one chunk of the newest version takes at rest, over all its fragments.
struct ChunkUsage {
  uint64_t cells;
  uint64_t position_bytes;
  std::vector<uint64_t> attribute_bytes;
};

// One array under the statement's snapshot.
class NamedArray {
 public:
  virtual ~NamedArray() = default;
  // Of the newest version, without labels.
  virtual const Schema& schema() const = 0;
  virtual bool is_temporary() const = 0;
  // Oldest first.
  virtual std::vector<Version> versions() = 0;
  // Of the newest version. Exact, and reads no chunk.
  virtual uint64_t cell_count() = 0;
  // The smallest box that holds every cell of a version, by default the newest, if it has any.
  virtual std::optional<Box> occupied_box(std::optional<int64_t> version) = 0;
  std::optional<Box> occupied_box() { return occupied_box(std::nullopt); }
  virtual std::vector<ChunkUsage> usage() = 0;
  // Of the newest version. Null unless the array is a materialized table.
  virtual const Segmentation* segmentation() = 0;
  // The cells of a version, by default the newest. No chunk is read until the node is opened. The node keeps the array
  // alive, and its estimated_cells() is exact.
  virtual NodePtr scan(std::optional<int64_t> version, bool with_labels) = 0;
};

// An array whose other writers are waiting. Each call but the last makes one version. A source is a node that has not
// been opened; its attributes are matched by place and converted, and its dimensions by place or by label.
class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;
  // The array as the last writer left it.
  virtual NamedArray& array() = 0;
  // The new version has the source's cells and labels, and no others.
  virtual void replace(NodePtr source) = 0;
  // Overwrites cells that are occupied. A dataframe gets the source's rows after its own.
  virtual void upsert(NodePtr source) = 0;
  // Puts the source after the last occupied position of a plain dimension. On a labelled one its labels must be new.
  virtual void append(NodePtr source, size_t dimension) = 0;
  // Empties the cells that the node has. It has the dimensions of array().scan().
  virtual void erase(NodePtr cells) = 0;
  // Cells that are there already get each new attribute's fill value.
  virtual void add_attributes(std::vector<Attribute> attributes) = 0;
  virtual void remove_versions_before(int64_t oldest_kept) = 0;
};

// The changes of one SQL statement, in batches. They are kept, spilling if need be, until `finish` waits for other
// writers and makes one version of them all; that version replaces the one before it if SQL wrote that too. Columns
// have the array's types, and a statement that changes no cell makes no version. It must be destroyed on the backend's
// thread, and may be without `finish`.
class CellEdits {
 public:
  virtual ~CellEdits() = default;
  // `dimensions` has what rows show: labels on a labelled axis, else int64 positions, and nothing for a dataframe. A
  // null where none is allowed is error 23502 at once. An occupied cell is error 23505 at `finish`.
  virtual void insert(std::vector<Column> dimensions, std::vector<Column> attributes) = 0;
  // These name cells by their int64 positions in the statement's scan, one column for each dimension, a dataframe's
  // hidden one too. If a chunk that holds one has changed since, `finish` raises 40001. To move a cell, erase it and
  // insert it: erasures come first.
  virtual void update(std::vector<Column> positions, std::vector<Column> attributes) = 0;
  virtual void erase(std::vector<Column> positions) = 0;
  // The positions of cells that the statement's scan showed with these values of their dimensions.
  virtual std::vector<Column> positions_of(std::vector<Column> dimensions) = 0;
  virtual void finish() = 0;
};

class Catalog {
 public:
  // What a writer will do. Changing the columns also keeps readers out.
  enum class Intent { ChangeCells, ChangeColumns };

  virtual ~Catalog() = default;
  // Null if no array has that name.
  virtual std::shared_ptr<NamedArray> find(const ArrayName& name) = 0;
  // The arrays that the caller may see. Those on the search path have no `space`.
  virtual std::vector<ArrayName> list() = 0;

  // The array has no version yet. The schema's labels are not kept: they come with the cells.
  virtual void create(const ArrayName& name, const Schema& schema, bool temporary) = 0;
  virtual void remove(const ArrayName& name) = 0;
  virtual void rename(const ArrayName& name, const ArrayName& new_name) = 0;
  // Waits for the array's other writers, and calls `change`. Under READ COMMITTED, whatever is found during that call
  // is seen as it is after the wait, so bind a source inside it, and keep nothing from it. The array must exist.
  virtual void write(const ArrayName& name, Intent intent, FunctionRef<void(ArrayWriter&)> change) = 0;
  // All of AFL's `store`: binds the source once it is this writer's turn, creates the array if there is none, and
  // replaces its cells.
  virtual void store(const ArrayName& name, FunctionRef<NodePtr()> bind_source) = 0;
  // Makes other connections' writes to any array wait, or lets them go on.
  virtual void lock_arrays(bool locked) = 0;
};

}  // namespace scidb
