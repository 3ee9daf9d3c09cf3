#include <algorithm>

#include "engine/nodes/nodes.h"
#include "pg/scan/group_results.h"
#include "pg/scan/on_server.h"
#include "pg/scan/value_ranges.h"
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

// If the plan's one call is a rank, the last that its conditions let pass.
std::optional<int64_t> most_rank_of(const ScanPlan& plan, const Translator& translate) {
  const Term window(linitial(plan.windows));
  if (!plan.result_conditions || list_length(plan.windows) > 1) return std::nullopt;
  if (window.size() > 1 && window[window.size() - 2].kind() == Term::Kind::Over) return std::nullopt;
  const auto function = static_cast<WindowFunction>(window[window.size() - 1].number());
  if (function != WindowFunction::RowNumber && function != WindowFunction::Rank) return std::nullopt;
  for (const Term condition : Each<Term>(plan.result_conditions)) {
    const std::optional<ConstantTest> test = constant_test(condition, translate);
    if (test && test->tested.kind() == Term::Kind::Column && test->how <= Comparison::Equal)
      return std::max<int64_t>(test->bound.as<int64_t>(), 1);
  }
  return std::nullopt;
}

struct Windowed {
  NodePtr cells;
  std::vector<PlanColumn> columns;
};

// One start at a query's windows. The rows hold all the operands, and gain each window's results in turn.
class Windowing {
 public:
  Windowing(const ScanPlan& plan, const Translator& translate, Lessons& lessons)
      : most_rank_(most_rank_of(plan, translate)), operands_(translate, lessons) {
    for (const Term window : Each<Term>(plan.windows)) {
      Stage& stage = stages_.emplace_back(Stage{{window, operands_, stages_.empty()}});
      for (int place = 0; place < window.size(); ++place) {
        if (window[place].kind() != Term::Kind::Over) continue;
        stage.calls.emplace_back(window[place], operands_);
        calls_.push_back(window[place]);
      }
    }
    const auto result_column = [](Term call) { return call.detail(Term::ResultColumn); };
    for (const Term output : Each<Term>(plan.outputs)) {
      if (output.kind() == Term::Kind::Unused || std::ranges::count(calls_, output.number(), result_column) > 0)
        continue;
      shown_.push_back(operands_.value(output));
      place_column(columns_, output.number(), {{Field::Kind::Attribute, shown_.back()->place}});
    }
    size_t attribute = operands_.schema().attributes.size();
    for (const Term call : calls_) place_column(columns_, result_column(call), {{Field::Kind::Attribute, attribute++}});
  }

  Windowed run(const Selection& selection) {
    NodePtr line = operand_rows(selection);
    if (!line) return {no_rows(), std::move(columns_)};
    for (size_t stage = 0; stage < stages_.size(); ++stage) line = with_results(std::move(line), stage);
    return {std::move(line), std::move(columns_)};
  }

 private:
  struct Stage {
    WindowOrder order;
    std::vector<WindowCall> calls = {};
  };

  NodePtr no_rows() const {
    Schema schema{operands_.schema().attributes, {{"row"}}};
    for (const Term call : calls_) schema.attributes.push_back({"result", held_type(call.type())});
    return make_tiles(std::move(schema), {});
  }

  // Null if there are none.
  NodePtr operand_rows(const Selection& selection) const {
    const NodePtr cells = stages_.front().order.arranged(operands_.of_cells(selection));
    const auto rows = stages_.front().order.collect(*cells, most_rank_);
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
      call.prepare(*partitions);
      schema.attributes.push_back({"result", call.type()});
    }
    return std::make_shared<WindowedRows>(std::move(schema), partitions, std::move(stages_[stage].calls));
  }

  std::optional<int64_t> most_rank_;
  Operands operands_;
  std::vector<Stage> stages_;
  std::vector<Term> calls_;  // of all the stages
  Expressions shown_;        // the operands that are outputs
  std::vector<PlanColumn> columns_;
};

}  // namespace

void with_windows(const Selection& selection, const ScanPlan& plan, const Translator& translate,
                  SelectionVisitor visit) {
  const auto visit_passing = [&](Selection rows, const Translator& of_results) {
    for (const ExpressionPtr& test : of_results.each(plan.result_conditions)) rows = rows.where(test);
    visit(rows, of_results);
  };
  if (plan.looks_up_totals) {
    if (const auto totals = with_window_totals(selection, plan.windows, translate))
      return visit_passing(selection, *totals);
  }
  Lessons lessons;
  lessons.expected_rows = selection.source()->estimated_cells();
  Windowed windowed;
  lessons.learn_until_done([&] { windowed = Windowing(plan, translate, lessons).run(selection); });
  const Translator of_results = translate.with(windowed.cells->schema(), std::move(windowed.columns));
  visit_passing({windowed.cells, NIL, of_results}, of_results);
}

}  // namespace scidb::pg
