#pragma once

#include <functional>
#include <memory>

#include "net/network.hpp"
#include "worker/executor.hpp"

namespace troupe::worker {

/// All that a worker is, apart from its process.
class runner {
public:
  /// `page` must outlive it.
  runner(const protocol::worker_setup& setup, std::shared_ptr<store::backing> store,
         protocol::blame_page& page);

  const std::shared_ptr<client>& own_client() const { return client_; }

  /// Talks to its node until it calls `end`, which it does on the network's thread.
  void connect(descriptor node, std::function<bool()> node_lives, const std::function<void()>& end);
  void take_work();

  /// Does what killing its process would, but for the user code that is running, whose waits throw
  /// `cancelled`. Calls `inspect` while its page shows that moment, and says whether there is
  /// such code. It may then be destroyed.
  bool halt(const std::function<void()>& inspect);
  void await_threads() { tasks_.await_threads(); }
  void drop_coroutines() { tasks_.drop_coroutines(); }

private:
  client_settings settings_for(const protocol::worker_setup& setup,
                               std::shared_ptr<store::backing> store);

  protocol::blame_page& page_;
  net::network net_;
  link_id node_ = net_.reserve_link();
  std::shared_ptr<client> client_;
  executor tasks_;
};

} // namespace troupe::worker
