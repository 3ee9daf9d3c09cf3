#include "materialize/collector.h"

#include <algorithm>

#include "array/calendar.h"
#include "array/coded.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"

namespace scidb::materializing {

// One column's narrow form. Missing values stay missing.
class Narrowing {
 public:
  virtual ~Narrowing() = default;
  // A place holder if the values do not fit.
  virtual Column narrow(const Column& values) = 0;
  // There are no more values to narrow.
  virtual void close() {}
  // Any thread may call it.
  virtual Column widen(const Column& narrow) const = 0;
  // From narrow values to ones that sort as the field's do. Empty if they do so already.
  virtual Conversion sortable(const Field& /*field*/) const { return {}; }
};

namespace {

class Codes final : public Narrowing {
 public:
  Codes(TypeId type, size_t budget) : budget_(budget), builder_(type) {}

  Column narrow(const Column& values) override {
    // Beyond this the table outgrows the caches.
    constexpr size_t most_entries = size_t{1} << 18, bytes_per_entry = 128;
    Vector<Row> firsts;
    const Vector<Row> numbers = numbers_.insert({&values, 1}, &firsts);
    for (const Row row : firsts) bytes_ += bytes_per_entry + 2 * values.data<std::string_view>()[row].size();
    if (numbers_.size() > most_entries || bytes_ > budget_) return {};
    for (const Row row : firsts) builder_.push_from(values, row);
    Column codes = Column::allocate(TypeId::UInt32, values.size);
    std::copy(numbers.begin(), numbers.end(), codes.data<Row>());
    codes.missing = values.missing;
    return codes;
  }

  void close() override {
    numbers_ = {};
    entries_ = builder_.finish();
  }

  Column widen(const Column& codes) const override { return look_up(entries_, codes); }

  Conversion sortable(const Field& field) const override {
    const Batch keys = comparable_keys({entries_}, {{0, false, field.rank}});
    const SortKey key{0};
    const Vector<Row> order = sorted_order(keys, {&key, 1});
    const Column shared = shared_keys(take(keys, order), {&key, 1});
    const Column ranks = Column::allocate(TypeId::UInt32, order.size());
    for (Row place = 0, rank = 0; place < order.size(); ++place) {
      ranks.data<Row>()[order[place]] = rank += shared.data<uint8_t>()[place] == 0;
    }
    return [ranks](const Column& codes) { return look_up(ranks, codes); };
  }

 private:
  // The code of a missing value is no_row.
  static Column look_up(const Column& table, const Column& codes) {
    return take(table, {codes.data<Row>(), codes.size});
  }

  size_t budget_, bytes_ = 0;
  KeyTable numbers_;
  ColumnBuilder builder_;
  Column entries_;
};

// For decimals that all show the same count of digits.
class ScaledIntegers final : public Narrowing {
 public:
  Column narrow(const Column& decimals) override {
    if (decimals.missing && count_zeros(decimals.missing_bytes(), decimals.size) == 0) {
      return Column::repeat(Value::null(TypeId::Int64), decimals.size);
    }
    const std::optional<CodedColumn> scaled = scale_decimals(decimals);
    if (!scaled || scaled->shown_scales || scale_.value_or(scaled->scale) != scaled->scale) return {};
    scale_ = scaled->scale;
    return scaled->values;
  }

  Column widen(const Column& integers) const override {
    return plain_column({integers, CodedColumn::Form::Scaled, {}, scale_.value_or(0)});
  }

 private:
  std::optional<int> scale_;
};

// A timestamptz has no offset of its own.
class Instants final : public Narrowing {
 public:
  Column narrow(const Column& times) override { return comparable_keys({times}, {{0}}).front(); }

  Column widen(const Column& instants) const override {
    ColumnBuilder builder(TypeId::DateTimeTz, instants.size);
    for (const int64_t instant : std::span(instants.data<int64_t>(), instants.size)) {
      builder.push<std::string_view>(ZonedTime{instant, 0}.to_bytes());
    }
    Column times = builder.finish();
    times.missing = instants.missing;
    return times;
  }
};

}  // namespace

RowCollector::RowCollector(const Fields& fields, bool narrows) : narrowings_(fields.size()) {
  if (!narrows) return;
  const auto holds_bytes = [](const Field& field) { return is_bytes(field.attribute.type.id); };
  const size_t budget =
      memory_limit() / 8 / std::max<size_t>(std::count_if(fields.begin(), fields.end(), holds_bytes), 1);
  for (size_t column = 0; column < fields.size(); ++column) {
    const TypeId type = fields[column].attribute.type.id;
    if (type == TypeId::Numeric) {
      narrowings_[column] = std::make_shared<ScaledIntegers>();
    } else if (type == TypeId::DateTimeTz) {
      narrowings_[column] = std::make_shared<Instants>();
    } else if (is_bytes(type)) {
      narrowings_[column] = std::make_shared<Codes>(type, budget);
    }
  }
}

void RowCollector::add(Batch batch) {
  for (size_t column = 0; column < batch.size(); ++column) {
    if (!batch[column] || !narrowings_[column]) continue;
    if (Column narrow = narrowings_[column]->narrow(batch[column])) {
      batch[column] = std::move(narrow);
    } else {
      give_up(column);
    }
  }
  rows_->add(std::move(batch), UINT64_MAX);
}

void RowCollector::give_up(size_t column) {
  const std::shared_ptr<Narrowing> narrowing = std::exchange(narrowings_[column], nullptr);
  narrowing->close();
  rows_->close();
  rows_ = transform(std::move(rows_), [&](Batch batch, int64_t) {
    batch[column] = narrowing->widen(batch[column]);
    return batch;
  });
}

Rows RowCollector::finish(Plan& plan) {
  rows_->close();
  for (size_t column = 0; column < narrowings_.size(); ++column) {
    const std::shared_ptr<Narrowing>& narrowing = narrowings_[column];
    if (!narrowing) continue;
    narrowing->close();
    Field& field = plan.fields[column];
    if (plan.compares(column)) field.sortable = narrowing->sortable(field);
    field.rank = {};
    field.widen = [narrowing](const Column& narrow) { return narrowing->widen(narrow); };
  }
  return std::move(rows_);
}

}  // namespace scidb::materializing
