#pragma once

#include "uaf/task.h"

namespace scidb::uaf {

// A run that has stopped inside its last wave. The plan must outlive it.
struct PausedRun {
  const Plan& plan;
  Wanted wanted;
  Outcome so_far;
  Wave wave;
  size_t next;            // the first instance of the wave that has not been run
  double rows_per_point;  // as far as is known
};

// The primary layer, whose remaining rows are computed as they are read. They are in order, but their positions have
// gaps. The warnings are given once all have been read.
NodePtr make_pending_rows(const Schema& schema, PausedRun run);

}  // namespace scidb::uaf
