#pragma once

#include <list>
#include <map>

#include "core/thread_pool.hpp"
#include "data/feed.hpp"

namespace troupe::data {

/// A data worker: it keeps its tasks in step with the dispatcher, and serves their readers.
/// Thread-safe.
class data_worker {
public:
  data_worker(site& here, worker_info self);
  ~data_worker();

  /// Serves that connection on a thread of its own.
  void admit(std::shared_ptr<connection> caller);

private:
  struct task_state {
    task_definition definition;
    /// For all of its readers, unless each connection has its own.
    std::shared_ptr<feed> common{};
    /// Set by the first feed that has loaded it.
    std::shared_ptr<const pipeline> steps{};
  };
  struct reader_link {
    std::shared_ptr<connection> by;
    client_id client{};
  };

  void keep_in_step();
  void beat();
  void serve(reader_link& caller);
  /// Null if the dispatcher has not given it that task.
  std::shared_ptr<feed> feed_for(const fetch& wish, bool& is_own);
  std::shared_ptr<const pipeline> load(task_state& task, const std::atomic<bool>& stop);

  site& here_;
  const worker_info self_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  condition changed_;
  std::map<task_id, std::shared_ptr<task_state>> tasks_;
  std::list<reader_link> readers_;
  // These count heartbeats.
  std::uint64_t begun_ = 0;
  std::uint64_t ended_ = 0;
  std::uint64_t wanted_ = 0;
  thread_pool threads_{{.stack_bytes = 8 * limits::mib}};
};

} // namespace troupe::data
