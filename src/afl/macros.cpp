#include "afl/macros.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "afl/parser.h"
#include "array/error.h"
#include "array/memory.h"
#include "array/text.h"
#include "engine/runtime.h"

namespace scidb::afl {
namespace {

using Kind = Syntax::Kind;

constexpr size_t most_expanded_phrases = 1'000'000;

constexpr std::string_view builtin_source = R"(
op_count(input) = aggregate(input, count(*));
op_sum(input, field) = aggregate(input, sum(field));
op_avg(input, field) = aggregate(input, avg(field));
op_stdev(input, field) = aggregate(input, stdev(field));
op_min(input, field) = aggregate(input, min(field));
op_max(input, field) = aggregate(input, max(field));
op_range(input, field) = apply(aggregate(input, min(field) as min, max(field) as max), range, max - min);
op_distinct_count(input, field) = op_count(uniq(sort(project(input, field))));
op_now() = build(<now:datetime>[i=0:0], now());
op_scidbversion() = build(<version:string>[i=0:0], ')" SCIDB_VERSION R"(');
op_set_cell_attr_1d(target, axis, at, field, value) =
  insert(redimension(apply(build(<$cell:bool>[$i=0:0], true), axis, at, field, value), target), target);
op_set_cell_attr_2d(target, axis1, at1, axis2, at2, field, value) =
  insert(redimension(apply(build(<$cell:bool>[$i=0:0], true), axis1, at1, axis2, at2, field, value), target), target);
discard(input, field) = project(input, field, inverse:true);
redistribute(input, distribution) = input;
func_min(a, b) = iif(a < b, a, b);
func_max(a, b) = iif(a > b, a, b);
)";

// What the names in a macro's body stand for.
struct Scope {
  const Scope* outer;
  std::span<const Macro> macros;
  std::span<const std::string> parameters = {};
  std::span<const Syntax> arguments = {};
  std::optional<size_t> position = {};
};

class Expander {
 public:
  Syntax expand(const Syntax& phrase, const Scope& scope) {
    const Depth depth(*this, scope.position.value_or(phrase.position));
    Syntax result =
        phrase.kind == Kind::Name || phrase.kind == Kind::Call ? resolve(phrase, scope) : copy(phrase, scope);
    if (!phrase.keyword.empty()) result.keyword = phrase.keyword;
    if (!phrase.alias.empty()) result.alias = renamed(phrase.alias, scope);
    if (phrase.order != Syntax::Order::None) result.order = phrase.order;
    charge(result.text, result.qualifier, result.value.bytes, result.keyword, result.alias);
    return result;
  }

 private:
  struct Depth {
    Depth(Expander& expander, size_t position) : expander(expander) {
      checkpoint();
      if (++expander.depth_ <= max_depth + max_nesting && ++expander.phrases_ <= most_expanded_phrases) return;
      throw error(sqlstate::too_complex, "the statement grows too large as its macros are expanded")
          .with_hint("A macro cannot call itself.")
          .at(position);
    }
    ~Depth() { --expander.depth_; }
    Expander& expander;
  };

  // A macro can repeat a long string or schema a million times.
  template <class... Texts>
  void charge(const Texts&... texts) {
    copies_.emplace_back((texts.size() + ...));
  }

  static const Syntax* argument_named(const std::string& name, const Scope& scope) {
    for (const Scope* at = &scope; at; at = at->outer) {
      const auto found = std::find(at->parameters.begin(), at->parameters.end(), name);
      if (found != at->parameters.end()) return &at->arguments[found - at->parameters.begin()];
    }
    return nullptr;
  }

  // A parameter also stands for a name that is being defined.
  static std::string renamed(const std::string& name, const Scope& scope) {
    const Syntax* argument = argument_named(name, scope);
    return argument && argument->kind == Kind::Name ? argument->text : name;
  }

  Syntax resolve(const Syntax& phrase, const Scope& scope) {
    if (phrase.kind == Kind::Name && (!phrase.qualifier.empty() || !phrase.children.empty()))
      return copy(phrase, scope);
    // An argument is expanded already. Going through it again only counts its size and depth.
    if (const Syntax* argument = phrase.kind == Kind::Name ? argument_named(phrase.text, scope) : nullptr) {
      return expand(*argument, {nullptr, {}});
    }
    const std::string name = to_lower(phrase.text);
    for (const Scope* at = &scope; at; at = at->outer) {
      const auto macro =
          std::find_if(at->macros.begin(), at->macros.end(), [&](const Macro& m) { return m.name == name; });
      // Outside a macro, a bare name is an array or an attribute.
      if (macro == at->macros.end() || (phrase.kind == Kind::Name && (!scope.position || !macro->parameters.empty())))
        continue;
      const Syntax call = copy(phrase, scope);
      if (call.children.size() != macro->parameters.size()) {
        throw error(sqlstate::undefined_function, "macro {} takes {} arguments, not {}", name, macro->parameters.size(),
                    call.children.size())
            .at(call.position);
      }
      return expand(macro->body, {at, macro->locals, macro->parameters, call.children, call.position});
    }
    return copy(phrase, scope);
  }

  Syntax copy(const Syntax& phrase, const Scope& scope) {
    Syntax result{phrase.kind, scope.position.value_or(phrase.position), phrase.text, renamed(phrase.qualifier, scope),
                  phrase.value};
    if (phrase.kind == Kind::Name) result.text = renamed(phrase.text, scope);
    result.children.reserve(phrase.children.size());
    for (const Syntax& child : phrase.children) result.children.push_back(expand(child, scope));
    if (phrase.schema) result.schema = copy(*phrase.schema, scope);
    return result;
  }

  std::shared_ptr<SchemaSyntax> copy(const SchemaSyntax& schema, const Scope& scope) {
    copies_.emplace_back(std::span(schema.attributes).size_bytes() + std::span(schema.dimensions).size_bytes());
    auto result = std::make_shared<SchemaSyntax>(schema);
    const auto expand_field = [&](auto& field, std::initializer_list<std::optional<Syntax>*> parts) {
      field.name = renamed(field.name, scope);
      field.position = scope.position.value_or(field.position);
      for (std::optional<Syntax>* part : parts) {
        if (*part) *part = expand(**part, scope);
      }
    };
    for (AttributeSyntax& attribute : result->attributes) {
      expand_field(attribute, {&attribute.default_value});
      charge(attribute.name, attribute.type, attribute.compression);
    }
    for (DimensionSyntax& axis : result->dimensions) {
      expand_field(axis, {&axis.low, &axis.high, &axis.chunk_length, &axis.overlap});
      charge(axis.name, axis.label_type);
    }
    return result;
  }

  size_t depth_ = 0, phrases_ = 0;
  std::deque<Reservation> copies_;
};

// `sg(array, partitioning, node, name [, true])` is an old way to write store(array, name).
Syntax stored_if_named(Syntax call) {
  const std::vector<Syntax>& arguments = call.children;
  const bool is_sg = call.kind == Kind::Call && (call.text == "sg" || call.text == "_sg");
  if (!is_sg || arguments.size() < 4 || arguments[3].kind != Kind::Name) return call;
  if (arguments.size() > 4 && arguments[4].kind == Kind::Literal && arguments[4].value.bits == 0) return call;
  call.text = "store";
  call.children = {arguments[0], arguments[3]};
  return call;
}

}  // namespace

const std::vector<Macro>& builtin_macros() {
  static const std::vector<Macro> macros = parse_module(builtin_source);
  return macros;
}

Syntax expand_macros(const Syntax& phrase, std::span<const Macro> loaded) {
  const Scope builtin{nullptr, builtin_macros()};
  return stored_if_named(Expander().expand(phrase, {&builtin, loaded}));
}

}  // namespace scidb::afl
