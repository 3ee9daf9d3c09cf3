// Even and odd rows are filtered apart, so that nothing is computed only to be dropped, and each tap reads one run.
#include "numeric/wavelets.h"

#include <algorithm>

#include "array/memory.h"
#include "array/simd.h"
#include "engine/runtime.h"
#include "numeric/taps.h"

namespace scidb::numeric {
namespace {

constexpr size_t values_per_block = 2048, values_per_task = 1 << 16;

struct Line {
  const double* row(int64_t place) const { return values + place * inner; }

  const double* values;
  int64_t length;
  size_t inner;
};

// A row past the ends, as a weighted sum of the first row, the last, and one more.
struct Mix {
  int64_t row;
  double weight = 1, of_first = 0, of_last = 0;
};

Mix continued(int64_t place, int64_t length, Extension extension) {
  const int64_t last = length - 1;
  const auto wrapped = [&](int64_t period) { return place - floor_divide(place, period) * period; };
  switch (extension) {
    case Extension::Zero: return {0, 0};
    case Extension::Constant: return {place < 0 ? 0 : last};
    case Extension::Periodic: return {wrapped(length)};
    case Extension::Periodization: return {std::min(last, wrapped(length + length % 2))};
    case Extension::Symmetric:
    case Extension::Antisymmetric: {
      const int64_t at = wrapped(2 * length);
      return at < length ? Mix{at} : Mix{2 * length - 1 - at, extension == Extension::Symmetric ? 1.0 : -1.0};
    }
    default: break;
  }
  if (length == 1) return {0};
  if (extension == Extension::Smooth)
    return place < 0 ? Mix{1, 1.0 * place, 1.0 - place} : Mix{last - 1, 1.0 * (last - place), 0, 1.0 + (place - last)};
  const int64_t at = wrapped(2 * last);
  if (extension == Extension::Reflect) return {at <= last ? at : 2 * last - at};
  // Each turn about both ends moves the series by twice the difference between them.
  const double moved = 2.0 * floor_divide(place, 2 * last);
  return at <= last ? Mix{at, 1, -moved, moved} : Mix{2 * last - at, -1, -moved, moved + 2};
}

SCIDB_WIDE_SIMD void take_every_second(const double* __restrict values, size_t count, double* __restrict taken) {
  for (size_t at = 0; at < count; ++at) taken[at] = values[2 * at];
}

SCIDB_SIMD void interleave(const double* __restrict even, const double* __restrict odd, size_t pairs,
                           double* __restrict values) {
  for (size_t at = 0; at < pairs; ++at) values[2 * at] = even[at], values[2 * at + 1] = odd[at];
}

// Copies `count` rows, from `place` on and `step` apart.
void read_rows(const Line& line, Extension extension, int64_t place, int64_t step, int64_t count, double* into) {
  while (count > 0) {
    const bool is_inside = place >= 0 && place < line.length;
    const int64_t run = is_inside && line.inner == 1 ? std::min(count, (line.length - place + step - 1) / step) : 1;
    if (!is_inside) {
      const Mix mix = continued(place, line.length, extension);
      const auto part = [&](double weight, int64_t row, size_t at) {
        return weight == 0 ? 0 : weight * line.row(row)[at];
      };
      for (size_t at = 0; at < line.inner; ++at)
        into[at] = part(mix.weight, mix.row, at) + part(mix.of_first, 0, at) + part(mix.of_last, line.length - 1, at);
    } else if (step == 2 && line.inner == 1) {
      take_every_second(line.row(place), run, into);
    } else {
      std::copy_n(line.row(place), run * line.inner, into);
    }
    place += run * step, count -= run, into += run * line.inner;
  }
}

// Cuts the rows of each slab into blocks that stay in the cache, and shares them out among the threads.
class Blocks {
 public:
  Blocks(size_t slabs, size_t rows, size_t inner, size_t taps)
      : slabs_(slabs),
        rows_(rows),
        inner_(inner),
        height_(std::min(rows, std::max(values_per_block / inner, 2 * taps))) {}

  size_t height() const { return height_; }

  // Each task has `room` doubles of its own.
  void for_each(size_t room, FunctionRef<void(size_t slab, size_t first, size_t count, double* room)> visit) const {
    const size_t down = (rows_ + height_ - 1) / height_, blocks = slabs_ * down;
    const size_t per_task = 1 + values_per_task / (height_ * inner_);
    parallel_for((blocks + per_task - 1) / per_task, [&](size_t task) {
      const Buffer memory = Buffer::allocate(room, sizeof(double));
      for (size_t block = task * per_task; block < std::min(blocks, (task + 1) * per_task); ++block) {
        const size_t first = block % down * height_;
        visit(block / down, first, std::min(height_, rows_ - first), memory.as<double>());
      }
    });
  }

 private:
  size_t slabs_, rows_, inner_, height_;
};

// The row that the first tap meets for the first coefficient.
int64_t lead_of(size_t taps, Extension extension) { return extension == Extension::Periodization ? taps / 2 : 1; }

}  // namespace

std::optional<Extension> find_extension(std::string_view name) {
  using enum Extension;
  static constexpr std::pair<std::string_view, Extension> names[] = {{"symmetric", Symmetric},
                                                                     {"sym", Symmetric},
                                                                     {"symh", Symmetric},
                                                                     {"reflect", Reflect},
                                                                     {"symw", Reflect},
                                                                     {"smooth", Smooth},
                                                                     {"spd", Smooth},
                                                                     {"sp1", Smooth},
                                                                     {"constant", Constant},
                                                                     {"sp0", Constant},
                                                                     {"zero", Zero},
                                                                     {"zpd", Zero},
                                                                     {"periodic", Periodic},
                                                                     {"ppd", Periodic},
                                                                     {"per", Periodization},
                                                                     {"periodization", Periodization},
                                                                     {"asym", Antisymmetric},
                                                                     {"asymh", Antisymmetric},
                                                                     {"antisymmetric", Antisymmetric},
                                                                     {"asymw", Antireflect},
                                                                     {"antireflect", Antireflect}};
  for (const auto& [known, extension] : names) {
    if (known == name) return extension;
  }
  return std::nullopt;
}

size_t band_length(size_t length, size_t taps, Extension extension) {
  return (length + (extension == Extension::Periodization ? 2 : taps) - 1) / 2;
}

size_t restored_length(size_t band_length, size_t taps, Extension extension) {
  return extension == Extension::Periodization ? 2 * band_length : std::max(2 * band_length + 2, taps) - taps;
}

// band[o] = the sum of filter[j] * values[2 o + lead - j]
void analyse(const FilterPair& filters, Extension extension, Lines lines, const double* values, double* low,
             double* high) {
  const size_t taps = filters.low.size(), rows = band_length(lines.length, taps, extension), inner = lines.inner;
  const Blocks blocks(lines.outer, rows, inner, taps);
  const size_t phase_size = (blocks.height() + taps / 2 - 1) * inner;
  Vector<Tap> low_taps(taps), high_taps(taps);
  for (size_t tap = 0; tap < taps; ++tap) {
    const size_t ahead = taps - 1 - tap, offset = ahead % 2 * phase_size + ahead / 2 * inner;
    low_taps[tap] = {offset, filters.low[tap]};
    high_taps[tap] = {offset, filters.high[tap]};
  }
  blocks.for_each(2 * phase_size, [&](size_t slab, size_t first, size_t count, double* phases) {
    const Line line = {values + slab * lines.length * inner, static_cast<int64_t>(lines.length), inner};
    const auto start = static_cast<int64_t>(2 * first + lead_of(taps, extension) + 1 - taps);
    for (const int phase : {0, 1})
      read_rows(line, extension, start + phase, 2, count + taps / 2 - 1, phases + phase * phase_size);
    const size_t target = (slab * rows + first) * inner;
    if (low) sum_taps(low_taps, phases, {low + target, count * inner});
    if (high) sum_taps(high_taps, phases, {high + target, count * inner});
  });
}

// values[n] = the sum of band[o] * filter[n + taps - 1 - lead - 2 o], over both bands
void synthesise(const FilterPair& filters, Extension extension, Lines bands, const double* low, const double* high,
                size_t length, double* values) {
  const size_t taps = filters.low.size(), inner = bands.inner;
  const Blocks blocks(bands.outer, (length + 1) / 2, inner, taps);
  const size_t band_size = (blocks.height() + taps / 2) * inner;
  const int64_t delay = taps - 1 - lead_of(taps, extension),
                earliest = floor_divide(delay + 2 - std::ssize(filters.low), 2);
  Vector<Tap> phase_taps[2];
  for (size_t tap = 0; tap < taps; ++tap) {
    const size_t phase = (tap + delay) % 2;
    const size_t offset = (floor_divide(delay + phase - tap, 2) - earliest) * inner;
    if (low) phase_taps[phase].push_back({offset, filters.low[tap]});
    if (high) phase_taps[phase].push_back({band_size + offset, filters.high[tap]});
  }
  const Extension beyond = extension == Extension::Periodization ? Extension::Periodic : Extension::Zero;
  blocks.for_each(4 * band_size, [&](size_t slab, size_t first, size_t count, double* room) {
    for (const auto& [band, into] : {std::pair(low, room), {high, room + band_size}}) {
      if (!band) continue;
      const Line line = {band + slab * bands.length * inner, static_cast<int64_t>(bands.length), inner};
      read_rows(line, beyond, first + earliest, 1, count + taps / 2, into);
    }
    double* const phases[] = {room + 2 * band_size, room + 3 * band_size};
    for (const int phase : {0, 1}) sum_taps(phase_taps[phase], room, {phases[phase], count * inner});
    double* target = values + (slab * length + 2 * first) * inner;
    const size_t rows = std::min(2 * count, length - 2 * first), pairs = inner == 1 ? rows / 2 : 0;
    interleave(phases[0], phases[1], pairs, target);
    for (size_t row = 2 * pairs; row < rows; ++row)
      std::copy_n(phases[row % 2] + row / 2 * inner, inner, target + row * inner);
  });
}

}  // namespace scidb::numeric
