#include "cluster/beside_chunks.h"

#include <algorithm>
#include <map>

#include "cluster/partial.h"
#include "cluster/plan_format.h"
#include "cluster/task_results.h"
#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

constexpr const char* states_job = "states by position";
// Enough to make the states a small part of the cells, and few enough to leave tasks for all of a server's threads.
constexpr size_t most_parts_in_task = 16;

void pass_inside(std::span<const Tile> tiles, const Box& box, TileSink sink) {
  for (const Tile& tile : tiles) {
    if (!overlaps(tile.box, box)) continue;
    if (const Tile inside = crop(tile, box); inside.size > 0) sink(inside);
  }
}

class ComputedThere final : public Detour {
 public:
  ComputedThere(const NodePtr& cells, std::unique_ptr<Shipment> shipment)
      : Detour("beside the chunks, sending cells", cells->schema(), {cells}), shipment_(std::move(shipment)) {}

  void produce(const Box& box, TileSink sink) const override {
    regions_.for_each_part(box, [&](size_t place, const Box& part) {
      const std::optional<std::vector<Tile>> tiles = results().take(place, part != regions_.regions()[place].box);
      tiles ? pass_inside(*tiles, part, sink) : input().produce(part, sink);
    });
  }

 private:
  Regions prepare(const Request& request) override {
    is_assigned_ = false;
    results_.reset();
    attributes_ = request.attributes;
    regions_ = RegionIndex(shipment_->open(request));
    return regions_.regions();
  }

  // Not before the first read, since a step above may ship this one as a part of its own plan.
  TaskResults& results() const {
    if (is_assigned_) return *results_;
    on_backend_thread([&] {
      if (is_assigned_) return;
      std::vector<double> cells;
      for (const Region& region : regions_.regions()) cells.push_back(region.cells);
      results_ = std::make_unique<TaskResults>(*shipment_, cells_job_for(attributes_), schema(),
                                               shipment_->assign(regions_.regions()), cells, true);
      is_assigned_ = true;
    });
    return *results_;
  }

  std::unique_ptr<Shipment> shipment_;
  std::vector<bool> attributes_;
  RegionIndex regions_;
  mutable std::unique_ptr<TaskResults> results_;
  mutable std::atomic<bool> is_assigned_ = false;
};

// Without a dimension that is kept there is one group, on a dimension of one position.
std::vector<Dimension> group_dimensions(std::span<const GroupAxis> axes) {
  const size_t kept = std::count_if(axes.begin(), axes.end(), [](const GroupAxis& axis) { return axis.output; });
  return kept == 0 ? std::vector<Dimension>{{"i", {0, 0}}} : std::vector<Dimension>(kept, {"group", Range()});
}

std::vector<Bytes> send_states(ByteReader& description, std::span<const NodePtr> tasks) {
  const Schema& input = tasks.front()->schema();
  std::vector<GroupAxis> axes(input.rank());
  size_t kept = 0;
  for (GroupAxis& axis : axes) {
    const auto block = static_cast<int64_t>(description.get_count(INT64_MAX));
    if (block > 0) axis = {kept++, block, clamp_coordinate(description.get_signed())};
  }
  const FirstHalves halves(read_aggregates(description, input));
  std::vector<Bytes> results(tasks.size());
  parallel_for(tasks.size(), [&](size_t task) {
    const NodePtr states = make_group(tasks[task], group_dimensions(axes), axes, halves.aggregates());
    const Request all = Request::everything(states->schema());
    ByteWriter out;
    write_cells(out, *states, states->open(all), all.attributes);
    results[task] = out.bytes();
  });
  return results;
}

const JobRegistration states_registration(states_job, send_states);

class PartialStates final : public Node {
 public:
  PartialStates(const NodePtr& input, std::unique_ptr<Shipment> shipment, std::vector<GroupAxis> axes,
                const std::vector<Aggregate>& aggregates, Bytes description)
      : Node("beside the chunks, sending partial aggregates",
             {result_attributes(FirstHalves(aggregates).aggregates()), {}, false, input->schema().name}, {input}),
        shipment_(std::move(shipment)),
        axes_(std::move(axes)),
        job_{states_job, std::move(description)},
        sent_{schema().attributes, group_dimensions(axes_)},
        attributes_(request_for(input->schema(), arguments_of(aggregates)).attributes),
        most_parts_(depend_on_order(aggregates) ? 1 : most_parts_in_task) {
    for (const Range range : image_of(input->schema().box(), Range{0, max_coordinate})) {
      edit_schema().dimensions.push_back({"group", range});
    }
  }

  void produce(const Box& box, TileSink sink) const override {
    regions_.for_each_part(box, [&](size_t task, const Box& part) {
      std::optional<std::vector<Tile>> tiles = results_->take(task, part != regions_.regions()[task].box);
      if (!tiles) tiles = read_cells(shipment_->run_here(job_, results_->task(task)), sent_);
      for (Tile& tile : *tiles) tile = placed(std::move(tile), static_cast<Coordinate>(task));
      pass_inside(*tiles, part, sink);
    });
  }
  double estimated_cells() const override { return input().estimated_cells(); }

 private:
  Regions prepare(const Request& request) override {
    Box read(axes_.size());
    for (size_t place = 0; place < axes_.size(); ++place) {
      if (axes_[place].output) read[place] = input_range(axes_[place], request.box[place]);
    }
    results_.reset();
    std::vector<Task> tasks = bundled(shipment_->assign(shipment_->open({std::move(read), attributes_})));
    Regions regions;
    std::vector<double> cells;
    for (const Task& task : tasks) {
      const auto number = static_cast<Coordinate>(regions.size());
      Box box = image_of(bounding_box(task.parts), {number, number});
      cells.push_back(std::min(volume(box), total_cells(task.parts)));
      regions.push_back({std::move(box), cells.back()});
    }
    results_ = std::make_unique<TaskResults>(*shipment_, job_, sent_, std::move(tasks), cells, false);
    regions_ = RegionIndex(std::move(regions));
    return clip(regions_.regions(), request.box);
  }

  Box image_of(Box box, Range tasks) const {
    for (size_t place = 0; place < axes_.size(); ++place) {
      const GroupAxis& axis = axes_[place];
      box[place] = axis.output ? output_range(axis, box[place]) : Range{0, 0};
    }
    box.push_back(tasks);
    return box;
  }

  // Puts together a server's regions that fall into the same groups.
  std::vector<Task> bundled(std::vector<Task> singles) const {
    std::vector<Task> tasks;
    std::map<std::pair<std::optional<std::string>, Point>, size_t> growing;
    for (Task& single : singles) {
      const Point corner = low_corner(image_of(single.parts.front().box, {0, 0}));
      const auto [entry, is_new] = growing.try_emplace({single.server, corner}, tasks.size());
      if (is_new) tasks.push_back({single.server, {}});
      Task& task = tasks[entry->second];
      task.parts.push_back(std::move(single.parts.front()));
      task.cells_sent += single.cells_sent;
      if (task.parts.size() == most_parts_) growing.erase(entry);
    }
    return tasks;
  }

  // From the dimensions that a server groups by to ours.
  Tile placed(Tile tile, Coordinate task) const {
    Box box;
    std::vector<Column> coordinates;
    for (size_t place = 0, kept = 0; place <= axes_.size(); ++place) {
      const bool is_kept = place < axes_.size() && axes_[place].output;
      const Coordinate fixed = place == axes_.size() ? task : 0;
      box.push_back(is_kept ? tile.box[kept] : Range{fixed, fixed});
      if (tile.is_sparse()) {
        coordinates.push_back(is_kept ? tile.coordinates[kept] : Column::repeat(Value::integer(fixed), tile.size));
      }
      kept += is_kept;
    }
    return {std::move(box), tile.size, std::move(tile.absent), std::move(coordinates), std::move(tile.columns)};
  }

  std::unique_ptr<Shipment> shipment_;
  std::vector<GroupAxis> axes_;
  Job job_;
  Schema sent_;
  std::vector<bool> attributes_;
  size_t most_parts_;
  RegionIndex regions_;
  std::unique_ptr<TaskResults> results_;
};

}  // namespace

NodePtr beside_chunks(NodePtr node) {
  if (!node || !dynamic_cast<const StepNode*>(node.get())) return node;
  std::unique_ptr<Shipment> shipment = Shipment::of(node);
  return shipment ? std::make_shared<ComputedThere>(node, std::move(shipment)) : node;
}

NodePtr partial_states(const NodePtr& input, std::vector<GroupAxis> axes, const std::vector<Aggregate>& aggregates) {
  const auto is_kept_whole = [](const GroupAxis& axis) { return axis.output && axis.block == 1; };
  if (!streams_from_servers(*input) || std::all_of(axes.begin(), axes.end(), is_kept_whole)) return nullptr;
  if (!can_split(aggregates)) return nullptr;
  ByteWriter description;
  for (const GroupAxis& axis : axes) {
    description.put_count(axis.output ? axis.block : 0);
    if (axis.output) description.put_signed(axis.origin);
  }
  try {
    write_aggregates(description, aggregates);
  } catch (const NotPortable&) {
    return nullptr;
  }
  std::unique_ptr<Shipment> shipment = Shipment::of(input);
  if (!shipment) return nullptr;
  return std::make_shared<PartialStates>(input, std::move(shipment), std::move(axes), aggregates, description.bytes());
}

NodePtr group_beside_chunks(NodePtr input, std::vector<Dimension> dimensions, std::vector<GroupAxis> axes,
                            std::vector<Aggregate> aggregates) {
  const NodePtr states = partial_states(input, axes, aggregates);
  if (!states) return make_group(std::move(input), std::move(dimensions), std::move(axes), std::move(aggregates));
  for (GroupAxis& axis : axes) axis = {axis.output};
  axes.emplace_back();
  NodePtr result =
      make_group(states, std::move(dimensions), std::move(axes), second_halves(aggregates, states->schema(), 0));
  result->edit_schema().attributes = result_attributes(aggregates);
  return result;
}

}  // namespace scidb::cluster
