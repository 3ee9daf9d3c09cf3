#include "numeric/convolution.h"

#include <algorithm>
#include <bit>
#include <set>

#include "engine/collect/tile_store.h"
#include "engine/read.h"
#include "engine/signal/doubles.h"
#include "engine/signal/signal.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

class Convolution final : public Node {
 public:
  Convolution(const NodePtr& input, const NodePtr& kernel, Point origin, Schema schema)
      : Node("convolve", std::move(schema), {input, kernel}), origin_(std::move(origin)) {}

  void produce(const Box& asked, TileSink sink) const override {
    regions_.for_each_part(asked, [&](size_t, const Box& part) {
      const Box read = intersect(sources_of(part), extent_);
      const Tile cells = is_empty(read) ? Tile() : gather(input(), read);
      if (cells.size == 0) return;
      refuse_nulls("convolve", input().schema(), cells);
      if (!cells.is_sparse() || volume(cells.box) < 32.0 * cells.size) return emit(cells, part, sink);
      for (const Box& block : blocks_reached(cells, part)) emit(crop(cells, sources_of(block)), block, sink);
    });
  }

  size_t margins() const override { return input().margins() + 1; }

 private:
  Regions prepare(const Request& request) override {
    regions_ = {};
    if (!read_kernel()) return {};
    Request needed = Request::everything(input().schema());
    needed.box = sources_of(request.box);
    Regions sources = input().open(std::move(needed));
    extent_ = bounding_box(sources);
    // Several kernels across, or most of what a region reads would be its neighbours'.
    double cells = 1;
    for (const Range range : kernel_.box) cells *= range.length() == 1 ? 1 : 9.0 * range.length();
    const double room = std::max(volume(kernel_.box), static_cast<double>(memory_limit()) / 512);
    regions_ = RegionIndex(reached(std::move(sources), request.box, std::max(chunk_cells, std::min(cells, room))));
    return regions_.regions();
  }

  bool read_kernel() {
    const Box box = input(1).schema().box();
    const Tile cells = read_all(input(1));
    if (cells.size == 0) return false;
    refuse_nulls("convolve", input(1).schema(), cells);
    check_fits(volume(box));
    kernel_ = assemble_dense({&cells, 1}, box);
    kernel_.columns[0] = filled(kernel_.columns[0], kernel_.absent, 0);
    for (size_t d = 0; d < box.size(); ++d) kernel_.box[d] = {origin_[d], origin_[d] + box[d].length() - 1};
    convolver_.emplace(numeric::Grid{kernel_.columns[0].data<double>(), kernel_.box});
    return true;
  }

  Box sources_of(Box box) const {
    for (size_t d = 0; d < box.size(); ++d) {
      box[d] = {clamp_coordinate(__int128{box[d].low} - kernel_.box[d].high),
                clamp_coordinate(__int128{box[d].high} - kernel_.box[d].low)};
    }
    return box;
  }

  Box targets_of(Box box) const {
    for (size_t d = 0; d < box.size(); ++d) {
      box[d] = {clamp_coordinate(__int128{box[d].low} + kernel_.box[d].low),
                clamp_coordinate(__int128{box[d].high} + kernel_.box[d].high)};
    }
    return box;
  }

  // Disjoint regions of about that many cells, which hold all of the box that the sources reach.
  Regions reached(Regions sources, const Box& box, double cells) const {
    double spread = 0;
    for (Region& region : sources) {
      region.box = targets_of(region.box);
      region.cells = std::min(volume(region.box), region.cells * volume(kernel_.box));
      spread += region.cells;
    }
    sources = clip(sources, box);
    const Box all = bounding_box(sources);
    if (sources.empty() || spread < volume(all)) return partition(std::move(sources), cells);
    return grid_regions(all, edges_for(all, cells));
  }

  // In the proportions of the kernel.
  std::vector<int64_t> edges_for(Box box, double cells) const {
    std::vector<int64_t> least;
    for (size_t d = 0; d < box.size(); ++d) {
      const int64_t wanted = kernel_.box[d].length();
      least.push_back(std::bit_ceil(static_cast<uint64_t>(std::min(wanted, box[d].length()))));
      box[d] = {0, (box[d].length() - 1) / least[d]};
      cells /= least[d];
    }
    std::vector<int64_t> edges = balanced_edges(box, cells);
    for (size_t d = 0; d < box.size(); ++d) edges[d] *= least[d];
    return edges;
  }

  // Small blocks of the box around cells that lie far apart, so that the space between them costs nothing.
  std::vector<Box> blocks_reached(const Tile& cells, const Box& box) const {
    const std::vector<int64_t> edges = edges_for(box, 256);
    std::set<Point> corners;
    for (size_t row = 0; row < cells.size; ++row) {
      Box cell;
      for (const Coordinate at : cells.point_at(row)) cell.push_back({at, at});
      for (const Region& part : grid_regions(intersect(targets_of(cell), box), edges)) {
        Point corner = low_corner(part.box);
        for (size_t d = 0; d < box.size(); ++d) corner[d] = floor_divide(corner[d], edges[d]) * edges[d];
        corners.insert(std::move(corner));
      }
    }
    std::vector<Box> blocks;
    for (const Point& corner : corners) {
      Box& block = blocks.emplace_back(box);
      for (size_t d = 0; d < box.size(); ++d) block[d] = intersect(box[d], {corner[d], corner[d] + (edges[d] - 1)});
    }
    return blocks;
  }

  void emit(const Tile& found, const Box& part, TileSink sink) const {
    if (found.size == 0 || !overlaps(part, targets_of(found.box))) return;
    check_fits(volume(found.box));
    const Tile cells = found.is_sparse() ? assemble_dense({&found, 1}, found.box) : found;
    const Box box = intersect(part, targets_of(cells.box));
    Tile result = Tile::dense(box, allocate_doubles(cells.columns.size(), volume(box)));
    for (size_t attribute = 0; attribute < cells.columns.size(); ++attribute) {
      const Column values = filled(cells.columns[attribute], cells.absent, 0);
      convolver_->convolve({values.data<double>(), cells.box}, box, result.columns[attribute].data<double>());
    }
    if (cells.cell_count() < cells.size) result.absent = unreached(cells, box);
    sink(result);
  }

  // Counts the cells under the kernel's box, one axis at a time.
  Buffer unreached(const Tile& cells, const Box& box) const {
    Vector<double> counts(cells.size);
    numeric::for_each_index(cells.size, [&](size_t row) { counts[row] = !cells.is_absent(row); });
    Box counted = cells.box;
    for (size_t d = 0; d < box.size(); ++d) {
      Box line(box.size(), {0, 0}), next = counted;
      line[d] = kernel_.box[d];
      next[d] = box[d];
      const Vector<double> ones(line[d].length(), 1);
      Vector<double> sums(static_cast<size_t>(volume(next)));
      numeric::Convolver({ones.data(), line}).convolve({counts.data(), counted}, next, sums.data());
      numeric::for_each_index(sums.size(), [&](size_t row) { sums[row] = sums[row] > 0.5; });
      counts = std::move(sums);
      counted = next;
    }
    Buffer absent = Buffer::allocate(counts.size());
    numeric::for_each_index(counts.size(), [&](size_t row) { absent.as<uint8_t>()[row] = counts[row] == 0; });
    return absent;
  }

  Point origin_;
  Tile kernel_;
  std::optional<numeric::Convolver> convolver_;
  Box extent_;
  RegionIndex regions_;
};

}  // namespace

NodePtr make_convolution(NodePtr input, NodePtr kernel, Point origin, Schema schema) {
  return std::make_shared<Convolution>(ready_for_margins(std::move(input)), kernel, std::move(origin),
                                       std::move(schema));
}

}  // namespace scidb
