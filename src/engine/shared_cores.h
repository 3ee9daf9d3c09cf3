#pragma once

#include <atomic>

namespace scidb {

// From now on this process counts itself in `busy` while it runs tasks, and takes only its share of the cores while
// others do. More threads than cores would wait for each other at every barrier.
void share_cores(std::atomic<int>& busy, int cores);

}  // namespace scidb
