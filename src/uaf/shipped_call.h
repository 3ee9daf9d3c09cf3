// A call of a series function as it travels. A server gets its text, binds that to a task's cells as if they were the
// table, and sends the rows of each layer.
#pragma once

#include <optional>

#include "cluster/job.h"
#include "uaf/plan.h"

namespace scidb::uaf {

// Nothing if it may draw random numbers, which follow from a series' place among all.
std::optional<Bytes> describe_call(const Plan& plan, const Statement& statement);

// Whether the second input is one series, which each server gets with the job.
inline bool sends_second_input(const Plan& plan) { return plan.sources.size() == 2 && plan.mode != InputMode::Match; }

// What tasks are cut from. Two inputs that are matched lie side by side in it, on one more dimension.
struct ShippedCells {
  NodePtr node;
  Request request;
};
ShippedCells shipped_cells(const Plan& plan);

// For a plan that has been described. It reads a second input that is to be sent, and gives nothing if that is long.
std::optional<cluster::Job> series_job(const Plan& plan, const Wanted& wanted);
// Adds one of that job's results.
void read_outcome(ByteReader& in, const Plan& plan, Outcome& outcome);

}  // namespace scidb::uaf
