#pragma once

#include "scheduler/node_context.hpp"
#include "unit/transcript.hpp"

namespace test {

/// A node with two CPUs and a GPU, one job and one of its workers, and no scheduler.
struct node_rig : troupe::scheduler::effects {
  troupe::store::catalog blocks{troupe::limits::mib, [](auto, const auto& done) { done(); }};
  troupe::scheduler::node_context node{{"n", "n:1", {.cpus = 2, .gpus = 1}}, blocks, *this};
  troupe::scheduler::job& owner = *(node.jobs[{}] = std::make_unique<troupe::scheduler::job>());
  troupe::scheduler::client& worker =
      *(node.clients[{}] = std::make_unique<troupe::scheduler::client>());
  std::vector<std::string> pulls;
  bool paused = false;

  node_rig() {
    worker.owner = &owner;
    node.workers.push_back(&worker);
  }

  template <class Record> std::vector<Record> told_tracker() {
    sent_({}, owner.out);
    return sent_.take<Record>({});
  }

private:
  process start_worker(const troupe::protocol::open_job&,
                       const troupe::scheduler::worker_traits&) override {
    throw std::logic_error("only the scheduler starts workers");
  }
  void kill_worker(troupe::link_id) override {}
  void dismiss_worker(troupe::link_id) override {}
  void pause_output(troupe::link_id, bool on) override { paused = on; }
  std::uint64_t room_on_disk() override { return 0; }
  char* commit(const troupe::store::block&) override { return nullptr; }
  void pull(troupe::link_id, troupe::object_id, const troupe::protocol::located& where) override {
    pulls.push_back(where.source);
  }
  void job_changed(const troupe::protocol::open_job&, bool) override {}
  void log(troupe::level, const std::string&) override {}

  transcript sent_;
};

} // namespace test
