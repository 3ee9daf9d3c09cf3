#include "formats/text_writer.h"

#include <algorithm>

#include "engine/runtime.h"
#include "formats/cell_order.h"
#include "formats/value_writer.h"

namespace scidb::formats {
namespace {

constexpr size_t flush_bytes = size_t{256} << 10;

// Each cell as `(1,'a')`, end to end.
struct FormattedCells {
  std::string_view cell(size_t row) const { return text.view().substr(starts[row], starts[row + 1] - starts[row]); }

  Bytes text;
  Vector<size_t> starts;
};

FormattedCells format_cells(const CellBatch& cells, const ValueStyle& style) {
  ByteWriter out(cells.size() * (cells.values.size() * 16 + 2));
  Vector<size_t> starts = {0};
  starts.reserve(cells.size() + 1);
  for (size_t row = 0; row < cells.size(); ++row) {
    checkpoint();
    out.put('(');
    for (const Column& column : cells.values) {
      if (&column != cells.values.data()) out.put(',');
      write_value(out, column, row, style);
    }
    out.put(')');
    starts.push_back(out.size());
  }
  return {out.bytes(), std::move(starts)};
}

using CellVisitor = FunctionRef<void(const Point& chunk, const Point& at, std::string_view cell)>;

void for_each_cell(Node& node, Order order, const ValueStyle& style, CellVisitor visit) {
  Point chunk(node.schema().rank()), at(chunk);
  for_each_batch(node, order, [&](std::span<const CellBatch> batches) {
    std::vector<FormattedCells> formatted(batches.size());
    parallel_for(batches.size(), [&](size_t place) { formatted[place] = format_cells(batches[place], style); });
    for (size_t place = 0; place < batches.size(); ++place) {
      const CellBatch& cells = batches[place];
      for (size_t row = 0; row < cells.size(); ++row) {
        for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = cells.coordinates[axis].data<Coordinate>()[row];
        for (size_t axis = 0; axis < cells.chunks.size(); ++axis)
          chunk[axis] = cells.chunks[axis].data<Coordinate>()[row];
        visit(chunk, at, formatted[place].cell(row));
      }
    }
  });
}

// The brackets, commas and positions between cells.
class Brackets {
 public:
  Brackets(size_t rank, ByteSink sink) : rank_(rank), sink_(sink) {}

  void open() { out_.fill(rank_, '['); }
  void close() { out_.fill(rank_, ']'); }
  // Leads to the next position on an axis, and to the first on those after it.
  void step(size_t axis) {
    const size_t depth = rank_ - 1 - axis;
    if (depth > 0) out_.fill(depth, ']');
    out_.put(',');
    if (depth > 0) out_.fill(depth, '[');
  }
  void position(std::span<const Coordinate> at) {
    for (size_t axis = 0; axis < rank_; ++axis) {
      out_.put(axis == 0 ? '{' : ',');
      write_integer(out_, at[axis]);
    }
    out_.put('}');
  }
  void write(std::string_view text) {
    out_.append(text);
    if (out_.size() >= flush_bytes) flush();
  }
  void flush() {
    checkpoint();
    sink_(out_.view());
    out_.truncate(0);
  }

 private:
  size_t rank_;
  ByteSink sink_;
  ByteWriter out_;
};

class ChunkWriter {
 public:
  ChunkWriter(const Schema& schema, const FormatName& format, const ExportOptions& options, bool with_overlap,
              ByteSink sink)
      : schema_(schema),
        options_(options),
        bounds_(schema.box()),
        lengths_(declared_chunk_lengths(schema)),
        forced_(format.base.ends_with("sparse")              ? Form::Sparse
                : format.base == "dense" || schema.dataframe ? Form::Dense
                                                             : Form::Undecided),
        always_placed_(format.base == "store"),
        with_overlap_(with_overlap),
        out_(schema.rank(), sink),
        implied_(low_corner(bounds_)) {}

  void add(const Point& chunk, const Point& at, std::string_view cell) {
    if (chunk != chunk_) start_chunk(chunk);
    if (form_ != Form::Undecided) return write_cell(at, cell);
    held_points_.insert(held_points_.end(), at.begin(), at.end());
    held_text_.put_text(cell);
    if (10.0 * held_points_.size() > positions_ * at.size()) {
      settle(Form::Dense);
    } else if (held_text_.size() + held_points_.size() * sizeof(Coordinate) > memory_limit() / 16) {
      settle(Form::Sparse);
    }
  }

  void finish() {
    if (chunk_.empty()) {
      out_.open();
      out_.close();
    } else {
      end_chunk();
    }
    out_.write("\n");
    out_.flush();
  }

 private:
  // A chunk's cells are held until it is known to be more than a tenth full.
  enum class Form { Undecided, Dense, Sparse };

  void start_chunk(const Point& chunk) {
    if (!chunk_.empty()) {
      end_chunk();
      out_.write(";\n");
    }
    chunk_ = chunk;
    box_ = bounds_;
    for (size_t axis = 0; axis < chunk.size(); ++axis) {
      const __int128 start = chunk[axis], overlap = with_overlap_ ? schema_.dimensions[axis].overlap : 0;
      box_[axis] = intersect(
          box_[axis], {clamp_coordinate(start - overlap), clamp_coordinate(start + lengths_[axis] - 1 + overlap)});
    }
    positions_ = volume(box_);
    form_ = Form::Undecided;
    if (forced_ != Form::Undecided) settle(forced_);
  }

  void settle(Form form) {
    form_ = form;
    if (form == Form::Dense && !is_open_ended()) check_size(3 * positions_, options_);
    if (always_placed_ || (form == Form::Dense && chunk_ != implied_)) out_.position(chunk_);
    out_.open();
    last_.clear();
    ByteReader held(held_text_.view());
    for (size_t first = 0; first < held_points_.size(); first += chunk_.size()) {
      write_cell({&held_points_[first], chunk_.size()}, held.get_text());
    }
    held_points_.clear();
    held_text_.truncate(0);
  }

  void write_cell(std::span<const Coordinate> at, std::string_view cell) {
    if (form_ == Form::Dense) {
      while (step() && !std::equal(at.begin(), at.end(), last_.begin())) out_.write("()");
    } else {
      if (!last_.empty()) out_.write(",");
      out_.position(at);
      last_.assign(at.begin(), at.end());
    }
    out_.write(cell);
  }

  // To the next position of a dense chunk. False after the last.
  bool step() {
    if (last_.empty()) {
      last_ = low_corner(box_);
      return true;
    }
    size_t axis = last_.size() - 1;
    while (axis > 0 && last_[axis] == box_[axis].high) --axis;
    if (last_[axis] == box_[axis].high) return false;
    out_.step(axis);
    next_point(last_, box_);
    return true;
  }

  // A list without an end is not padded to its chunk's.
  bool is_open_ended() const { return bounds_.size() == 1 && bounds_[0].high == max_coordinate; }

  void end_chunk() {
    if (form_ == Form::Undecided) settle(Form::Sparse);
    while (form_ == Form::Dense && !is_open_ended() && step()) out_.write("()");
    out_.close();
    implied_ = form_ == Form::Dense ? chunk_ : Point();
    for (size_t axis = implied_.size(); axis-- > 0;) {
      implied_[axis] = clamp_coordinate(__int128{implied_[axis]} + lengths_[axis]);
      if (axis == 0 || implied_[axis] <= bounds_[axis].high) break;
      implied_[axis] = bounds_[axis].low;
    }
  }

  const Schema& schema_;
  const ExportOptions& options_;
  Box bounds_;
  std::vector<int64_t> lengths_;
  Form forced_;
  bool always_placed_, with_overlap_;
  Brackets out_;
  Point implied_;  // the chunk that a reader expects next

  Point chunk_, last_;
  Box box_;
  double positions_ = 0;
  Form form_ = Form::Undecided;
  Vector<Coordinate> held_points_;
  ByteWriter held_text_;
};

}  // namespace

void write_text(Node& node, const FormatName& format, const ExportOptions& options, ByteSink sink) {
  format.allow("ds");
  ValueStyle style;
  style.quote = format.has('s') || (options.dialect == Dialect::Modern && !format.has('d')) ? '\'' : '"';
  style.digits = options.digits;
  // A reader expects the overlap in a dense chunk, so only what is printed for people leaves it out.
  const bool with_overlap = format.base == "store" || (!options.is_printed && !format.base.ends_with("sparse"));
  // SciDB prints all digits in this format, to be loaded again.
  if (format.base == "store") style.digits = exact_digits;
  ChunkWriter writer(node.schema(), format, options, with_overlap, sink);
  for_each_cell(node, with_overlap ? Order::ChunksWithOverlap : Order::Chunks, style,
                [&](const Point& chunk, const Point& at, std::string_view cell) { writer.add(chunk, at, cell); });
  writer.finish();
}

void write_literal(Node& node, ByteSink sink) {
  const Point corner = low_corner(node.schema().box());
  Brackets out(corner.size(), sink);
  Point implied;
  out.open();
  for_each_cell(node, Order::RowMajor, {}, [&](const Point&, const Point& at, std::string_view cell) {
    if (implied.empty()) {
      implied = corner;
    } else {
      const size_t axis = std::mismatch(at.begin(), at.end(), implied.begin()).first - at.begin();
      out.step(axis);
      ++implied[axis];
      std::copy(corner.begin() + axis + 1, corner.end(), implied.begin() + axis + 1);
    }
    if (at != implied) out.position(implied = at);
    out.write(cell);
  });
  out.close();
  out.flush();
}

}  // namespace scidb::formats
