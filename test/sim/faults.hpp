#pragma once

#include "sim/cluster.hpp"
#include "sim/referee.hpp"

namespace sim {

/// Does a limited number of random things to a cluster. It counts messages between them, and not
/// time, so that they fall where there is work, and in the recovery from the one before.
class faults {
public:
  /// The first `lasting` nodes always come back. `messages` is about what the programs would send.
  faults(dice choice, cluster& target, std::size_t lasting, int messages, allowance& allowed);

  /// Each kills a resumable job's driver and has it run again after a time, unless it is too late.
  std::vector<std::function<bool(span)>> driver_killers;

  /// Starts no more.
  void stop() { left_ = 0; }
  /// When the last one so far is over.
  instant calm_at() const { return calm_at_; }

private:
  void strike();
  /// Announces a fault, and has `heal` end it.
  void lasts(
      span length, const std::string& what, const action& heal = [] {});
  /// `loses` is whether the node's work may be lost with it.
  void takes_out(span length, bool loses = true);
  void kill(std::size_t which);
  void pause(daemon& victim);
  span duration();
  host& any_host();
  std::size_t any_node();
  std::size_t head_node() const;
  worker* any_worker();
  void cut(host& from, const host& to, span length);
  void raise(int host::*trouble, const char* what);

  void kill_worker();
  void stop_worker();
  void kill_node();
  void pause_node();
  void pause_driver();
  void kill_driver();
  void resume_driver();
  void kill_head();
  void pause_head();
  void kill_host();
  void upgrade();
  void pause_durable();
  void stop_database();
  void drain_node();
  /// Ends the node once it has drained, unless `deadline` comes first.
  void follow_drain(daemon& run, instant deadline);
  void require_copies(node& leaving) const;
  void partition();
  void isolate();
  void reset_links();
  /// Cuts a node that has durable actors, and some drivers, off from the rest. Only the head knows
  /// that at once.
  void split_brain();
  void delay();
  void fill_memory() { raise(&host::memory_full, "can commit no memory"); }
  void squeeze_memory() { raise(&host::memory_short, "is short of memory"); }
  void fill_disk();
  void slow_disk();
  void starve_node();

  dice choice_;
  cluster& target_;
  std::size_t lasting_;
  allowance& allowed_;
  std::vector<void (faults::*)()> kinds_;
  int left_;
  std::int64_t widest_gap_;
  std::int64_t gap_;
  instant calm_at_ = world::now();
  instant out_until_{};
};

} // namespace sim
