#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "net/network.hpp"
#include "scheduler/memory_watch.hpp"
#include "scheduler/worker_process.hpp"

namespace troupe::scheduler {

/// A node's worker processes, with their links and their output. Use it on the network's thread.
class process_table {
public:
  struct listeners {
    /// False if nobody reads that stream any more.
    std::function<bool(link_id, protocol::output&&)> printed;
    std::function<void(link_id, const worker_exit&)> exited;
    /// Follows output that arrived by itself, outside any call of this class.
    std::function<void()> woken;
  };

  /// An empty `starter` stands for `worker_process`.
  process_table(net::network& net, memory_watch& memory, worker_starter starter, listeners tell)
      : net_(net), memory_(memory), starter_(std::move(starter)), tell_(std::move(tell)) {}

  /// Gives the link and the pid. Throws `error`.
  std::pair<link_id, int> start(const running_worker::plan& how,
                                const std::shared_ptr<store::backing>& store);
  void kill(link_id worker);
  /// Kills the one that has the most memory, as for lack of that.
  void kill_greediest();
  /// Has it exit by itself, and kills it if that takes too long.
  void dismiss(link_id worker);
  void pause_output(link_id worker, bool paused);

  /// Passes on what the worker has printed so far. Other links are ignored.
  void read_output(link_id worker);
  /// A worker counts as gone once its link is lost, so that no record is, and it has exited.
  void link_lost(link_id worker);

  /// Finds the workers that have exited or are stopped.
  void check(instant now);
  /// Some are on their way out, so `check` is wanted again in a moment.
  bool any_dying() const;
  bool empty() const { return workers_.empty(); }

  /// Kills all, and waits for them.
  void clear();

private:
  struct record {
    std::unique_ptr<running_worker> process;
    std::array<std::unique_ptr<net::watch>, 2> output;
    std::string last_output;
    std::optional<instant> stopped_since;
    /// Set once it has been dismissed.
    std::optional<instant> exit_by;
    /// It looks for its libraries by itself.
    bool finds_libraries = false;
    bool paused = false;
    bool link_lost = false;
    bool killed = false;
    /// It was killed from here while its link was open.
    bool doomed = false;
    bool was_stopped = false;
    bool was_greedy = false;
  };

  void read(link_id link, record& worker);
  bool reap_if_gone(link_id link, record& worker);

  net::network& net_;
  memory_watch& memory_;
  worker_starter starter_;
  listeners tell_;
  std::map<link_id, record> workers_;
  instant last_full_check_{};
};

} // namespace troupe::scheduler
