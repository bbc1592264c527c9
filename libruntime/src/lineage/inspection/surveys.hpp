#pragma once

#include "lineage/inspection/inspector.hpp"

namespace troupe::lineage {

/// The questions and orders that go to every node, and whose answers the tracker waits for.
class surveys {
public:
  explicit surveys(job_context& job) : job_(job) {}

  /// Asks what each node and client is doing. A stopped one delays `then` by a second at most.
  void survey(std::function<void(const survey_result&)> then);
  /// As `kill_order`. `then` is told how many workers have ended.
  void kill(object_id id, bool dismisses, std::function<void(int)> then);

  void on(node_index from, protocol::node_activity&& record);
  void on(node_index from, protocol::client_activity&& record);
  void on(node_index from, protocol::workers_killed&& record);
  /// Ends the rounds that are complete or overdue. Call it with the work lists drained.
  void finish();

private:
  struct survey_round {
    std::function<void(const survey_result&)> then{};
    instant due{};
    /// How many nodes and clients have yet to answer.
    std::uint64_t unanswered = 0;
    survey_result found{};
  };

  struct kill_round {
    std::function<void(int)> then{};
    std::set<link_id> unanswered{};
    int count = 0;
  };

  job_context& job_;
  std::map<std::uint64_t, survey_round> surveys_;
  std::map<std::uint64_t, kill_round> kills_;
  std::uint64_t last_round_ = 0;
};

} // namespace troupe::lineage
