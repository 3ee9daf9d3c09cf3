#pragma once

#include <span>

#include "storage/chunk_table.h"

namespace scidb::pg {

// As ChunkTable::read_payloads, for addresses that are TOAST pointers. Any thread may call it.
bool read_toast(std::span<const PayloadRead> reads);

}  // namespace scidb::pg
