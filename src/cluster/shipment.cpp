#include "cluster/shipment.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "cluster/plan_format.h"
#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

// A task goes to a server only if it needs no more cells from elsewhere than this share of those that lie there.
// Or if they are so few that fetching their chunks would cost more.
constexpr double most_sent = 0.75, few_cells = chunk_cells / 8;

// Adds the parts of the box that the disjoint boxes do not cover yet.
void add_uncovered(std::vector<Box>& boxes, Box box, size_t first = 0) {
  while (first < boxes.size() && !overlaps(boxes[first], box)) ++first;
  if (first == boxes.size()) return boxes.push_back(std::move(box));
  const Box shared = intersect(boxes[first], box);
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const Range whole = box[axis];
    for (const Range side : {Range{whole.low, shared[axis].low - 1}, Range{shared[axis].high + 1, whole.high}}) {
      box[axis] = side;
      if (!side.empty()) add_uncovered(boxes, box, first + 1);
    }
    box[axis] = shared[axis];
  }
}

// The first tasks of the queue as one: at least one, and more until it has so many cells or has to be sent so many.
Task take_some(std::deque<Task>& queue, double cells, double cells_sent) {
  Task task{queue.front().server, {}};
  do {
    const Task& next = queue.front();
    task.parts.insert(task.parts.end(), next.parts.begin(), next.parts.end());
    task.cells_sent += next.cells_sent;
    cells -= total_cells(next.parts);
    queue.pop_front();
  } while (!queue.empty() && cells > 0 && task.cells_sent < cells_sent);
  return task;
}

}  // namespace

bool streams_from_servers(const Node& node) {
  if (node.inputs().empty()) return dynamic_cast<const SpreadScan*>(&node) != nullptr;
  return (dynamic_cast<const StepNode*>(&node) || dynamic_cast<const Detour*>(&node)) &&
         std::any_of(node.inputs().begin(), node.inputs().end(),
                     [](const NodePtr& input) { return streams_from_servers(*input); });
}

std::unique_ptr<Shipment> Shipment::of(const NodePtr& cells) {
  if (!streams_from_servers(*cells)) return nullptr;
  std::unique_ptr<Shipment> shipment(new Shipment(cells));
  return shipment->table_ ? std::move(shipment) : nullptr;
}

Shipment::Shipment(NodePtr cells) : cells_(std::move(cells)), root_(describe(cells_)) {}

Shipment::Branch Shipment::describe(const NodePtr& node) {
  Branch branch{node.get()};
  const Schema& schema = node->schema();
  if (!node->inputs().empty() && streams_from_servers(*node)) {
    const auto* step = dynamic_cast<const StepNode*>(node.get());
    if (!step) static_cast<Detour&>(*node).bypass();
    if (!step && schema.box() == node->inputs().front()->schema().box()) return describe(node->inputs().front());
    try {
      write_step(plan_, step ? step->step() : BetweenStep{schema.box()}, schema, node->inputs().size());
      for (const NodePtr& input : node->inputs()) branch.inputs.push_back(describe(input));
      return branch;
    } catch (const NotPortable&) {
      branch.inputs.clear();
    }
  }
  auto* scan = dynamic_cast<SpreadScan*>(node.get());
  if (scan && !table_) table_ = &scan->table();
  // One request goes over one owner's connection, which must not learn the ids of another's chunks.
  if (scan && scan->table().servers().owner() != table_->servers().owner()) scan = nullptr;
  write_leaf(plan_, scan ? scan->stored_attributes() : schema.attributes, schema);
  branch.leaf = leaves_.size();
  leaves_.push_back({node, scan});
  return branch;
}

Regions Shipment::open(const Request& request) {
  attributes_ = request.attributes;
  return cells_->open(request);
}

void Shipment::for_each_read(const Branch& branch, Box box, FunctionRef<void(size_t, const Box&)> visit) const {
  box = intersect(box, branch.node->schema().box());
  if (is_empty(box)) return;
  if (branch.leaf) return visit(*branch.leaf, box);
  const auto* step = dynamic_cast<const StepNode*>(branch.node);
  for (size_t input = 0; input < branch.inputs.size(); ++input) {
    for_each_read(branch.inputs[input], step ? step->box_read(input, box) : box, visit);
  }
}

std::vector<Shipment::Offer> Shipment::offers_for(const Task& task) const {
  Servers& servers = table_->servers();
  std::map<std::string, double> held;
  double cells = 0;
  bool sends_other_inputs = job_holds_cells_;
  const auto count_chunk = [&](const SpreadScan& scan, const SpreadScan::HeldChunk& chunk, const Box& part) {
    const double share = chunk.region.cells * volume(part) / volume(chunk.region.box);
    bool is_held = false;
    for (const std::string& server : chunk.servers) {
      if (failed_.contains(server) || !servers.answers(server)) continue;
      held[server] += share;
      is_held = true;
    }
    cells += share;
    // A job that needs no payload would not notice that they are gone.
    for (const Copies& copies : chunk.fragments) {
      if (!is_held && !copies.ids.empty()) scan.table().require_copy(copies);
    }
  };
  for (const Region& part : task.parts) {
    for_each_read(root_, part.box, [&](size_t place, const Box& box) {
      const Leaf& leaf = leaves_[place];
      if (leaf.scan) {
        return leaf.scan->chunk_index().for_each_part(
            box, [&](size_t chunk, const Box& read) { count_chunk(*leaf.scan, leaf.scan->chunk(chunk), read); });
      }
      sends_other_inputs = true;
      if (const double all = leaf.node->estimated_cells(); all > small_input) cells += std::min(all, volume(box));
    });
  }
  std::vector<Offer> offers;
  for (const auto& [server, own] : held) {
    if (cells - own > std::max(most_sent * own, few_cells)) continue;
    if (!sends_other_inputs || servers.takes_users_cells(server)) offers.push_back({server, cells, cells - own});
  }
  return offers;
}

// Each task goes to the server with the least to do. The first choices are made blindly, so those tasks that have a
// choice make it again, until none gains by that.
void Shipment::deal(std::span<Task* const> tasks) {
  constexpr int most_passes = 8;
  // What must be sent counts several times, as it travels twice and is encoded twice.
  constexpr double sending_cost = 8;
  std::map<std::string, double> loads;
  const auto choose = [&](Task& task, std::span<const Offer> offers) {
    checkpoint();
    if (task.server) loads[*task.server] -= offers.front().cells;
    const auto cost = [&](const Offer& offer) {
      return std::pair(loads[offer.server] + sending_cost * offer.cells_sent, offer.server != task.server);
    };
    const Offer& best = *std::min_element(offers.begin(), offers.end(),
                                          [&](const Offer& a, const Offer& b) { return cost(a) < cost(b); });
    loads[best.server] += best.cells;
    task.cells_sent = best.cells_sent;
    return std::exchange(task.server, best.server) != best.server;
  };
  std::vector<std::pair<Task*, std::vector<Offer>>> undecided;
  for (Task* task : tasks) {
    checkpoint();
    task->server.reset();
    std::vector<Offer> offers = offers_for(*task);
    if (!offers.empty()) choose(*task, offers);
    if (offers.size() > 1) undecided.emplace_back(task, std::move(offers));
  }
  bool has_moved = true;
  for (int pass = 0; pass < most_passes && std::exchange(has_moved, false); ++pass) {
    for (const auto& [task, offers] : undecided) has_moved |= choose(*task, offers);
  }
}

std::vector<Task> Shipment::assign(const Regions& regions) {
  std::vector<Regions> sets;
  sets.reserve(regions.size());
  for (const Region& region : regions) sets.push_back({region});
  return assign_together(std::move(sets));
}

std::vector<Task> Shipment::assign_together(std::vector<Regions> sets) {
  for (const Leaf& leaf : leaves_) {
    if (leaf.scan) leaf.scan->list_chunks();
  }
  std::vector<Task> tasks;
  tasks.reserve(sets.size());
  std::vector<Task*> all;
  all.reserve(sets.size());
  for (Regions& parts : sets) all.push_back(&tasks.emplace_back(Task{std::nullopt, std::move(parts)}));
  deal(all);
  return tasks;
}

// The ids of each chunk that the server has, and then the other cells that are read.
void Shipment::write_leaf_cells(ByteWriter& out, const Leaf& leaf, const std::string& server,
                                std::span<const Box> reads) {
  if (!leaf.scan) {
    std::vector<Box> boxes;
    for (const Box& read : reads) add_uncovered(boxes, read);
    ByteWriter tiles;
    for (const Box& box : boxes) leaf.node->produce(box, [&](const Tile& tile) { write_tile(tiles, tile); });
    out.put_text({});
    return out.put_text(tiles.view());
  }
  std::map<size_t, std::vector<Box>> by_chunk;
  for (const Box& read : reads) {
    leaf.scan->chunk_index().for_each_part(read, [&](size_t chunk, const Box& part) {
      std::vector<Box>& parts = by_chunk[chunk];
      if (!is_among(leaf.scan->chunk(chunk).servers, server)) add_uncovered(parts, part);
    });
  }
  Regions edges;
  for (const auto& [chunk, parts] : by_chunk) {
    for (const Box& part : parts) edges.push_back({part, std::min(volume(part), leaf.scan->chunk(chunk).region.cells)});
    if (!parts.empty()) continue;
    std::string ids;
    for (const Copies& copies : leaf.scan->chunk(chunk).fragments) ids += *copies.id_on(server);
    out.put_text(ids);
  }
  out.put_text({});
  out.put_text(cut_out(leaf, edges).view());
}

// Parts of chunks, as tiles. Their own servers cut them out, so that no more travels.
Bytes Shipment::cut_out(const Leaf& leaf, const Regions& parts) {
  if (parts.empty()) return {};
  Shipment scan(leaf.node);
  scan.attributes_ = leaf.scan->attributes_opened();
  scan.failed_ = failed_;
  const Job job = cells_job_for(scan.attributes_);
  std::vector<Task> tasks;
  on_backend_thread([&] { tasks = scan.assign(parts); });
  const std::vector<std::optional<Bytes>> results = scan.run(job, tasks);
  ByteWriter tiles;
  for (size_t task = 0; task < tasks.size(); ++task) {
    const std::optional<Bytes>& result = results[task];
    tiles.append((result ? *result : scan.run_here(job, tasks[task])).view());
  }
  return tiles.bytes();
}

Bytes Shipment::request_for(const Job& job, const std::string& server, std::span<Task* const> tasks) {
  std::vector<std::vector<Box>> reads(leaves_.size());
  for (const Task* task : tasks) {
    for (const Region& part : task->parts) {
      for_each_read(root_, part.box, [&](size_t leaf, const Box& box) { reads[leaf].push_back(box); });
    }
  }
  ByteWriter request = start_request(Ask::Run);
  request.put_text(job.name);
  request.put_text(job.description.view());
  request.put_text(plan_.view());
  for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) write_leaf_cells(request, leaves_[leaf], server, reads[leaf]);
  for (const bool is_wanted : attributes_) request.put_count(is_wanted);
  for (const Task* task : tasks) {
    request.put_count(task->parts.size());
    for (const Region& part : task->parts) {
      write_box(request, part.box);
      request.put_count(static_cast<uint64_t>(std::ceil(std::min(part.cells, 0x1p62))));
    }
  }
  return request.bytes();
}

std::vector<std::optional<Bytes>> Shipment::run(const Job& job, std::vector<Task> tasks) {
  std::vector<std::optional<Bytes>> results(tasks.size());
  for (;;) {
    const auto is_open = [&](const Task& task) { return task.server && !results[&task - tasks.data()]; };
    std::vector<Task*> stranded;
    for (Task& task : tasks) {
      if (is_open(task) && failed_.contains(*task.server)) stranded.push_back(&task);
    }
    if (!stranded.empty()) on_backend_thread([&] { deal(stranded); });
    std::map<std::string, std::vector<Task*>> by_server;
    for (Task& task : tasks) {
      if (is_open(task)) by_server[*task.server].push_back(&task);
    }
    if (by_server.empty()) return results;
    std::vector<Call> calls;
    calls.reserve(by_server.size());
    for (const auto& [server, own] : by_server) calls.push_back({server, request_for(job, server, own)});
    on_backend_thread([&] { table_->servers().exchange(calls); });
    table_->traffic().count(calls);
    for (Call& call : calls) {
      // An error in the data, such as a division by zero, would be the same anywhere.
      if (call.failure && call.failure->state.code.starts_with("22")) throw std::move(*call.failure);
      if (call.failure) {
        failed_.insert(call.server);
        continue;
      }
      ByteReader reply(call.reply);
      for (const Task* task : by_server[call.server]) results[task - tasks.data()] = Bytes::copy_of(reply.get_text());
      table_->traffic().tasks_sent += by_server[call.server].size();
    }
  }
}

Bytes Shipment::run_here(const Job& job, const Task& task) const {
  return do_job(job, cells_, attributes_, {&task.parts, 1}).front();
}

void Shipment::for_each_result(const Job& job, std::vector<Task> tasks, Results kind,
                               FunctionRef<void(ByteReader&)> take) {
  constexpr double first_cells = 2 * chunk_cells, most_cells = 16384 * chunk_cells, growth = 8;
  const auto room = static_cast<double>(round_bytes());
  std::map<std::optional<std::string>, std::deque<Task>> queues;
  for (Task& task : tasks) queues[task.server].push_back(std::move(task));
  for (double cells = kind == Results::Growing ? first_cells : most_cells; !queues.empty();) {
    std::vector<Task> round;
    const double cells_sent = room / typical_cell_bytes / static_cast<double>(queues.size());
    round.reserve(queues.size());
    for (auto& entry : queues) round.push_back(take_some(entry.second, cells, cells_sent));
    std::erase_if(queues, [](const auto& entry) { return entry.second.empty(); });
    double bytes = 0;
    const std::vector<std::optional<Bytes>> results = run(job, round);
    for (size_t task = 0; task < round.size(); ++task) {
      const std::optional<Bytes>& result = results[task];
      ByteReader in(result ? *result : run_here(job, round[task]));
      bytes += static_cast<double>(in.remaining());
      take(in);
    }
    if (kind == Results::Growing) cells = std::min(cells * std::min(room / (bytes + 1), growth), most_cells);
  }
}

}  // namespace scidb::cluster
