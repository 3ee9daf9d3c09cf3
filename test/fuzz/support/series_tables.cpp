#include "support/series_tables.h"

#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "uaf/statement.h"

namespace scidb::fuzz {
namespace {

// Gives a new node for a layer each time.
using LayerScan = std::function<NodePtr(size_t layer)>;

class ScannedTable final : public uaf::Table {
 public:
  ScannedTable(LayerScan scan, std::shared_ptr<const uaf::Art> art) : scan_(std::move(scan)), art_(std::move(art)) {}

  std::shared_ptr<const uaf::Art> art() const override { return art_; }

  std::vector<uaf::Field> columns(size_t layer) const override {
    const Schema schema = scan_(layer)->schema();
    std::vector<uaf::Field> fields;
    for (const Dimension& dimension : schema.dimensions) {
      if (!schema.dataframe) fields.push_back({dimension.name, dimension.value_type()});
    }
    for (const Attribute& attribute : schema.attributes) fields.push_back({attribute.name, attribute.type});
    return fields;
  }

  uaf::Selection select(size_t layer, std::span<const uaf::Pick> picks,
                        const std::string& /*condition*/) const override {
    uaf::Selection selection{scan_(layer), {}};
    for (const uaf::Pick& pick : picks) {
      if (!pick.path.empty()) throw error(sqlstate::type_mismatch, "only JSON has members");
      selection.places.push_back(pick.column + selection.node->schema().dataframe);
    }
    return selection;
  }

 private:
  LayerScan scan_;
  std::shared_ptr<const uaf::Art> art_;
};

}  // namespace

// `flawed` has the columns of `sales`, with nulls, NaNs, extremes, repeated days and series of every short length.
const std::string_view series_samples = R"(
store(build(<t:int64>[i=0:83], i), steps);
create array sales <store:int32, day:date, units:double, price:double, promo:double>;
insert(project(apply(steps, store, t / 42, day, date(datetime(86400 * (19723 + t % 42))),
  units, 40 + t / 4.0 + 8 * sin(t * 0.8976) + t * t % 13 / 3.0, price, 5 + t * 7 % 5 / 4.0, promo, double(t % 11 = 3)),
  t, inverse: true), sales);
create array flawed <store:int32 null, day:date null, units:double null, price:double null, promo:double>;
insert(project(apply(steps, store, iif(t = 83, null, int32(sqrt(t))), day, date(datetime(86400 * (t - int64(t = 70)))),
  units, iif(t = 20, null, iif(t = 30, nan, iif(t = 40, inf, iif(t > 48, 1e300 * t, 0)))), price, 5, promo, t),
  t, inverse: true), flawed);
store(apply(build(<v:double>[id=1:1, n=0:63], sin(n * 0.3927) + sin(n * 1.5708) / 2), w, cos(n / 5.0)), signal);
store(build(<v:double>[id=1:1, n=0:2], 0.25 + n % 2 / 4.0), taps);
store(build(<v:double>[id=1:1, y=0:7, x=0:7], (y + 1) * (x + 2) % 7), grid);
store(build(<v:double>[id=1:1, y=0:1, x=0:1], 1 + 2 * y + x), stencil);
store(apply(build(<v:double>[n=0:5], n * n % 5), id, 1, at, datetime(1704067200 + 700 * n * n)), readings);
store(apply(build(<vehicle:int32>[stop=1:4], 1), arrived, datetime(3600 * stop), departed, datetime(3600 * stop + 600),
  place, '(' + string(stop) + ',59.5)'), trips);
create array filters <id:int32, row_i:int32, mag:double, description:string>;
)";

void SeriesTables::run(std::string_view script) {
  for (const uaf::Statement& statement : uaf::parse_script(script)) {
    statement.returns_rows() ? print(*uaf::bind_query(statement, *this)) : uaf::execute(statement, *this);
  }
}

std::shared_ptr<uaf::Table> SeriesTables::table(const uaf::TableName& name) {
  if (const auto art = arts_.find(name.name.folded()); art != arts_.end()) return art->second;
  return std::make_shared<ScannedTable>(
      [array = database_.array(name.name.folded())](size_t) { return array->scan(std::nullopt, true); }, nullptr);
}

std::shared_ptr<uaf::Table> SeriesTables::derived_table(const std::string& /*query*/, const std::string& /*alias*/) {
  return table({.name = {"sales"}});
}

void SeriesTables::store(const uaf::Target& target, const uaf::Art& art, FunctionRef<std::vector<NodePtr>()> compute) {
  std::vector<std::pair<Schema, std::vector<Tile>>> layers;
  for (const NodePtr& rows : compute()) {
    const Tile tile = read_all(*rows);
    layers.emplace_back(rows->schema(), std::vector<Tile>(tile.size > 0, tile));
  }
  arts_[target.table.name.folded()] = std::make_shared<ScannedTable>(
      [layers](size_t layer) { return make_tiles(layers[layer].first, layers[layer].second); },
      std::make_shared<uaf::Art>(art));
}

}  // namespace scidb::fuzz
