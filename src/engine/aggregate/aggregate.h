// The one set of mergeable aggregates.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/column.h"
#include "engine/aggregate/frames.h"
#include "engine/expression/expression.h"

namespace scidb {

class Fold;

// The rows from `first` to before `end`.
struct GroupRun {
  Row group;
  size_t first, end;
};

// How a dense tile's rows fall into groups: `rows` rows of `width` cells from `first` on, each `stride` after the
// last, all into the same groups. Along a row, `block` neighbours share a group; the first block lacks `phase` cells.
struct Stripe {
  size_t first, rows, stride, width;
  size_t group, block, phase;
};

// The states of one aggregate for many groups, for an aggregate that is not a SIMD fold.
class Accumulator {
 public:
  virtual ~Accumulator() = default;
  // Only ever grows.
  virtual void resize(size_t groups) = 0;
  // Adds each row to its group, in order. A row whose group is no_row is left out, as is every missing value.
  virtual void add(std::span<const Column> arguments, std::span<const Row> groups) = 0;
  // If it takes runs, long ones of rows in one group may come this way, which spares listing each row's group.
  virtual bool takes_runs() const { return false; }
  virtual void add_run(std::span<const Column> /*arguments*/, GroupRun /*run*/) {}
  // Likewise for a stripe that has a group for each of its columns.
  virtual bool takes_rows() const { return false; }
  virtual void add_rows(std::span<const Column> /*arguments*/, const Stripe& /*stripe*/) {}
  // If it slides, each group g can become the merger of `width` groups: g, g + stride and so on, as far as there are
  // any.
  virtual bool slides() const { return false; }
  virtual void slide(size_t /*width*/, size_t /*stride*/) {}
  // What `slide` and `finish` would give for a group of each row, if it has a way that holds no states, or else a place
  // holder. Rows that the first argument misses are left out.
  virtual Column slide_rows(std::span<const Column> /*arguments*/, size_t /*width*/, size_t /*stride*/) const {
    return {};
  }
  // Makes each group the merger of a frame of the groups that there were. Not all can.
  virtual void merge_frames(Frames frames);
  // Adds the other's group i, which holds later rows, to our groups[i].
  virtual void merge(const Accumulator& other, std::span<const Row> groups) = 0;
  virtual Column finish() = 0;
};

// An aggregate, bound to its arguments. It has a fold or a way to make accumulators; a count has neither.
struct Aggregate {
  std::string name;  // of the result
  Type type;
  std::vector<ExpressionPtr> arguments;  // none for count(*)
  const Fold* fold = nullptr;
  std::function<std::unique_ptr<Accumulator>()> make_accumulator = {};
  Properties properties = {};
};

struct AggregateFunction {
  std::string name;
  size_t argument_count;
  std::string summary;
  // Throws if it does not take these types. The caller names the result.
  std::function<Aggregate(std::vector<ExpressionPtr>)> bind;
};

const std::vector<AggregateFunction>& aggregate_functions();
void add_aggregate_function(AggregateFunction function);
const AggregateFunction* find_aggregate(std::string_view name);
// `count` alone may have no arguments.
Aggregate bind_aggregate(std::string_view function, std::vector<ExpressionPtr> arguments, std::string result_name);
// A count is one too.
bool are_folds(std::span<const Aggregate> aggregates);
// The nullable attributes that hold the results.
std::vector<Attribute> result_attributes(std::span<const Aggregate> aggregates);

}  // namespace scidb
