// The other end: a server that keeps payloads for coordinators, and works on them. They are rows of one chunk table,
// each with its id as the key and the name of the coordinator that wrote it as its one location.
#pragma once

#include <string>

#include "cluster/servers.h"
#include "storage/chunk_table.h"

namespace scidb::cluster {

inline constexpr RowKind kept_payload{'k'};

// Answers a Put, Get, Run, List or Remove, whose first byte has been taken. The request is untrusted.
Bytes answer(Ask ask, ByteReader& request, ChunkTable& payloads, const std::string& coordinator);

}  // namespace scidb::cluster
