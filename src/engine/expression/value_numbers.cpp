#include "engine/expression/value_numbers.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "engine/expression/keyed_kernels.h"

namespace scidb {
namespace {

uint64_t looks_of(const Column& values, size_t row) {
  if (values.type == TypeId::Numeric) return values.data<std::string_view>()[row].size();
  return values.type == TypeId::Float ? values.data<float>()[row] == 0 && std::signbit(values.data<float>()[row])
                                      : values.data<double>()[row] == 0 && std::signbit(values.data<double>()[row]);
}

bool has_lookalikes(TypeId type) { return type == TypeId::Numeric || is_floating(type); }

}  // namespace

ValueNumbers::ValueNumbers(TypeId type, size_t most) : type_(type), most_(most), found_(type) { found_.push_missing(); }

ExpressionPtr ValueNumbers::number_of(const std::shared_ptr<ValueNumbers>& numbers, ExpressionPtr value) {
  // A branch is often a constant or a table, whose numbers are found once.
  if (value->kind == Expression::Kind::If) {
    return if_else(value->arguments[0], number_of(numbers, value->arguments[1]),
                   number_of(numbers, value->arguments[2]));
  }
  return call({.name = "number of value",
               .parameters = {numbers->type_},
               .result = TypeId::Int32,
               .kernel = kernel,
               .nulls = Nulls::Custom,
               .reads_skip = false,
               .never_null = true,
               .state = numbers},
              {std::move(value)});
}

const Column& ValueNumbers::values() {
  const std::lock_guard lock(mutex_);
  if (!values_) values_ = found_.finish();
  return values_;
}

void ValueNumbers::kernel(const KernelCall& call) {
  ValueNumbers& self = state_of<ValueNumbers>(call);
  const Column values = needed_values(call, self.type_);
  std::shared_lock reading(self.mutex_);
  Vector<Row> places = self.table_.find({&values, 1});
  self.check_looks(values, places);
  reading.unlock();
  if (call.size - std::count(places.begin(), places.end(), no_row) < count_zeros(values.missing_bytes(), call.size)) {
    const std::lock_guard writing(self.mutex_);
    Vector<Row> firsts;
    places = self.table_.insert({&values, 1}, &firsts);
    for (const Row row : firsts) {
      self.found_.push_from(values, row);
      if (has_lookalikes(self.type_)) self.looks_.push_back(looks_of(values, row));
    }
    self.bytes_ += 2 * take(values, firsts).byte_size() + firsts.size() * hashed_bytes;
    if (self.bytes_ > memory_limit() / 4 || self.table_.size() > self.most_) throw Unsuitable{&self};
    self.check_looks(values, places);
  }
  std::transform(places.begin(), places.end(), call.result<Row>(), [](Row place) { return place + 1; });
}

void ValueNumbers::check_looks(const Column& values, const Vector<Row>& places) const {
  for (size_t row = 0; has_lookalikes(type_) && row < values.size; ++row) {
    if (places[row] < looks_.size() && looks_[places[row]] != looks_of(values, row)) throw Unsuitable{this};
  }
}

}  // namespace scidb
