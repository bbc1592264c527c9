/// What workers and readers need of their process, which the simulator can stand in for.
#pragma once

#include <atomic>
#include <memory>

#include "coordination/session_commands.hpp"
#include "core/condition.hpp"
#include "data/words.hpp"

namespace troupe::data {

/// A connection from a reader to a worker. All but `close` are for one thread, and throw
/// `net::link_error` or `codec::malformed`.
class connection {
public:
  virtual ~connection() = default;

  /// For the reader. It gives up on a worker that is silent for `connection_silence`.
  virtual chunk exchange(const fetch& wish) = 0;

  /// For the worker. It waits for as long as the reader likes.
  virtual fetch await_fetch() = 0;
  virtual void answer(const chunk& reply) = 0;

  /// Ends the waits at both ends.
  virtual void close() = 0;
};

/// Thread-safe.
class site {
public:
  using command = coordinator::session_command<ds::to_dispatcher>;

  virtual ~site() = default;

  /// Throws `net::link_error`, as it does soon after `stop` is set.
  virtual std::unique_ptr<connection> dial(const worker_info& worker, bool shared_memory,
                                           const std::atomic<bool>& stop) = 0;

  /// Calls the dispatcher. Throws `failed`, with `cancelled` soon after `stop` is set.
  template <class What>
  typename What::result ask(What what, const std::atomic<bool>* stop = nullptr,
                            std::chrono::nanoseconds timeout = {}) {
    return ds::result_of<What>(await({{}, std::move(what), timeout, {}}, stop));
  }

private:
  /// Has the session carry it out later, and in order.
  virtual void post(command next) = 0;
  protocol::co::reply await(coordinator::session_call<ds::to_dispatcher> asked,
                            const std::atomic<bool>* stop);
};

} // namespace troupe::data
