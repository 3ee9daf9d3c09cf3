#include "cluster/task_results.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

constexpr size_t growth = 4, most_tasks_ahead = 1024;
constexpr double rounds_held = 3;

}  // namespace

TaskResults::TaskResults(Shipment& shipment, Job job, Schema result, std::vector<Task> tasks,
                         std::span<const double> result_cells, bool may_stop_early)
    : shipment_(shipment),
      job_(std::move(job)),
      result_(std::move(result)),
      tasks_ahead_(may_stop_early ? 1 : most_tasks_ahead) {
  std::set<std::optional<std::string>> servers;
  for (Task& task : tasks) {
    const double values = result_cells[entries_.size()] * static_cast<double>(result_.attributes.size());
    const double cost = (values + task.cells_sent) * typical_cell_bytes;
    const bool is_here = !task.server;
    servers.insert(task.server);
    entries_.push_back({std::move(task), cost, is_here});
  }
  server_count_ = std::max<size_t>(1, servers.size());
}

std::optional<std::vector<Tile>> TaskResults::take(size_t task, bool keep) {
  Entry& entry = entries_[task];
  Bytes result;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (entry.is_here) return std::nullopt;
    if (entry.result) {
      std::optional<std::vector<Tile>> tiles = entry.tiles;
      result = *entry.result;
      entry.was_taken = true;
      if (!keep) forget(entry);
      if (tiles) return tiles;
      break;
    }
    const bool must_wait = is_fetching_.exchange(true);
    lock.unlock();
    must_wait ? wait_until([&] { return !is_fetching_; }) : fetch_round(task);
  }
  std::vector<Tile> tiles = read_cells(result, result_);
  const std::lock_guard lock(mutex_);
  if (entry.result) entry.tiles = tiles;
  return tiles;
}

// As many for each server, so that none is idle. Those that were taken are left out, unless the reader has come back.
std::vector<size_t> TaskResults::next_round(size_t first) const {
  const double room = static_cast<double>(round_bytes()) / static_cast<double>(server_count_);
  const size_t span = std::min(entries_.size(), 4 * tasks_ahead_ * server_count_);
  std::map<std::optional<std::string>, std::pair<size_t, double>> shares;
  std::vector<size_t> round;
  for (size_t step = 0; step < (tasks_ahead_ == 1 ? 1 : span); ++step) {
    const size_t place = (first + step) % entries_.size();
    const Entry& entry = entries_[place];
    if (entry.is_here || entry.result || (entry.was_taken && (!entries_[first].was_taken || place < first))) continue;
    auto& [count, cost] = shares[entry.task.server];
    if (count > 0 && (count == tasks_ahead_ || cost + entry.cost > room)) continue;
    ++count;
    cost += entry.cost;
    round.push_back(place);
  }
  return round;
}

void TaskResults::fetch_round(size_t first) {
  struct Turn {
    ~Turn() { is_fetching = false; }
    std::atomic<bool>& is_fetching;
  } turn{is_fetching_};
  std::unique_lock lock(mutex_);
  const std::vector<size_t> round = next_round(first);
  bool was_wasted = false;
  for (; !held_.empty() && cost_held_ > rounds_held * static_cast<double>(round_bytes()); held_.pop_front()) {
    Entry& oldest = entries_[held_.front()];
    was_wasted = was_wasted || (oldest.result && !oldest.was_taken);
    forget(oldest);
  }
  lock.unlock();

  std::vector<Task> tasks;
  tasks.reserve(round.size());
  for (const size_t place : round) tasks.push_back(entries_[place].task);
  std::vector<std::optional<Bytes>> results = shipment_.run(job_, std::move(tasks));

  lock.lock();
  size_t bytes = 0;
  for (size_t place = 0; place < round.size(); ++place) {
    Entry& entry = entries_[round[place]];
    entry.result = std::move(results[place]);
    entry.is_here = !entry.result;
    if (!entry.result) continue;
    bytes += entry.result->size;
    entry.cost = std::max(entry.cost, static_cast<double>(entry.result->size));
    cost_held_ += entry.cost;
    held_.push_back(round[place]);
  }
  if (was_wasted || bytes > round_bytes()) {
    tasks_ahead_ = std::max<size_t>(1, std::min(tasks_ahead_, round.size()) / growth);
  } else if (bytes * growth <= round_bytes()) {
    tasks_ahead_ = std::min(tasks_ahead_ * growth, most_tasks_ahead);
  }
}

void TaskResults::forget(Entry& entry) {
  if (entry.result) cost_held_ = std::max(0.0, cost_held_ - entry.cost);
  entry.result.reset();
  entry.tiles.reset();
}

}  // namespace scidb::cluster
