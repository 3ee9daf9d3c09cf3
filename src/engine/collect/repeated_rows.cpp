#include "engine/collect/repeated_rows.h"

#include <algorithm>
#include <numeric>

#include "engine/expression/evaluator.h"

namespace scidb {
namespace {

class RepeatedRows final : public Node {
 public:
  RepeatedRows(Schema schema, std::shared_ptr<RowSet> rows, ExpressionPtr copies)
      : Node("repeated rows", std::move(schema)),
        rows_(std::move(rows)),
        copies_(std::move(copies)),
        starts_(rows_->batch_count() + 1) {
    parallel_for(rows_->batch_count(),
                 [&](size_t batch) { starts_[batch + 1] = ends_of_copies(rows_->batch(batch), 0).back(); });
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  }

  void produce(const Box& box, TileSink sink) const override {
    for (Range left = intersect(box[0], places()); !left.empty();) {
      const size_t batch = std::ranges::upper_bound(starts_, left.low) - starts_.begin() - 1;
      pass_on(batch, intersect(left, {left.low, starts_[batch + 1] - 1}), sink);
      left.low = starts_[batch + 1];
    }
  }
  double estimated_cells() const override { return static_cast<double>(starts_.back()); }

 private:
  Range places() const { return {0, starts_.back() - 1}; }

  // The place after each row's last copy.
  Vector<int64_t> ends_of_copies(const Batch& rows, int64_t start) const {
    const Column copies = copies_.evaluate({{}, row_count(rows), {}, {}, rows});
    Vector<int64_t> ends(copies.size);
    for (size_t row = 0; row < ends.size(); ++row)
      ends[row] = start += std::max<int64_t>(copies.data<int64_t>()[row], 0);
    return ends;
  }

  void pass_on(size_t batch, Range wanted, TileSink sink) const {
    Batch rows = rows_->batch(batch);
    const Vector<int64_t> ends = ends_of_copies(rows, starts_[batch]);
    for (size_t place = 0; place < rows.size(); ++place) {
      if (!attributes_[place]) rows[place] = {};
    }
    Vector<Row> picked;
    for (Row row = 0; !wanted.empty(); wanted.low += std::ssize(picked)) {
      checkpoint();
      const Range piece = intersect(wanted, {wanted.low, wanted.low + int64_t{piece_rows} - 1});
      picked.resize(piece.length());
      for (int64_t place = piece.low; place <= piece.high; ++place) {
        while (ends[row] <= place) ++row;
        picked[place - piece.low] = row;
      }
      sink(Tile::dense({piece}, take(rows, picked)));
    }
  }

  Regions prepare(const Request& request) override {
    attributes_ = request.attributes;
    const Box box{intersect(request.box[0], places())};
    return is_empty(box) ? Regions() : grid_regions(box, balanced_edges(box));
  }

  std::shared_ptr<RowSet> rows_;
  Evaluator copies_;
  Vector<int64_t> starts_;  // of each batch's copies, and then their end
  std::vector<bool> attributes_;
};

}  // namespace

NodePtr make_repeated(Schema schema, std::shared_ptr<RowSet> rows, ExpressionPtr copies) {
  return std::make_shared<RepeatedRows>(std::move(schema), std::move(rows), std::move(copies));
}

}  // namespace scidb
