#include "api/worker_pool.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <thread>

#include <troupe/troupe.hpp>

#include "api/data_worker_host.hpp"
#include "core/text.hpp"
#include "node/data_site.hpp"
#include "observe/log.hpp"
#include "worker/pieces.hpp"
#include "worker/start_steps.hpp"

namespace troupe::data {
namespace {

using namespace std::chrono_literals;

/// How long workers stay once nobody reads, for the next epoch's sake.
constexpr auto shared_linger = 3s;
constexpr auto own_linger = 10s;
constexpr auto longest_muster = 10s;

std::string within_limit(const std::string& name) {
  constexpr std::size_t kept_bytes = 200;
  return name.size() <= limits::name_bytes
             ? name
             : fmt::format("{}~{:x}", name.substr(0, kept_bytes), worker::digest_of(name));
}

std::string actor_name(const pool_name& which) {
  return within_limit(which.shared.empty() ? "data crew" : "data crew of " + which.shared);
}

} // namespace

/// The actor that runs a worker pool. Other executables find it by the names `crew` and `muster`,
/// so those must not change.
class crew {
public:
  /// With an `own_name`, it stops itself when nobody reads. A detached one is a job of its own,
  /// whose workers need the `steps` of the program that spawns it.
  crew(std::string pool, std::string own_name, const std::vector<worker::copied_step>& steps = {})
      : pool_(std::move(pool)), own_name_(std::move(own_name)) {
    if (!steps.empty())
      worker::adopt_start_steps(*worker::client::current(), steps);
    threads_.run([this] { keep_tending(); });
  }

  ~crew() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

  /// Waits for the workers to register, and gives the pool's name, or nothing if it is stopping.
  std::string muster() {
    std::unique_lock lock(mutex_);
    const auto own = ++musters_;
    changed_.notify_all();
    // Callers come one at a time, and are not each to wait for a worker that cannot start.
    lacks_workers_ = lacks_workers_ || !changed_.wait_for(lock, longest_muster, [&] {
      return mustered_ >= own || leaving_;
    });
    mustered_ = std::max(mustered_, own);
    return leaving_ ? "" : pool_;
  }

private:
  struct pooled_worker {
    actor<worker_actor> handle;
    std::deque<ref<std::string>> watches{};
    /// The node on which it last ran.
    std::string node{};
    /// Set once it has been told to stop.
    std::optional<ref<void>> stopped{};
    /// The last failure to start that has been logged.
    std::string problem{};

    bool is_away_from(const std::string& own_node) const {
      return !node.empty() && node != own_node;
    }
  };

  void keep_tending() {
    waking_clock clock;
    auto last_use = clock.now();
    for (std::unique_lock lock(mutex_); !stopping_ && !leaving_;) {
      const auto musters = musters_;
      const bool is_called = musters > mustered_;
      const bool idle = clock.now() - last_use > (own_name_.empty() ? own_linger : shared_linger);
      lock.unlock();
      bool all_present = false;
      bool in_use = true;
      try {
        const auto demand = site_->ask(ds::get_pool{pool_}, &stopping_);
        in_use = demand.in_use || is_called;
        all_present = tend(demand, in_use || !idle);
      } catch (const error& problem) {
        observe::log(level::debug, "cannot tend the data workers: {}", problem.what());
      }
      lock.lock();
      if (in_use || musters_ > musters)
        last_use = clock.now();
      if (all_present) {
        mustered_ = std::max(mustered_, musters);
        lacks_workers_ = false;
      }
      const auto is_wanted = [&] { return stopping_ || musters_ > musters; };
      const bool is_done = idle && !in_use && workers_.empty() && !is_wanted();
      leaving_ = is_done && !own_name_.empty();
      changed_.notify_all();
      if (!is_done)
        changed_.wait_for(lock, musters > mustered_ ? 3ms : 100ms, is_wanted);
      else if (!leaving_)
        changed_.wait(lock, is_wanted);
    }
    if (!stopping_)
      leave();
  }

  void leave() const try {
    if (const auto self = try_find<crew>(own_name_))
      self->stop();
  } catch (const error& problem) {
    observe::log(level::warn, "a data crew cannot stop itself: {}", problem.what());
  }

  /// Says whether every node's worker has registered.
  bool tend(const pool_status& demand, bool wanted) {
    std::set<std::string> live;
    if (wanted) {
      if (!config_)
        config_ = site_->ask(ds::get_config{}, &stopping_);
      for (const auto& each : nodes())
        if (config_->only_listed ? std::ranges::count(config_->workers, each.name) > 0
                                 : each.cpus > 0)
          live.insert(each.name);
    }
    auto names = live;
    names.insert(demand.needed.begin(), demand.needed.end());
    for (auto each = workers_.begin(); each != workers_.end();) {
      auto& [name, own] = *each;
      const bool is_needed = std::binary_search(demand.needed.begin(), demand.needed.end(), name);
      // A worker that has moved to another node is stopped, as its own is back or is draining.
      if (!own.stopped &&
          (!names.contains(name) || (own.is_away_from(name) && !is_needed && may_retry(name))))
        own.stopped = own.handle.stop();
      each = follow(name, own) ? std::next(each) : workers_.erase(each);
    }
    for (const auto& name : names)
      if (!workers_.contains(name))
        start_worker(name);
    return std::all_of(live.begin(), live.end(), [&](const std::string& name) {
      const auto& own = workers_.at(name);
      return !own.stopped &&
             (std::ranges::count(demand.present, name) > 0 || own.is_away_from(name));
    });
  }

  /// Limits how often a worker is moved back, as a node that drains refuses it every time.
  bool may_retry(const std::string& name) {
    const auto now = steady_clock::now();
    auto& next = next_retries_[name];
    if (now < next)
      return false;
    next = now + 5s;
    return true;
  }

  void start_worker(const std::string& node) {
    if (!supervisor_)
      supervisor_ = supervise({.max_restarts = 1000, .within = 1s, .name = "data workers"});
    const auto name = within_limit("data worker " + node);
    // An earlier run of this worker pool may have left it.
    auto found = try_find<worker_actor>(name);
    if (!found)
      found = supervisor_.spawn<worker_actor>(
          {.name = name, .isolated = true, .node = node, .recover = recover::fresh}, pool_, node);
    follow(node, workers_.emplace(node, pooled_worker{*found}).first->second);
  }

  /// Reports the worker's crashes and its end to the dispatcher. False once it has ended.
  bool follow(const std::string& name, pooled_worker& own) {
    const auto is_ready = [](const auto& outcome) { return !wait({outcome}, 1, 0s).ready.empty(); };
    bool alive = !own.stopped || !is_ready(*own.stopped);
    for (; !own.watches.empty() && is_ready(own.watches.front()); own.watches.pop_front()) {
      try {
        own.node = own.watches.front().get();
      } catch (const actor_died&) {
        alive = false;
        supervisor_ = {};
      } catch (const task_failed& problem) {
        if (std::exchange(own.problem, problem.what()) != problem.what())
          observe::log(level::warn, "data worker {} cannot start: {}", name, own.problem);
      } catch (const remote_error& problem) {
        site_->ask(ds::worker_died{pool_, name, problem.what()}, &stopping_);
      }
    }
    // Several, so that one is always running.
    while (alive && !own.stopped && own.watches.size() < 3)
      own.watches.push_back(own.handle.call<&worker_actor::watch>());
    if (!alive)
      site_->ask(ds::remove_worker{pool_, name}, &stopping_);
    return alive;
  }

  const std::string pool_;
  const std::string own_name_;
  const std::shared_ptr<process_site> site_ = process_site::of_job();

  // These belong to the thread.
  std::optional<service_config> config_;
  supervisor supervisor_;
  std::map<std::string, pooled_worker> workers_;
  std::map<std::string, instant> next_retries_;

  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  condition changed_;
  std::uint64_t musters_ = 0;
  std::uint64_t mustered_ = 0;
  bool lacks_workers_ = false;
  bool leaving_ = false;
  thread_pool threads_;
};

namespace {

actor<crew> spawn_pool(const pool_name& which, const std::string& name) {
  const bool is_shared = !which.shared.empty();
  const actor_options options{.name = name, .detached = is_shared, .recover = recover::fresh};
  const auto pool = is_shared ? within_limit(which.shared) : to_string(random_id());
  const auto own_name = is_shared && !which.kept ? name : "";
  std::vector<worker::copied_step> steps;
  try {
    if (is_shared)
      steps = worker::copy_start_steps(*worker::client::current());
  } catch (const remote_error&) {
    throw;
  } catch (const error& problem) {
    refuse(code::failed_precondition, "cannot start the workers of {}: {}", which.shared,
           problem.what());
  }
  return steps.empty() ? spawn<crew>(options, pool, own_name)
                       : spawn<crew>(options, pool, own_name, steps);
}

} // namespace

std::string start_pool(const pool_name& which, const std::atomic<bool>* stop) {
  const auto name = actor_name(which);
  // It may be stopping, or another reader may be starting it at this very moment.
  for (const auto deadline = steady_clock::now() + limits::placement_wait;;
       std::this_thread::sleep_for(20ms)) {
    try {
      auto found = try_find<crew>(name);
      if (!found && !which.may_start)
        refuse(code::failed_precondition,
               "the cluster lacks the executable of {}; publish it again", which.shared);
      if (!found)
        found = spawn_pool(which, name);
      const auto mustered = found->call<&crew::muster>();
      while (stop != nullptr && wait({mustered}, 1, 20ms).ready.empty())
        if (*stop)
          return {};
      if (auto pool = mustered.get(); !pool.empty())
        return pool;
    } catch (const failed&) {
      throw;
    } catch (const cancelled&) {
      throw;
    } catch (const error&) {
      if (steady_clock::now() > deadline)
        throw;
    }
    if (stop != nullptr && *stop)
      return {};
    if (steady_clock::now() > deadline)
      refuse(code::unavailable, "{} does not stop; end it with `troupe stop`", quoted_name(name));
  }
}

void stop_pool(const pool_name& which) {
  if (const auto found = try_find<crew>(actor_name(which)))
    found->stop().get();
}

} // namespace troupe::data
