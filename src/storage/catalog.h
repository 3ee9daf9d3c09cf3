// Named arrays, as the query languages see them. Every call belongs on the backend's thread and checks the caller's
// rights.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/node.h"

namespace scidb {

struct ArrayName {
  std::string text() const { return space.empty() ? name : space + "." + name; }

  std::string space;  // the SQL schema; empty for the search path
  std::string name;
};

struct Version {
  int64_t number;
  int64_t time;  // microseconds since 1970, UTC
};

// One array under the statement's snapshot.
class NamedArray {
 public:
  virtual ~NamedArray() = default;
  // Of the newest version, without labels.
  virtual const Schema& schema() const = 0;
  virtual std::vector<Version> versions() = 0;
  // The smallest box that holds every cell of the newest version, if it has any.
  virtual std::optional<Box> occupied_box() = 0;
  // The cells of a version, by default the newest. No chunk is read until the node is opened.
  virtual NodePtr scan(std::optional<int64_t> version, bool with_labels) = 0;
};

class Catalog {
 public:
  virtual ~Catalog() = default;
  // Null if no array has that name.
  virtual std::shared_ptr<NamedArray> find(const ArrayName& name) = 0;
  // The arrays that the caller may see. Those on the search path have no `space`.
  virtual std::vector<ArrayName> list() = 0;
};

}  // namespace scidb
