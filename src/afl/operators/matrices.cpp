#include <algorithm>
#include <cmath>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/collect/rows.h"
#include "engine/expression/functions.h"
#include "engine/matrix/matrix.h"
#include "engine/nodes/nodes.h"
#include "numeric/decompositions.h"

namespace scidb::afl {
namespace {

enum class Extent { Bounded, Any };

NodePtr as_matrix(const Call& call, const NodePtr& input, Extent extent = Extent::Bounded) {
  const Schema& schema = input->schema();
  if (schema.rank() != 2 || schema.attributes.size() != 1) {
    throw call.error(sqlstate::invalid_parameter, "a matrix has two dimensions and one attribute, not {} and {}",
                     schema.rank(), schema.attributes.size());
  }
  for (const Dimension& dimension : schema.dimensions) {
    if (extent == Extent::Bounded && call.lacks_end(dimension)) {
      throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is unbounded", dimension.name);
    }
  }
  return make_compute(input, {{schema.attributes[0].name, TypeId::Double, schema.attributes[0].nullable}},
                      {real_attribute(call, schema, 0)});
}

NodePtr transposed(const NodePtr& matrix) {
  const std::vector<Dimension>& dimensions = matrix->schema().dimensions;
  return make_remap(matrix, {dimensions[1], dimensions[0]}, {AxisMap::identity(1), AxisMap::identity(0)});
}

// The matrix with one dimension made to match another's: by label if both have labels, else by length.
NodePtr matched(const Call& call, const NodePtr& matrix, size_t place, const Dimension& other) {
  const Dimension& dimension = matrix->schema().dimensions[place];
  if (dimension.is_labelled() && other.is_labelled()) return align_labels(matrix, place, other, true);
  const int64_t length = dimension.usable_range().length(), other_length = other.usable_range().length();
  if (call.binder().knows_lengths() && length != other_length && !(dimension.is_unbounded() && other.is_unbounded())) {
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" has length {}, but \"{}\" has length {}",
                     other.name, other_length, dimension.name, length);
  }
  return matrix;
}

Schema product_schema(const Node& left, const Node& right, std::string name) {
  Schema schema{{result_named(std::move(name))}, {left.schema().dimensions[0], right.schema().dimensions[1]}};
  if (schema.dimensions[0].name == schema.dimensions[1].name) schema.dimensions[1].name += "2";
  for (Dimension& dimension : schema.dimensions) dimension.overlap = 0;
  return schema;
}

NodePtr bind_multiply(Call& call) {
  const NodePtr left = as_matrix(call, call.array());
  const NodePtr right = matched(call, as_matrix(call, call.array()), 0, left->schema().dimensions[1]);
  // Old versions took the name of an algorithm.
  if (call.more()) call.text("an algorithm");
  return make_product(product_schema(*left, *right, "multiply"), left, right);
}

NodePtr bind_gemm(Call& call) {
  NodePtr left = as_matrix(call, call.array()), right = as_matrix(call, call.array()),
          added = as_matrix(call, call.array());
  if (keyword_flag(call, "transa")) left = transposed(left);
  if (keyword_flag(call, "transb")) right = transposed(right);
  const auto factor = [&](std::string_view name) {
    const Syntax* phrase = call.keyword(name);
    return phrase != nullptr ? call.binder().constant(*phrase, TypeId::Double, name) : Value::real(1);
  };
  const Value alpha = factor("alpha"), beta = factor("beta");
  right = matched(call, right, 0, left->schema().dimensions[1]);
  const Schema schema = product_schema(*left, *right, "gemm");
  std::vector<AxisMap> maps;
  for (size_t place = 0; place < 2; ++place) {
    added = matched(call, added, place, schema.dimensions[place]);
    maps.push_back({place, added->schema().dimensions[place].range.low, schema.dimensions[place].range.low});
  }
  const auto scaled = [](const Value& by, const Node& node, size_t place) {
    return call_function("*", {constant(by), attribute_of(node.schema(), place)});
  };
  const NodePtr product = make_product(schema, left, right);
  // As in the BLAS, a beta of 0 hides even a NaN.
  if (beta.as<double>() == 0) return make_compute(product, schema.attributes, {scaled(alpha, *product, 0)});

  added = make_remap(added, schema.dimensions, std::move(maps));
  added = make_compute(added, schema.attributes, {assign_to(scaled(beta, *added, 0), schema.attributes[0])});
  const NodePtr zeros = make_compute(make_grid(schema.dimensions), schema.attributes, {constant(Value::real(0))});
  const NodePtr both = make_join(product, make_merge(schema, {added, zeros}), {{0, 0}, {1, 1}});
  return make_compute(both, schema.attributes,
                      {call_function("+", {scaled(alpha, *both, 0), attribute_of(both->schema(), 1)})});
}

Semiring semiring_named(const Call& call, const std::string& name) {
  if (name == "+.*") return Semiring::PlusTimes;
  if (name == "min.+") return Semiring::MinPlus;
  if (name == "max.+") return Semiring::MaxPlus;
  if (name == "count-mults") return Semiring::CountProducts;
  throw call.error(sqlstate::invalid_parameter, "semiring \"{}\" is none of +.*, min.+, max.+ and count-mults", name);
}

NodePtr bind_spgemm(Call& call) {
  const NodePtr first = call.array(), left = as_matrix(call, first, Extent::Any);
  const NodePtr second = call.array(),
                right = matched(call, as_matrix(call, second, Extent::Any), 0, left->schema().dimensions[1]);
  const Semiring semiring = call.more() ? semiring_named(call, call.text("a semiring")) : Semiring::PlusTimes;
  keyword_flag(call, "right_replicate");
  NodePtr product = make_sparse_product(product_schema(*left, *right, "multiply"), left, right, semiring);
  const auto is_float = [](const NodePtr& matrix) { return matrix->schema().attributes[0].type.id == TypeId::Float; };
  if (!is_float(first) || !is_float(second)) return product;
  return make_compute(product, {{"multiply", TypeId::Float, false}},
                      {cast(attribute_of(product->schema(), 0), TypeId::Float)});
}

// A copy of the whole matrix, which must be finite.
Column read_matrix(Node& matrix) {
  const Box box = matrix.schema().box();
  if (volume(box) >= no_row)
    throw error(sqlstate::limit_exceeded, "a matrix of {:g} values is too large to decompose", volume(box));
  Column whole = Column::allocate(TypeId::Double, static_cast<size_t>(volume(box)));
  matrix.open(Request::everything(matrix.schema()));
  const Regions blocks = grid_regions(box, balanced_edges(box));
  parallel_for(blocks.size(), [&](size_t block) {
    const Box& part = blocks[block].box;
    const Column values = dense_values(matrix, part);
    const auto* line = values.data<double>();
    if (!std::all_of(line, line + values.size, [](double value) { return std::isfinite(value); })) {
      throw error(sqlstate::data_exception, "matrix \"{}\" holds an infinity or a NaN",
                  matrix.schema().attributes[0].name);
    }
    for (Coordinate row = part[0].low; row <= part[0].high; ++row, line += part[1].length()) {
      std::copy_n(line, part[1].length(),
                  whole.data<double>() + (row - box[0].low) * box[1].length() + (part[1].low - box[1].low));
    }
  });
  return whole;
}

NodePtr as_array(const Schema& schema, const Column& values) {
  return make_tiles(schema, {Tile::dense(schema.box(), {values})});
}

NodePtr bind_inverse(Call& call) {
  const NodePtr matrix = as_matrix(call, call.array());
  const std::vector<Dimension>& dimensions = matrix->schema().dimensions;
  const int64_t rows = dimensions[0].usable_range().length(), columns = dimensions[1].usable_range().length();
  if (rows != columns && !call.binder().describing()) {
    throw call.error(sqlstate::invalid_parameter, "a matrix of {} by {} is not square", rows, columns);
  }
  // The inverse's rows answer to the matrix's columns, which only labels can show.
  Schema schema{{result_named(matrix->schema().attributes[0].name)}, dimensions};
  if (dimensions[0].is_labelled() || dimensions[1].is_labelled()) std::swap(schema.dimensions[0], schema.dimensions[1]);
  return make_blocking("inverse", schema, {matrix}, [=](const Request&) {
    const Column values = read_matrix(*matrix);
    if (!numeric::invert(values.data<double>(), rows)) throw error(sqlstate::data_exception, "the matrix is singular");
    return as_array(schema, values);
  });
}

numeric::SingularFactor factor_named(const Call& call, const std::string& name) {
  if (name == "left" || name == "U") return numeric::SingularFactor::Left;
  if (name == "values" || name == "S" || name == "SIGMA") return numeric::SingularFactor::Values;
  if (name == "right" || name == "VT") return numeric::SingularFactor::Right;
  throw call.error(sqlstate::invalid_parameter, "factor \"{}\" is none of left, values and right", name);
}

NodePtr bind_gesvd(Call& call) {
  using enum numeric::SingularFactor;
  const NodePtr matrix = as_matrix(call, call.array());
  const numeric::SingularFactor factor = factor_named(call, call.text("a factor"));
  const std::vector<Dimension>& dimensions = matrix->schema().dimensions;
  const int64_t rows = dimensions[0].usable_range().length(), columns = dimensions[1].usable_range().length();
  const int64_t rank = std::max<int64_t>(std::min(rows, columns), 1);
  Dimension singular{"i", {0, rank - 1}};
  if (factor != Values && dimensions[factor == Left ? 0 : 1].name == singular.name) singular.name = "i_2";
  Schema schema{{result_named("sigma")}, {singular}};
  if (factor == Left) schema = {{result_named("u")}, {dimensions[0], singular}};
  if (factor == Right) schema = {{result_named("v")}, {singular, dimensions[1]}};
  return make_blocking("gesvd", schema, {matrix}, [=](const Request&) {
    if (rows == 0 || columns == 0) return make_tiles(schema, {});
    const Column values = read_matrix(*matrix),
                 result = Column::allocate(TypeId::Double, static_cast<size_t>(volume(schema.box())));
    const Reservation workspace((2 * values.size + 2 * rank * rank) * sizeof(double));
    if (!numeric::singular_factor(values.data<double>(), rows, columns, factor, result.data<double>())) {
      throw error(sqlstate::data_exception, "the singular value decomposition did not converge");
    }
    return as_array(schema, result);
  });
}

// One aggregate over all the cells of a line; NaN if it has no value.
double total_of(const NodePtr& line, std::string_view function, ExpressionPtr argument) {
  const NodePtr total =
      make_group(line, {{"i", {0, 0}}}, {GroupAxis{}}, {bind_aggregate(function, {std::move(argument)}, "total")});
  const Value value = read_all(*total).columns[0].at(0);
  return value.is_null() ? NAN : value.as<double>();
}

NodePtr bind_normalize(Call& call) {
  const NodePtr input = call.array();
  if (input->schema().rank() != 1 || (input->schema().attributes.size() != 1 && !call.more())) {
    throw call.error(sqlstate::invalid_parameter, "a vector has one dimension and one attribute");
  }
  const size_t place = call.more() ? call.attribute(input->schema()) : 0;
  const ExpressionPtr value = real_attribute(call, input->schema(), place);
  Schema schema = input->schema();
  schema.attributes = {{schema.attributes[place].name, TypeId::Double, value->nullable}};
  return make_blocking("normalize", schema, {input}, [=](const Request&) {
    const auto divided = [](const ExpressionPtr& dividend, double by) {
      return call_function("/", {dividend, constant(Value::real(by))});
    };
    constexpr double least_exact = 1e-250;
    const double squares = total_of(input, "sum", call_function("*", {value, value}));
    if (squares >= least_exact && std::isfinite(squares))
      return make_compute(input, schema.attributes, {divided(value, std::sqrt(squares))});
    // Scaled first, so that the squares neither overflow nor vanish.
    const double largest = total_of(input, "max", call_function("abs", {value}));
    const ExpressionPtr scaled = divided(value, std::isfinite(largest) && largest > 0 ? largest : 1);
    const double length = std::sqrt(total_of(input, "sum", call_function("*", {scaled, scaled})));
    return make_compute(input, schema.attributes, {divided(scaled, length)});
  });
}

const Registration multiply(
    {.name = "multiply",
     .family = "matrices",
     .signature = "multiply(left, right)",
     .summary = "The matrix product. Empty cells count as 0, and every cell of the result is filled.",
     .example = "multiply(build(<a:double>[i=0:1; k=0:1], i + k), build(<b:double>[k=0:1; j=0:0], 10 + k))",
     .example_result = "{i,j} multiply\n{0,0} 11\n{1,0} 32\n",
     .bind = bind_multiply,
     .value_inputs = 2});

const Registration gemm(
    {.name = "gemm",
     .family = "matrices",
     .signature = "gemm(a, b, c [, transa: bool] [, transb: bool] [, alpha: number] [, beta: number])",
     .summary = "alpha * a * b + beta * c, with a or b transposed if asked. Empty cells count as 0.",
     .example = "gemm(build(<a:double>[i=0:0; k=1:2], k), build(<b:double>[j=0:0; k=1:2], k), build(<c:double>[i=0:0; "
                "j=0:0], 100), transb: true)",
     .example_result = "{i,j} gemm\n{0,0} 105\n",
     .bind = bind_gemm,
     .value_inputs = 3});

const Registration spgemm({.name = "spgemm",
                           .family = "matrices",
                           .signature = "spgemm(left, right [, '+.*'|'min.+'|'max.+'|'count-mults'])",
                           .summary = "The product of sparse matrices, over a semiring whose zeros stay empty. The "
                                      "right one's cells must fit in memory.",
                           .example = "spgemm(build_sparse(<a:double>[i=0:2; k=0:2], 2, k = i + 1), "
                                      "build_sparse(<b:double>[k=0:2; j=0:2], 3, j = k + 1))",
                           .example_result = "{i,j} multiply\n{0,2} 6\n",
                           .bind = bind_spgemm,
                           .value_inputs = 2});

const Registration inverse(
    {.name = "inverse",
     .family = "matrices",
     .signature = "inverse(matrix)",
     .summary = "The inverse of a square matrix that fits in memory. A singular one is an error.",
     .example = "inverse(build(<v:double>[i=0:1; j=0:1], '[[(2),(1)],[(3),(2)]]', true))",
     .example_result = "{i,j} v\n{0,0} 2\n{0,1} -1\n{1,0} -3\n{1,1} 2\n",
     .bind = bind_inverse,
     .value_inputs = 1});

const Registration gesvd({.name = "gesvd",
                          .family = "matrices",
                          .signature = "gesvd(matrix, 'left'|'values'|'right')",
                          .summary = "One factor of the thin singular value decomposition, matrix = left * "
                                     "diagonal(values) * right. The matrix must fit in memory.",
                          .example = "gesvd(build(<v:double>[x=0:1; y=0:1], iif(x = y, 3 + x, 0)), 'values')",
                          .example_result = "{i} sigma\n{0} 4\n{1} 3\n",
                          .bind = bind_gesvd,
                          .value_inputs = 1});

const Registration normalize({.name = "normalize",
                              .family = "matrices",
                              .signature = "normalize(vector [, attribute])",
                              .summary = "Divides a vector by its Euclidean length. Nulls stay null.",
                              .example = "normalize(build(<v:double>[i=0:1], 3 + i))",
                              .example_result = "{i} v\n{0} 0.6\n{1} 0.8\n",
                              .bind = bind_normalize,
                              .value_inputs = 1});

const Registration norm({.name = "norm",
                         .family = "matrices",
                         .signature = "norm(vector [, attribute])",
                         .summary = "Another name for normalize.",
                         .example = "norm(build(<v:double>[i=0:1], 3 + i), v)",
                         .example_result = "{i} v\n{0} 0.6\n{1} 0.8\n",
                         .bind = bind_normalize,
                         .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
