// Wavelet transforms of series and of matrices, which differ only in their count of axes.
#include "numeric/wavelets.h"

#include <algorithm>
#include <array>

#include "array/text.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::Extension;
using numeric::FilterPair;
using numeric::Lines;
using numeric::Shape;

constexpr std::string_view details_layer = "ARTDETAILS", shape_layer = "ARTSHAPE";

// A band's number has a bit for each axis along which it is a detail, the lowest for the first axis.
size_t band_count(size_t rank) { return size_t{1} << rank; }

std::string band_name(size_t band, size_t rank) {
  std::string name;
  for (size_t axis = 0; axis < rank; ++axis) name += band >> axis & 1 ? 'D' : 'A';
  return name + '_';
}

size_t size_of(const Shape& shape) { return Lines::along(shape, 0).size(); }
Buffer doubles_for(const Shape& shape) { return Buffer::allocate(size_of(shape), sizeof(double)); }

Rows add_rows(Instance& instance, const Shape& shape) {
  const Rows rows = instance.add_unset_rows(primary, size_of(shape));
  if (shape.size() == 2) rows.number_cells(shape[0], shape[1]);
  return rows;
}

// One level. A null band is left out, or read as zeros.
struct FilterBank {
  Shape band_shape(Shape shape) const {
    for (size_t& length : shape) length = numeric::band_length(length, filters.low.size(), extension);
    return shape;
  }

  // The shape of the values, and then of the bands at each level.
  std::vector<Shape> shapes(const Shape& shape, size_t levels) const {
    std::vector<Shape> all = {shape};
    while (all.size() <= levels) all.push_back(band_shape(all.back()));
    return all;
  }

  void analyse(const Shape& shape, const double* values, std::span<double* const> bands) const {
    if (shape.size() == 1) return numeric::analyse(filters, extension, {1, shape[0], 1}, values, bands[0], bands[1]);
    const Shape half = {band_shape(shape)[0], shape[1]};
    const Buffer halves[] = {doubles_for(half), doubles_for(half)};
    numeric::analyse(filters, extension, Lines::along(shape, 0), values, halves[0].as<double>(),
                     halves[1].as<double>());
    for (const size_t band : {0, 1})
      numeric::analyse(filters, extension, Lines::along(half, 1), halves[band].as<double>(), bands[band],
                       bands[band + 2]);
  }

  void synthesise(const Shape& from, std::span<const double* const> bands, const Shape& shape, double* values) const {
    if (shape.size() == 1)
      return numeric::synthesise(filters, extension, {1, from[0], 1}, bands[0], bands[1], shape[0], values);
    const Shape half = {from[0], shape[1]};
    const Buffer halves[] = {doubles_for(half), doubles_for(half)};
    for (const size_t band : {0, 1})
      numeric::synthesise(filters, extension, Lines::along(from, 1), bands[band], bands[band + 2], shape[1],
                          halves[band].as<double>());
    numeric::synthesise(filters, extension, Lines::along(half, 0), halves[0].as<double>(), halves[1].as<double>(),
                        shape[0], values);
  }

  const FilterPair& filters;
  Extension extension;
};

Extension extension_named(const std::string& name) {
  if (const std::optional<Extension> extension = numeric::find_extension(to_lower(name))) return *extension;
  throw error(sqlstate::invalid_parameter, "MODE {} is none of {}", quote_text(name), numeric::extension_names);
}

// The filters of a named wavelet, or those that come with each instance.
class BankSource {
 public:
  BankSource(const Call& call, const std::string& wavelet, Extension extension, FilterPair numeric::Wavelet::*side)
      : extension_(extension) {
    if (wavelet.empty() == (call.input_count() == 1))
      throw error(sqlstate::invalid_parameter, "give either WAVELET or a second input with the filters");
    if (wavelet.empty()) {
      if (call.input(1).fields.size() != 2) {
        throw error(sqlstate::invalid_parameter, "the filters are 2 fields, the low-pass and the high-pass, not {}",
                    call.input(1).fields.size());
      }
      return;
    }
    const std::optional<numeric::Wavelet> found = numeric::find_wavelet(wavelet);
    if (!found)
      throw error(sqlstate::invalid_parameter, "WAVELET {} is none of {}", quote_text(wavelet), numeric::wavelet_names);
    filters_ = (*found).*side;
  }

  // `own` is room for the filters of the instance.
  FilterBank for_instance(const Instance& instance, FilterPair& own) const {
    if (!filters_.low.empty()) return {filters_, extension_};
    const Series& series = instance.input(1);
    const auto taps = [&](size_t field) {
      std::vector<double> values(series.field(field).begin(), series.field(field).end());
      values.resize(values.size() + values.size() % 2);
      return values;
    };
    own = {taps(0), taps(1)};
    return {own, extension_};
  }

 private:
  FilterPair filters_;
  Extension extension_;
};

size_t rank_of(const Call& call) { return 1 + call.input().is_matrix(); }
// `a`, `d` or nothing.
std::string part_in(const Call& call) { return rank_of(call) == 1 ? call.arguments().text_or("PART", "") : ""; }

std::vector<size_t> bands_of(const std::string& part, size_t rank) {
  if (!part.empty()) return {part == "d"};
  return rank == 1 ? std::vector<size_t>{0, 1} : std::vector<size_t>{0, 1, 2, 3};
}

class Forward {
 public:
  explicit Forward(Call& call)
      : source_(call, call.arguments().text_or("WAVELET", ""), extension_named(call.arguments().text("MODE")),
                &numeric::Wavelet::analysis),
        levels_(call.arguments().count("LEVEL")),
        bands_(bands_of(part_in(call), rank_of(call))) {
    const size_t rank = rank_of(call);
    Layer details = {.name = std::string(details_layer), .columns = {{"LEVEL", TypeId::Int64}}};
    for (const Field& field : call.input().fields) {
      for (const size_t band : bands_) call.layer().add(band_name(band, rank) + field.name);
      for (size_t band = 1; band < band_count(rank); ++band) details.add(band_name(band, rank) + field.name);
    }
    if (rank == 2) call.layer().column_type = TypeId::Int64;
    if (levels_ > 1 && bands_.size() > 1) details_ = call.add_layer(std::move(details));
    shape_ = call.add_layer({.name = std::string(shape_layer), .columns = {{"LENGTH"}}, .hidden = true});
    call.set_property("wavelet", call.arguments().text_or("WAVELET", ""));
    call.set_property("mode", call.arguments().text("MODE"));
    call.set_property("part", part_in(call));
    call.set_property("levels", std::to_string(levels_));
  }

  void operator()(Instance& instance) const {
    const Series& series = instance.input();
    FilterPair own_filters;
    const FilterBank bank = source_.for_instance(instance, own_filters);
    const std::vector<Shape> shapes = bank.shapes(shape_of(series), levels_);
    const size_t all_bands = band_count(shapes[0].size());
    for (size_t axis = 0; instance.wants(shape_) && axis < shapes[0].size(); ++axis)
      instance.add_row(shape_, {shapes[0][axis]});
    std::vector<Buffer> approximations;
    for (const Column& column : series.columns) approximations.push_back(column.values);
    for (size_t level = 1; level <= levels_; ++level) {
      const std::optional<Rows> rows =
          level == levels_ ? add_rows(instance, shapes[level]) : add_details(instance, level, shapes[level]);
      for (size_t field = 0; field < approximations.size(); ++field) {
        Buffer next = level == levels_ ? Buffer() : doubles_for(shapes[level]);
        std::array<double*, 4> bands = {next.as<double>()};
        for (size_t place = 0; level == levels_ && place < bands_.size(); ++place) {
          const size_t column = field * bands_.size() + place;
          if (rows->wants(column)) bands[bands_[place]] = rows->reals(column).data();
        }
        for (size_t band = 1; level < levels_ && rows && band < all_bands; ++band)
          bands[band] = rows->reals(field * (all_bands - 1) + band).data();
        bank.analyse(shapes[level - 1], approximations[field].as<double>(), bands);
        approximations[field] = std::move(next);
      }
    }
  }

 private:
  std::optional<Rows> add_details(Instance& instance, size_t level, const Shape& shape) const {
    if (!instance.wants(details_)) return std::nullopt;
    const Rows rows = instance.add_unset_rows(details_, size_of(shape));
    std::fill_n(rows.integers(0).begin(), rows.size(), level);
    return rows;
  }

  BankSource source_;
  size_t levels_;
  std::vector<size_t> bands_;
  LayerId details_ = no_layer, shape_ = no_layer;
};

// What the forward transform left with its ART. For other bands, one level with the defaults.
struct Provenance {
  static Provenance of(const Input& input) {
    const Art* art = input.art.get();
    if (!input.by_name || !art->find_layer(shape_layer)) return {};
    const auto property = [&](std::string_view key) {
      if (const std::string* value = find_property(art->properties, key)) return *value;
      throw error(sqlstate::corrupt_data, "ART {} has lost its {}", input.table, key);
    };
    const std::optional<Value> levels = parse_value(TypeId::UInt8, property("levels"));
    return {true, property("wavelet"), property("mode"), property("part"),
            std::max<size_t>(1, levels ? levels->as<uint8_t>() : 1)};
  }

  bool is_known = false;
  std::string wavelet = {}, mode = "symmetric", part = {};
  size_t levels = 1;
};

BankSource inverse_source(const Call& call, const Provenance& history) {
  const std::string wavelet = call.arguments().text_or("WAVELET", call.input_count() == 1 ? history.wavelet : "");
  const Extension extension = extension_named(call.arguments().text_or("MODE", history.mode));
  const auto canonical = [](const std::string& name) { return name == "haar" ? "db1" : name; };
  const bool halves = extension == Extension::Periodization;
  if (history.is_known && halves != (extension_named(history.mode) == Extension::Periodization))
    throw error(sqlstate::invalid_parameter, "{} was made with MODE {}", call.input().table, quote_text(history.mode));
  BankSource source(call, wavelet, extension, &numeric::Wavelet::synthesis);
  if (!wavelet.empty() && !history.wavelet.empty() && canonical(wavelet) != canonical(history.wavelet))
    throw error(sqlstate::invalid_parameter, "{} was made with WAVELET {}", call.input().table,
                quote_text(history.wavelet));
  return source;
}

class Inverse {
 public:
  explicit Inverse(Call& call) : history_(Provenance::of(call.input())), source_(inverse_source(call, history_)) {
    if (call.input().by_name) call.choose_payload(0, call.input().layer.empty() ? primary_layer : call.input().layer);
    const size_t rank = rank_of(call), fields = call.input().fields.size();
    part_ = part_in(call);
    bands_ = bands_of(history_.is_known ? history_.part : part_, rank);
    if (fields % bands_.size() != 0)
      throw error(sqlstate::invalid_parameter, "each variable is {} fields, one for each band, but there are {}",
                  bands_.size(), fields);
    if (!part_.empty() && !history_.part.empty() && part_ != history_.part)
      throw error(sqlstate::invalid_parameter, "{} holds only PART '{}'", call.input().table, history_.part);
    levels_ = call.arguments().has("LEVEL") ? call.arguments().count("LEVEL") : history_.levels;
    if (levels_ > history_.levels) {
      throw error(sqlstate::invalid_parameter, "LEVEL is {}, but the input has {}", levels_, history_.levels)
          .with_hint("Only an ART_SPEC without PAYLOAD brings the details of earlier levels.");
    }
    if (history_.is_known) shape_ = call.read_layer(0, shape_layer);
    if (levels_ > 1 && bands_.size() > 1 && part_.empty()) details_ = call.read_layer(0, details_layer);
    if (!history_.is_known && call.input().art && call.input().art->find_layer(details_layer))
      call.warn("only the last level is undone; an ART_SPEC without PAYLOAD undoes all");
    for (size_t variable = 1; variable <= fields / bands_.size(); ++variable)
      call.layer().add(fmt::format("MAGNITUDE_{}", variable));
    if (rank == 2) call.layer().column_type = TypeId::Int64;
  }

  void operator()(Instance& instance) const {
    FilterPair own_filters;
    const FilterBank bank = source_.for_instance(instance, own_filters);
    const std::vector<Shape> shapes = shapes_of(instance, bank);
    const size_t last = history_.levels - levels_, all_bands = band_count(shapes[0].size());
    const Rows rows = add_rows(instance, shapes[last]);
    for (size_t variable = 0; variable < instance.input().columns.size() / bands_.size(); ++variable) {
      std::vector<const double*> bands = last_bands(instance.input(), variable);
      Buffer approximation;
      for (size_t level = history_.levels - 1; level > last; --level) {
        Buffer finer = doubles_for(shapes[level]);
        bank.synthesise(shapes[level + 1], bands, shapes[level], finer.as<double>());
        approximation = std::move(finer);
        bands = {approximation.as<double>(), nullptr, nullptr, nullptr};
        for (size_t band = 1; details_ && band < all_bands; ++band)
          bands[band] =
              instance.input(*details_).field(variable * (all_bands - 1) + band).data() + rows_before(shapes, level);
      }
      bank.synthesise(shapes[last + 1], bands, shapes[last], rows.reals(variable).data());
    }
  }

 private:
  static size_t rows_before(const std::vector<Shape>& shapes, size_t level) {
    size_t rows = 0;
    for (size_t earlier = 1; earlier < level; ++earlier) rows += size_of(shapes[earlier]);
    return rows;
  }

  std::vector<const double*> last_bands(const Series& series, size_t variable) const {
    std::vector<const double*> bands(4);
    for (size_t place = 0; place < bands_.size(); ++place) {
      if (part_.empty() || bands_[place] == (part_ == "d"))
        bands[bands_[place]] = series.field(variable * bands_.size() + place).data();
    }
    return bands;
  }

  std::vector<Shape> shapes_of(const Instance& instance, const FilterBank& bank) const {
    const Shape bands = shape_of(instance.input());
    Shape original;
    if (!shape_) {
      for (const size_t length : bands) {
        original.push_back(numeric::restored_length(length, bank.filters.low.size(), bank.extension));
        if (original.back() == 0)
          throw failure("its bands have {} points, too few for {} taps", length, bank.filters.low.size());
      }
      return {original, bands};
    }
    for (const double length : instance.input(*shape_).field())
      original.push_back(length >= 1 && length < no_row ? length : 1);
    std::vector<Shape> shapes = bank.shapes(original, history_.levels);
    if (shapes.back() != bands || (details_ && instance.input(*details_).size != rows_before(shapes, history_.levels)))
      throw failure("its bands are not whole, or were made by filters of another length");
    return shapes;
  }

  Provenance history_;
  BankSource source_;
  std::string part_;
  std::vector<size_t> bands_;
  size_t levels_;
  std::optional<size_t> shape_, details_;
};

std::vector<InputRule> inputs(std::string_view description, unsigned takes, std::string_view filters) {
  InputRule second = signal_input(filters, Takes::Series, MultivarReal);
  second.optional = true;
  return {signal_input(description, takes, real_contents), second};
}

constexpr std::string_view analysis_filters =
                               "In place of WAVELET: the low-pass and the high-pass decomposition filter.",
                           synthesis_filters =
                               "In place of WAVELET: the low-pass and the high-pass reconstruction filter.";

std::vector<Parameter> forward_parameters() {
  static const std::string wavelets = fmt::format("One of {}.", numeric::wavelet_names),
                           modes = fmt::format("How the ends are continued: one of {}.", numeric::extension_names);
  return {text("WAVELET", wavelets), text("MODE", modes).or_else("symmetric"),
          integer("LEVEL", "How many times to split the approximation.").between(1, 15).or_else("1")};
}

std::vector<Parameter> reconstruction_parameters() {
  return {text("WAVELET", "As for TD_DWT. An ART knows its own."), text("MODE", "As for TD_DWT. An ART knows its own."),
          integer("LEVEL", "How many levels of an ART to undo, by default all.").between(1, 15)};
}

Kernel bind_decomposition(Call& call) { return Forward(call); }
Kernel bind_reconstruction(Call& call) { return Inverse(call); }

const Registration dwt({
    .name = "TD_DWT",
    .id = 513,
    .family = Family::Signal,
    .summary = "The discrete wavelet transform, as PyWavelets' `dwt` and `wavedec`. With F taps, each level makes "
               "(N + F - 1) / 2 points of N, or under periodization (N + 1) / 2, both rounded down.",
    .results =
        "`a_<field>` and `d_<field>`: the approximation and the detail of the last level. ARTDETAILS has `level` "
        "and `d_<field>` for the levels before it, one after the other.",
    .inputs = inputs("The series to transform.", Takes::Series, analysis_filters),
    .parameters = joined(forward_parameters(), {choice("PART", {"a", "d"}, "Gives only that band.")}),
    .example = "EXECUTE FUNCTION TD_DWT(\n  " SIGNAL_SPEC ",\n  FUNC_PARAMS(WAVELET('db4'), LEVEL(2)))",
    .bind = bind_decomposition,
});

const Registration dwt_2d({
    .name = "TD_DWT2D",
    .id = 514,
    .family = Family::Signal,
    .summary = "The wavelet transform of a matrix along both axes, as PyWavelets' `dwtn`.",
    .results = "`aa_<field>`, `da_<field>`, `ad_<field>` and `dd_<field>` of the last level; the first letter is for "
               "ROW_AXIS. ARTDETAILS has `level` and the three details for the levels before it, each row by row.",
    .inputs = inputs("The matrix to transform.", Takes::Matrix, analysis_filters),
    .parameters = forward_parameters(),
    .example = "EXECUTE FUNCTION TD_DWT2D(\n  " GRID_SPEC ",\n  FUNC_PARAMS(WAVELET('haar')))",
    .bind = bind_decomposition,
});

const Registration idwt({
    .name = "TD_IDWT",
    .id = 515,
    .family = Family::Signal,
    .summary =
        "Undoes TD_DWT. From an ART_SPEC without PAYLOAD it undoes every level, and restores the length. From any "
        "other bands it undoes one, as PyWavelets' `idwt`, and the length is even.",
    .results = "`magnitude_1`, `magnitude_2` and so on, one for each variable.",
    .inputs = inputs("An approximation and a detail for each variable.", Takes::Series | Takes::Art, synthesis_filters),
    .parameters = joined(reconstruction_parameters(),
                         {choice("PART", {"a", "d"},
                                 "Reads only that band, as if the rest were zeros. Each field is then one.")}),
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bands) TD_DWT(\n  " SIGNAL_SPEC
               ",\n  FUNC_PARAMS(WAVELET('sym5'), LEVEL(3)));\nEXECUTE FUNCTION TD_IDWT(ART_SPEC(TABLE_NAME(bands)))",
    .bind = bind_reconstruction,
});

const Registration idwt_2d({
    .name = "TD_IDWT2D",
    .id = 516,
    .family = Family::Signal,
    .summary = "Undoes TD_DWT2D, as TD_IDWT undoes TD_DWT.",
    .results = "`magnitude_1`, `magnitude_2` and so on, one for each variable.",
    .inputs = inputs("The bands AA, DA, AD and DD of each variable.", Takes::Matrix | Takes::Art, synthesis_filters),
    .parameters = reconstruction_parameters(),
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bands) TD_DWT2D(\n  " GRID_SPEC
               ",\n  FUNC_PARAMS(WAVELET('db2'), LEVEL(2)));\nEXECUTE FUNCTION TD_IDWT2D(ART_SPEC(TABLE_NAME(bands)))",
    .bind = bind_reconstruction,
});

}  // namespace
}  // namespace scidb::uaf
