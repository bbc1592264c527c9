/// The product's client and executor, in simulated processes.
#pragma once

#include <optional>

#include "protocol/worker_setup.hpp"
#include "scheduler/worker_exit.hpp"
#include "sim/network.hpp"
#include "store/backing.hpp"

namespace troupe::worker {
class executor;
}

namespace sim {

/// Gives a process its client, and carries that one's records as the worker actor does.
class client_carrier {
public:
  client_carrier(station& here, link_id node, std::string node_name, std::vector<int> gpus,
                 std::shared_ptr<troupe::store::backing> store);

  /// Makes the process a worker.
  void run_tasks(protocol::blame_page& page);

private:
  template <class Event> void step(Event event);
  void tick();
  void flush();

  station& here_;
  link_id node_;
  mailbox queue_{here_};
  ticker ticker_{here_, [this] { tick(); }};
  troupe::worker::executor* tasks_ = nullptr;
  protocol::blame_page* page_ = nullptr;
};

class worker final : public station {
public:
  worker(std::string name, station& node, const std::string& node_name,
         const std::vector<int>& gpus, const std::shared_ptr<troupe::store::backing>& store);

  /// Its link's id in the node.
  link_id link;

  troupe::scheduler::worker_exit report() const;

  /// Ends the calling thread's process, as that signal would.
  [[noreturn]] static void crash(int signal);

private:
  protocol::blame_page& page_;
};

} // namespace sim
