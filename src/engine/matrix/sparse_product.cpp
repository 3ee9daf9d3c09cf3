// Gustavson's product: each row of the result is a sum of rows of the right operand.
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"
#include "engine/collect/rows.h"
#include "engine/collect/tile_store.h"
#include "engine/matrix/matrix.h"

namespace scidb {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The columns of a matrix's cells as rows.
enum Part : size_t { RowPart, ColumnPart, ValuePart };

template <Semiring Ring>
struct Arithmetic {
  static constexpr double zero = Ring == Semiring::MinPlus ? infinity : Ring == Semiring::MaxPlus ? -infinity : 0;

  static double add_product(double sum, double left, double right) {
    if (Ring == Semiring::PlusTimes) return sum + left * right;
    if (Ring == Semiring::CountProducts) return sum + 1;
    const double path = left + right;
    return std::isnan(path) || (Ring == Semiring::MinPlus ? path < sum : path > sum) ? path : sum;
  }
};

// Reads the cells that are not the semiring's zero, in row-major order, with coordinates counted from `origin`.
void for_each_entries(Node& matrix, double zero, const Point& origin, FunctionRef<void(Batch)> visit) {
  const Point corner = low_corner(matrix.schema().box());
  TileReader reader(matrix, Request::everything(matrix.schema()), TileReader::Order::RowMajor);
  while (const std::optional<Tile> tile = reader.next()) {
    refuse_nulls(*tile, matrix.schema().attributes[0]);
    Vector<Row> rows = present_rows(*tile);
    std::erase_if(rows, [&](Row row) { return tile->columns[0].data<double>()[row] == zero; });
    if (rows.empty()) continue;
    Batch entries = take(Batch{tile->coordinate_column(0), tile->coordinate_column(1), tile->columns[0]}, rows);
    for (size_t axis = 0; axis < 2; ++axis) {
      for (Coordinate& at : std::span(entries[axis].data<Coordinate>(), rows.size())) at += origin[axis] - corner[axis];
    }
    visit(std::move(entries));
  }
}

// The right operand, with its occupied rows and columns numbered in their order.
struct CompressedRows {
  CompressedRows(Node& matrix, double zero, Coordinate first_column) {
    KeyTable column_numbers;
    std::vector<Batch> distinct;
    for_each_entries(matrix, zero, {0, first_column}, [&](const Batch& entries) {
      Vector<Row> firsts;
      rows.insert({&entries[RowPart], 1}, &firsts);
      for (Row first : firsts) starts.push_back(values.size() + first);
      firsts.clear();
      const Vector<Row> numbers = column_numbers.insert({&entries[ColumnPart], 1}, &firsts);
      distinct.push_back({take(entries[ColumnPart], firsts)});
      columns.insert(columns.end(), numbers.begin(), numbers.end());
      values.insert(values.end(), entries[ValuePart].data<double>(),
                    entries[ValuePart].data<double>() + numbers.size());
    });
    starts.push_back(values.size());
    if (values.empty()) return;
    const Batch found = concatenate(distinct);
    const Vector<Row> order = sorted_order(found, {{SortKey{0}}});
    coordinates = take(found[0], order);
    Vector<Row> places(order.size());
    for (size_t place = 0; place < order.size(); ++place) places[order[place]] = place;
    for (Row& column : columns) column = places[column];
  }

  KeyTable rows;
  Vector<size_t> starts;
  Vector<Row> columns;
  Vector<double> values;
  Column coordinates;  // of the columns
};

// Sums one row of the result at a time, from left cells that come in row-major order.
template <Semiring Ring>
class RowSums {
 public:
  RowSums(const CompressedRows& right, TileStore& result)
      : right_(right),
        result_(result),
        sums_(right.coordinates.size, Arithmetic<Ring>::zero),
        is_touched_(sums_.size()) {}

  void add(const Batch& left) {
    const Vector<Row> inner = right_.rows.find({&left[ColumnPart], 1});
    for (size_t cell = 0; cell < inner.size(); ++cell) {
      if (inner[cell] == no_row) continue;
      if (const Coordinate row = left[RowPart].data<Coordinate>()[cell]; row != row_) {
        end_row();
        row_ = row;
      }
      checkpoint();
      const double factor = left[ValuePart].data<double>()[cell];
      for (size_t entry = right_.starts[inner[cell]], end = right_.starts[inner[cell] + 1]; entry < end; ++entry) {
        const Row column = right_.columns[entry];
        if (std::exchange(is_touched_[column], true) == 0) touched_.push_back(column);
        sums_[column] = Arithmetic<Ring>::add_product(sums_[column], factor, right_.values[entry]);
      }
    }
  }

  void finish() {
    end_row();
    flush();
  }

 private:
  void end_row() {
    sort_words(touched_.data(), touched_.size());
    for (uint64_t column : touched_) {
      is_touched_[column] = false;
      const double sum = std::exchange(sums_[column], Arithmetic<Ring>::zero);
      if (sum == Arithmetic<Ring>::zero) continue;
      rows_.push(row_);
      columns_.push(right_.coordinates.data<Coordinate>()[column]);
      values_.push(sum);
    }
    touched_.clear();
    if (static_cast<double>(values_.size()) >= chunk_cells / 2) flush();
  }

  void flush() {
    if (values_.size() > 0) result_.add(Tile::sparse({rows_.finish(), columns_.finish()}, {values_.finish()}));
  }

  const CompressedRows& right_;
  TileStore& result_;
  Vector<double> sums_;
  Vector<uint16_t> is_touched_;  // not bytes, whose stores could alias everything else in the loop
  Vector<uint64_t> touched_;
  Coordinate row_ = 0;
  ColumnBuilder rows_{TypeId::Int64}, columns_{TypeId::Int64}, values_{TypeId::Double};
};

template <Semiring Ring>
NodePtr multiply(const Schema& schema, Node& left, Node& right) {
  constexpr size_t most_tasks = 64, batch_rows = 1024;
  const CompressedRows compressed(right, Arithmetic<Ring>::zero, schema.dimensions[1].range.low);
  // Tasks must not share a row, so a batch can only start one if it starts a row.
  RowSet cells;
  std::vector<size_t> starts;
  std::optional<Coordinate> last_row;
  size_t batches = 0;
  for_each_entries(left, Arithmetic<Ring>::zero, {schema.dimensions[0].range.low, 0}, [&](const Batch& entries) {
    const auto* rows = entries[RowPart].data<Coordinate>();
    for (size_t first = 0, end = 0, size = row_count(entries); first < size; first = end) {
      end = std::upper_bound(rows + first, rows + size, rows[std::min(first + batch_rows, size) - 1]) - rows;
      if (rows[first] != last_row) starts.push_back(batches);
      last_row = rows[end - 1];
      cells.add(slice(entries, first, end - first), batches++);
    }
  });
  cells.close();
  const size_t start_count = starts.size(), tasks = std::min(start_count, most_tasks);
  starts.push_back(batches);
  auto result = std::make_shared<TileStore>();
  parallel_for(tasks, [&](size_t task) {
    RowSums<Ring> sums(compressed, *result);
    for (size_t batch = starts[task * start_count / tasks]; batch < starts[(task + 1) * start_count / tasks]; ++batch)
      sums.add(cells.batch(batch));
    sums.finish();
  });
  return make_stored_tiles(schema, std::move(result));
}

}  // namespace

NodePtr make_sparse_product(Schema schema, NodePtr left, NodePtr right, Semiring semiring) {
  const auto compute = [=](const Request&) {
    switch (semiring) {
      case Semiring::MinPlus: return multiply<Semiring::MinPlus>(schema, *left, *right);
      case Semiring::MaxPlus: return multiply<Semiring::MaxPlus>(schema, *left, *right);
      case Semiring::CountProducts: return multiply<Semiring::CountProducts>(schema, *left, *right);
      default: return multiply<Semiring::PlusTimes>(schema, *left, *right);
    }
  };
  return make_blocking("sparse product", std::move(schema), {std::move(left), std::move(right)}, compute);
}

}  // namespace scidb
