#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/thread_pool.hpp"
#include "net/tcp.hpp"
#include "store/arrival.hpp"
#include "store/object_store.hpp"

namespace troupe::store {

/// Moves stored objects between nodes, in chunks, on connections of their own, so that neither CAF
/// nor heartbeats wait behind them. The node that needs an object always pulls it. A driver never
/// listens, so it dials each node and offers that connection to be pulled from. A node serves an
/// object while it is still pulling that, so a tree of nodes has all its copies under way at once.
/// Thread-safe.
class transfers {
public:
  struct result {
    /// Null on failure.
    block_ptr written{};
    std::string problem{};
    /// The trouble is here, so that no other source would do better.
    bool hopeless = false;
  };
  using completion = std::function<void(result)>;

  transfers(object_store& store, const net::dialler& dialler) : store_(store), dialler_(dialler) {}

  /// Copies an object from its source, or if that is empty from the driver of `job`. Calls `done`
  /// on another thread.
  void pull(object_id job, const protocol::located& where, completion done);

  /// Has pulls from the node that calls itself `source` dial `actual`.
  void alias(const std::string& source, const config::address& actual);

  /// Answers pulls until the connection ends, and then throws `link_error`.
  [[noreturn]] void serve(net::stream& puller);

  /// Keeps a connection that the driver of `job` has offered.
  void accept_offer(object_id job, std::unique_ptr<net::stream> driver);
  void forget_job(object_id job);

  /// Waits for the pulls under way. Fire the dialler's interrupter first.
  void stop() { threads_.stop(); }

private:
  struct peer {
    std::vector<std::unique_ptr<net::stream>> idle;
    /// A driver's one connection is in use.
    bool busy = false;
    std::optional<config::address> actual;
  };

  struct request {
    object_id id;
    /// Set for a relay, which may also have a copy that a rerun has made.
    std::optional<std::uint64_t> digest;
  };

  std::unique_ptr<net::stream> borrow_offer(object_id job);
  block_ptr pull_from_driver(object_id job, arrival& object);
  block_ptr pull_from_node(arrival& object);
  block_ptr receive(net::stream& from, arrival& object);
  /// Its block or null, and its arrival unless it is whole.
  std::pair<block_ptr, std::shared_ptr<arrival>> await_object(const request& asked);

  object_store& store_;
  const net::dialler& dialler_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable pull_begun_;
  std::map<object_id, std::shared_ptr<arrival>> arrivals_;
  std::map<std::string, peer> nodes_;
  std::map<object_id, peer> drivers_;
  thread_pool threads_{{.most_threads = 8}};
};

} // namespace troupe::store
