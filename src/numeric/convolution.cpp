#include "numeric/convolution.h"

#include <algorithm>
#include <cmath>

#include "array/memory.h"
#include "engine/runtime.h"
#include "numeric/sums.h"
#include "numeric/taps.h"

namespace scidb::numeric {
namespace {

constexpr double values_per_task = 1 << 16;
// A convolution by transforms costs as much as this many products, for each value and each doubling of their count.
constexpr double products_per_transform_step = 16;
// Summation is more accurate, and where that matters it may take this many times as long.
constexpr double affordable_slowdown = 30;
constexpr size_t most_kept_spectra = 16;
// A block of this many values is transformed inside the L2 cache.
constexpr double cached_block = 20'480;

size_t offset_in(const Box& box, const Point& point) {
  size_t offset = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) offset = offset * box[axis].length() + (point[axis] - box[axis].low);
  return offset;
}

// Calls `visit` with the first point of each run along the last axis.
void for_each_run(const Box& box, FunctionRef<void(const Point&)> visit) {
  if (is_empty(box)) return;
  Point point = low_corner(box);
  do {
    checkpoint();
    visit(point);
  } while (next_point(std::span(point).first(box.size() - 1), box));
}

// The source holds all of `part`, and so does the target.
void copy_part(const Grid& source, const Box& part, const Box& target_box, double* target) {
  for_each_run(part, [&](const Point& start) {
    std::copy_n(source.values + offset_in(source.box, start), part.back().length(),
                target + offset_in(target_box, start));
  });
}

// The grid's values over another box, and zeros to the end of the target.
void pad(const Grid& grid, const Box& box, std::span<double> target) {
  const std::span<double> zeros = target.subspan(contains(grid.box, box) ? static_cast<size_t>(volume(box)) : 0);
  for_each_piece(zeros.size(), [&](size_t first, size_t count) { std::fill_n(&zeros[first], count, 0.0); });
  copy_part(grid, intersect(grid.box, box), box, target.data());
}

// Where the signal is read for the wanted points.
Box reach_of(Box wanted, const Box& kernel) {
  for (size_t axis = 0; axis < wanted.size(); ++axis)
    wanted[axis] = {wanted[axis].low - kernel[axis].high, wanted[axis].high - kernel[axis].low};
  return wanted;
}

// The part of a result whose box is `wanted`.
void sum_part(const Grid& signal, const Grid& kernel, const Box& part, const Box& wanted, double* result) {
  const Box reach = reach_of(part, kernel.box);
  const bool is_inside = contains(signal.box, reach);
  const auto size = static_cast<size_t>(volume(reach));
  const Buffer copy = is_inside ? Buffer() : Buffer::allocate(size, sizeof(double));
  if (copy) pad(signal, reach, {copy.as<double>(), size});
  const Grid source = is_inside ? signal : Grid{copy.as<double>(), reach};
  const std::vector<size_t> strides = strides_of(source.box);
  Vector<Tap> taps;
  for_each_run(kernel.box, [&](const Point& start) {
    size_t offset = 0;
    for (size_t axis = 0; axis < start.size(); ++axis) offset += (kernel.box[axis].high - start[axis]) * strides[axis];
    const size_t width = kernel.box.back().length();
    const double* last = kernel.values + taps.size() + width - 1;
    for (size_t lane = 0; lane < simd::lanes; ++lane) {
      for (size_t step = lane; step < width; step += simd::lanes)
        taps.push_back({offset - (width - 1) + step, *(last - step)});
    }
  });
  Point corner(wanted.size());
  for_each_run(part, [&](const Point& start) {
    for (size_t axis = 0; axis < start.size(); ++axis) corner[axis] = start[axis] - kernel.box[axis].high;
    sum_taps(taps, source.values + offset_in(source.box, corner),
             {result + offset_in(wanted, start), static_cast<size_t>(part.back().length())});
  });
}

void sum_in_parallel(const Grid& signal, const Grid& kernel, const Box& wanted, double* result) {
  const Coordinate length = wanted[0].length();
  // Each slab also reads the length of the kernel, which should be the lesser part of its work.
  const double step = std::max(std::ceil(values_per_task * length / volume(wanted)), 3.0 * kernel.box[0].length());
  const auto sum_slab = [&](size_t first, size_t count) {
    Box slab = wanted;
    slab[0].low += static_cast<Coordinate>(first);
    slab[0].high = slab[0].low + static_cast<Coordinate>(count) - 1;
    sum_part(signal, kernel, slab, wanted, result);
  };
  for_each_piece_in_parallel(length, sum_slab, static_cast<size_t>(step));
}

Values values_of(const Grid& grid) { return {grid.values, static_cast<size_t>(volume(grid.box))}; }

bool are_whole(Values values) {
  bool whole = true;
  for_each_piece(values.size(), [&](size_t first, size_t count) {
    whole = whole && std::all_of(&values[first], &values[first] + count, [](double x) { return x == std::rint(x); });
  });
  return whole;
}

// A transform spreads the rounding of its largest values over all the others. This tells if many would drown in that,
// as they do beside a fill value of 1e20.
bool has_drowned_values(Values values, double squares) {
  constexpr size_t samples = 61;
  size_t drowned = 0;
  for (size_t sample = 0; sample < samples; ++sample) {
    const double value = values[sample * values.size() / samples];
    drowned += value != 0 && value * value < 1e-14 * squares;
  }
  return drowned > samples / 16;
}

}  // namespace

// The wanted points, cut into blocks for transforms. With what the kernel reaches around it, a block is a frame. Read
// as one long line, a frame's convolution wraps around only in that margin, so one transform serves every rank. The
// kernel is real, so a transform takes two frames, as its real and its imaginary part.
class Convolver::Blocks {
 public:
  Blocks(const Box& wanted, const Box& kernel) : wanted_(wanted), kernel_(kernel), edges_(shape_of(wanted)) {
    // Each value of a frame takes some fifty bytes.
    const double largest = static_cast<double>(memory_limit()) / 256;
    halve(0);
    while (frame_size() > cached_block && halve(frame_size() > largest ? 0.5 : 6)) continue;
    length = fast_fourier_length(static_cast<size_t>(std::min(frame_size(), 1e15)));
    for (size_t axis = 0; axis < edges_.size(); ++axis) count *= across(axis);
  }

  const Shape& edges() const { return edges_; }
  size_t pairs() const { return (count + 1) / 2; }
  // In products.
  double cost() const { return products_per_transform_step * pairs() * (frame_size() + 256) * std::log2(length); }

  Box block(size_t number) const {
    Box box = wanted_;
    for (size_t axis = box.size(); axis-- > 0; number /= across(axis)) {
      box[axis].low += static_cast<Coordinate>(number % across(axis) * edges_[axis]);
      box[axis].high = std::min(box[axis].high, box[axis].low + static_cast<Coordinate>(edges_[axis]) - 1);
    }
    return box;
  }

  // A box of the frames' shape, from the first corner of another.
  Box frame_at(Box box) const {
    for (size_t axis = 0; axis < box.size(); ++axis) box[axis].high = box[axis].low + frame_edge(axis) - 1;
    return box;
  }

  // Where the signal is read for a block, and where the values of its frame lie after the convolution.
  Box source_frame(const Box& block) const { return frame_at(reach_of(block, kernel_)); }
  Box result_frame(Box block) const {
    for (size_t axis = 0; axis < block.size(); ++axis) block[axis].low -= kernel_[axis].length() - 1;
    return frame_at(std::move(block));
  }

  size_t length, count = 1;

 private:
  size_t across(size_t axis) const { return (wanted_[axis].length() + edges_[axis] - 1) / edges_[axis]; }
  Coordinate frame_edge(size_t axis) const {
    return static_cast<Coordinate>(edges_[axis]) + kernel_[axis].length() - 1;
  }
  double frame_size() const { return volume(frame_at(wanted_)); }

  // Halves the edge that is longest beside its margin, if it is at least so many times as long.
  bool halve(double least_ratio) {
    const auto ratio = [&](size_t axis) {
      return edges_[axis] < 2 ? 0 : edges_[axis] / (kernel_[axis].length() - 0.9);
    };
    size_t best = 0;
    for (size_t axis = 1; axis < edges_.size(); ++axis) best = ratio(axis) > ratio(best) ? axis : best;
    if (ratio(best) <= least_ratio) return false;
    edges_[best] = (edges_[best] + 1) / 2;
    return true;
  }

  const Box &wanted_, &kernel_;
  Shape edges_;
};

// One call of `convolve` that goes by transforms.
struct Convolver::Job {
  const Grid& signal;
  const Box& wanted;
  double* result;
  const Blocks& blocks;
  ConstParts spectrum;
  bool may_sum;  // for the sake of accuracy
};

Convolver::Convolver(Grid kernel, ConvolutionMethod method)
    : kernel_(std::move(kernel)),
      method_(std::isfinite(sum_of_squares(values_of(kernel_))) ? method : ConvolutionMethod::Summation),
      is_whole_(are_whole(values_of(kernel_))) {}

void Convolver::convolve(const Grid& signal, const Box& wanted, double* result) const {
  // Runs that are too short for the lanes are summed slowly.
  const double products = (wanted.back().length() < 32 ? 8 : 1) * volume(kernel_.box) * volume(wanted);
  const Blocks blocks(wanted, kernel_.box);
  const bool may_choose = method_ == ConvolutionMethod::Quickest;
  if (method_ == ConvolutionMethod::Summation || (may_choose && products <= blocks.cost()))
    return sum_in_parallel(signal, kernel_, wanted, result);
  const Buffer spectrum = spectrum_for(blocks);
  const Job job = {signal,
                   wanted,
                   result,
                   blocks,
                   {spectrum.as<double>(), spectrum.as<double>() + blocks.length},
                   may_choose && products <= affordable_slowdown * blocks.cost()};
  const auto run = [&](size_t first, size_t count) {
    const Buffer memory = Buffer::allocate(2 * blocks.length, sizeof(double));
    for (size_t pair = first; pair < first + count; ++pair)
      convolve_pair(job, pair, {memory.as<double>(), memory.as<double>() + blocks.length});
  };
  // Frames that are too large for each thread to have its own are taken in turn, and their transforms use the threads.
  const bool is_large = blocks.length > memory_limit() / 1024;
  for_each_piece_in_parallel(blocks.pairs(), run, is_large ? blocks.pairs() : 1 + 8 * task_values / blocks.length);
}

void Convolver::convolve_pair(const Job& job, size_t pair, Parts frames) const {
  const size_t length = job.blocks.length, count = std::min<size_t>(2, job.blocks.count - 2 * pair);
  const Box blocks[] = {job.blocks.block(2 * pair), job.blocks.block(2 * pair + count - 1)};
  const std::span<double> parts[] = {{frames.real, length}, {frames.imaginary, length}};
  for (const size_t part : {0, 1}) pad(job.signal, job.blocks.source_frame(blocks[part]), parts[part]);
  const double squares = sum_of_squares(parts[0]) + sum_of_squares(parts[1]);
  // A transform would also spread a NaN over both blocks.
  if (!std::isfinite(squares) ||
      (job.may_sum && (has_drowned_values(parts[0], squares) || has_drowned_values(parts[1], squares)))) {
    for (size_t part = 0; part < count; ++part) sum_part(job.signal, kernel_, blocks[part], job.wanted, job.result);
    return;
  }
  const bool is_whole = is_whole_ && are_whole(parts[0]) && are_whole(parts[1]);
  transformer_.transform_line(length, frames, frames);
  multiply_parts(frames, job.spectrum, length, frames);
  const Parts swapped = {frames.imaginary, frames.real};
  transformer_.transform_line(length, swapped, swapped);
  for (size_t part = 0; part < count; ++part) {
    if (is_whole) for_each_index(length, [values = parts[part]](size_t at) { values[at] = std::rint(values[at]) + 0; });
    copy_part({parts[part].data(), job.blocks.result_frame(blocks[part])}, blocks[part], job.wanted, job.result);
  }
}

// It is divided by the length, so that the way back is a forward transform with the parts swapped.
Buffer Convolver::spectrum_for(const Blocks& blocks) const {
  if (const std::lock_guard lock(mutex_); spectra_.contains(blocks.edges())) return spectra_.at(blocks.edges());
  const size_t length = blocks.length;
  Buffer memory = Buffer::allocate(2 * length, sizeof(double));
  const Parts spectrum = {memory.as<double>(), memory.as<double>() + length};
  pad(kernel_, blocks.frame_at(kernel_.box), {spectrum.real, 2 * length});
  for_each_index(length, [=](size_t at) { spectrum.real[at] /= length; });
  transformer_.transform_line(length, spectrum, spectrum);
  const std::lock_guard lock(mutex_);
  if (spectra_.size() < most_kept_spectra && (spectra_.size() + 1) * length < memory_limit() / 256)
    spectra_.emplace(blocks.edges(), memory);
  return memory;
}

}  // namespace scidb::numeric
