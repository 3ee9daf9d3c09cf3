#include "materialize/plan.h"

#include <algorithm>
#include <numeric>

namespace scidb::materializing {
namespace {

constexpr size_t most_key_columns = 100;

bool has(const AttributeList& list, size_t column) { return std::find(list.begin(), list.end(), column) != list.end(); }

class ColumnFinder {
 public:
  // Only the first `usable` columns may be named.
  ColumnFinder(const Fields& fields, size_t usable) : names_(names_of(fields)), usable_(usable) {}

  AttributeList find(const Names& list, std::string_view attribute) const {
    if (list.size() > most_key_columns) {
      throw error(sqlstate::limit_exceeded, "attribute \"{}\" names more than {} columns", attribute, most_key_columns);
    }
    AttributeList columns;
    for (const std::string& name : list) {
      const size_t column = find_column(names_, name, attribute);
      if (column >= usable_) {
        throw error(sqlstate::undefined_column, "column \"{}\" in attribute \"{}\" is not stored", name, attribute)
            .with_detail("Attribute \"cols\" or \"exclude\" leaves it out.");
      }
      if (!has(columns, column)) columns.push_back(column);
    }
    return columns;
  }

 private:
  Names names_;
  size_t usable_;
};

std::vector<Claim> claims_of(const Options& options, const ColumnFinder& columns) {
  constexpr std::pair<std::string_view, Claim::Kind> kinds[] = {{"segby_advise", Claim::Kind::Whole},
                                                                {"sortseg_advise", Claim::Kind::WholeAndSorted},
                                                                {"keys", Claim::Kind::Unique}};
  std::vector<Claim> claims;
  for (const auto& [attribute, kind] : kinds) {
    for (const Names& list : options.name_lists(attribute))
      claims.push_back({attribute, kind, columns.find(list, attribute)});
  }
  return claims;
}

}  // namespace

std::vector<size_t> stored_columns(const Options& options, const Names& source) {
  std::vector<size_t> stored;
  for (const std::string& name : options.names("cols")) stored.push_back(find_column(source, name, "cols"));
  if (!options.has("cols")) {
    stored.resize(source.size());
    std::iota(stored.begin(), stored.end(), 0);
  }
  for (const std::string& name : options.names("exclude")) std::erase(stored, find_column(source, name, "exclude"));
  if (stored.empty()) {
    throw error(sqlstate::invalid_definition, "{} leaves the table no column",
                options.has("exclude") ? "attribute \"exclude\"" : "the source");
  }
  for (auto column = stored.begin(); column != stored.end(); ++column) {
    if (std::none_of(stored.begin(), column, [&](size_t earlier) { return source[earlier] == source[*column]; }))
      continue;
    throw error(sqlstate::duplicate_column, "column \"{}\" is in {} twice", source[*column],
                options.has("cols") ? "attribute \"cols\"" : "the source");
  }
  return stored;
}

Plan::Plan(const Options& options, Fields all_fields, size_t stored, bool appends)
    : fields(std::move(all_fields)),
      stored(stored),
      appends(appends),
      is_key_sorted(options.has("sortseg")),
      copies_segments(options.text("segmentation") == "seg_"),
      packing(Packing::named(options.text("segopt"))),
      split_rows(options.integer("splitseg")),
      keeps_order(options.flag("keeporder")),
      highest_wins(options.text("deduporder").starts_with('`')) {
  const ColumnFinder in_table(fields, stored), in_rows(fields, appends ? stored : fields.size());
  const std::string_view key_attribute = is_key_sorted ? "sortseg" : "segby";
  key = in_table.find(options.names(key_attribute), key_attribute);
  if (is_key_sorted) order = key;
  for (const size_t column : in_table.find(options.names("sort"), "sort")) {
    if (!has(order, column)) order.push_back(column);
  }
  claims = claims_of(options, in_table);
  std::erase_if(claims, [&](const Claim& claim) { return claim.kind != Claim::Kind::Unique && claim.columns == key; });

  if (const std::optional<int64_t> rows = options.integer("segmentation")) {
    segment_rows = *rows == 0 ? segment_range(0).length() : *rows;
  } else if (options.has("segmentation")) {
    segment_number.emplace(options.text("segmentation"), "segmentation", fields, Formula::Result::Integer);
  }
  if (!key.empty() && (segment_number || (keeps_order && appends)))
    claims.push_back({key_attribute, Claim::Kind::Whole, key});

  dedup = in_rows.find(options.names("dedup"), "dedup");
  dedup_order = in_rows.find(options.names("deduporder"), "deduporder");
  if (options.has("select")) {
    const Fields visible(fields.begin(), appends ? fields.begin() + static_cast<ptrdiff_t>(stored) : fields.end());
    selection.emplace(options.text("select"), "select", visible, Formula::Result::Truth);
  }
}

bool Plan::needs(size_t field) const {
  return field < stored || compares(field) || (segment_number && has(segment_number->columns(), field)) ||
         (selection && has(selection->columns(), field));
}

bool Plan::compares(size_t field) const {
  return has(key, field) || has(order, field) || has(dedup, field) || has(dedup_order, field) ||
         std::any_of(claims.begin(), claims.end(), [&](const Claim& claim) { return has(claim.columns, field); });
}

bool Plan::dedups_whole_table() const {
  const std::vector<AttributeList> whole = promises().whole;
  return std::any_of(whole.begin(), whole.end(), [&](const AttributeList& list) {
    return std::all_of(list.begin(), list.end(), [&](size_t column) { return has(dedup, column); });
  });
}

Segmentation Plan::promises() const {
  Segmentation promised{.order = order};
  if (!key.empty()) promised.whole.push_back(key);
  for (const Claim& claim : claims) {
    if (claim.columns != key) promised.whole.push_back(claim.columns);
  }
  return promised;
}

}  // namespace scidb::materializing
