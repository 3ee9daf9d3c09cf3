// A value expression of 1010data's, bound to some columns and to the engine's kernels.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/expression/evaluator.h"
#include "materialize/group_functions.h"

namespace scidb::materializing {

// Neighbouring rows that a formula sees as a whole table.
struct Scope {
  int64_t first, end;
};

class Formula {
 public:
  enum class Result {
    Truth,    // bools that are never null
    Integer,  // int64 values
  };

  // The fields are the first columns of the rows that it will get.
  Formula(std::string_view text, std::string_view attribute, const Fields& fields, Result result);

  // Which of the fields it reads.
  const std::vector<size_t>& columns() const { return columns_; }
  bool reads_segment() const { return reads_segment_; }
  // Whether a row's value depends on that row alone.
  bool is_row_by_row() const { return calls_.empty() && !reads_row_number_; }

  // `visit` gets the values from any thread, a batch at a time, with the number of their first row. The scopes follow
  // each other and cover the rows. `segments_of(first, count)` gives the values of seg_.
  void evaluate(const RowSet& rows, const Fields& fields, std::span<const Scope> scopes,
                FunctionRef<Column(int64_t, size_t)> segments_of,
                FunctionRef<void(const Column&, int64_t)> visit) const;

 private:
  Column evaluate(const Batch& batch, int64_t first_number, const Column& segments) const;

  std::string attribute_;
  size_t width_;
  std::vector<GroupCall> calls_;  // each may read the results of those before it
  std::optional<Evaluator> root_;
  std::vector<size_t> columns_;
  bool reads_segment_ = false, reads_row_number_ = false;
};

}  // namespace scidb::materializing
