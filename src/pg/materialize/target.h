// The relation that is materialized: its name, its tablespace, who may read it, and its comment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "materialize/options.h"
#include "storage/catalog.h"

#include "pg/postgres.h"

namespace scidb::pg {

// For _PG_init. Defines the tablespaces of `store_type`.
void define_tier_settings();

struct Target {
  // Finds the table that `path` names, or else keeps the name for this transaction.
  static Target find(const materializing::Options& options);

  ArrayName name;
  bool is_temporary;
  Oid relation = InvalidOid;  // until it has been made
};

// What the attributes ask of the relation. They are looked up before any work is done.
class Furnishing {
 public:
  // `previous` has the attributes of the table, if there is one.
  Furnishing(const materializing::Options& options, const materializing::Options* previous);

  // Before the cells are written.
  void move_to_tablespace(Oid table) const;
  // Last of all, since the caller may then have no right to the table.
  void finish(Oid table) const;

 private:
  void grant(Oid table) const;

  const materializing::Options& options_;
  std::string old_comment_;
  std::string tablespace_, owner_;
  std::vector<std::string> readers_;  // as GRANT spells them
};

}  // namespace scidb::pg
