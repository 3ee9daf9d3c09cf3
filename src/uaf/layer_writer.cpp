#include "uaf/layer_writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "array/simd.h"
#include "engine/collect/rows.h"
#include "numeric/sums.h"

namespace scidb::uaf {
namespace {

SCIDB_WIDE_SIMD bool has_null(const double* values, size_t size) {
  uint64_t found = 0;
#pragma GCC unroll 2
  for (size_t row = 0; row < size; ++row) found |= is_null(values[row]);
  return found != 0;
}

// The column as the engine has it: with missing bytes if, and only if, a value is missing.
Column with_missing_bytes(Column column) {
  if (column.type != TypeId::Double) {
    if (!std::memchr(column.missing_bytes(), plain_null, column.size)) column.missing = {};
  } else if (const double* values = column.data<double>(); has_null(values, column.size)) {
    column.missing = Buffer::allocate(column.size);
    numeric::visit_in_lanes(0, column.size, [values, missing = column.missing_bytes()](size_t row) {
      missing[row] = is_null(values[row]);
    });
  }
  return column;
}

void mark_present(const Column& column, size_t first, size_t count) {
  if (column.missing) std::memset(column.missing_bytes() + first, 0, count);
}

SCIDB_WIDE_SIMD void fill_with_null(double* values, size_t size) { std::fill_n(values, size, null_real); }

void make_null(const Column& column, size_t first, size_t count) {
  if (column.type == TypeId::Double) return fill_with_null(column.data<double>() + first, count);
  std::memset(column.data<char>() + first * width_of(column.type), 0, count * width_of(column.type));
  std::memset(column.missing_bytes() + first, plain_null, count);
}

void push_values(ColumnBuilder& builder, const Column& values, size_t first, size_t count) {
  with_storage_type(values.type, [&]<class T>(T) {
    for (size_t row = first; row < first + count; ++row)
      values.is_missing(row) ? builder.push_from(values, row) : builder.push(values.data<T>()[row]);
  });
}

// The rows of a large result are shared among the threads, whose first touch of new memory is most of the work.
constexpr size_t rows_per_task = 1 << 18;

class LayerRows final : public Node {
 public:
  LayerRows(const Schema& schema, std::shared_ptr<RowSet> rows)
      : Node("rows", schema, {make_numbered(schema, std::move(rows))}) {}

  void produce(const Box& box, TileSink sink) const override { input().produce(box, sink); }

 private:
  Regions prepare(const Request& request) override {
    Regions regions = input().open(request);
    if (regions.empty()) return regions;
    const auto edge = static_cast<int64_t>(rows_at_once(schema().attributes.size()));
    return grid_regions(bounding_box(regions), {&edge, 1});
  }
};

}  // namespace

std::vector<Field> row_fields(std::span<const Field> identifiers, const Layer& layer) {
  std::vector<Field> fields(identifiers.begin(), identifiers.end());
  if (layer.row_type != TypeId::Void) fields.push_back({"row_i", layer.row_type});
  if (layer.column_type != TypeId::Void) fields.push_back({"column_i", layer.column_type});
  fields.insert(fields.end(), layer.columns.begin(), layer.columns.end());
  return fields;
}

size_t rows_at_once(size_t columns) {
  // Each thread holds a piece or two, beside the input and the third of the budget that keeps results.
  constexpr size_t share_of_budget = 32, fewest_rows = 64;
  const size_t fitting = memory_limit() / share_of_budget / sizeof(double) / std::max<size_t>(columns, 1);
  return std::bit_floor(std::clamp(fitting, fewest_rows, static_cast<size_t>(chunk_cells)));
}

NodePtr make_layer_rows(const Schema& schema, std::shared_ptr<RowSet> rows) {
  return std::make_shared<LayerRows>(schema, std::move(rows));
}

LayerWriter::LayerWriter(const Layer& layer, std::span<const Field> identifiers, const std::vector<bool>& wanted)
    : layer_(layer),
      columns_{{layer.row_type}, {layer.column_type}},
      rows_per_piece_(rows_at_once(identifiers.size() + FirstOwn + layer.columns.size())) {
  size_t field = 0;
  const auto wants_next = [&] { return !wanted.empty() && wanted[field++]; };
  for (const Field& identifier : identifiers) {
    identifiers_.emplace_back(identifier.type.id);
    wanted_identifiers_.push_back(wants_next());
  }
  for (const Field& column : layer.columns) columns_.push_back({column.type.id});
  for (const Column& column : columns_) wanted_.push_back(column.type != TypeId::Void && wants_next());
  for (size_t place = layer.row_type == TypeId::Int64 ? ColumnIndex : RowIndex; place < columns_.size(); ++place) {
    if (!is_kept(place)) continue;
    nulled_[static_cast<size_t>(Start::Null)].push_back(place);
    if (place < FirstOwn || (wanted_[place] && columns_[place].type != TypeId::Double))
      nulled_[static_cast<size_t>(Start::Unset)].push_back(place);
  }
}

void LayerWriter::grow(size_t capacity) {
  for (size_t place = 0; place < columns_.size(); ++place) {
    if (!is_kept(place)) continue;
    Column& column = columns_[place];
    Column larger = Column::allocate(column.type, capacity);
    if (column.type != TypeId::Double) larger.missing = Buffer::allocate(capacity);
    if (const size_t first = wanted_[place] ? 0 : instance_start(), width = width_of(column.type); first < size_) {
      std::memcpy(larger.data<char>() + first * width, column.data<char>() + first * width, (size_ - first) * width);
      if (column.missing) std::memcpy(larger.missing_bytes() + first, column.missing_bytes() + first, size_ - first);
    }
    column = std::move(larger);
  }
  capacity_ = capacity;
  null_end_ = 0;
}

Rows LayerWriter::add(size_t each, Start start, size_t joined, size_t instances_left) {
  constexpr size_t least_capacity = 16;
  const size_t count = each * joined;
  if (count >= no_row) throw error(sqlstate::limit_exceeded, "a result of {} rows is too large for one series", count);
  if (size_ + count > capacity_ || capacity_ == 0) {
    const size_t expected = std::min({each * instances_left, rows_per_task / columns_.size(), rows_per_piece_ + count});
    grow(std::max({size_ + count, 2 * size_, expected, least_capacity}));
  }
  const Rows rows(*this, size_, each, joined);
  // Few rows are made null together with those of the next instances.
  if (constexpr size_t rows_ahead = 256; start == Start::Null && size_ + count > null_end_ && count < rows_ahead / 4) {
    null_end_ = std::min({size_ + rows_ahead, size_ + each * instances_left, capacity_});
    for (const size_t place : nulled_[static_cast<size_t>(start)]) make_null(columns_[place], size_, null_end_ - size_);
  }
  const auto start_rows = [&](size_t first, size_t size) {
    if (wanted_[RowIndex])
      rows.part(first, std::min(size, each))
          .number_from(static_cast<int64_t>(earlier_rows_ + size_ + first - instance_start()));
    if (size_ + count <= null_end_) return;
    for (const size_t place : nulled_[static_cast<size_t>(start)]) make_null(columns_[place], size_ + first, size);
  };
  numeric::for_each_piece_in_parallel(count, start_rows, rows_per_task);
  size_ += count;
  return rows;
}

void LayerWriter::replace_by_failure(std::string_view reason) {
  drop_instance();
  add(1);
  if (columns_[RowIndex]) make_null(columns_[RowIndex], size_ - 1, 1);
  const std::optional<size_t> status = layer_.find("status");
  if (status && layer_.columns[*status].type.id == TypeId::String) set(FirstOwn + *status, size_ - 1, reason);
}

void LayerWriter::end_instance(const Series* series, bool goes_on) {
  earlier_rows_ = goes_on ? earlier_rows_ + size_ - instance_start() : 0;
  if (size_ == instance_start()) return;
  const size_t joined = series ? series->joined : 1;
  for (size_t place = 0; place < identifiers_.size(); ++place) {
    if (!wanted_identifiers_[place]) continue;
    series ? push_values(identifiers_[place], series->identifiers[place], series->identifier_row, joined)
           : identifiers_[place].push_missing();
  }
  const size_t first = instance_start(), each = joined == 1 ? size_ - first : (size_ - first) / joined;
  for (const size_t axis : {RowIndex, ColumnIndex}) {
    if (joined > 1 && wanted_[axis]) repeat_rows(columns_[axis], first, each);
  }
  if (groups_.empty() || groups_.back().each != each)
    groups_.push_back({first, each, groups_.empty() ? 0 : groups_.back().instances_through});
  groups_.back().end = size_;
  groups_.back().instances_through += joined;
}

void LayerWriter::repeat_rows(const Column& column, size_t first, size_t each) const {
  const size_t width = width_of(column.type);
  for (size_t done = each; first + done < size_; done *= 2) {
    const size_t count = std::min(done, size_ - first - done);
    std::memcpy(column.data<char>() + (first + done) * width, column.data<char>() + first * width, count * width);
    if (column.missing) std::memcpy(column.missing_bytes() + first + done, column.missing_bytes() + first, count);
  }
}

Batch LayerWriter::piece_of(const Batch& identifiers, size_t first, size_t count) const {
  Vector<Row> owners(row_count(identifiers) > 0 ? count : 0);
  auto group = std::ranges::upper_bound(groups_, first, {}, &Group::end);
  for (size_t row = 0; row < owners.size(); ++group) {
    const size_t left = group->end - first - row, end = std::min(row + left, count);
    auto owner = static_cast<Row>(group->instances_through - 1 - (left - 1) / group->each);
    for (size_t own = 1 + (left - 1) % group->each; row < end; own = group->each) {
      for (const size_t own_end = std::min(row + own, end); row < own_end; ++row) owners[row] = owner;
      ++owner;
    }
  }
  Batch piece = scidb::take(identifiers, owners);
  for (const Column& column : columns_) {
    if (column.type != TypeId::Void)
      piece.push_back(column ? with_missing_bytes(column.slice(first, count)) : Column());
  }
  return piece;
}

void LayerWriter::take(FunctionRef<void(Batch)> sink) {
  Batch identifiers(identifiers_.size());
  for (size_t place = 0; place < identifiers.size(); ++place) {
    if (wanted_identifiers_[place]) identifiers[place] = identifiers_[place].finish();
  }
  for (size_t place = 0; place < columns_.size(); ++place) {
    if (!wanted_[place]) columns_[place] = {columns_[place].type};
    if (is_bytes(columns_[place].type)) columns_[place].text = text_;
  }
  // A few pieces at a time, since the sink may have to spill them.
  constexpr size_t pieces_at_once = 8;
  const auto hand_over = [&](size_t first, size_t count) {
    std::vector<Batch> pieces((count + rows_per_piece_ - 1) / rows_per_piece_);
    const auto cut = [&](size_t offset, size_t size) {
      pieces[offset / rows_per_piece_] = piece_of(identifiers, first + offset, size);
    };
    numeric::for_each_piece_in_parallel(count, cut, rows_per_piece_);
    for (Batch& piece : pieces) sink(std::move(piece));
  };
  numeric::for_each_piece(size_, hand_over, pieces_at_once * rows_per_piece_);
  for (Column& column : columns_) column = {column.type};
  size_ = capacity_ = 0;
  text_ = std::make_shared<TextArena>();
  groups_.clear();
}

const Column& LayerWriter::checked(size_t place, TypeId type) const {
  if (place >= columns_.size() || columns_[place].type != type) refuse_type(type);
  return columns_[place];
}

void LayerWriter::refuse_type(TypeId type) const {
  throw error(sqlstate::internal, "layer {} has no column of type {} at that place", layer_.name, type_name(type));
}

void LayerWriter::set(size_t place, size_t row, const Cell& cell) {
  const Column& column = columns_.at(place);
  if (!cell.is_text && column.type == TypeId::Double) {
    column.data<double>()[row] = cell.number;
  } else if (wanted_[place]) {
    set_converted(place, row, cell);
  }
}

void LayerWriter::set_converted(size_t place, size_t row, const Cell& cell) {
  const Column& column = columns_[place];
  if (!cell.is_text && !std::isfinite(cell.number)) {
    make_null(column, row, 1);
  } else {
    checked(place, cell.is_text == is_bytes(column.type) ? column.type : TypeId::Void);
    with_storage_type(column.type, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        column.data<T>()[row] = static_cast<T>(cell.number);
      } else {
        column.data<T>()[row] = text_->copy(cell.text);
      }
    });
    mark_present(column, row, 1);
  }
}

void LayerWriter::copy(size_t place, size_t row, const Column& values, size_t first, size_t count) {
  if (count == 0 || !is_kept(place)) return;
  const Column& column = checked(place, values.type);
  if (first + count > values.size) throw error(sqlstate::internal, "too few values for layer {}", layer_.name);
  const size_t width = width_of(column.type);
  std::memcpy(column.data<char>() + row * width, values.data<char>() + first * width, count * width);
  mark_present(column, row, count);
  for (size_t offset = 0; values.missing && offset < count; ++offset) {
    if (values.is_missing(first + offset)) make_null(column, row + offset, 1);
  }
  if (!is_bytes(column.type)) return;
  for (std::string_view& text : std::span(column.data<std::string_view>() + row, count)) text = text_->copy(text);
}

void LayerWriter::spread(size_t place, size_t row, size_t count, const Column& values, size_t repeat) {
  const size_t cycle = values.size * repeat;
  if (count == 0 || !is_kept(place)) return;
  if (cycle == 0 || count % cycle != 0) throw error(sqlstate::internal, "the axes do not fit layer {}", layer_.name);
  const size_t step = repeat == 1 ? cycle : repeat;
  // Text goes into one arena, and so stays on one thread.
  const size_t piece = is_bytes(values.type) ? count : step * (1 + rows_per_task / step);
  const auto spread_piece = [&](size_t first, size_t size) {
    Vector<Row> sources(repeat == 1 ? 0 : repeat);
    for (size_t done = first; done < first + size; done += step) {
      checkpoint();
      std::fill(sources.begin(), sources.end(), done % cycle / repeat);
      const Column run = repeat == 1 ? values : scidb::take(values, sources);
      copy(place, row + done, run, 0, run.size);
    }
  };
  numeric::for_each_piece_in_parallel(count, spread_piece, piece);
}

Rows Rows::part(size_t first, size_t count) const {
  Rows part = *this;
  part.first_ += first;
  part.size_ = count;
  return part;
}

bool Rows::wants(size_t column) const { return writer_->wanted_[LayerWriter::FirstOwn + column]; }

bool Rows::wants_axes() const {
  return writer_->wanted_[LayerWriter::RowIndex] || writer_->wanted_[LayerWriter::ColumnIndex];
}

std::span<double> Rows::reals(size_t column) const {
  return {writer_->checked(LayerWriter::FirstOwn + column, TypeId::Double).data<double>() + first_, extent()};
}

std::span<int64_t> Rows::integers(size_t column) const {
  const Column& values = writer_->checked(LayerWriter::FirstOwn + column, TypeId::Int64);
  mark_present(values, first_, extent());
  return {values.data<int64_t>() + first_, extent()};
}

void Rows::set(size_t row, size_t first_column, std::initializer_list<Cell> cells) const {
  for (const Cell& cell : cells) writer_->set(LayerWriter::FirstOwn + first_column++, first_ + row, cell);
}

void Rows::fill(size_t column, const Cell& cell) const {
  if (size_ == 0 || !wants(column)) return;
  set(0, column, {cell});
  repeat_first(column);
}

void Rows::fill(size_t column, const Column& values, size_t place) const {
  if (size_ == 0 || !wants(column)) return;
  writer_->copy(LayerWriter::FirstOwn + column, first_, values, place, 1);
  repeat_first(column);
}

void Rows::repeat_first(size_t column) const {
  if (extent() == 1) return;
  const Column& values = writer_->columns_[LayerWriter::FirstOwn + column];
  const auto repeat = [&]<class T>(T* start) {
    const auto runs = size_ == stride_ ? numeric::Runs<T>::of({start, extent()}) : runs_from(start);
    numeric::visit_runs_in_lanes(runs.count, 0, runs.length,
                                 [runs, value = *start](size_t run, size_t row) { runs[run][row] = value; });
  };
  with_width(width_of(values.type), [&]<class T>(T) { repeat(values.data<T>() + first_); });
  if (values.missing) repeat(values.missing_bytes() + first_);
}

void Rows::fill(size_t first_column, std::initializer_list<Cell> cells) const {
  for (const Cell& cell : cells) fill(first_column++, cell);
}

void Rows::copy(size_t column, const Column& values, size_t first) const {
  writer_->copy(LayerWriter::FirstOwn + column, first_, values, first, extent());
}

void Rows::number_from(int64_t first) const {
  if (writer_->layer_.row_type != TypeId::Int64 || !writer_->is_kept(LayerWriter::RowIndex)) return;
  const Column& index = writer_->columns_[LayerWriter::RowIndex];
  std::iota(index.data<int64_t>() + first_, index.data<int64_t>() + first_ + size_, first);
  mark_present(index, first_, size_);
}

void Rows::number_cells(size_t height, size_t width) const {
  if (writer_->layer_.row_type != TypeId::Int64 || writer_->layer_.column_type != TypeId::Int64) return;
  if (wants_axes()) set_axes(sequence_column(0, height), sequence_column(0, width));
}

void Rows::follow(const Series& series, size_t first) const {
  if (!writer_->layer_.follows_input || size_ == 0) return;
  if (series.column_axis) return set_axes(series.axis, series.column_axis);
  const size_t known = std::min(size_, series.axis.size - std::min(first, series.axis.size));
  if (known > 0 && wants_axes()) writer_->copy(LayerWriter::RowIndex, first_, series.axis_part(first, known), 0, known);
  if (known == size_) return;
  const size_t telling = series.counted_from ? 1 : series.axis.size;  // of its step
  const Column future =
      continue_axis(series.axis_part(series.axis.size - telling, telling), first + size_ - series.axis.size);
  writer_->copy(LayerWriter::RowIndex, first_ + known, future, future.size - (size_ - known), size_ - known);
}

void Rows::set_axis(const Column& row_values) const {
  writer_->copy(LayerWriter::RowIndex, first_, row_values, 0, size_);
}

void Rows::set_axes(const Column& row_values, const Column& column_values, bool row_major) const {
  writer_->spread(LayerWriter::RowIndex, first_, size_, row_values, row_major ? column_values.size : 1);
  writer_->spread(LayerWriter::ColumnIndex, first_, size_, column_values, row_major ? 1 : row_values.size);
}

void Rows::set_cell_axes(const Column& row_values, const Column& column_values) const {
  set_axis(row_values);
  writer_->copy(LayerWriter::ColumnIndex, first_, column_values, 0, size_);
}

}  // namespace scidb::uaf
