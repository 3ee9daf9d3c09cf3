#pragma once

namespace scidb {

// While one of these lives, large blocks that are freed are kept for the next task, which would else fault in fresh
// pages. They count against the budget no more, and are given up before it is reached.
class LargeBlockReuse {
 public:
  LargeBlockReuse();
  LargeBlockReuse(const LargeBlockReuse&) = delete;
  LargeBlockReuse& operator=(const LargeBlockReuse&) = delete;
  ~LargeBlockReuse();
};

}  // namespace scidb
