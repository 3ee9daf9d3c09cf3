#include <algorithm>
#include <atomic>

#include "engine/expression/functions.h"
#include "engine/runtime.h"
#include "pg/scan/kernels.h"
#include "pg/scan/translation.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <utils/array.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;
using Kind = Term::Kind;

// Marks the expressions that a plan's terms refer to. The others are only there for EXPLAIN.
void mark_used(Term term, std::vector<bool>& used) {
  if (term.kind() == Kind::Input || term.kind() == Kind::OfLabel) used[term.number()] = true;
  for (int place = 0; place < term.size(); ++place) mark_used(term[place], used);
}

TypeId held_type(Oid type) {
  const TypeId computing = computing_type(type);
  return computing == TypeId::Void ? afl_type_of(type).id : computing;
}

// What PostgreSQL makes of each label of an axis. A result is asked for only once a cell needs it, since it may be an
// error.
class LabelResults {
 public:
  LabelResults(const Dimension& axis, Term term, const PlanExpressions& expressions)
      : axis_(axis),
        term_(term),
        expressions_(expressions),
        results_(Column::allocate(held_type(term.type()), axis.labels.size)),
        missing_(axis.labels.size),
        known_(axis.labels.size) {}

  TypeId type() const { return results_.type; }

  static void look_up(const KernelCall& call) {
    auto& self = *static_cast<LabelResults*>(const_cast<void*>(call.state));
    const Coordinate first = self.axis_.range.low;
    const auto* positions = call.argument<Coordinate>(0);
    self.require(call);
    call.text->keep(self.text_);
    with_width(width_of(self.type()), [&]<class T>(T zero) {
      for (size_t row = 0; row < call.size; ++row) {
        call.result<T>()[row] = call.skips(row) ? zero : self.results_.data<T>()[positions[row] - first];
        call.out_missing[row] = call.skips(row) ? 0 : self.missing_[positions[row] - first];
      }
    });
  }

 private:
  void require(const KernelCall& call) {
    std::vector<Row> unknown;
    for (size_t row = 0; row < call.size; ++row) {
      const auto label = static_cast<Row>(call.argument<Coordinate>(0)[row] - axis_.range.low);
      if (call.skips(row) || known_[label].load(std::memory_order_acquire)) continue;
      if (unknown.empty() || unknown.back() != label) unknown.push_back(label);
    }
    if (!unknown.empty()) on_backend_thread([&] { compute(unknown); });
  }

  void compute(std::vector<Row>& labels) {
    std::sort(labels.begin(), labels.end());
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    std::erase_if(labels, [&](Row label) { return known_[label].load(); });
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    std::vector<Datum> values(labels.size());
    const Buffer nulls = Buffer::allocate(labels.size(), sizeof(bool));
    to_datums(take(axis_.labels, labels), {term_[0].type()}, values.data(), nulls.as<bool>());
    for (size_t row = 0; row < labels.size(); ++row) {
      const NullableDatum result = expressions_.evaluate(term_.number(), values[row]);
      values[row] = result.value;
      nulls.as<bool>()[row] = result.isnull;
    }
    const Column computed = from_datums(type(), term_.type(), values, nulls.as<bool>());
    text_->keep(computed.text);
    with_width(width_of(type()), [&]<class T>(T) {
      for (size_t row = 0; row < labels.size(); ++row) {
        results_.data<T>()[labels[row]] = computed.data<T>()[row];
        missing_[labels[row]] = computed.is_missing(row);
        known_[labels[row]].store(true, std::memory_order_release);
      }
    });
  }

  const Dimension& axis_;
  Term term_;
  const PlanExpressions& expressions_;
  Column results_;
  Vector<uint8_t> missing_;
  Vector<std::atomic<bool>> known_;
  std::shared_ptr<TextArena> text_ = std::make_shared<TextArena>();
};

bool is_null_constant(const ExpressionPtr& expression) {
  return expression->kind == Expression::Kind::Constant && expression->constant.is_null();
}

}  // namespace

PlanExpressions::PlanExpressions(PlanState* owner, const ScanPlan& plan, List* expressions)
    : own_count_(list_length(expressions)), states_(own_count_) {
  std::vector<bool> used(own_count_);
  for (const List* terms : {plan.conditions, plan.outputs, plan.sort_keys}) {
    for (const Term term : Each<Term>(terms)) mark_used(term, used);
  }
  const auto prepare = [&](Expr* expression) { return server([&] { return ExecInitExpr(expression, owner); }); };
  for (int place = 0; place < own_count_; ++place) {
    if (used[place]) states_[place] = prepare(static_cast<Expr*>(list_nth(expressions, place)));
  }
  if (!OidIsValid(plan.relation)) {
    for (Expr* argument : Each<Expr*>(linitial_node(FuncExpr, expressions)->args)) states_.push_back(prepare(argument));
  }
  context_ = server([&] { return CreateExprContext(owner->state); });
}

NullableDatum PlanExpressions::evaluate(int place, Datum label) const {
  context_->domainValue_datum = label;
  context_->domainValue_isNull = false;
  return server([&] {
    NullableDatum result{};
    result.value = ExecEvalExpr(states_[place], context_, &result.isnull);
    return result;
  });
}

ExpressionPtr Translator::operator()(Term term) const {
  const auto argument = [&](int place) { return (*this)(term[place]); };
  switch (term.kind()) {
    case Kind::Null: return constant(Value::null(computing_type(term.type())));
    case Kind::Column: return column(term);
    case Kind::Input: {
      const NullableDatum input = expressions_.evaluate(term.number());
      return constant(value_of_datum(computing_type(term.type()), term.type(), input.value, input.isnull));
    }
    case Kind::OfLabel: return of_label(term);
    case Kind::Function:
      return term.size() == 1 ? sql_call(term.number(), {argument(0)})
                              : sql_call(term.number(), {argument(0), argument(1)});
    case Kind::Compare: return comparison(term);
    case Kind::Cast: return sql_cast(argument(0), computing_type(term.type()));
    case Kind::In: return membership(term);
    case Kind::If: return if_else(argument(0), argument(1), argument(2));
    case Kind::And: return logical_and(argument(0), argument(1));
    case Kind::Or: return logical_or(argument(0), argument(1));
    case Kind::Not: return call_function("not", {argument(0)});
    case Kind::IsNull: return call_function("is_null", {argument(0)});
    default: throw error(sqlstate::internal, "a term of kind {} is not an expression", static_cast<int>(term.kind()));
  }
}

ExpressionPtr Translator::column(Term term) const {
  const auto [kind, place] = field_of(term);
  ExpressionPtr value = kind == Field::Kind::Dimension ? dimension_of(schema_, place) : attribute_of(schema_, place);
  const TypeId computing = computing_type(term.type());
  return computing == TypeId::Void ? value : cast(std::move(value), computing);
}

ExpressionPtr Translator::of_label(Term term) const {
  const auto [kind, place] = field_of(term[0]);
  if (kind != Field::Kind::Dimension || !schema_.dimensions[place].is_labelled()) {
    throw error(sqlstate::type_mismatch, "the dimensions of the result have changed since the query was planned");
  }
  auto results = std::make_shared<LabelResults>(schema_.dimensions[place], term, expressions_);
  return call({.name = "sql of label",
               .parameters = {TypeId::Int64},
               .result = results->type(),
               .kernel = LabelResults::look_up,
               .nulls = Nulls::Custom,
               .state = results},
              {coordinate_of(place)});
}

ExpressionPtr Translator::comparison(Term term) const {
  ExpressionPtr left = (*this)(term[0]), right = (*this)(term[1]);
  // So that a lookup for a null reads nothing.
  if (is_null_constant(left) || is_null_constant(right)) return constant(Value::null(TypeId::Bool));
  return sql_compare(static_cast<Comparison>(term.number()), std::move(left), std::move(right));
}

ExpressionPtr Translator::membership(Term term) const {
  IntegerSet set = integers(term[1]);
  const ExpressionPtr unknown = constant(Value::null(TypeId::Bool));
  if (set.members.empty()) return set.has_null || set.is_null ? unknown : constant(Value::boolean(false));
  ExpressionPtr found = is_among((*this)(term[0]), std::move(set.members));
  return set.has_null ? logical_or(std::move(found), unknown) : found;
}

IntegerSet Translator::integers(Term input) const {
  const NullableDatum given = expressions_.evaluate(input.number());
  IntegerSet set;
  set.is_null = given.isnull;
  if (given.isnull) return set;
  const SqlArray elements = unpack_array(given.value);
  for (size_t place = 0; place < elements.values.size(); ++place) {
    const Datum value = elements.values[place];
    set.has_null |= elements.nulls[place];
    if (elements.nulls[place]) continue;
    set.members.push_back(elements.type == INT8OID   ? DatumGetInt64(value)
                          : elements.type == INT4OID ? DatumGetInt32(value)
                                                     : DatumGetInt16(value));
  }
  std::sort(set.members.begin(), set.members.end());
  set.members.erase(std::unique(set.members.begin(), set.members.end()), set.members.end());
  return set;
}

}  // namespace scidb::pg
