// The tiles that tasks give, fetched when a reader first asks and for many tasks at a time.
#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <vector>

#include "cluster/shipment.h"
#include "engine/mutex.h"

namespace scidb::cluster {

class TaskResults {
 public:
  // `result_cells` has an estimate for each task. A reader that may stop early gets few tasks ahead at first.
  TaskResults(Shipment& shipment, Job job, Schema result, std::vector<Task> tasks, std::span<const double> result_cells,
              bool may_stop_early);

  const Task& task(size_t place) const { return entries_[place].task; }
  // Nothing for a task that is to be done here. Without `keep` the result is forgotten. Any thread may call it.
  std::optional<std::vector<Tile>> take(size_t task, bool keep);

 private:
  struct Entry {
    Task task;
    double cost;  // in bytes
    bool is_here = false, was_taken = false;
    std::optional<Bytes> result = {};
    std::optional<std::vector<Tile>> tiles = {};
  };

  std::vector<size_t> next_round(size_t first) const;
  void fetch_round(size_t first);
  void forget(Entry& entry);

  Shipment& shipment_;
  Job job_;
  Schema result_;
  std::vector<Entry> entries_;
  size_t server_count_ = 1;
  size_t tasks_ahead_;  // for each server

  Mutex mutex_;
  std::atomic<bool> is_fetching_ = false;
  std::deque<size_t> held_;  // the oldest first
  double cost_held_ = 0;
};

}  // namespace scidb::cluster
