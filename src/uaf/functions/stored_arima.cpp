// The bytes are 64-bit little-endian words: a mark with the version, the counts, the lags, the variance, the
// coefficients, their standard errors, the axis, and the fields.
#include "uaf/functions/stored_arima.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

#include "uaf/series.h"

namespace scidb::uaf {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == 8);

constexpr std::string_view model_layer = "ARTMODEL", model_column = "MODEL_DATA";

struct Header {
  static constexpr std::array<char, 8> first_version = {'A', 'R', 'I', 'M', 'A', 0, 0, 1};

  std::array<char, 8> mark = first_version;
  size_t points, fitted, axis_type, conditional;
  size_t differences, seasonal_differences, period, constant, regressors;
  numeric::ArmaOrder order;
  double variance;
};

template <class T>
void append(Vector<char>& bytes, const T* values, size_t count) {
  const char* first = reinterpret_cast<const char*>(values);
  bytes.insert(bytes.end(), first, first + count * sizeof(T));
}

template <class Container>
bool take_items(std::string_view& bytes, size_t count, Container& into) {
  constexpr size_t width = sizeof(typename Container::value_type);
  if (count > bytes.size() / width) return false;
  into.resize(count);
  if (count > 0) std::memcpy(into.data(), bytes.data(), count * width);
  bytes.remove_prefix(count * width);
  return true;
}

template <class T>
bool rises(const Vector<T>& values) {
  return std::adjacent_find(values.begin(), values.end(), std::greater_equal()) == values.end();
}

bool take_axis(std::string_view& bytes, TypeId type, size_t count, Column& axis) {
  const std::string_view start = bytes;
  if (type == TypeId::Double) {
    Vector<double> values;
    if (!take_items(bytes, count, values) || !numeric::all_finite(values) || !rises(values)) return false;
  } else {
    Vector<int64_t> values;
    if (!take_items(bytes, count, values) || !rises(values)) return false;
    if (is_time(type)) {
      axis = time_column(type, values);
      return true;
    }
  }
  axis = Column::allocate(type, count);
  std::memcpy(axis.data<char>(), start.data(), start.size() - bytes.size());
  return true;
}

bool take_model(std::string_view& bytes, const Header& header, numeric::ArimaModel& model) {
  model = {
      .form =
          {{}, header.differences, header.seasonal_differences, header.period, header.constant != 0, header.regressors},
      .variance = header.variance,
      .conditional = header.conditional != 0};
  for (const numeric::ArmaPart part : numeric::arma_parts) {
    if (!take_items(bytes, header.order[part], model.form.lags[part])) return false;
  }
  return model.form.is_valid() && header.regressors <= max_regressors && header.variance >= 0 &&
         take_items(bytes, model.form.coefficient_count(), model.coefficients) &&
         numeric::all_finite(model.coefficients);
}

size_t stored_axis_number(TypeId type) {
  return std::find(stored_axis_types.begin(), stored_axis_types.end(), type) - stored_axis_types.begin();
}

}  // namespace

Vector<char> encode_arima(const StoredArima& stored) {
  const numeric::ArimaForm& form = stored.model.form;
  const Header header = {
      .points = stored.size(),
      .fitted = stored.fitted,
      .axis_type = stored_axis_number(stored.axis.type),
      .conditional = stored.model.conditional,
      .differences = form.differences,
      .seasonal_differences = form.seasonal_differences,
      .period = form.period,
      .constant = form.constant,
      .regressors = form.regressors,
      .order = {form.lags[0].size(), form.lags[1].size(), form.lags[2].size(), form.lags[3].size()},
      .variance = stored.model.variance,
  };
  Vector<char> bytes;
  append(bytes, &header, 1);
  for (const std::vector<size_t>& lags : form.lags) append(bytes, lags.data(), lags.size());
  append(bytes, stored.model.coefficients.data(), form.coefficient_count());
  append(bytes, stored.standard_errors.data(), form.coefficient_count());
  bytes.reserve(bytes.size() + (1 + stored.fields.size()) * stored.size() * sizeof(double));
  if (is_time(stored.axis.type)) {
    append(bytes, microseconds_of(stored.axis).data(), stored.size());
  } else {
    append(bytes, stored.axis.data<int64_t>(), stored.size());
  }
  for (const Vector<double>& field : stored.fields) append(bytes, field.data(), field.size());
  return bytes;
}

std::optional<StoredArima> decode_arima(std::string_view bytes) {
  std::vector<Header> headers;
  if (!take_items(bytes, 1, headers)) return {};
  const Header& header = headers[0];
  StoredArima stored = {.model = {}, .fitted = header.fitted};
  const bool is_sound = header.mark == Header::first_version && header.axis_type < stored_axis_types.size() &&
                        take_model(bytes, header, stored.model) && header.fitted <= header.points &&
                        header.fitted > stored.model.form.lost_points() &&
                        take_items(bytes, stored.model.coefficients.size(), stored.standard_errors) &&
                        take_axis(bytes, stored_axis_types[header.axis_type], header.points, stored.axis);
  if (!is_sound) return {};
  stored.fields.resize(1 + header.regressors);
  for (Vector<double>& field : stored.fields) {
    if (!take_items(bytes, header.points, field) || !numeric::all_finite(field)) return {};
  }
  return bytes.empty() ? std::optional(std::move(stored)) : std::nullopt;
}

LayerId add_model_layer(Call& call, TypeId axis_type, size_t regressors, bool holds_out) {
  call.set_property("axis", std::to_string(stored_axis_number(axis_type)));
  call.set_property("regressors", std::to_string(regressors));
  call.set_property("holds_out", holds_out ? "1" : "0");
  return call.add_layer({std::string(model_layer), {{std::string(model_column), TypeId::Binary}}});
}

void write_model(Instance& instance, LayerId layer, const StoredArima& stored) {
  const Vector<char> bytes = encode_arima(stored);
  instance.add_row(layer, {std::string_view(bytes.data(), bytes.size())});
}

ModelInput::ModelInput(Call& call, size_t input) : place_(input) {
  const Input& source = call.input(input);
  const std::string table = source.table;
  std::vector<Field> fields = source.fields;
  if (source.by_name) {
    const Layer* own = source.art->find_layer(model_layer);
    const Layer& layer = own ? *own : source.art->layers[0];
    fields = layer.columns;
    place_ = call.read_layer(input, layer.name);
  }
  if (fields.size() != 1 || fields[0].type.id != TypeId::Binary) {
    throw error(sqlstate::wrong_object_type, "\"{}\" does not give an ARIMA model", table)
        .with_hint("Name the ART of an estimate, or give its MODEL_DATA alone as a MULTIVAR_ANYTYPE payload.");
  }
}

StoredArima ModelInput::read(const Instance& instance) const {
  const Series& rows = instance.input(place_);
  if (rows.size != 1 || rows.columns[0].is_missing(0)) throw failure("it does not have one stored model");
  std::optional<StoredArima> stored = decode_arima(rows.columns[0].data<std::string_view>()[0]);
  if (!stored) throw failure("its stored model is damaged");
  return std::move(*stored);
}

}  // namespace scidb::uaf
