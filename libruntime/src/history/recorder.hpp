#pragma once

#include <functional>

#include "history/actor_list.hpp"
#include "history/event_log.hpp"
#include "protocol/records.hpp"

namespace troupe::history {

/// Writes down what a job's tracker tells it. It takes no lock but to hand over a page, and has no
/// say in what the job does. Readers see what it has written after the next `publish`.
class recorder {
public:
  struct settings {
    /// With none, or one that has no budget, nothing is recorded.
    std::shared_ptr<event_log> into{};
    /// By function: the tasks that the driver has yet to send.
    std::function<std::vector<std::uint64_t>()> held_back{};
  };

  explicit recorder(settings chosen);

  /// `slot` stands for that node in later calls, until it is given to another.
  void node_opened(std::size_t slot, const std::string& name);

  void begun(const protocol::task_spec& spec) {
    if (on_ && spec.function != no_function)
      ++tally_for(spec.function, spec.kind).tasks.submitted;
  }
  void ended(const protocol::task_spec& spec, bool failed) {
    if (on_ && spec.function != no_function) {
      auto& tasks = tally_for(spec.function, spec.kind).tasks;
      ++(failed ? tasks.failed : tasks.finished);
    }
  }

  /// A run is over. `outcome` is null if it was cut short through no fault of its own.
  void ran(const protocol::task_spec& spec, int attempt, std::size_t slot,
           const protocol::timing& took, const protocol::value_ptr& outcome, bool interrupted);
  void ran(const protocol::absorbed_calls& all, std::size_t slot);

  void note(mark_kind kind, object_id subject, const std::string& node, const std::string& text,
            const std::string& stack = {});
  void event(const std::string& node, const protocol::event_logged& logged);
  void printed(const std::string& node, const protocol::output& piece);
  void logged(const std::string& node, level severity, const std::string& text);

  /// These give an actor's entry in the summary, for the caller to change, or null if it has none.
  member* member_for(const protocol::task_spec& origin, bool restarted = false);
  member* listed(actor_id id);
  void member_ended(actor_id id);

  void publish();

private:
  struct open_page {
    std::string bytes;
    std::size_t used = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  function_tally& tally_for(function_id function, protocol::task_kind kind) {
    const auto place = static_cast<std::size_t>(function);
    changed_ = true;
    return place < tallies_.size() && tallies_[place].function == function
               ? tallies_[place]
               : add_tally(function, kind);
  }
  function_tally& add_tally(function_id function, protocol::task_kind kind);
  template <class Record> void write(const Record& record);
  void seal(track which);
  void count_held_back();
  void revise();

  settings settings_;
  job_entry job_;
  bool on_;
  bool changed_ = false;
  /// Pages must not get ahead of the names that they use.
  bool new_names_ = false;
  std::size_t page_bytes_;
  std::array<open_page, track_count> open_;
  /// Reused for every run, so that its strings and vector need no allocation.
  span scratch_;
  std::vector<std::string> nodes_;
  std::vector<std::uint32_t> node_in_slot_;
  /// By function.
  std::vector<function_tally> tallies_;
  std::vector<std::uint64_t> held_back_;
  /// A task on its way from the driver is counted nowhere, and a count must never fall.
  std::vector<std::uint64_t> most_submitted_;
  actor_list actors_;
  /// How many failures there have been since the last `publish`.
  int failures_noted_ = 0;
};

} // namespace troupe::history
