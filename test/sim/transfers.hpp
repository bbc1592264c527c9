#pragma once

#include "sim/network.hpp"
#include "store/object_store.hpp"

namespace sim {

/// What `store::transfers` is to the product: it copies objects between nodes, a chunk at a time.
class transfers {
public:
  /// `written` is null on failure.
  using completion = std::function<void(const troupe::store::block_ptr& written,
                                        const std::string& problem, bool hopeless)>;

  transfers(station& here, troupe::store::object_store& store) : here_(here), store_(store) {}

  /// `source` is null if nothing has that address.
  void pull(transfers* source, const protocol::located& where, completion done);

private:
  struct arrival {
    transfers* source;
    protocol::located where;
    completion done;
    /// When it gives up, unless another chunk has come.
    instant deadline{};
    troupe::store::block_ptr target{};
    std::uint64_t received = 0;
    span pause{};
  };
  using arrival_ptr = std::shared_ptr<arrival>;

  /// The source's block, if that has the next chunk.
  static troupe::store::block_ptr origin_of(const arrival& object);
  void receive(const arrival_ptr& object);
  void copy_chunk(const arrival_ptr& object, const troupe::store::block& origin);
  void end(span delay, const arrival_ptr& object, const std::string& problem,
           bool hopeless = false);

  station& here_;
  troupe::store::object_store& store_;
  std::map<troupe::object_id, arrival_ptr> arrivals_;
};

} // namespace sim
