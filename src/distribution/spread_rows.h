// Counting beside the chunks of a spread array. Each pass over the rows is a job, and only its counts travel.
#pragma once

#include <memory>

#include "cluster/shipment.h"
#include "engine/bins/tally.h"

namespace scidb::distribution {

class SpreadRows final : public cluster::Detour, public CountsElsewhere {
 public:
  // The rows themselves, unless they stream from a spread array.
  static NodePtr around(NodePtr rows);
  SpreadRows(const NodePtr& rows, std::unique_ptr<cluster::Shipment> shipment);

  // Runs the job on the rows that were opened last.
  void for_each_result(const cluster::Job& job, FunctionRef<void(ByteReader&)> take);
  Tally count_pieces(const Tally& pieces, size_t attribute) override;
  void produce(const Box& box, TileSink sink) const override { input().produce(box, sink); }

 private:
  Regions prepare(const Request& request) override { return regions_ = shipment_->open(request); }

  std::unique_ptr<cluster::Shipment> shipment_;
  Regions regions_;
};

Regions open_all(Node& rows);
// Each pass has a second form, for rows that lie on other servers: a job that runs the first there, and writes its
// result. This runs that job and returns true, if they do.
bool ask_servers(Node& rows, const cluster::Job& job, FunctionRef<void(ByteReader&)> take);

}  // namespace scidb::distribution
