#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/calendar.h"
#include "array/coded.h"
#include "array/format/codecs.h"
#include "array/format/planes.h"
#include "array/function_ref.h"

namespace scidb {
namespace {

constexpr size_t sampled_groups = 4;
// Packing has a fixed cost, which a handful of values cannot repay.
constexpr size_t fewest_to_pack = 12;
// Raw values are read in place, which is worth this share of their size.
constexpr double raw_advantage = 1.0 / 64;
constexpr size_t largest_number_dictionary = 4096;
constexpr double bits_per_exception_row = 16;

// A run's values are never runs again, a dictionary's codes never a dictionary, and differences are only packed. That
// bounds the nesting.
struct Allowed {
  bool runs = true, dictionary = true, differences = false, planes = false;
};

void encode(ByteWriter& out, const Column& values, const std::optional<Scaling>& scaling, Allowed allowed);

// Only for as long as `rows` lives.
Column column_of(const Vector<Row>& rows) { return {TypeId::UInt32, rows.size(), Buffer(Owner(), rows.data())}; }

void encode_rows(ByteWriter& out, const Vector<Row>& rows, bool runs = false, bool planes = false) {
  encode(out, column_of(rows), {}, {.runs = runs, .dictionary = false, .planes = planes});
}

void encode_runs(ByteWriter& out, const Column& values, size_t runs, const std::optional<Scaling>& scaling,
                 Allowed allowed) {
  Vector<Row> starts(runs + 1), lengths(runs);
  with_width(width_of(values.type), [&]<class T>(T) {
    const T* data = values.data<T>();
    for (size_t row = 1, run = 1; row < values.size; ++row) {
      starts[run] = row;
      run += data[row] != data[row - 1];
    }
  });
  starts[runs] = values.size;
  for (size_t run = 0; run < runs; ++run) lengths[run] = starts[run + 1] - starts[run];
  out.put(Codec::Runs);
  out.put_count(runs);
  encode_rows(out, lengths, false, allowed.planes);
  allowed.runs = false;
  encode(out, take(values, {starts.data(), runs}), scaling, allowed);
}

void encode_dictionary(ByteWriter& out, const Column& values, const Dictionary& dictionary, Allowed allowed) {
  out.put(Codec::Dictionary);
  out.put_count(dictionary.first_rows.size());
  encode(out, take(values, dictionary.first_rows), {}, {false, false, allowed.planes, allowed.planes});
  encode_rows(out, dictionary.codes, allowed.runs, allowed.planes);
}

// Entries in order are close to their neighbours, and so take little room.
Dictionary sorted(const Dictionary& dictionary, const Column& values) {
  const size_t size = dictionary.first_rows.size();
  Vector<Row> order(size), ranks(size);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Row left, Row right) {
    return compare(values, dictionary.first_rows[left], values, dictionary.first_rows[right]) < 0;
  });
  Dictionary result = dictionary;
  for (Row rank = 0; rank < size; ++rank) {
    ranks[order[rank]] = rank;
    result.first_rows[rank] = dictionary.first_rows[order[rank]];
  }
  for (Row& code : result.codes) code = ranks[code];
  return result;
}

bool has_differences(TypeId type) { return !is_bytes(type) && !is_floating(type) && width_of(type) >= sizeof(int32_t); }

// From each value to the next, wrapping round.
Column differences_of(const Column& values) {
  const bool is_wide = width_of(values.type) == sizeof(int64_t);
  Column differences = Column::allocate(is_wide ? TypeId::Int64 : TypeId::Int32, values.size - 1);
  const auto subtract = [&]<class T>(const T* in) {
    std::transform(in + 1, in + values.size, in, differences.data<T>(), std::minus());
  };
  is_wide ? subtract(values.data<uint64_t>()) : subtract(values.data<uint32_t>());
  return differences;
}

void encode_differences(ByteWriter& out, const Column& values, const Column& differences, bool planes) {
  out.put(Codec::Differences);
  out.put_value(Column{values.type, 1, values.values}.at(0));
  encode(out, differences, {}, {.runs = false, .dictionary = false, .planes = planes});
}

void encode_zoned(ByteWriter& out, const Column& times, Allowed allowed) {
  Column instants = Column::allocate(TypeId::Int64, times.size), offsets = Column::allocate(TypeId::Int32, times.size);
  for (size_t row = 0; row < times.size; ++row) {
    const ZonedTime time = ZonedTime::from_bytes(times.data<std::string_view>()[row]);
    instants.data<int64_t>()[row] = time.utc;
    offsets.data<int32_t>()[row] = time.offset;
  }
  // Most times are whole seconds.
  const auto is_whole = [](int64_t instant) { return instant % microseconds_per_second == 0; };
  const std::span microseconds(instants.data<int64_t>(), times.size);
  const bool counts_seconds = std::all_of(microseconds.begin(), microseconds.end(), is_whole);
  for (int64_t& instant : microseconds) instant = counts_seconds ? instant / microseconds_per_second : instant;
  out.put(Codec::Zoned);
  out.put_count(counts_seconds);
  encode(out, instants, {}, allowed);
  encode(out, offsets, {}, allowed);
}

// Writes a dictionary if that takes fewer bits for each value than `bits_to_beat`.
bool try_dictionary(ByteWriter& out, const Column& values, double entry_bits, double bits_to_beat, Allowed allowed) {
  const auto pays = [&](const std::optional<Dictionary>& dictionary) {
    if (!dictionary) return false;
    const size_t entries = dictionary->first_rows.size();
    // Looking up is slower than unpacking, so it must save a good two bits.
    return std::bit_width(entries - 1) + 2 + entry_bits * entries / values.size < bits_to_beat;
  };
  const bool text = is_bytes(values.type);
  const size_t step = values.size / (text ? 4096 : 1024) | 1, sampled = values.size / step;
  if (step > 1 && !pays(build_dictionary(values, step, text ? sampled * 15 / 16 : sampled / 2))) return false;
  const size_t most = text ? values.size / 2 : std::min(values.size / 2, largest_number_dictionary);
  const std::optional<Dictionary> dictionary = build_dictionary(values, 1, most);
  if (!dictionary || !pays(dictionary)) return false;
  encode_dictionary(out, values, *dictionary, allowed);
  return true;
}

// Maps one group, and adds the rows that do not map back to `exceptions`. They repeat a neighbour's integer.
void map_group(const Mapping& mapping, const Column& values, size_t first, size_t count, Group& integers,
               Vector<Row>& exceptions) {
  const size_t width = width_of(values.type);
  const char* numbers = values.data<char>() + first * width;
  mapping.to_integers(values.type, numbers, count, integers);
  if (mapping.kind == Mapping::Kind::Integer) return;
  Group storage;
  char* restored = reinterpret_cast<char*>(storage.data());
  mapping.from_integers(values.type, integers, count, restored);
  if (std::memcmp(numbers, restored, count * width) == 0) return;

  const auto survives = [&](size_t i) {
    return width == 4 ? std::memcmp(numbers + 4 * i, restored + 4 * i, 4) == 0
                      : std::memcmp(numbers + 8 * i, restored + 8 * i, 8) == 0;
  };
  size_t survivor = 0;
  while (survivor < count && !survives(survivor)) ++survivor;
  const int64_t filler = survivor < count ? integers[survivor] : 0;
  for (size_t i = 0; i < count; ++i) {
    if (survives(i)) continue;
    integers[i] = filler;
    exceptions.push_back(first + i);
  }
}

double sampled_bits(const Mapping& mapping, const Column& values) {
  const size_t groups = (values.size + group_size - 1) / group_size;
  const size_t stride = (groups + sampled_groups - 1) / sampled_groups;
  Group integers;
  Vector<Row> exceptions;
  size_t bits = 0, sampled = 0;
  for (size_t first = stride / 2 * group_size; first < values.size; first += stride * group_size) {
    const size_t count = std::min(group_size, values.size - first);
    map_group(mapping, values, first, count, integers, exceptions);
    bits += count * packed_width(integers, count);
    sampled += count;
  }
  return (bits + exceptions.size() * (8 * width_of(values.type) + bits_per_exception_row)) / sampled;
}

void encode_packed(ByteWriter& out, const Column& values, const Mapping& mapping, bool as_planes = false) {
  out.put(as_planes ? Codec::Planes : Codec::Packed);
  mapping.write(out);
  Group integers;
  Vector<int64_t> all;
  Vector<Row> exceptions;
  for (size_t first = 0; first < values.size; first += group_size) {
    const size_t count = std::min(group_size, values.size - first);
    map_group(mapping, values, first, count, integers, exceptions);
    if (as_planes) {
      all.insert(all.end(), integers.begin(), integers.begin() + count);
    } else {
      pack_group(out, integers, count);
    }
  }
  if (as_planes) write_planes(out, all);
  out.put_count(exceptions.size());
  if (exceptions.empty()) return;
  encode_rows(out, exceptions);
  const Column numbers = take(values, exceptions);
  if (count_runs(numbers) == 1) return encode(out, numbers, {}, {});
  encode_raw(out, numbers);
}

// Returns false if raw values would do as well.
bool encode_numbers(ByteWriter& out, const Column& values, size_t runs, const std::optional<Scaling>& scaling,
                    Allowed allowed) {
  const double raw_bits = 8.0 * width_of(values.type);
  double best_bits = raw_bits * (1 - raw_advantage);
  std::optional<Mapping> best;
  for (const Mapping& mapping : candidate_mappings(values, scaling)) {
    const double bits = sampled_bits(mapping, values);
    if (bits < best_bits) best = mapping, best_bits = bits;
  }
  // The sample may have missed every change, and then says nothing of what runs would save.
  const double run_length = static_cast<double>(values.size) / runs;
  const bool runs_pay =
      run_length > group_size || (best_bits + std::log2(run_length) + 4) / run_length < best_bits * 0.8;
  if (allowed.runs && runs_pay) {
    encode_runs(out, values, runs, scaling, allowed);
    return true;
  }
  // Adding up is slower than unpacking, so it must save a good three bits.
  if (allowed.differences && has_differences(values.type) && best_bits > 3) {
    if (const Column differences = differences_of(values); sampled_bits({}, differences) + 3 < best_bits) {
      encode_differences(out, values, differences, false);
      return true;
    }
  }
  if (allowed.dictionary && best_bits > 4 && try_dictionary(out, values, raw_bits, best_bits, allowed)) return true;
  if (best) encode_packed(out, values, *best);
  return best.has_value();
}

size_t text_size(const Column& values) {
  size_t bytes = 0;
  for (const std::string_view text : std::span(values.data<std::string_view>(), values.size)) bytes += text.size();
  return bytes;
}

// Writes in each way in turn, at one place since raw values are aligned, and keeps the shortest.
class Contest {
 public:
  explicit Contest(ByteWriter& out) : out_(out), start_(out.size()) {}

  void enter(FunctionRef<void()> write) {
    write();
    if (!best_.buffer || out_.size() - start_ < best_.size) best_ = Bytes::copy_of(out_.view().substr(start_));
    out_.truncate(start_);
  }
  void finish() { out_.append(best_.view()); }

 private:
  ByteWriter& out_;
  size_t start_;
  Bytes best_;
};

void encode_smallest(ByteWriter& out, const Column& values, size_t runs, const std::optional<Scaling>& scaling,
                     Allowed allowed) {
  Contest contest(out);
  contest.enter([&] { encode(out, values, scaling, {allowed.runs, allowed.dictionary, allowed.differences}); });
  for (const Mapping& mapping : candidate_mappings(values, scaling))
    contest.enter([&] { encode_packed(out, values, mapping, true); });
  if (allowed.runs && runs <= values.size / 2) contest.enter([&] { encode_runs(out, values, runs, scaling, allowed); });
  if (allowed.differences && has_differences(values.type)) {
    contest.enter([&] { encode_differences(out, values, differences_of(values), true); });
  }
  if (const auto dictionary = allowed.dictionary ? build_dictionary(values, 1, values.size / 2) : std::nullopt) {
    contest.enter([&] { encode_dictionary(out, values, sorted(*dictionary, values), allowed); });
  }
  contest.finish();
}

void encode_text(ByteWriter& out, const Column& values, Allowed allowed) {
  if (values.type == TypeId::DateTimeTz && allowed.differences) return encode_zoned(out, values, allowed);
  if (allowed.planes && allowed.dictionary) {
    const std::optional<Dictionary> dictionary = build_dictionary(values, 1, values.size - values.size / 8);
    return dictionary ? encode_dictionary(out, values, sorted(*dictionary, values), allowed) : encode_raw(out, values);
  }
  const double bits = 8.0 * text_size(values) / values.size + 4;
  if (!allowed.dictionary || !try_dictionary(out, values, bits, bits, allowed)) encode_raw(out, values);
}

void encode(ByteWriter& out, const Column& values, const std::optional<Scaling>& scaling, Allowed allowed) {
  if (values.size == 0) return;
  const size_t runs = count_runs(values);
  if (runs == 1) {
    out.put(Codec::Constant);
    return out.put_value(Column{values.type, 1, values.values}.at(0));
  }
  if (values.size < fewest_to_pack) return encode_raw(out, values);
  if (is_bytes(values.type)) return encode_text(out, values, allowed);
  if (allowed.planes) return encode_smallest(out, values, runs, scaling, allowed);
  const size_t start = out.size();
  if (encode_numbers(out, values, runs, scaling, allowed) && out.size() - start < values.size * width_of(values.type)) {
    return;
  }
  out.truncate(start);
  encode_raw(out, values);
}

}  // namespace

void encode_values(ByteWriter& out, const Column& values, const std::optional<Scaling>& scaling, Effort effort) {
  if (effort == Effort::None) return encode_raw(out, values);
  encode(out, values, scaling, {.differences = effort >= Effort::Table, .planes = effort == Effort::Thorough});
}

void encode_scaled(ByteWriter& out, const CodedColumn& decimals, Effort effort) {
  out.put(Codec::Decimal);
  out.put_count(decimals.scale);
  out.put_count(static_cast<bool>(decimals.shown_scales));
  encode_values(out, decimals.values, {}, effort);
  if (decimals.shown_scales) encode_values(out, decimals.shown_scales);
}

void encode_raw(ByteWriter& out, const Column& values) {
  if (values.size == 0) return;
  out.put(Codec::Raw);
  if (!is_bytes(values.type)) {
    out.align();
    return out.append({values.data<char>(), values.size * width_of(values.type)});
  }
  const std::span texts(values.data<std::string_view>(), values.size);
  Vector<Row> lengths(values.size);
  for (size_t row = 0; row < values.size; ++row) {
    if (texts[row].size() >= no_row) throw error(sqlstate::limit_exceeded, "a value of 4 GB cannot be stored");
    lengths[row] = texts[row].size();
  }
  encode_rows(out, lengths);
  out.room(text_size(values));
  for (const std::string_view text : texts) out.append(text);
}

}  // namespace scidb
