#include "engine/collect/sorting.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>

#include "array/tile_ops.h"
#include "engine/collect/counting_sort.h"
#include "engine/mutex.h"

namespace scidb {
namespace {

// Searches rising codes without a branch that depends on them: a table on the leading bits, then a few halvings.
class CodeSearch {
 public:
  explicit CodeSearch(std::span<const uint64_t> codes) : codes_(codes.begin(), codes.end()), least_(codes.front()) {
    const int table_bits = std::min(static_cast<int>(std::bit_width(codes.size())) + 9, 17);
    shift_ = std::max(0, static_cast<int>(std::bit_width(codes.back() - least_)) - table_bits);
    starts_.resize(((codes.back() - least_) >> shift_) + 1);
    for (uint64_t code : codes) ++starts_[(code - least_) >> shift_];
    first_step_ = std::bit_floor(*std::max_element(starts_.begin(), starts_.end()));
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), Row{0});
    codes_.resize(codes.size() + 2 * first_step_, UINT64_MAX);
  }

  // Halving from here on gets past any run of equal codes.
  size_t first_step() const { return first_step_; }

  // How many codes are below each of the wanted ones. Lists those that equal one, and returns how many do.
  size_t count_below(const uint64_t* wanted, size_t size, Row* counts, Row* equal) const {
    const uint64_t *codes = codes_.data(), least = least_, last_start = starts_.size() - 1;
    const Row* starts = starts_.data();
    const size_t shift = shift_;
    size_t equal_count = 0;
    const auto search = [&](auto steps) {
#pragma GCC unroll 2
      for (size_t row = 0; row < size; ++row) {
        const uint64_t code = wanted[row];
        size_t below = starts[std::min((std::max(code, least) - least) >> shift, last_start)];
        for (size_t step = steps; step > 0; step /= 2)
          below += step & -static_cast<size_t>(codes[below + step - 1] < code);
        equal[equal_count] = row;
        equal_count += codes[below] == code;
        counts[row] = below;
      }
    };
    // The usual counts of halvings are unrolled.
    if (first_step_ <= 1) {
      search(std::integral_constant<size_t, 1>());
    } else if (first_step_ == 2) {
      search(std::integral_constant<size_t, 2>());
    } else {
      search(first_step_);
    }
    return equal_count;
  }

 private:
  Vector<uint64_t> codes_;
  Vector<Row> starts_;
  uint64_t least_;
  int shift_;
  size_t first_step_;
};

// Rows of a sample that divide the sorted order evenly. Equal keys are told apart by their rows' numbers, so that a
// frequent value spreads over many buckets.
class Splitters {
 public:
  Splitters(const RowSet& rows, std::span<const SortKey> keys, size_t buckets) : keys_(keys) {
    constexpr size_t sample_per_bucket = 24;
    if (buckets == 1) return;
    const size_t affordable = memory_limit() / 16 / (rows.bytes() / rows.size() + 1);
    const size_t wanted = std::clamp(affordable, 2 * buckets, buckets * sample_per_bucket);
    const RowSet::Sample sample = rows.sample(std::min<size_t>(wanted, rows.size()));
    const Vector<Row> order = sorted_order(sample.rows, keys);
    Vector<Row> chosen;
    for (size_t bucket = 1; bucket < buckets; ++bucket) {
      chosen.push_back(order[bucket * order.size() / buckets]);
      numbers_.push_back(sample.numbers[chosen.back()]);
    }
    rows_ = take_detached(sample.rows, chosen);
    for (const SortKey& key : keys) codes_.push_back(order_codes(rows_[key.column], key.descending));
    leading_ = std::make_unique<CodeSearch>(std::span(codes_[0].data<uint64_t>(), chosen.size()));
  }

  // A row's bucket is the count of splitters that do not come after it.
  void classify(const Batch& batch, int64_t first, Row* buckets) const {
    for (size_t start = 0, size = row_count(batch); start < size; start += piece_rows) {
      checkpoint();
      classify_piece(slice(batch, start, std::min(piece_rows, size - start)), first + static_cast<int64_t>(start),
                     buckets + start);
    }
  }

 private:
  void classify_piece(const Batch& batch, int64_t first, Row* buckets) const {
    Batch codes{order_codes(batch[keys_[0].column], keys_[0].descending)};
    const Buffer tied = Buffer::allocate(codes[0].size, sizeof(Row));
    const size_t ties = leading_->count_below(codes[0].data<uint64_t>(), codes[0].size, buckets, tied.as<Row>());
    for (size_t key = 1; ties > 0 && key < keys_.size(); ++key)
      codes.push_back(order_codes(batch[keys_[key].column], keys_[key].descending));
    size_t last = 0;
    // A missing value has the code of the least.
    const Column& leading = batch[keys_[0].column];
    const bool codes_tell_all = keys_.size() == 1 && !is_bytes(leading.type);
    const bool any_missing = leading.missing || rows_[keys_[0].column].missing;
    const uint64_t missing_code = keys_[0].descending ? UINT64_MAX : 0;
    for (const Row row : std::span(tied.as<Row>(), ties)) {
      if (const uint64_t code = codes[0].data<uint64_t>()[row];
          codes_tell_all && (!any_missing || code != missing_code)) {
        buckets[row] = break_tie_by_number(code, first + row, buckets[row]);
        continue;
      }
      if (row % 16 == 0) checkpoint();
      buckets[row] = last = break_tie(batch, codes, row, first + row, buckets[row], last);
    }
  }

  // Without a branch on the row, since values that repeat much come in any order.
  size_t break_tie_by_number(uint64_t code, int64_t number, size_t low) const {
    const size_t count = numbers_.size();
    for (size_t step = leading_->first_step(); step > 0; step /= 2) {
      const size_t at = std::min(low + step, count) - 1;
      const bool is_past = (low + step <= count) & (codes_[0].data<uint64_t>()[at] == code) & (numbers_[at] <= number);
      low += step & -static_cast<size_t>(is_past);
    }
    return low;
  }

  size_t break_tie(const Batch& batch, const Batch& codes, size_t row, int64_t number, size_t low, size_t guess) const {
    const auto precedes = [&](size_t splitter) {
      for (size_t key = 0; key < keys_.size(); ++key) {
        const uint64_t ours = codes[key].data<uint64_t>()[row], theirs = codes_[key].data<uint64_t>()[splitter];
        if (ours != theirs) return ours < theirs;
        const Column &values = batch[keys_[key].column], &others = rows_[keys_[key].column];
        const int absent = values.is_missing(row) + others.is_missing(splitter);
        if (absent == 2 || (absent == 0 && !is_bytes(values.type))) continue;
        if (const int order = compare(values, row, others, splitter)) return (order < 0) != keys_[key].descending;
      }
      return number < numbers_[splitter];
    };
    // Neighbouring rows often have the same keys.
    if (guess > low && !precedes(guess - 1)) low = guess;
    // Few splitters usually share the code, so the search gallops before it halves.
    size_t high = low;
    for (size_t step = 1; high < numbers_.size() && !precedes(high); step *= 4) {
      low = high + 1;
      high = std::min(high + step, numbers_.size());
    }
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (precedes(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  std::span<const SortKey> keys_;
  Batch rows_, codes_;
  Vector<int64_t> numbers_;
  std::unique_ptr<CodeSearch> leading_;  // of the first key
};

Batch select_by_sorting(RowSet& rows, size_t column, std::span<const int64_t> places) {
  const SortKey key{column};
  RowSet found;
  const auto pick = [&](int64_t start, const Batch& part) {
    Vector<Row> picked;
    const int64_t end = start + static_cast<int64_t>(row_count(part));
    for (auto place = std::lower_bound(places.begin(), places.end(), start); place != places.end() && *place < end;
         ++place) {
      picked.push_back(*place - start);
    }
    found.add(take_detached(part, picked), start);
  };
  sort_rows(rows, {&key, 1}, pick, {places.front(), places.back()});
  found.close();
  return found.all();
}

// By a sample, about twice the rows that come first, or else those that share their codes. It may be too few.
void keep_leading(const RowSet& rows, SortKey key, int64_t count, RowSet& kept) {
  constexpr int64_t sample_size = 4096, margin = 12;
  const Column sample = order_codes(rows.sample(sample_size).rows[key.column], key.descending);
  sort_words(sample.data<uint64_t>(), sample_size);
  const uint64_t last = sample.data<uint64_t>()[2 * count * sample_size / rows.size() + margin];
  parallel_for(rows.batch_count(), [&](size_t number) {
    const Batch batch = rows.batch(number);
    const Column codes = order_codes(batch[key.column], key.descending);
    const Buffer picked = Buffer::allocate(codes.size, sizeof(Row));
    kept.add(take_detached(batch, {picked.as<Row>(), rows_between(codes, 0, last, picked.as<Row>()).inside}), number);
  });
  kept.close();
}

// The rows whose order codes are from `low` to `low + width`.
struct Bracket {
  Bracket(const RowSet& rows, size_t column, uint64_t low, uint64_t width) {
    parallel_for(rows.batch_count(), [&](size_t number) {
      const Batch batch = rows.batch(number);
      const Buffer kept = Buffer::allocate(row_count(batch), sizeof(Row));
      const BetweenCounts found = rows_between(batch[column], low, width, kept.as<Row>());
      below += static_cast<int64_t>(found.below);
      nans += static_cast<int64_t>(found.nans);
      inside.add(take_detached(batch, {kept.as<Row>(), found.inside}), number);
    });
    inside.close();
  }

  RowSet inside;
  std::atomic<int64_t> below = 0, nans = 0;
};

// Sorts only the rows between two values of a sample that very likely lie on both sides of each wanted one. Gives
// nothing if they did not.
Batch select_by_sample(const RowSet& rows, size_t column, FunctionRef<Vector<int64_t>(int64_t)> places_among) {
  constexpr size_t sample_size = 8192;
  const Column values = rows.sample(sample_size).rows[column], codes = order_codes(values);
  Vector<Row> unused(sample_size);
  sort_words(codes.data<uint64_t>(), sample_size);
  const auto sample =
      std::span(codes.data<uint64_t>(), sample_size).subspan(rows_between(values, 0, 0, unused.data()).nans);
  if (sample.empty()) return {};
  std::vector<Batch> found;
  for (const int64_t guess : places_among(std::ssize(sample))) {
    const auto margin =
        static_cast<int64_t>(3.5 * std::sqrt(guess * (std::ssize(sample) - guess) / std::ssize(sample))) + 8;
    const uint64_t low = guess < margin ? 0 : sample[guess - margin];
    Bracket near(rows, column, low, (guess + margin < std::ssize(sample) ? sample[guess + margin] : UINT64_MAX) - low);
    const int64_t place = near.nans + places_among(rows.size() - near.nans)[found.size()] - near.below;
    if (place < 0 || place >= near.inside.size()) return {};
    found.push_back(select_by_sorting(near.inside, column, {&place, 1}));
  }
  return concatenate(found);
}

}  // namespace

Batch select_ranks(RowSet& rows, size_t column, FunctionRef<Vector<int64_t>(int64_t)> places_among) {
  constexpr size_t most_passes = 8;
  constexpr int64_t worth_sampling = 1 << 17;
  if (rows.size() >= worth_sampling && places_among(1).size() <= most_passes) {
    if (Batch found = select_by_sample(rows, column, places_among); !found.empty()) return found;
  }
  const int64_t nans = Bracket(rows, column, UINT64_MAX, 0).nans;
  if (nans == rows.size()) return {};
  Vector<int64_t> places = places_among(rows.size() - nans);
  for (int64_t& place : places) place += nans;
  return select_by_sorting(rows, column, places);
}

void sort_rows(RowSet& rows, std::span<const SortKey> keys, FunctionRef<void(int64_t, Batch)> visit, Range wanted) {
  if (rows.size() == 0 || (keys.size() == 1 && sort_by_counting(rows, keys[0], visit, wanted))) return;
  constexpr int64_t worth_sampling = 1 << 15;
  if (rows.size() >= worth_sampling && !keys.empty() && wanted.high >= 0 && wanted.high < rows.size() / 16) {
    RowSet kept;
    keep_leading(rows, keys[0], wanted.high + 1, kept);
    if (kept.size() > wanted.high && kept.size() < rows.size() / 2) return sort_rows(kept, keys, visit, wanted);
  }
  const size_t count = bucket_count(rows.size(), rows.bytes());
  const Splitters splitters(rows, keys, count);
  std::vector<size_t> columns(keys.size());
  std::ranges::transform(keys, columns.begin(), &SortKey::column);
  const Buckets buckets(rows, columns, count, [&](const Batch& batch, int64_t first, Row* classes) {
    splitters.classify(batch, first, classes);
  });
  std::vector<int64_t> starts{0};
  for (size_t bucket = 0; bucket < count; ++bucket)
    starts.push_back(starts.back() + static_cast<int64_t>(buckets.size(bucket)));
  parallel_for(count, [&](size_t bucket) {
    if (intersect(wanted, Range{starts[bucket], starts[bucket + 1] - 1}).empty()) return;
    visit(starts[bucket], sort_batch(buckets.read(bucket), keys));
  });
}

SortedRuns::SortedRuns(RowSet& rows, std::span<const SortKey> keys, bool are_sorted) {
  Mutex mutex;
  const auto add = [&](int64_t start, Batch part) {
    const Column shared = shared_keys(part, keys);
    const Row ends[] = {0, static_cast<Row>(shared.size - 1)};
    Summary summary{start, shared.size, 0, take_detached(part, ends), edges_within(shared, keys.size(), start)};
    part.push_back(shared);
    summary.stored = store_.add(std::move(part));
    const std::lock_guard lock(mutex);
    parts_.push_back(std::move(summary));
  };
  if (are_sorted) {
    parallel_for(rows.batch_count(), [&](size_t number) {
      Batch batch = rows.batch(number);
      rows.drop(number);
      add(rows.start(number), std::move(batch));
    });
  } else {
    sort_rows(rows, keys, add);
  }
  std::sort(parts_.begin(), parts_.end(), [](const Summary& a, const Summary& b) { return a.start < b.start; });
  join_parts(keys);
}

// As if no run reached into another part.
std::vector<SortedRuns::Edges> SortedRuns::edges_within(const Column& shared, size_t key_count, int64_t start) {
  std::vector<Edges> all(key_count + 1, {start, start + static_cast<int64_t>(shared.size), 0});
  const std::span<const uint8_t> counts(shared.data<uint8_t>() + 1, shared.size - 1);
  for (size_t keys = 1; keys <= key_count; ++keys) {
    const auto starts_run = [keys = static_cast<uint8_t>(keys)](uint8_t count) { return count < keys; };
    Edges& edges = all[keys];
    edges.breaks = std::ranges::count_if(counts, starts_run);
    if (edges.breaks == 0) continue;
    edges.first_break = std::ranges::find_if(counts, starts_run) - counts.begin() + 1;
    edges.last_break = counts.rend() - std::find_if(counts.rbegin(), counts.rend(), starts_run);
  }
  return all;
}

void SortedRuns::join_parts(std::span<const SortKey> keys) {
  for (size_t part = 1; part < parts_.size(); ++part) {
    checkpoint();
    const Summary& previous = parts_[part - 1];
    const Batch seam[] = {slice(previous.ends, 1, 1), slice(parts_[part].ends, 0, 1)};
    const size_t shared = shared_keys(concatenate(seam), keys).data<uint8_t>()[1];
    for (size_t count = 0; count <= keys.size(); ++count) {
      const Edges& before = previous.edges[count];
      Edges& edges = parts_[part].edges[count];
      edges.first_number = before.first_number + static_cast<int64_t>(before.breaks) + (count > shared);
      if (count > shared) continue;
      edges.first_start =
          before.breaks > 0 ? previous.start + static_cast<int64_t>(before.last_break) : before.first_start;
    }
  }
  for (size_t part = parts_.size(); part-- > 1;) {
    const Summary& next = parts_[part];
    for (size_t count = 0; count <= keys.size(); ++count) {
      const Edges& after = next.edges[count];
      if (after.first_start == next.start) continue;
      parts_[part - 1].edges[count].last_end =
          after.breaks > 0 ? next.start + static_cast<int64_t>(after.first_break) : after.last_end;
    }
  }
}

Range SortedRuns::places_of(size_t part) const {
  return {parts_[part].start, parts_[part].start + static_cast<int64_t>(parts_[part].size) - 1};
}

size_t SortedRuns::part_at(int64_t place) const {
  return std::ranges::upper_bound(parts_.begin() + 1, parts_.end(), place, {}, &Summary::start) - parts_.begin() - 1;
}

SortedRuns::Part SortedRuns::part(size_t number) const {
  checkpoint();
  Part part;
  part.rows = store_.get(parts_[number].stored);
  part.start = parts_[number].start;
  part.edges_ = parts_[number].edges;
  part.shared_ = std::move(part.rows.back());
  part.rows.pop_back();
  return part;
}

Batch SortedRuns::rows_at(size_t part, Range places) const {
  const BatchStore::Slice slice{parts_[part].stored, static_cast<size_t>(places.low - parts_[part].start),
                                static_cast<size_t>(places.length())};
  return store_.get({&slice, 1});
}

SortedRuns::Part SortedRuns::take_part(size_t number) {
  Part taken = part(number);
  store_.drop(parts_[number].stored);
  return taken;
}

void SortedRuns::for_each_part(FunctionRef<void(const Part&)> visit) {
  parallel_for(parts_.size(), [&](size_t number) { visit(take_part(number)); });
}

void SortedRuns::for_each_part_in_order(FunctionRef<void(const Part&)> visit) {
  for (size_t number = 0; number < parts_.size(); ++number) visit(take_part(number));
}

Column SortedRuns::Part::places_in_runs(size_t key_count, int64_t first) const {
  Column result = Column::allocate(TypeId::Int64, shared_.size);
  auto* places = result.data<int64_t>();
  for_each_run(key_count, [&](const Run& run) {
    std::iota(places + run.first, places + run.end, first + start + static_cast<int64_t>(run.first) - run.start);
  });
  return result;
}

Column SortedRuns::Part::run_numbers(size_t key_count) const {
  Column result = Column::allocate(TypeId::Int64, shared_.size);
  auto* numbers = result.data<int64_t>();
  const auto* shared = shared_.data<uint8_t>();
  int64_t number = numbers[0] = edges_[key_count].first_number;
  for (size_t row = 1, size = shared_.size; row < size; ++row) numbers[row] = number += shared[row] < key_count;
  return result;
}

}  // namespace scidb
