// Arrays as matrices: two dimensions, rows first, and one attribute of type double. Rows and columns are matched by
// their distance from the start of their dimensions.
#pragma once

#include "engine/node.h"

namespace scidb {

// The values in a box, row-major, with 0 for an empty cell. A null is an error. The node must be open.
Column dense_values(const Node& matrix, const Box& box);
void refuse_nulls(const Tile& tile, const Attribute& attribute);

// Fills every cell of the result, and reads empty cells as 0. The operands and the result may outgrow memory.
NodePtr make_product(Schema schema, NodePtr left, NodePtr right);

// How a sparse product adds and multiplies.
enum class Semiring { PlusTimes, MinPlus, MaxPlus, CountProducts };
// An empty cell stands for the semiring's zero, in the result too. The right operand's cells must fit in memory.
NodePtr make_sparse_product(Schema schema, NodePtr left, NodePtr right, Semiring semiring);

}  // namespace scidb
