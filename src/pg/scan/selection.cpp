#include <algorithm>
#include <optional>

#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "engine/nodes/filter.h"
#include "pg/scan/restated_decimals.h"
#include "pg/scan/selection.h"

namespace scidb::pg {
namespace {

using Kind = Expression::Kind;
using Form = CodedColumn::Form;

// The attribute that an expression reads, if it reads nothing else of a cell.
class SoleAttribute {
 public:
  explicit SoleAttribute(const Expression& expression) { visit(expression); }
  std::optional<size_t> place() const { return reads_more_ ? std::nullopt : place_; }

 private:
  void visit(const Expression& expression) {
    if (expression.kind == Kind::Attribute) {
      reads_more_ |= place_ && *place_ != expression.place;
      place_ = expression.place;
    }
    reads_more_ |= expression.kind == Kind::Coordinate;
    for (const ExpressionPtr& argument : expression.arguments) {
      if (!reads_more_) visit(*argument);
    }
  }

  std::optional<size_t> place_;
  bool reads_more_ = false;
};

ExpressionPtr with_each_argument(const ExpressionPtr& expression,
                                 FunctionRef<ExpressionPtr(const ExpressionPtr&)> change) {
  Expressions arguments(expression->arguments.size());
  std::transform(expression->arguments.begin(), expression->arguments.end(), arguments.begin(), change);
  return with_arguments(expression, std::move(arguments));
}

ExpressionPtr as_function(const ExpressionPtr& expression) {
  return expression->kind == Kind::Attribute
             ? function_input(expression->type)
             : with_each_argument(expression, [](const ExpressionPtr& part) { return as_function(part); });
}

// A coded tile as a plain one of its codes, and expressions restated for that.
class Codes {
 public:
  explicit Codes(const CodedTile& coded) : columns_(coded.columns), tile_(coded.cells), shown_at_(columns_.size()) {
    for (const CodedColumn& column : columns_) tile_.columns.push_back(column.values);
    for (size_t place = 0; place < columns_.size(); ++place) {
      if (!columns_[place].shown_scales) continue;
      shown_at_[place] = tile_.columns.size();
      tile_.columns.push_back(columns_[place].shown_scales);
    }
  }

  const Tile& tile() const { return tile_; }

  // An attribute in the rows of a tile that was made from ours.
  CodedColumn coded_in(const Tile& rows, size_t place) const {
    CodedColumn coded = columns_[place];
    coded.values = rows.columns[place];
    if (coded.shown_scales) coded.shown_scales = rows.columns[shown_at_[place]];
    return coded;
  }

  // With `on_integers`, the result may throw TooWide, as may this call.
  ExpressionPtr restate(const ExpressionPtr& expression, bool on_integers) const {
    const std::optional<size_t> sole = SoleAttribute(*expression).place();
    if (sole && columns_[*sole].form == Form::Dictionary) {
      return of_codes(as_function(expression), columns_[*sole].entries, column(*sole));
    }
    if (expression->kind == Kind::Attribute) {
      const size_t place = expression->place;
      return columns_[place].form == Form::Scaled ? decimal_text(scaled(place).value()) : column(place);
    }
    const auto other = [&](const ExpressionPtr& part) { return restate(part, on_integers); };
    const auto scaled_attribute = [&](size_t place) { return scaled(place); };
    ExpressionPtr restated = on_integers ? restate_decimals(*expression, {scaled_attribute, other}) : nullptr;
    if (!restated) restated = with_each_argument(expression, other);
    const bool finds_no_null = restated->function.name == "is_null" &&
                               restated->arguments[0]->kind == Kind::Attribute && !restated->arguments[0]->nullable;
    return finds_no_null ? constant(Value::boolean(false)) : restated;
  }

 private:
  ExpressionPtr column(size_t place) const {
    const Column& values = tile_.columns[place];
    return std::make_shared<const Expression>(
        Expression{Kind::Attribute, values.type, static_cast<bool>(values.missing), {}, place});
  }

  MaybeScaled scaled(size_t place) const {
    const CodedColumn& decimals = columns_[place];
    if (decimals.form == Form::Scaled) {
      return {{widened(column(place)), decimals.scale, decimals.shown_scales ? column(shown_at_[place]) : nullptr}};
    }
    if (count_zeros(decimals.values.missing_bytes(), decimals.values.size) > 0) return std::nullopt;
    return ScaledExpression{constant(Value::null(TypeId::Int64))};
  }

  const std::vector<CodedColumn>& columns_;
  Tile tile_;
  std::vector<size_t> shown_at_;
};

// One expression for the pieces of one tile: on integers, until one of those overflows.
class Restated {
 public:
  Restated(const Codes& codes, const ExpressionPtr& expression) : codes_(codes), given_(expression) {}

  Column evaluate(const Tile& piece) {
    try {
      if (!evaluator_) evaluator_.emplace(codes_.restate(given_, true));
      return evaluator_->evaluate(piece);
    } catch (const TooWide&) {
      return evaluator_.emplace(codes_.restate(given_, false)).evaluate(piece);
    }
  }

 private:
  const Codes& codes_;
  const ExpressionPtr& given_;
  std::optional<Evaluator> evaluator_;
};

class CodedSelection final : public StoredCells {
 public:
  CodedSelection(Schema schema, const std::shared_ptr<StoredCells>& source, ExpressionPtr condition,
                 Expressions outputs)
      : StoredCells("select", std::move(schema), {source}),
        source_(*source),
        condition_(std::move(condition)),
        outputs_(std::move(outputs)) {}

  void produce(const Box& box, TileSink sink) const override {
    source_.produce_coded(box, [&](const CodedTile& coded) {
      const Codes codes(coded);
      const Tile kept = condition_ ? passing(codes) : codes.tile();
      if (kept.size == 0) return;
      std::vector<Restated> outputs;
      outputs.reserve(wanted_.size());
      for (const size_t place : wanted_) outputs.emplace_back(codes, outputs_[place]);
      for_each_piece(kept, piece_rows, [&](const Tile& piece) {
        Tile result{piece.box, piece.size, piece.absent, piece.coordinates, std::vector<Column>(outputs_.size())};
        for (size_t i = 0; i < wanted_.size(); ++i) result.columns[wanted_[i]] = outputs[i].evaluate(piece);
        sink(result);
      });
    });
  }

  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    source_.produce_coded(box, [&](const CodedTile& coded) {
      const Codes codes(coded);
      const Tile kept = condition_ ? passing(codes) : codes.tile();
      if (kept.size == 0) return;
      CodedTile result{{kept.box, kept.size, kept.absent, kept.coordinates, {}},
                       std::vector<CodedColumn>(outputs_.size())};
      for (const size_t place : wanted_) result.columns[place] = coded_output(outputs_[place], codes, kept);
      sink(result);
    });
  }

  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    return outputs_[attribute]->kind != Kind::Attribute || source_.may_hold(box, outputs_[attribute]->place, admits);
  }

 private:
  static CodedColumn coded_output(const ExpressionPtr& output, const Codes& codes, const Tile& kept) {
    if (output->kind == Kind::Attribute) return codes.coded_in(kept, output->place);
    if (output->kind == Kind::Constant && output->type.id == TypeId::String && !output->constant.is_null())
      return dictionary_column(Column::repeat(output->constant, 1), Vector<Row>(kept.size));
    return code_column(Restated(codes, output).evaluate(kept), kept.absent);
  }

  Regions prepare(const Request& request) override {
    wanted_.clear();
    output_reads_.assign(source_.schema().attributes.size(), false);
    for (size_t place = 0; place < outputs_.size(); ++place) {
      if (!request.attributes[place]) continue;
      wanted_.push_back(place);
      mark_attributes(*outputs_[place], output_reads_);
    }
    Request needed{request.box, output_reads_};
    if (condition_) mark_attributes(*condition_, needed.attributes);
    for (const auto& [output, low, high] : request.bounds) {
      if (outputs_[output]->kind == Kind::Attribute) needed.bounds.push_back({outputs_[output]->place, low, high});
    }
    return input().open(std::move(needed));
  }

  // Where few cells pass, they are gathered so that nothing is computed for the others.
  Tile passing(const Codes& codes) const {
    constexpr size_t sparsest = 5;
    Tile tile = codes.tile();
    const Column truth = Restated(codes, condition_).evaluate(tile);
    for (size_t place = 0; place < output_reads_.size(); ++place) {
      if (!output_reads_[place]) tile.columns[place] = {};
    }
    tile = cells_where(tile, truth);
    return tile.absent && !wanted_.empty() && tile.cell_count() * sparsest < tile.size ? to_sparse(tile) : tile;
  }

  const StoredCells& source_;
  ExpressionPtr condition_;
  Expressions outputs_;
  std::vector<size_t> wanted_;
  std::vector<bool> output_reads_;
};

}  // namespace

NodePtr select_coded(const std::shared_ptr<StoredCells>& source, ExpressionPtr condition,
                     std::vector<Attribute> attributes, Expressions outputs) {
  Schema schema = source->schema();
  schema.attributes = std::move(attributes);
  return std::make_shared<CodedSelection>(std::move(schema), source, std::move(condition), std::move(outputs));
}

}  // namespace scidb::pg
