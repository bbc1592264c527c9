#pragma once

#include "lineage/control/last_calls.hpp"
#include "lineage/job_state.hpp"

namespace troupe::lineage {

/// Answers what the job's clients ask, and takes what they leave for each other: events, and the
/// steps with which each worker starts.
class client_questions {
public:
  explicit client_questions(job_state& job) : job_(job) {}

  template <class About> void on(node_index from, protocol::question<About>&& record) {
    const requester<typename About::answer> by{job_.nodes[from].link, record.client, record.token};
    if constexpr (requires { answer_to(record.about); })
      job_.nodes.reply(by, answer_to(record.about));
    else
      answer_later(by, std::move(record.about));
  }
  void on(node_index from, protocol::event_logged&& record);
  void on(node_index, protocol::start_steps&& record);

  /// Goes on with the job's end, if that has been asked for. Call it with the work lists drained.
  void advance_shutdown();

private:
  static bool answer_to(protocol::q::echo) { return true; }
  bool answer_to(protocol::q::can_detach) { return job_.requests.can_detach(); }
  bool answer_to(protocol::q::is_stalled) const { return inspector(job_).is_stalled(); }
  bool answer_to(protocol::q::is_unfinished asked) const {
    return job_.objects.find_unfinished(asked.id) != nullptr;
  }
  auto answer_to(protocol::q::nodes) const { return job_.nodes.working(); }
  auto answer_to(protocol::q::start_steps) const { return job_.start_steps; }
  auto answer_to(protocol::q::lost_slots asked) const { return job_.slots.lost_slots(asked.id); }
  auto answer_to(protocol::q::channel_size asked) const {
    return job_.builtins.logs.size_of(asked.id);
  }
  auto answer_to(const protocol::q::feed_stream& asked) { return job_.builtins.logs.feed(asked); }
  auto answer_to(protocol::q::task_progress) const { return job_.progress.all(); }
  std::uint64_t answer_to(protocol::q::open_record);
  bool answer_to(protocol::q::release_slots asked);
  bool answer_to(protocol::q::reconstruct asked);
  std::vector<protocol::event_logged> answer_to(const protocol::q::events& asked);
  std::string answer_to(const protocol::q::earlier_answer& asked) {
    return match_step(asked.at, step_matcher::match_question);
  }
  protocol::earlier_storage_error answer_to(const protocol::q::storage_error& asked) {
    return match_step(asked.at, step_matcher::match_storage_error);
  }
  template <class Found>
  Found match_step(const protocol::provenance& at, Found (*match)(open_step&, std::uint64_t)) {
    auto step = job_.steps.begin(at.parent, at.step);
    auto found = match(step, at.digest);
    job_.work.end_step(step);
    return found;
  }

  void answer_later(const requester<bool>& by, protocol::q::cancel asked) {
    job_.work.cancel(by, asked.id);
  }
  void answer_later(const requester<protocol::value_ptr>& by, protocol::q::replicate asked) {
    job_.copies.replicate(by, asked.id);
  }
  void answer_later(const requester<protocol::found_actor>& by, protocol::q::find_actor asked);
  void answer_later(const requester<protocol::kill_result>& by, protocol::q::kill_workers asked);
  void answer_later(const requester<bool>& by, protocol::q::close_job asked);
  void answer_later(const requester<protocol::gang_news>& by, const protocol::q::gang_board& asked);
  void answer_later(const requester<protocol::value_ptr>& by, const protocol::q::begin_once& asked);
  void answer_later(const requester<bool>& by, const protocol::q::end_once& asked);
  void answer_later(const requester<bool>& by, protocol::q::commit asked);
  void answer_later(const requester<std::string>& by, protocol::q::open_entities) {
    job_.requests.open_entities(by);
  }
  /// Ends a resumable job as the loss of its driver would, once its record is up to date.
  void leave_for_later(const std::string& why);
  /// Runs `action` once that outcome would outlast the asker, and its host or resumable driver too.
  void store_outcome(const protocol::provenance& at, const protocol::value_ptr& outcome,
                     std::function<void()> action);

  job_state& job_;
  /// Set while the job's actors are ending.
  std::optional<requester<bool>> closer_;
  std::optional<last_calls> last_calls_;
};

} // namespace troupe::lineage
