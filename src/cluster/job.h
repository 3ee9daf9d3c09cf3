// What a server does with the cells of a shipped plan. Each kind of work beside the chunks is one such job.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "array/format/bytes.h"
#include "engine/node.h"

namespace scidb::cluster {

struct Job {
  std::string name;
  Bytes description = {};
};

// Gives a result for each task, which is a node with its share of the cells. Any thread may open one, for the
// attributes that the coordinator asked for. The description is untrusted, and there is at least one task.
using JobWork = std::vector<Bytes> (*)(ByteReader& description, std::span<const NodePtr> tasks);

// The work for a job that uses the threads itself, on one task after the other.
template <void (*work)(ByteReader& description, Node& task, ByteWriter& result)>
std::vector<Bytes> in_turn(ByteReader& description, std::span<const NodePtr> tasks) {
  std::vector<Bytes> results;
  for (const NodePtr& task : tasks) {
    ByteReader own = description;
    ByteWriter result;
    work(own, *task, result);
    results.push_back(result.bytes());
  }
  return results;
}

// A static object of this type, beside the job's code, makes it known.
struct JobRegistration {
  JobRegistration(std::string_view name, JobWork work);
};

// `cells` is open, for these attributes.
std::vector<Bytes> do_job(const Job& job, const NodePtr& cells, const std::vector<bool>& attributes,
                          std::span<const Regions> tasks);

// The job that sends the cells themselves. Its result is tiles, one after the other.
Job cells_job_for(const std::vector<bool>& attributes);
void write_cells(ByteWriter& out, const Node& node, const Regions& regions, const std::vector<bool>& attributes);
std::vector<Tile> read_cells(const Bytes& result, const Schema& schema);

}  // namespace scidb::cluster
