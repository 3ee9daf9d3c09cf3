#include "materialize/options.h"

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

#include "array/text.h"

namespace scidb::materializing {
namespace {

enum class ValueKind { Flag, Text, Count, PositiveCount, Choice, List, Lists, Columns, ColumnLists, Special };

enum class Lifetime {
  Call,
  Idle,    // has no meaning in PostgreSQL
  Table,   // stays with the table, and an append may change it
  Layout,  // stays with the table, and only a replace may change it
};

struct Definition {
  std::string_view name;
  ValueKind kind;
  Lifetime lifetime;
  std::string_view expected = {};  // the choices, or what a special value must be
  bool (*accepts)(std::string_view) = nullptr;
};

template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  return failure == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Cuts at each separator that is not between double quotes.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  if (trim(text).empty()) return parts;
  bool is_quoted = false;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && text[at] == '"') is_quoted = !is_quoted;
    if (at < text.size() && (is_quoted || text[at] != separator)) continue;
    parts.push_back(trim(text.substr(start, at - start)));
    start = at + 1;
  }
  return parts;
}

std::string unquote(std::string_view name) {
  if (name.size() < 2 || name.front() != '"' || name.back() != '"') return std::string(name);
  std::string plain;
  for (size_t at = 1; at + 1 < name.size(); at += name[at] == '"' ? 2 : 1) plain += name[at];
  return plain;
}

Names parse_names(std::string_view text) {
  Names names;
  for (const std::string_view part : split(text, ',')) names.push_back(unquote(part));
  return names;
}

bool is_list(std::string_view text) {
  const Names names = parse_names(text);
  return names.size() <= max_attributes && std::find(names.begin(), names.end(), "") == names.end();
}

bool is_list_of_lists(std::string_view text) {
  const std::vector<std::string_view> lists = split(text, ';');
  return lists.size() <= max_attributes &&
         std::all_of(lists.begin(), lists.end(), [](std::string_view list) { return !list.empty() && is_list(list); });
}

bool is_choice(std::string_view text, std::string_view choices) {
  const std::vector<std::string_view> all = split(choices, ',');
  return std::find(all.begin(), all.end(), text) != all.end();
}

bool is_rotation(std::string_view text) { return text == "random" || parse_number<int64_t>(text); }

bool is_list_of_counts(std::string_view text) {
  const std::vector<std::string_view> counts = split(text, ',');
  return std::all_of(counts.begin(), counts.end(), [](auto count) { return parse_number<int32_t>(count) >= 0; });
}

bool is_dedup_order(std::string_view text) { return text != "`" && is_list(text) && split(text, ',').size() <= 1; }

bool is_segmentation(std::string_view text) { return parse_number<int64_t>(text).value_or(0) >= 0; }

bool has_packing_suffix(std::string_view text) { return text.find_last_of("+-0") + 1 == text.size() && !text.empty(); }

std::string_view packing_rule(std::string_view text) { return text.substr(0, text.size() - has_packing_suffix(text)); }

bool is_packing(std::string_view text) { return is_choice(packing_rule(text), "nf, ff, bf, wf, nfd, ffd, bfd, wfd"); }

bool is_fraction(std::string_view text) {
  const double fraction = parse_number<double>(text).value_or(0);
  return fraction > 0 && fraction <= 1;
}

constexpr Definition definitions[] = {
    {"adv_machs", ValueKind::Lists, Lifetime::Layout},
    {"adv_rotate", ValueKind::Special, Lifetime::Layout, "an integer, or random", is_rotation},
    {"adv_stripe", ValueKind::Special, Lifetime::Layout, "a list of counts", is_list_of_counts},
    {"adv_type", ValueKind::Choice, Lifetime::Layout, "group, list"},
    {"append", ValueKind::Flag, Lifetime::Call},
    {"cols", ValueKind::List, Lifetime::Call},
    {"compression", ValueKind::Choice, Lifetime::Table, "none, fastest, faster, fast, small, smaller, smallest"},
    {"dedup", ValueKind::Columns, Lifetime::Table},
    {"deduporder", ValueKind::Special, Lifetime::Table, "one column, after a backtick if its highest value wins",
     is_dedup_order},
    {"end_append", ValueKind::Flag, Lifetime::Call},
    {"exclude", ValueKind::List, Lifetime::Call},
    {"exclusive", ValueKind::Flag, Lifetime::Call},
    {"indexcols", ValueKind::Columns, Lifetime::Call},
    {"inherit_users", ValueKind::Flag, Lifetime::Call},
    {"job_responsibility", ValueKind::Flag, Lifetime::Idle},
    {"keeporder", ValueKind::Flag, Lifetime::Call},
    {"keys", ValueKind::ColumnLists, Lifetime::Layout},
    {"ldesc", ValueKind::Text, Lifetime::Table},
    {"ldesc_query", ValueKind::Flag, Lifetime::Call},
    {"linkheader", ValueKind::Text, Lifetime::Table},
    {"machs", ValueKind::List, Lifetime::Layout},
    {"makets", ValueKind::Flag, Lifetime::Idle},
    {"maxdown", ValueKind::Count, Lifetime::Table},
    {"method", ValueKind::Choice, Lifetime::Idle, "bundle, columns"},
    {"nomaxdown", ValueKind::Flag, Lifetime::Call},
    {"owner", ValueKind::Text, Lifetime::Call},
    {"path", ValueKind::Text, Lifetime::Call},
    {"replace", ValueKind::Flag, Lifetime::Call},
    {"restartable", ValueKind::Flag, Lifetime::Idle},
    {"sdesc", ValueKind::Text, Lifetime::Table},
    {"segby", ValueKind::Columns, Lifetime::Layout},
    {"segby_advise", ValueKind::ColumnLists, Lifetime::Layout},
    {"segmentation", ValueKind::Special, Lifetime::Table, "a count of rows, 0, or an expression", is_segmentation},
    {"segopt", ValueKind::Special, Lifetime::Table, "nf, ff, bf, wf, nfd, ffd, bfd or wfd, perhaps with +, - or 0",
     is_packing},
    {"select", ValueKind::Text, Lifetime::Table},
    {"shared_target", ValueKind::Flag, Lifetime::Idle},
    {"sort", ValueKind::Columns, Lifetime::Layout},
    {"sortseg", ValueKind::Columns, Lifetime::Layout},
    {"sortseg_advise", ValueKind::ColumnLists, Lifetime::Layout},
    {"splitseg", ValueKind::PositiveCount, Lifetime::Table},
    {"store_type", ValueKind::Choice, Lifetime::Table, "nvm, ssd"},
    {"stripe", ValueKind::PositiveCount, Lifetime::Layout},
    {"stripe_factor", ValueKind::Special, Lifetime::Layout, "a number above 0 and at most 1", is_fraction},
    {"stripemethod", ValueKind::Choice, Lifetime::Layout, "mirror"},
    {"targetdir", ValueKind::Text, Lifetime::Table},
    {"temp", ValueKind::Flag, Lifetime::Call},
    {"title", ValueKind::Text, Lifetime::Table},
    {"users", ValueKind::List, Lifetime::Call},
};

struct Pair {
  std::string_view first, second;
};

constexpr Pair exclusions[] = {
    {"append", "replace"},    {"end_append", "replace"}, {"keeporder", "sort"},       {"keeporder", "sortseg"},
    {"ldesc_query", "ldesc"}, {"nomaxdown", "maxdown"},  {"store_type", "targetdir"}, {"temp", "machs"},
    {"temp", "adv_machs"},    {"exclusive", "dedup"},    {"exclusive", "select"},     {"exclusive", "splitseg"},
};

// The first needs the second.
constexpr Pair needs[] = {
    {"adv_rotate", "machs"}, {"adv_stripe", "adv_machs"}, {"adv_type", "adv_machs"},
    {"deduporder", "dedup"}, {"segby_advise", "segby"},   {"sortseg_advise", "sortseg"},
};

const Definition& definition_of(std::string_view name) {
  for (const Definition& definition : definitions) {
    if (definition.name == name) return definition;
  }
  Names known;
  for (const Definition& definition : definitions) known.emplace_back(definition.name);
  throw error(sqlstate::invalid_parameter, "materialize has no attribute \"{:.200}\"", name)
      .with_hint(spelling_hint(name, known));
}

// What the value should have been, or nothing if it is right.
std::string fault_of(const Definition& definition, std::string_view value) {
  const auto unless = [](bool is_right, std::string_view expected) { return std::string(is_right ? "" : expected); };
  switch (definition.kind) {
    case ValueKind::Flag: return unless(value == "0" || value == "1", "0 or 1");
    case ValueKind::Text: return "";
    case ValueKind::Count: return unless(parse_number<int64_t>(value) >= 0, "an integer that is not negative");
    case ValueKind::PositiveCount: return unless(parse_number<int64_t>(value) > 0, "a positive integer");
    case ValueKind::Choice:
      return unless(is_choice(value, definition.expected), "one of " + std::string(definition.expected));
    case ValueKind::List:
    case ValueKind::Columns: return unless(is_list(value), "names with commas between them");
    case ValueKind::Lists:
    case ValueKind::ColumnLists: return unless(is_list_of_lists(value), "lists of names with semicolons between them");
    case ValueKind::Special: break;
  }
  return unless(definition.accepts(value), definition.expected);
}

Error conflict(std::string_view first, std::string_view second) {
  return error(sqlstate::invalid_parameter, "attributes \"{}\" and \"{}\" conflict", first, second);
}

Error lacks(std::string_view first, std::string_view second) {
  return error(sqlstate::invalid_parameter, "attribute \"{}\" needs \"{}\"", first, second);
}

// The value with each of the columns `from` under its name in `to`.
std::string respell(const Definition& definition, std::string_view value, const Names& from, const Names& to) {
  const bool is_order = definition.name == "deduporder";
  if (definition.kind != ValueKind::Columns && definition.kind != ValueKind::ColumnLists && !is_order)
    return std::string(value);
  const std::string prefix = is_order && value.starts_with('`') ? "`" : "";
  std::string text;
  for (const std::string_view list : split(value.substr(prefix.size()), ';')) {
    Names names = parse_names(list);
    for (std::string& name : names) {
      auto found = std::find(from.begin(), from.end(), name);
      if (found == from.end()) {
        found =
            std::find_if(from.begin(), from.end(), [&](auto& column) { return to_lower(column) == to_lower(name); });
      }
      if (const auto place = static_cast<size_t>(found - from.begin()); found != from.end() && place < to.size()) {
        name = to[place];
      }
    }
    text += (text.empty() ? "" : ";") + join_names(names);
  }
  return prefix + text;
}

}  // namespace

void Options::set(std::string_view name, std::string value) {
  const Definition& definition = definition_of(name);
  if (find(name)) throw error(sqlstate::invalid_parameter, "attribute \"{}\" is given twice", name);
  if (definition.kind != ValueKind::Text) value = std::string(trim(value));
  if (const std::string expected = fault_of(definition, value); !expected.empty()) {
    throw bad_value(name, value).with_hint(fmt::format("It takes {}.", expected));
  }
  given_.emplace_back(name, std::move(value));
}

void Options::set_from_element(std::string_view xml) {
  constexpr SqlState invalid_xml{"2200N"};
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_fragment, pugi::encoding_utf8);
  if (!parsed) {
    throw error(invalid_xml, "the <materialize> element is not well-formed XML")
        .with_detail(fmt::format("{}, at byte {}.", parsed.description(), parsed.offset));
  }
  const pugi::xml_node element = document.first_child();
  if (element.name() != std::string_view("materialize") || element.next_sibling() || element.first_child()) {
    throw error(invalid_xml, "the XML must be one <materialize> element, with nothing inside it")
        .with_hint("Write it as <materialize path=\"mart.sales\" segby=\"store\"/>.");
  }
  for (const pugi::xml_attribute attribute : element.attributes()) set(attribute.name(), attribute.value());
}

void Options::erase(std::string_view name) {
  std::erase_if(given_, [&](const auto& attribute) { return attribute.first == name; });
}

bool Options::is_on(std::string_view name) const {
  return definition_of(name).kind == ValueKind::Flag ? flag(name) : has(name);
}

void Options::check_needs() const {
  for (const auto& [first, second] : needs) {
    if (is_on(first) && !is_on(second)) throw lacks(first, second);
  }
  if (flag("exclusive") && !appends()) throw lacks("exclusive", "append");
}

void Options::check_conflicts() const {
  for (const auto& [first, second] : exclusions) {
    if (is_on(first) && is_on(second)) throw conflict(first, second);
  }
  if (flag("inherit_users") && find("users")) throw conflict("inherit_users", "users");
  if (has("segby") && has("sortseg") && names("segby") != names("sortseg")) {
    throw conflict("segby", "sortseg").with_hint("To order the rows inside the segments of segby, use sort.");
  }
  if (flag("keeporder") && has("segopt") && packing_rule(text("segopt")) != "nf") {
    throw conflict("keeporder", "segopt").with_detail("Only nf packs the keys in their order.");
  }
  if (has("adv_stripe") && has("adv_machs") && names("adv_stripe").size() != name_lists("adv_machs").size()) {
    throw conflict("adv_stripe", "adv_machs").with_detail("There must be one count for each group of servers.");
  }
}

std::vector<std::string> Options::idle_notices() const {
  std::vector<std::string> notices;
  for (const auto& [name, value] : given_) {
    if (definition_of(name).lifetime == Lifetime::Idle) {
      notices.push_back(fmt::format("attribute \"{}\" has no effect in PostgreSQL", name));
    } else if (name == "segopt" && has_packing_suffix(value)) {
      notices.push_back(fmt::format("the suffix \"{}\" of attribute \"segopt\" has no effect", value.back()));
    } else if (name == "maxdown") {
      notices.emplace_back("attribute \"maxdown\" has no effect on SQL queries, and limits only the results of AFL");
    }
  }
  return notices;
}

std::string_view Options::text(std::string_view name) const {
  const std::string* value = find(name);
  return value ? std::string_view(*value) : std::string_view();
}

Names Options::names(std::string_view name) const {
  const std::string_view list = text(name);
  return parse_names(list.substr(name == "deduporder" && list.starts_with('`')));
}

std::vector<Names> Options::name_lists(std::string_view name) const {
  std::vector<Names> lists;
  for (const std::string_view list : split(text(name), ';')) lists.push_back(parse_names(list));
  return lists;
}

std::optional<int64_t> Options::integer(std::string_view name) const { return parse_number<int64_t>(text(name)); }

Properties Options::settings(const Names& columns) const {
  Properties settings{{"cols", join_names(columns)}};
  for (const auto& [name, value] : given_) {
    const Definition& definition = definition_of(name);
    if (value.empty() || definition.lifetime == Lifetime::Call || definition.lifetime == Lifetime::Idle) continue;
    settings.emplace_back(name, respell(definition, value, columns, columns));
  }
  return settings;
}

Options Options::of_table(const Properties& settings, const Names& columns) {
  const std::string* old_columns = find_property(settings, "cols");
  const Names old_names = old_columns ? parse_names(*old_columns) : columns;
  Options options;
  for (const auto& [name, value] : settings) {
    if (name != "cols") options.set(name, respell(definition_of(name), value, old_names, columns));
  }
  return options;
}

void Options::inherit(const Options& table) {
  for (const auto& [name, value] : given_) {
    const auto spelling = [&, &name = name](const Options& options) {
      return to_lower(respell(definition_of(name), options.text(name), {}, {}));
    };
    const bool repeats_sortseg = name == "segby" && names(name) == table.names("sortseg");
    if (definition_of(name).lifetime != Lifetime::Layout || spelling(*this) == spelling(table) || repeats_sortseg)
      continue;
    if (name == "adv_rotate" && value == "random" && table.has(name)) continue;
    throw error(sqlstate::invalid_parameter, "attribute \"{}\" cannot change with \"append\"", name)
        .with_detail(fmt::format("The table has {}=\"{}\".", name, table.text(name)))
        .with_hint("Lay the table out again with replace.");
  }
  if (integer("segmentation") == 0) erase("segmentation");
  const bool has_own_dedup = find("dedup") && names("dedup") != table.names("dedup");
  for (const auto& [name, value] : table.given_) {
    if (definition_of(name).lifetime == Lifetime::Layout) erase(name);
    // An expression is about one source's rows.
    if (name == "segmentation" && table.integer(name).value_or(0) == 0) continue;
    const bool is_overruled = (name == "deduporder" && has_own_dedup) || (name == "splitseg" && flag("exclusive")) ||
                              (name == "ldesc" && flag("ldesc_query")) || (name == "maxdown" && flag("nomaxdown"));
    if (!find(name) && !is_overruled) given_.emplace_back(name, value);
  }
}

std::string join_names(std::span<const std::string> names) {
  std::string list;
  for (const std::string& name : names) {
    if (!list.empty()) list += ',';
    if (name.find_first_of(",;\"`") == std::string::npos && trim(name) == name) {
      list += name;
      continue;
    }
    list += '"';
    for (const char letter : name) list.append(letter == '"' ? 2 : 1, letter);
    list += '"';
  }
  return list;
}

size_t find_column(std::span<const std::string> columns, std::string_view name, std::string_view attribute) {
  for (const bool exactly : {true, false}) {
    const auto matches = [&](const std::string& column) {
      return exactly ? column == name : to_lower(column) == to_lower(name);
    };
    const auto found = std::find_if(columns.begin(), columns.end(), matches);
    if (found == columns.end()) continue;
    if (std::any_of(found + 1, columns.end(), matches)) {
      throw error(sqlstate::ambiguous_column, "column \"{}\" in attribute \"{}\" is ambiguous", name, attribute);
    }
    return found - columns.begin();
  }
  throw error(sqlstate::undefined_column, "column \"{:.200}\" in attribute \"{}\" does not exist", name, attribute)
      .with_hint(spelling_hint(name, columns));
}

Error bad_value(std::string_view attribute, std::string_view value) {
  return error(sqlstate::invalid_parameter, "invalid value \"{:.200}\" for attribute \"{}\"", value, attribute);
}

}  // namespace scidb::materializing
