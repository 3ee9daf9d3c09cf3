// How the diagnostic tests find residuals, in a table or in a model's ART that is only named.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {

inline constexpr std::string_view residuals_layer = "ARTFITRESIDUALS";
// A regression sets this property of its ART if its formula has a constant term.
inline constexpr std::string_view constant_property = "has_constant";

// For a test of how residuals follow each other. Read its input with `complete_run`.
InputRule ordered_residuals(std::string_view description, Contents contents = Real);
// For a test that does not look at their order, and so can leave out the points that have a null.
InputRule unordered_residuals(std::string_view description, Contents contents);
Parameter significance_level();

// What a named ART's payload becomes.
enum class ResidualsWith {
  Nothing,
  Regressors,          // X1, X2 and so on, if there are any, and then the residual
  RegressorsOrFitted,  // the same, but the fitted value if there are none
  ActualAndFitted,
};
void choose_residuals(Call& call, ResidualsWith others);

// Each field, without the points at either end that have a null: many models cannot fit their first few. A null
// between them fails the series.
std::vector<numeric::Values> complete_run(const Series& series);
// Its two steps, for a kernel that reads in stretches.
struct Points {
  size_t first, count;
};
Points without_null_ends(const Series& series);
numeric::Values finite_part(const Series& series, size_t field, Points points);

void require_points(size_t points, size_t least);
inline void require_points(numeric::Values values, size_t least) { require_points(values.size(), least); }

// A payload of regressors and a residual, which is the field named RESIDUAL or else the one at its usual place.
struct RegressorFields {
  enum class UsualPlace { First, Last };
  // The parameter `count`, if it is given for a listed payload, must be that of the regressors or of all fields.
  static RegressorFields bind(Call& call, ResidualsWith others, UsualPlace usual, std::string_view count);

  size_t residual;
  std::vector<size_t> regressors;
};

// The coefficients of the model that the input's ART holds, so that nobody has to count them.
class ModelCoefficients {
 public:
  struct Counts {
    size_t all = 0, constant = 0;
    size_t arma = 0;  // autoregressive and moving-average ones
  };

  // Gives nothing if the input is not such an ART.
  static std::optional<ModelCoefficients> find(Call& call);
  // For a count that the statement leaves out. Throws if there is no model to take it from.
  static std::optional<ModelCoefficients> unless_given(Call& call, std::string_view parameter);

  Counts count(const Instance& instance) const;

 private:
  Counts fixed_;
  std::optional<size_t> input_;  // that lists them
  size_t name_column_ = 0;
  bool is_arima_ = false;
};

}  // namespace scidb::uaf
