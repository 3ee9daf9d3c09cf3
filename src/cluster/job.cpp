#include "cluster/job.h"

#include <algorithm>

#include "cluster/plan_format.h"
#include "engine/read.h"
#include "engine/runtime.h"
#include "storage/fragments.h"

namespace scidb::cluster {
namespace {

constexpr const char* cells_job = "cells";

std::vector<std::pair<std::string_view, JobWork>>& jobs() {
  static std::vector<std::pair<std::string_view, JobWork>> all;
  return all;
}

// The cells of an open node that lie in some regions.
class Share final : public Node {
 public:
  Share(const NodePtr& cells, const std::vector<bool>& attributes, const Regions& parts)
      : Node("share", cells->schema()), cells_(*cells), attributes_(attributes), parts_(parts) {}

  void produce(const Box& box, TileSink sink) const override {
    parts_.for_each_part(box, [&](size_t, const Box& part) { cells_.produce(part, sink); });
  }
  double estimated_cells() const override { return total_cells(parts_.regions()); }

 private:
  Regions prepare(const Request& request) override {
    for (size_t place = 0; place < attributes_.size(); ++place) {
      if (request.attributes[place] && !attributes_[place]) throw malformed("a job reads an attribute that is closed");
    }
    return clip(parts_.regions(), request.box);
  }

  const Node& cells_;
  std::vector<bool> attributes_;
  RegionIndex parts_;
};

// The description has a flag for each attribute.
std::vector<Bytes> send_cells(ByteReader& description, std::span<const NodePtr> tasks) {
  Request request = Request::everything(tasks.front()->schema());
  for (auto&& is_wanted : request.attributes) is_wanted = description.get_flag();
  std::vector<Bytes> results(tasks.size());
  parallel_for(tasks.size(), [&](size_t task) {
    ByteWriter out;
    write_cells(out, *tasks[task], tasks[task]->open(request), request.attributes);
    results[task] = out.bytes();
  });
  return results;
}

const JobRegistration cells_registration(cells_job, send_cells);

}  // namespace

JobRegistration::JobRegistration(std::string_view name, JobWork work) { jobs().emplace_back(name, work); }

std::vector<Bytes> do_job(const Job& job, const NodePtr& cells, const std::vector<bool>& attributes,
                          std::span<const Regions> tasks) {
  const auto known = std::find_if(jobs().begin(), jobs().end(), [&](auto& entry) { return entry.first == job.name; });
  if (known == jobs().end()) throw malformed("its job is unknown");
  std::vector<NodePtr> shares;
  for (const Regions& parts : tasks) shares.push_back(std::make_shared<Share>(cells, attributes, parts));
  ByteReader description(job.description);
  return known->second(description, shares);
}

Job cells_job_for(const std::vector<bool>& attributes) {
  ByteWriter description;
  for (const bool is_wanted : attributes) description.put_count(is_wanted);
  return {cells_job, description.bytes()};
}

void write_cells(ByteWriter& out, const Node& node, const Regions& regions, const std::vector<bool>& attributes) {
  for (const Region& region : regions) {
    Tile tile = gather(node, region.box);
    if (tile.size == 0) continue;
    keep_attributes(tile, attributes);
    if (tile = tighten(std::move(tile)); tile.size > 0) write_tile(out, tile);
  }
}

std::vector<Tile> read_cells(const Bytes& result, const Schema& schema) {
  std::vector<Tile> tiles;
  for (ByteReader in(result); in.remaining() > 0;) tiles.push_back(read_tile(in, schema));
  return tiles;
}

}  // namespace scidb::cluster
