#include "distribution/spread_rows.h"

#include "cluster/plan_format.h"

namespace scidb::distribution {
namespace {

constexpr const char* pieces_job = "count pieces";

void send_pieces(ByteReader& description, Node& rows, ByteWriter& out) {
  const std::vector<Attribute>& attributes = rows.schema().attributes;
  const uint64_t attribute = description.get_count();
  if (attribute >= attributes.size() || !has_keys(attributes[attribute].type.id))
    throw cluster::malformed("a tally has no column");
  const Tally pieces = Tally::read(description, attributes[attribute].type.id);
  for (const Leaf& leaf : pieces.leaves()) {
    if (leaf.count < 2 || leaf.count > UINT32_MAX || !std::has_single_bit(static_cast<uint64_t>(leaf.count)))
      throw cluster::malformed("a range cannot have that many pieces");
  }
  Tally found = pieces.count_pieces(rows, open_all(rows), attribute);
  found.loosen();
  found.write(out);
}

const cluster::JobRegistration pieces_registration(pieces_job, cluster::in_turn<send_pieces>);

}  // namespace

NodePtr SpreadRows::around(NodePtr rows) {
  std::unique_ptr<cluster::Shipment> shipment = cluster::Shipment::of(rows);
  return shipment ? std::make_shared<SpreadRows>(rows, std::move(shipment)) : rows;
}

SpreadRows::SpreadRows(const NodePtr& rows, std::unique_ptr<cluster::Shipment> shipment)
    : Detour("beside the chunks, sending counts", rows->schema(), {rows}), shipment_(std::move(shipment)) {}

void SpreadRows::for_each_result(const cluster::Job& job, FunctionRef<void(ByteReader&)> take) {
  shipment_->for_each_result(job, shipment_->assign(regions_), cluster::Shipment::Results::OfFixedSize, take);
}

Tally SpreadRows::count_pieces(const Tally& pieces, size_t attribute) {
  ByteWriter description;
  description.put_count(attribute);
  pieces.write(description);
  Tally found(pieces.type());
  for_each_result({pieces_job, description.bytes()}, [&](ByteReader& in) { found.add(Tally::read(in, found.type())); });
  return found;
}

Regions open_all(Node& rows) { return rows.open(Request::everything(rows.schema())); }

bool ask_servers(Node& rows, const cluster::Job& job, FunctionRef<void(ByteReader&)> take) {
  auto* spread = dynamic_cast<SpreadRows*>(&rows);
  if (!spread) return false;
  open_all(rows);
  spread->for_each_result(job, take);
  return true;
}

}  // namespace scidb::distribution
