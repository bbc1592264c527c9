#pragma once

#include "scheduler/records.hpp"

namespace troupe::scheduler {

/// What the scheduler needs done outside itself, besides sending records.
class effects {
public:
  struct process {
    link_id link;
    int pid;
    /// The node has no such directory as the job's, so it has started in the node's own.
    bool lacks_directory = false;
  };

  /// Must lead to `worker_exited` in the end. Throws `error` if the system refuses.
  virtual process start_worker(const protocol::open_job& job, const worker_traits& traits) = 0;
  virtual void kill_worker(link_id worker) = 0;
  /// Has it exit as a process does, so that nothing which it has buffered is lost.
  virtual void dismiss_worker(link_id worker) = 0;
  virtual void pause_output(link_id worker, bool paused) = 0;
  /// The size of the largest object that could spill now.
  virtual std::uint64_t room_on_disk() = 0;
  /// The bytes of a block in memory, or null if the system will not supply them.
  virtual char* commit(const store::block& range) = 0;
  /// Must lead to `pulled`.
  virtual void pull(link_id tracker, object_id job, const protocol::located& where) = 0;
  virtual void job_changed(const protocol::open_job& job, bool open) = 0;
  virtual void log(level severity, const std::string& text) = 0;

protected:
  ~effects() = default;
};

/// What the scheduler shares with its parts: the node, its jobs and its clients.
struct node_context {
  protocol::node_description self;
  store::catalog& store;
  effects& outside;
  instant now{};
  /// While memory is short, a task starts only if no other of its job is running.
  bool memory_short = false;
  /// By their trackers' links.
  std::map<link_id, std::unique_ptr<job>> jobs{};
  /// A worker whose job has ended stays, without an owner, until its process has gone.
  std::map<link_id, std::unique_ptr<client>> clients{};
  std::vector<client*> workers{};
  /// Numbers tasks as they arrive, and jobs as they are served.
  std::uint64_t last_sequence = 0;

  /// Null if it is not open here.
  job* find_job(object_id id) const {
    for (const auto& [link, each] : jobs)
      if (each->about.job == id)
        return each.get();
    return nullptr;
  }

  /// Tells the reader's tracker, if it has one, of the first read of each copy.
  void note_read(job* reader, object_id id) const {
    if (store.note_read(id) && reader != nullptr)
      reader->out.add(protocol::object_read{id});
  }

  void kill(client& worker) const {
    if (!std::exchange(worker.killed, true))
      outside.kill_worker(worker.link);
  }

  void dismiss(client& worker) const {
    if (std::exchange(worker.killed, true))
      return;
    worker.dismissed = true;
    outside.dismiss_worker(worker.link);
  }
};

} // namespace troupe::scheduler
