#include "uaf/pending_rows.h"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace scidb::uaf {
namespace {

// Nobody knows how many rows a part will give, so each has more positions than it can fill.
constexpr Coordinate part_positions = Coordinate{1} << 40;
// The rows of a part stay in the cache until they have been read.
constexpr double part_rows = chunk_cells / 4;

// Part 0 holds the rows that are there already, and each other part some instances of the wave.
class PendingRows final : public Node {
 public:
  PendingRows(const Schema& schema, PausedRun run)
      : Node("rows", schema, {make_layer_rows(schema, run.so_far.layers.front())}),
        run_(std::move(run)),
        report_(std::move(run_.so_far.notes)),
        ends_{run_.next} {
    const double part_points = part_rows / std::max(1.0, run_.rows_per_point);
    double points = 0;
    for (size_t end = run_.next; end < run_.wave.size();) {
      const double each = run_.wave.points(end, end + 1),
                   lacking = std::ceil((part_points - points) / std::max(1.0, each));
      const size_t count = std::clamp<size_t>(static_cast<size_t>(lacking), 1, run_.wave.alike_from(end));
      points += each * static_cast<double>(count);
      end += count;
      if (points < part_points && end < run_.wave.size()) continue;
      const auto first = static_cast<Coordinate>(ends_.size()) * part_positions;
      regions_.push_back({{{first, first + part_positions - 1}}, std::ceil(2 * points * run_.rows_per_point)});
      ends_.push_back(end);
      points = 0;
    }
    has_run_ = std::vector<std::atomic<bool>>(ends_.size());
    parts_left_ = regions_.size();
  }

  void produce(const Box& box, TileSink sink) const override {
    if (box[0].low < part_positions) input().produce(box, sink);
    const Range parts =
        intersect({box[0].low / part_positions, box[0].high / part_positions}, {1, std::ssize(regions_)});
    for (Coordinate part = parts.low; part <= parts.high; ++part) produce_part(part, box, sink);
  }

 private:
  Regions prepare(const Request& request) override {
    Regions regions = input().open(request);
    for (Region& region : clip(regions_, request.box)) regions.push_back(std::move(region));
    return regions;
  }

  void produce_part(Coordinate part, const Box& box, TileSink sink) const {
    Coordinate next = part * part_positions;
    const auto pass_on = [&](LayerId /*layer*/, Batch rows) {
      const Range positions = {next, next + static_cast<Coordinate>(row_count(rows)) - 1};
      next = positions.high + 1;
      if (const Tile tile = crop(Tile::dense({positions}, std::move(rows)), box); tile.size > 0) sink(tile);
    };
    Report own;
    Task(run_.plan, run_.wanted, own, pass_on).run(run_.wave, ends_[part - 1], ends_[part]);
    if (has_run_[part].exchange(true)) return;
    for (const auto& entry : own.take_notes()) {
      const Note& note = entry.second;
      report_.note(
          entry.first, note.first, [&] { return note.name; }, note.count);
    }
    if (--parts_left_ == 0) on_backend_thread([&] { give_warnings(run_.plan, report_.take_notes()); });
  }

  PausedRun run_;
  mutable Report report_;
  std::vector<size_t> ends_;  // of each part, among the instances
  Regions regions_;           // of the parts from 1 on
  mutable std::vector<std::atomic<bool>> has_run_;
  mutable std::atomic<size_t> parts_left_;
};

}  // namespace

NodePtr make_pending_rows(const Schema& schema, PausedRun run) {
  return std::make_shared<PendingRows>(schema, std::move(run));
}

}  // namespace scidb::uaf
