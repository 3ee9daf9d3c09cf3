#include <algorithm>

#include "pg/scan/window_functions.h"
#include "pg/scan/window_order.h"
#include "pg/scan/windows.h"

namespace scidb::pg {
namespace {

// Sorted rows as a line, with one more attribute for each call.
class WindowedRows final : public Node {
 public:
  WindowedRows(Schema schema, std::shared_ptr<Partitions> partitions, std::vector<WindowCall> calls)
      : Node("windows", std::move(schema)), partitions_(std::move(partitions)), calls_(std::move(calls)) {
    Regions parts;
    for (size_t number = 0; number < partitions_->runs.part_count(); ++number) {
      const Range places = partitions_->runs.places_of(number);
      parts.push_back({{places}, static_cast<double>(places.length())});
    }
    parts_ = RegionIndex(std::move(parts));
  }

  void produce(const Box& box, TileSink sink) const override {
    parts_.for_each_part(box, [&](size_t number, const Box& asked) {
      const SortedRuns::Part part = partitions_->runs.part(number);
      Batch columns = part.rows;
      columns.resize(wanted_.size() - calls_.size());
      for (const WindowCall& call : calls_) columns.push_back(wanted_[columns.size()] ? call.results(part) : Column());
      sink(crop(Tile::dense(parts_.regions()[number].box, std::move(columns)), asked));
    });
  }

 private:
  Regions prepare(const Request& request) override {
    wanted_ = request.attributes;
    return clip(parts_.regions(), request.box);
  }

  std::shared_ptr<Partitions> partitions_;
  std::vector<WindowCall> calls_;
  RegionIndex parts_;
  std::vector<bool> wanted_;
};

// One start at a query's windows. The rows hold all the operands, and gain each window's results in turn.
class Windowing {
 public:
  Windowing(const ScanPlan& plan, const Translator& translate, Lessons& lessons)
      : plan_(plan), operands_(translate, lessons) {
    std::vector<int> result_columns;
    for (const Term window : Each<Term>(plan.windows)) {
      Stage& stage = stages_.emplace_back(Stage{{window, operands_, stages_.empty()}});
      for (int place = 0; place < window.size(); ++place) {
        if (window[place].kind() != Term::Kind::Over) continue;
        stage.calls.emplace_back(window[place], operands_);
        result_columns.push_back(window[place].detail(Term::ResultColumn));
      }
    }
    for (const Term output : Each<Term>(plan.outputs)) {
      if (output.kind() == Term::Kind::Unused || std::ranges::count(result_columns, output.number()) > 0) continue;
      shown_.push_back(operands_.value(output));
      place_column(columns_, output.number(), {{Field::Kind::Attribute, shown_.back()->place}});
    }
    // A row must have a column.
    if (operands_.schema().attributes.empty()) operands_.add(constant(Value::boolean(true)));
    size_t attribute = operands_.schema().attributes.size();
    for (const int column : result_columns) place_column(columns_, column, {{Field::Kind::Attribute, attribute++}});
  }

  RowSourcePtr run(const Selection& selection) {
    NodePtr line = operand_rows(selection);
    if (!line) return given_rows({});
    for (size_t stage = 0; stage < stages_.size(); ++stage) line = with_results(std::move(line), stage);
    const Translator translate = operands_.translator().with(line->schema(), columns_);
    std::vector<Field> fields;
    for (const Term output : Each<Term>(plan_.outputs))
      fields.push_back(output.kind() == Term::Kind::Unused ? Field() : translate.field_of(output));
    return read_cells(Selection(line, plan_.window_conditions, translate).cells(), std::move(fields),
                      TileReader::Order::RowMajor);
  }

 private:
  struct Stage {
    WindowOrder order;
    std::vector<WindowCall> calls = {};
  };

  // Null if there are none.
  NodePtr operand_rows(const Selection& selection) const {
    const NodePtr cells = stages_.front().order.arranged(operands_.of_cells(selection));
    const auto rows = collect_rows(*cells, every_attribute(cells->schema()), TileReader::Order::RowMajor);
    return rows->size() == 0 ? nullptr : make_numbered({operands_.schema().attributes, {{"row"}}}, rows);
  }

  // What the rows must hold once they are sorted for a stage.
  Expressions kept_for(size_t stage, const Schema& schema) const {
    Expressions read = shown_;
    for (size_t later = stage; later < stages_.size(); ++later) {
      if (later > stage) read = std::move(read) + stages_[later].order.arguments();
      for (const WindowCall& call : stages_[later].calls) read = std::move(read) + call.arguments();
    }
    std::vector<bool> kept = request_for(schema, read).attributes;
    std::fill(kept.begin() + std::ssize(operands_.schema().attributes), kept.end(), true);
    return attributes_of(schema, kept);
  }

  NodePtr with_results(NodePtr line, size_t stage) {
    const Schema before = line->schema();
    const std::shared_ptr<Partitions> partitions = stages_[stage].order.sort(std::move(line), kept_for(stage, before));
    Schema schema = before;
    for (WindowCall& call : stages_[stage].calls) {
      call.prepare(*partitions, before);
      schema.attributes.push_back({"result", call.type()});
    }
    return std::make_shared<WindowedRows>(std::move(schema), partitions, std::move(stages_[stage].calls));
  }

  const ScanPlan& plan_;
  Operands operands_;
  std::vector<Stage> stages_;
  Expressions shown_;  // the operands that are outputs
  std::vector<PlanColumn> columns_;
};

}  // namespace

RowSourcePtr rows_with_windows(const Selection& selection, const ScanPlan& plan, const Translator& translate) {
  Lessons lessons;
  RowSourcePtr rows;
  lessons.learn_until_done([&] { rows = Windowing(plan, translate, lessons).run(selection); });
  return rows;
}

}  // namespace scidb::pg
