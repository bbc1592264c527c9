#pragma once

#include "durable/owner_context.hpp"

namespace troupe::durable {

/// A process to start, as the host of a group.
struct host_order {
  group_id group;
  /// It says this in `host_ready`.
  std::uint64_t run;
  protocol::program_name program;
  protocol::actor_origin origin;
};

struct host_exit {
  /// Continues a sentence about the process.
  std::string how;
  /// What it wrote to its lifeline.
  std::string words{};

  std::string text() const { return words.empty() ? how : "says: " + words; }
};

class host_launcher {
public:
  /// Must lead to `host_exited` in the end.
  virtual void start_host(const host_order& order) = 0;
  virtual void kill_host(std::uint64_t run) = 0;
  /// Zero if it is not running.
  virtual int pid_of(std::uint64_t run) = 0;

protected:
  ~host_launcher() = default;
};

/// Keeps one host running for a group, while that is wanted.
class host_keeper {
public:
  host_keeper(owner_context& node, host_launcher& launcher, const protocol::grant& given)
      : node_(node), launcher_(launcher), order_{given.group, 0, given.program, given.origin} {}
  host_keeper(const host_keeper&) = delete;
  host_keeper& operator=(const host_keeper&) = delete;
  ~host_keeper() { stop(); }

  /// Set while it is ready for actors.
  std::optional<link_id> link() const { return link_; }
  std::uint64_t run() const { return order_.run; }
  int pid() const { return launcher_.pid_of(order_.run); }
  template <class Record> void tell(const Record& record) {
    node_.to_trackers[link_.value()].add(record);
  }

  /// Each does nothing if that is under way.
  void start();
  void stop();
  void ready(link_id from);
  /// It has done some work, and so is not one that dies as it starts.
  void note_progress() { false_starts_ = 0; }
  /// True if so many have ended in a row that it is no use to start another now.
  bool exited();
  /// Stops one that never gets ready.
  void tick();

private:
  owner_context& node_;
  host_launcher& launcher_;
  /// Its `run` is zero while there is no process.
  host_order order_;
  instant started_{};
  std::optional<link_id> link_;
  bool is_stopping_ = false;
  int false_starts_ = 0;
};

} // namespace troupe::durable
