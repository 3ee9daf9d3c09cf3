#include "formats/geometry.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"

namespace scidb::formats {
namespace {

using Kind = plot::Shapes::Kind;

constexpr int deepest_collection = 32;

class GeometryParser {
 public:
  GeometryParser(Geometry& geometry, std::string_view text, double value)
      : geometry_(geometry), rest_(text), value_(value) {}

  bool parse() {
    rest_ = trim(rest_);
    if (to_lower(rest_.substr(0, 5)) == "srid=") rest_.remove_prefix(std::min(rest_.find(';'), rest_.size() - 1) + 1);
    return (rest_.starts_with('(') || rest_.starts_with('[') ? postgres_shape() : tagged(0)) && trim(rest_).empty();
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(char symbol) {
    skip_blanks();
    const bool is_next = rest_.starts_with(symbol);
    rest_.remove_prefix(is_next);
    return is_next;
  }

  std::string_view token() {
    skip_blanks();
    const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t\r\n,()[]"));
    rest_.remove_prefix(text.size());
    return text;
  }

  bool take_word(std::string_view word) {
    const std::string_view before = rest_, next = token();
    if (next.size() == word.size() && to_lower(next) == word) return true;
    rest_ = before;
    return false;
  }

  std::optional<double> number() {
    const std::optional<Value> value = parse_value(TypeId::Double, token());
    return value && std::isfinite(value->as<double>()) ? std::optional(value->as<double>()) : std::nullopt;
  }

  bool add_vertex(std::optional<double> x, std::optional<double> y) {
    checkpoint();
    if (x && y) geometry_.x.push_back(*x), geometry_.y.push_back(*y);
    return x && y;
  }

  bool end_part(Kind kind) {
    geometry_.parts.push_back({kind, geometry_.x.size(), value_});
    return true;
  }

  // `(item, item, ...)` or EMPTY.
  bool list(FunctionRef<bool()> item) {
    if (take_word("empty")) return true;
    if (!take('(')) return false;
    do {
      if (!item()) return false;
    } while (take(','));
    return take(')');
  }

  bool vertex() {
    const std::optional<double> x = number();
    if (!add_vertex(x, number())) return false;
    for (int more = 0; more < 2; ++more) {
      skip_blanks();
      if (!rest_.starts_with(',') && !rest_.starts_with(')') && !number()) return false;
    }
    return true;
  }

  bool vertices(Kind kind) {
    const size_t before = geometry_.x.size();
    if (!list([&] { return vertex(); })) return false;
    return geometry_.x.size() == before ||
           ((kind != Kind::Point || geometry_.x.size() == before + 1) && end_part(kind));
  }

  bool polygon() {
    const size_t before = geometry_.parts.size();
    return list([&] { return vertices(geometry_.parts.size() == before ? Kind::Area : Kind::Hole); });
  }

  // The points of a MULTIPOINT need no parentheses of their own.
  bool listed_point() {
    skip_blanks();
    const bool is_bare = !rest_.empty() && rest_[0] != '(' && std::isalpha(static_cast<unsigned char>(rest_[0])) == 0;
    return is_bare ? vertex() && end_part(Kind::Point) : vertices(Kind::Point);
  }

  bool tagged(int depth) {
    const std::string tag = to_lower(token().substr(0, 32));
    static_cast<void>(take_word("z") || take_word("m") || take_word("zm"));
    if (tag == "point") return vertices(Kind::Point);
    if (tag == "linestring") return vertices(Kind::Line);
    if (tag == "polygon") return polygon();
    if (tag == "multipoint") return list([&] { return listed_point(); });
    if (tag == "multilinestring") return list([&] { return vertices(Kind::Line); });
    if (tag == "multipolygon") return list([&] { return polygon(); });
    if (tag == "geometrycollection" && depth == deepest_collection)
      throw error(sqlstate::too_complex, "geometry collections nest more than {} deep", deepest_collection);
    return tag == "geometrycollection" && list([&] { return tagged(depth + 1); });
  }

  // After its opening parenthesis.
  bool postgres_vertex() {
    const std::optional<double> x = number();
    return take(',') && add_vertex(x, number()) && take(')');
  }

  // `(x,y)`, `[(x,y),...]` for a line, or `((x,y),...)` for an area.
  bool postgres_shape() {
    const bool is_open = rest_[0] == '[';
    const size_t first = geometry_.x.size();
    rest_.remove_prefix(1);
    if (!take('(')) return !is_open && postgres_vertex() && end_part(Kind::Point);
    if (!postgres_vertex()) return false;
    while (take(',')) {
      if (!take('(') || !postgres_vertex()) return false;
    }
    if (!is_open) add_vertex(geometry_.x[first], geometry_.y[first]);
    return take(is_open ? ']' : ')') && end_part(is_open ? Kind::Line : Kind::Area);
  }

  Geometry& geometry_;
  std::string_view rest_;
  double value_;
};

}  // namespace

bool Geometry::add(std::string_view text, double value) { return GeometryParser(*this, text, value).parse(); }

}  // namespace scidb::formats
