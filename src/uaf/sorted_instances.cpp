// Instances from rows in any order.
#include <algorithm>
#include <map>
#include <numeric>

#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"
#include "engine/expression/functions.h"
#include "engine/mutex.h"
#include "uaf/identifier_codes.h"
#include "uaf/instances.h"

namespace scidb::uaf {
namespace {

// An axis with time zones is held as plain times until it is loaded, since those take less room and sort faster.
Column without_zones(const Column& axis) {
  Column times = time_column(TypeId::DateTime, microseconds_of(axis));
  times.missing = axis.missing;
  return times;
}

Column as_axis(Column held, const Field& axis) {
  if (held.type == axis.type.id) return held;
  Column times = time_column(TypeId::DateTimeTz, {held.data<int64_t>(), held.size});
  times.missing = held.missing;
  return times;
}

// The picked columns in the types in which they are held.
Batch as_held(const Source& source, Batch rows) {
  const Input& input = source.input;
  size_t place = 0;
  const auto convert_each = [&](std::span<const Field> fields) {
    for (const Field& field : fields) {
      Column& column = rows[place++];
      column = convert(column, field.type.id);
    }
  };
  convert_each(input.identifiers);
  for (const TypeId type : {input.axis.type.id, input.column_axis.type.id}) {
    if (type == TypeId::Void) continue;
    Column& axis = rows[place++];
    axis = type == TypeId::DateTimeTz ? without_zones(axis) : convert(axis, type);
  }
  convert_each(input.fields);
  return rows;
}

class RowBlock final : public Block {
 public:
  // `starts` has the first row of each instance, and then the end.
  RowBlock(const Source& source, Batch names, Batch points, Vector<Row> starts)
      : axes_(source.axis_count()), points_(std::move(points)), starts_(std::move(starts)) {
    size = starts_.size() - 1;
    identifiers = std::move(names);
  }

  size_t points(size_t instance) const override { return starts_[instance + 1] - starts_[instance]; }

  size_t load(size_t instance, Series& series, Scratch& /*scratch*/) const override {
    series.size = points(instance);
    const auto part = [&](size_t column) { return borrow(points_[column], starts_[instance], series.size); };
    if (axes_ > 0) series.axis = as_axis(part(0), series.input->axis);
    if (axes_ > 1) series.column_axis = as_axis(part(1), series.input->column_axis);
    for (size_t field = 0; field < series.columns.size(); ++field) series.columns[field] = part(axes_ + field);
    return 0;
  }

 private:
  size_t axes_;
  Batch points_;
  Vector<Row> starts_;
};

std::vector<SortKey> first_columns(size_t count) {
  std::vector<SortKey> keys;
  for (size_t column = 0; column < count; ++column) keys.push_back({column});
  return keys;
}

// Sorted rows with their identifiers kept once for each run. The first and the last run may go on in other parts.
struct Part {
  static Part of(Batch rows, size_t identifier_count) {
    const size_t size = row_count(rows);
    const Column shared = shared_keys(rows, first_columns(identifier_count));
    const uint8_t* counts = shared.data<uint8_t>();
    Vector<Row> starts{0};
    for (size_t row = 1; row < size; ++row) {
      if (counts[row] < identifier_count) starts.push_back(row);
    }
    const auto first_point = rows.begin() + static_cast<ptrdiff_t>(identifier_count);
    Batch identifiers = take_detached({rows.begin(), first_point}, starts);
    starts.push_back(size);
    return {std::move(identifiers), {first_point, rows.end()}, std::move(starts)};
  }

  size_t runs() const { return starts.size() - 1; }
  Batch points_of(size_t run) const { return slice(points, starts[run], starts[run + 1] - starts[run]); }

  Batch identifiers, points;
  Vector<Row> starts;
};

// The rows of an input on their way to being sorted.
class Collected {
 public:
  explicit Collected(const Source& source) : source_(source) {}

  Collected& read() {
    const Selection& selection = source_.selection;
    if (selection.stream) {
      codes_.emplace(source_.input.identifiers);
      selection.stream([&](Batch batch) { add_encoded(as_held(source_, std::move(batch))); });
    } else {
      for_each_batch(*selection.node, picked_columns(selection), TileReader::Order::RowMajor,
                     [&](Batch batch, uint64_t sequence) { add(std::move(batch), sequence); });
    }
    return *this;
  }
  void add(Batch batch, uint64_t sequence) { rows_->add(as_held(source_, std::move(batch)), sequence); }

  // Their identifiers may be codes.
  RowSet& close() {
    rows_->close();
    if (!codes_ || rows_->size() == 0) return *rows_;
    codes_->rank();
    rows_->set_view([this](Batch batch) { return codes_->ranked(std::move(batch)); });
    return *rows_;
  }
  Batch decode(Batch identifiers) const { return codes_ ? codes_->decode(std::move(identifiers)) : identifiers; }

 private:
  // Gives up the codes when there are so many identifiers that they would crowd out the rows.
  void add_encoded(Batch batch) {
    rows_->add(codes_ ? codes_->encode(std::move(batch)) : std::move(batch), 0);
    if (!codes_ || !codes_->is_too_large()) return;
    RowSet& coded = close();
    auto plain = std::make_unique<RowSet>();
    for (size_t number = 0; number < coded.batch_count(); ++number) {
      checkpoint();
      plain->add(decode(coded.batch(number)), 0);
      coded.drop(number);
    }
    rows_ = std::move(plain);
    codes_.reset();
  }

  const Source& source_;
  std::unique_ptr<RowSet> rows_ = std::make_unique<RowSet>();
  std::optional<IdentifierCodes> codes_;
};

class SortedReader final : public BlockReader {
 public:
  SortedReader(const Source& source, Collected& collected) : source_(source) {
    RowSet& rows = collected.close();
    if (rows.size() == 0) return;
    const size_t identifier_count = source.input.identifiers.size();
    Mutex mutex;
    sort_rows(rows, first_columns(identifier_count + source.axis_count()), [&](int64_t first, Batch batch) {
      if (row_count(batch) == 0) return;
      Part part = Part::of(std::move(batch), identifier_count);
      part.identifiers = collected.decode(std::move(part.identifiers));
      const StoredPart stored = keep(std::move(part));
      const std::lock_guard lock(mutex);
      parts_[first] = stored;
    });
  }

  Blocks next() override {
    Blocks blocks;
    while (blocks.empty() && !parts_.empty()) {
      checkpoint();
      const Part part = take(parts_.begin()->second);
      parts_.erase(parts_.begin());
      if (!continues_open(part)) close_open(blocks);
      extend_open(part, 0);
      if (part.runs() == 1) continue;
      close_open(blocks);
      if (part.runs() > 2) {
        blocks.push_back(std::make_shared<RowBlock>(source_, slice(part.identifiers, 1, part.runs() - 2), part.points,
                                                    Vector<Row>(part.starts.begin() + 1, part.starts.end() - 1)));
      }
      extend_open(part, part.runs() - 1);
    }
    if (parts_.empty()) close_open(blocks);
    return blocks;
  }

 private:
  // The numbers of two batches: the identifiers with the end of each run, and the points.
  struct StoredPart {
    size_t runs, points;
  };

  StoredPart keep(Part part) {
    const Column& ends = part.identifiers.emplace_back(Column::allocate(TypeId::UInt32, part.runs()));
    std::copy(part.starts.begin() + 1, part.starts.end(), ends.data<Row>());
    return {store_.add(std::move(part.identifiers)), store_.add(std::move(part.points))};
  }

  Part take(StoredPart stored) {
    Part part{store_.get(stored.runs), store_.get(stored.points), {0}};
    store_.drop(stored.runs);
    store_.drop(stored.points);
    const Column& ends = part.identifiers.back();
    part.starts.insert(part.starts.end(), ends.data<Row>(), ends.data<Row>() + ends.size);
    part.identifiers.pop_back();
    return part;
  }

  bool continues_open(const Part& part) const {
    for (size_t place = 0; place < open_identifiers_.size(); ++place) {
      const Column &open = open_identifiers_[place], &next = part.identifiers[place];
      if (!(open.is_missing(0) && next.is_missing(0)) && compare(open, 0, next, 0) != 0) return false;
    }
    return true;
  }

  void extend_open(const Part& part, size_t run) {
    open_identifiers_ = slice(part.identifiers, run, 1);
    open_points_.push_back(part.points_of(run));
  }

  // A column at a time, so that a long series is never held twice.
  void close_open(Blocks& blocks) {
    if (open_points_.empty()) return;
    Batch points(open_points_.front().size());
    for (size_t column = 0; column < points.size(); ++column) {
      checkpoint();
      std::vector<Column> pieces;
      for (Batch& piece : open_points_) pieces.push_back(std::move(piece[column]));
      points[column] = concatenate(pieces);
    }
    open_points_.clear();
    Vector<Row> starts{0, static_cast<Row>(row_count(points))};
    blocks.push_back(std::make_shared<RowBlock>(source_, open_identifiers_, std::move(points), std::move(starts)));
  }

  const Source& source_;
  BatchStore store_;
  std::map<int64_t, StoredPart> parts_;
  // The instance that the next part may go on with.
  Batch open_identifiers_;
  std::vector<Batch> open_points_;
};

class RowReader final : public BlockReader {
 public:
  explicit RowReader(const Source& source) : source_(source), collected_(source), rows_(collected_.read().close()) {}

  Blocks next() override {
    if (next_ == rows_.batch_count()) return {};
    Batch batch = rows_.batch(next_);
    rows_.drop(next_++);
    Vector<Row> starts(row_count(batch) + 1);
    std::iota(starts.begin(), starts.end(), 0);
    return {std::make_shared<RowBlock>(source_, Batch(), std::move(batch), std::move(starts))};
  }

 private:
  const Source& source_;
  Collected collected_;
  RowSet& rows_;
  size_t next_ = 0;
};

}  // namespace

Column convert(Column column, TypeId type) {
  if (column.type == TypeId::String && type == TypeId::Sql) column.type = type;
  if (column.type != type) column = cast_column(column, type);
  if (type != TypeId::Double || !column.missing) return column;
  Column marked = Column::allocate(type, column.size);
  marked.missing = column.missing;
  const double* values = column.data<double>();
  const uint8_t* missing = column.missing_bytes();
  for (size_t row = 0; row < column.size; ++row) marked.data<double>()[row] = missing[row] ? null_real : values[row];
  return marked;
}

size_t points_in_memory(const Source& source) {
  // A kernel's own work space and its results take several times as much as its input.
  constexpr size_t share_of_budget = 12;
  return std::max<size_t>(memory_limit() / share_of_budget / sizeof(double) / source.picks.size(), 1024);
}

std::unique_ptr<BlockReader> read_sorted(const Source& source) {
  return std::make_unique<SortedReader>(source, Collected(source).read());
}

std::unique_ptr<BlockReader> read_sorted(const Source& source, size_t batches, FunctionRef<Batch(size_t)> batch) {
  Collected collected(source);
  parallel_for(batches, [&](size_t number) { collected.add(batch(number), number); });
  return std::make_unique<SortedReader>(source, collected);
}

std::unique_ptr<BlockReader> read_rows(const Source& source) { return std::make_unique<RowReader>(source); }

}  // namespace scidb::uaf
