// What is materialized: a query, or a relation by its name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "materialize/arrangement.h"
#include "pg/query_rows.h"

namespace scidb::pg {

class MaterializeSource {
 public:
  explicit MaterializeSource(const std::string& text);

  // With the types that a table holds them in.
  const std::vector<RowColumn>& columns() const { return columns_; }
  materializing::Names names() const;
  // Runs the query. There is a wanted column for each of the plan's fields, which learn how the rows hold them.
  materializing::Rows read(materializing::Plan& plan, std::span<const WantedColumn> fields) const;
  // Those of a materialized table. Anything else is one segment.
  materializing::Assignment segments() const;
  bool is_query() const { return !OidIsValid(relation_); }

 private:
  SqlQuery narrowed(std::vector<WantedColumn>& wanted) const;

  Oid relation_;
  SqlQuery query_;
  std::vector<RowColumn> columns_;
};

// A column, with the way to compare its values.
materializing::Field field_of(const RowColumn& column);

}  // namespace scidb::pg
