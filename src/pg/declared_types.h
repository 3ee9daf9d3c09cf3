// Between the declaration of a SQL column and an attribute's properties. These read the catalog.
#pragma once

#include <string>
#include <vector>

#include "engine/node.h"
#include "pg/types.h"

namespace scidb::pg {

// Has the attribute remember whatever its type does not tell of the column.
void declare(Attribute& attribute, const SqlType& column);
// As row_columns, with the types that were declared.
std::vector<RowColumn> declared_columns(const Schema& schema);
// As a column definition writes it, with any collation.
std::string type_clause(const SqlType& type);

// The cells that are on their way into an array. Each value is padded, rounded or refused, as its column would do.
NodePtr fit_to_columns(NodePtr cells, const Schema& array);

}  // namespace scidb::pg
