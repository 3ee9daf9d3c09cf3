// The hash that deals chunks to servers.
#pragma once

#include <cstddef>
#include <vector>

#include "storage/chunk_set.h"

namespace scidb::cluster {

// The seats from 0 to count - 1, the block's favourite first. A greater count leaves these in their order, so a server
// that comes or goes moves no chunk between the others. The favourites of any box of blocks are far more even than dice
// would make them, and for two seats they form a chessboard.
std::vector<size_t> preferred_seats(const GridBlock& block, size_t count);

}  // namespace scidb::cluster
