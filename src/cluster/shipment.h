// The one way in which work goes to the chunks. The streaming top of a plan is described, and its regions are dealt to
// the servers that hold most of what each reads. A server gets the plan, the ids of its own chunks, and whatever other
// cells its regions depend on; it runs a job over those regions, and sends the results back.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cluster/job.h"
#include "cluster/spread_scan.h"

namespace scidb::cluster {

// A node that has its one input's cells, and only gets them in another way.
class Detour : public Node {
 public:
  using Node::Node;

  // Its input travels as a part of a larger plan, so EXPLAIN is not to show it.
  void bypass() { is_bypassed_ = true; }
  std::string describe() const override { return is_bypassed_ ? "" : Node::describe(); }

 private:
  bool is_bypassed_ = false;
};

// Whether a spread array's scan is reached from the node through streaming steps alone.
bool streams_from_servers(const Node& node);

// What the results of one round of tasks may take, over all servers.
inline size_t round_bytes() { return std::min<size_t>(memory_limit() / 16, size_t{64} << 20); }
inline constexpr double typical_cell_bytes = 8;
// An input of this size is sent to every server that needs it, however little lies there.
inline constexpr double small_input = 16 * chunk_cells;

struct Task {
  std::optional<std::string> server;  // none for one that is better done here
  Regions parts;
  double cells_sent = 0;  // with the request
};

class Shipment {
 public:
  // Null if no part of the plan that another server could run reads a spread array.
  static std::unique_ptr<Shipment> of(const NodePtr& cells);

  // Opens the cells.
  Regions open(const Request& request);
  // For a job whose description holds cells of the current user's, which not every server may get.
  void expect_cells_in_job() { job_holds_cells_ = true; }
  // A task for each region, which must lie in the box that was opened. On the backend's thread.
  std::vector<Task> assign(const Regions& regions);
  // The same for sets of regions that must stay together.
  std::vector<Task> assign_together(std::vector<Regions> sets);
  // Gives a result for each task, or nothing for those to do here. A server that fails has its tasks dealt again. Any
  // thread may call it, but one at a time.
  std::vector<std::optional<Bytes>> run(const Job& job, std::vector<Task> tasks);
  // Any thread may call it.
  Bytes run_here(const Job& job, const Task& task) const;
  // Runs the job in rounds, in each of which some of a server's tasks become one, and passes on the results. If those
  // may grow with the cells, the rounds start small. On the backend's thread.
  enum class Results { OfFixedSize, Growing };
  void for_each_result(const Job& job, std::vector<Task> tasks, Results kind, FunctionRef<void(ByteReader&)> take);

 private:
  struct Leaf {
    NodePtr node;
    SpreadScan* scan;  // null for any other input, whose cells are sent
  };
  struct Branch {
    const Node* node;
    std::vector<Branch> inputs = {};
    std::optional<size_t> leaf = {};
  };

  // A server that could do a task.
  struct Offer {
    std::string server;
    double cells, cells_sent;
  };

  explicit Shipment(NodePtr cells);
  Branch describe(const NodePtr& node);
  void for_each_read(const Branch& branch, Box box, FunctionRef<void(size_t leaf, const Box&)> visit) const;
  std::vector<Offer> offers_for(const Task& task) const;
  void deal(std::span<Task* const> tasks);
  Bytes request_for(const Job& job, const std::string& server, std::span<Task* const> tasks);
  void write_leaf_cells(ByteWriter& out, const Leaf& leaf, const std::string& server, std::span<const Box> reads);
  Bytes cut_out(const Leaf& leaf, const Regions& parts);

  NodePtr cells_;
  ByteWriter plan_;
  std::vector<Leaf> leaves_;
  SpreadTable* table_ = nullptr;  // of the first scan
  Branch root_;
  std::vector<bool> attributes_;
  std::set<std::string> failed_;
  bool job_holds_cells_ = false;
};

}  // namespace scidb::cluster
