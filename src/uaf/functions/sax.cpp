// Symbolic aggregate approximation.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "numeric/probability.h"
#include "numeric/sums.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

constexpr size_t most_letters = 20;

std::vector<double> breakpoints_in(const Arguments& arguments) {
  std::vector<double> cuts = arguments.reals("BREAKPOINTS");
  const size_t letters = arguments.count("ALPHABET_SIZE");
  if (std::adjacent_find(cuts.begin(), cuts.end(), std::greater_equal()) != cuts.end())
    throw error(sqlstate::invalid_parameter, "BREAKPOINTS must rise");
  if (!cuts.empty() && arguments.has("ALPHABET_SIZE") && cuts.size() + 1 != letters)
    throw error(sqlstate::invalid_parameter, "ALPHABET_SIZE({}) needs {} BREAKPOINTS, not {}", letters, letters - 1,
                cuts.size());
  for (size_t cut = 1; !arguments.has("BREAKPOINTS") && cut < letters; ++cut)
    cuts.push_back(numeric::normal_quantile(1.0 * cut / letters));
  return cuts;
}

// One value for each field, or none.
std::vector<double> per_field(const Call& call, std::string_view name) {
  std::vector<double> values = call.arguments().reals(name);
  const size_t fields = call.input().fields.size();
  if (values.size() == 1) values.assign(fields, double{values[0]});
  if (!values.empty() && values.size() != fields)
    throw error(sqlstate::invalid_parameter, "{} takes one value, or one for each of the {} fields, not {}", name,
                fields, values.size());
  return values;
}

// The mean of one of `segments` equal parts. A point that is cut counts on both sides, in proportion.
double segment_mean(Values values, size_t segment, size_t segments) {
  const size_t start = segment * values.size(), end = start + values.size();  // in points * segments
  if (values.size() % segments == 0) return numeric::mean(values.subspan(start / segments, values.size() / segments));
  const double origin = values[start / segments];
  double sum = 0;
  for (size_t point = start / segments; point * segments < end; ++point)
    sum += (values[point] - origin) * (std::min(end, (point + 1) * segments) - std::max(start, point * segments));
  return origin + sum / values.size();
}

// `{"aa":2,"ab":1}`
std::string subword_counts(std::string_view word, size_t length) {
  std::map<std::string_view, size_t> counts;
  numeric::for_each_index(word.size() + 1 - std::min(length, word.size() + 1),
                          [&](size_t at) { ++counts[word.substr(at, length)]; });
  std::string json;
  for (const auto& [subword, count] : counts)
    json += fmt::format("{}\"{}\":{}", json.empty() ? "" : ",", subword, count);
  return "{" + json + "}";
}

class Sax {
 public:
  explicit Sax(Call& call)
      : cuts_(breakpoints_in(call.arguments())),
        means_(per_field(call, "MEAN")),
        deviations_(per_field(call, "STD_DEV")) {
    const Arguments& arguments = call.arguments();
    const bool slides = arguments.text("WINDOW_TYPE") == "SLIDING";
    for (const std::string_view name : {"POINTS_PER_SYMBOL", "WINDOW_SIZE", "SYMBOLS_PER_WINDOW", "OUTPUT_FREQUENCY"}) {
      if (arguments.has(name) && arguments.count(name) != 1 && slides == (name == "POINTS_PER_SYMBOL"))
        throw error(sqlstate::invalid_parameter, "{} does not go with WINDOW_TYPE({})", name,
                    arguments.text("WINDOW_TYPE"));
    }
    if (slides && !arguments.has("WINDOW_SIZE"))
      throw error(sqlstate::invalid_parameter, "WINDOW_TYPE(SLIDING) needs WINDOW_SIZE");
    window_ = slides ? arguments.count("WINDOW_SIZE") : 0;
    points_per_symbol_ = arguments.count("POINTS_PER_SYMBOL");
    symbols_per_window_ = arguments.count("SYMBOLS_PER_WINDOW");
    hop_ = arguments.count("OUTPUT_FREQUENCY");
    subword_ = arguments.count("BITMAP_LEVEL");
    output_ = static_cast<Output>(arguments.choice("OUTPUT_TYPE"));
    has_statistics_ = arguments.flag("CODE_STATS");
    constexpr std::string_view prefixes[] = {"SAX_CODE_", "SAX_BITMAP_", "SAX_SYMBOL_"};
    for (const Field& field : call.input().fields) {
      call.layer().add(std::string(prefixes[arguments.choice("OUTPUT_TYPE")]) + field.name, TypeId::String);
      if (has_statistics_) call.layer().add("MEAN_" + field.name), call.layer().add("STD_DEV_" + field.name);
    }
  }

  void operator()(Instance& instance) const {
    const Series& series = instance.input();
    if (window_ > series.size) throw failure("it has {} points, and WINDOW_SIZE is {}", series.size, window_);
    const size_t length = window_ > 0 ? window_ : series.size, windows = (series.size - length) / hop_ + 1;
    const size_t symbols = window_ > 0 ? symbols_per_window_ : (length - 1) / points_per_symbol_ + 1;
    const size_t rows_per_window = output_ == Output::Symbols ? symbols : 1;
    const Rows rows = instance.add_rows(primary, windows * rows_per_window);
    Vector<char> word(symbols);
    for (size_t field = 0; field < series.columns.size(); ++field) {
      for (size_t window = 0; window < windows; ++window) {
        const Values values = series.field(field).subspan(window * hop_, length);
        const Statistics statistics = statistics_of(values, field);
        spell(values, statistics, word);
        write(rows, window * rows_per_window, field, {word.data(), symbols}, statistics);
      }
    }
  }

 private:
  enum class Output { Word, Bitmap, Symbols };
  struct Statistics {
    double mean, deviation;
  };

  Statistics statistics_of(Values values, size_t field) const {
    const double mean = numeric::mean(values);
    return {
        means_.empty() ? mean : means_[field],
        deviations_.empty() ? std::sqrt(numeric::sum_of_squares(values, mean) / values.size()) : deviations_[field]};
  }

  void spell(Values values, Statistics statistics, std::span<char> word) const {
    numeric::for_each_index(word.size(), [&](size_t symbol) {
      const size_t first = symbol * points_per_symbol_;
      const double level =
          window_ > 0 ? segment_mean(values, symbol, word.size())
                      : numeric::mean(values.subspan(first, std::min(points_per_symbol_, values.size() - first)));
      const double score = statistics.deviation > 0 ? (level - statistics.mean) / statistics.deviation : 0;
      word[symbol] = static_cast<char>('a' + (std::upper_bound(cuts_.begin(), cuts_.end(), score) - cuts_.begin()));
    });
  }

  void write(const Rows& rows, size_t first, size_t field, std::string_view word, Statistics statistics) const {
    const size_t column = field * (has_statistics_ ? 3 : 1);
    const std::string bitmap = output_ == Output::Bitmap ? subword_counts(word, subword_) : "";
    numeric::for_each_index(output_ == Output::Symbols ? word.size() : 1, [&](size_t row) {
      rows.set(first + row, column,
               {output_ == Output::Word     ? word
                : output_ == Output::Bitmap ? bitmap
                                            : word.substr(row, 1)});
      if (has_statistics_) rows.set(first + row, column + 1, {statistics.mean, statistics.deviation});
    });
  }

  std::vector<double> cuts_, means_, deviations_;
  size_t window_, points_per_symbol_, symbols_per_window_, hop_, subword_;
  Output output_;
  bool has_statistics_;
};

const Registration sax({
    .name = "TD_SAX",
    .id = 517,
    .family = Family::Signal,
    .summary =
        "Spells a series, or each sliding window, as a word. The values are standardized with their own mean and "
        "population deviation, segments are averaged, and each average takes a letter from `a` on. Breakpoints "
        "make the letters equally likely for normal values, and a value on one takes the later letter.",
    .results = "A row for each word with `sax_code_<field>`, or with `sax_bitmap_<field>`, which is the text of a JSON "
               "object that counts its subwords; or a row for each letter with `sax_symbol_<field>`. CODE_STATS adds "
               "`mean_<field>` and `std_dev_<field>`.",
    .inputs = {{.description = "The series to spell.", .nulls = OnFlaw::Refuse}},
    .parameters =
        {
            choice("WINDOW_TYPE", {"GLOBAL", "SLIDING"}, "One word, or one for each window.").or_else("GLOBAL"),
            choice("OUTPUT_TYPE", {"STRING", "BITMAP", "O_CHARS"}, "Words, counts or letters.").or_else("STRING"),
            integer("ALPHABET_SIZE", "The count of letters.").between(2, most_letters).or_else("4"),
            real("BREAKPOINTS", "The standardized values between the letters.").list(1, most_letters - 1),
            real("MEAN", "In place of the computed one: one value, or one for each field.").list(),
            real("STD_DEV", "Likewise.").above(0).list(),
            flag("CODE_STATS", "Also gives the mean and the deviation."),
            integer("BITMAP_LEVEL", "The letters in a subword.").between(1, 4).or_else("2"),
            integer("POINTS_PER_SYMBOL", "For GLOBAL. The last letter may stand for fewer.")
                .between(1, 1e9)
                .or_else("1"),
            integer("WINDOW_SIZE", "For SLIDING: the points in a window.").between(1, 64000),
            integer("SYMBOLS_PER_WINDOW", "For SLIDING. It need not divide the size.").between(1, 64000).or_else("1"),
            integer("OUTPUT_FREQUENCY", "For SLIDING: the points from one window to the next.")
                .between(1, 1e9)
                .or_else("1"),
        },
    .example = "EXECUTE FUNCTION TD_SAX(\n  " SIGNAL_SPEC ",\n  FUNC_PARAMS(POINTS_PER_SYMBOL(2), ALPHABET_SIZE(5)))",
    .bind = [](Call& call) -> Kernel { return Sax(call); },
});

}  // namespace
}  // namespace scidb::uaf
