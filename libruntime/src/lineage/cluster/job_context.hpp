#pragma once

#include <functional>

#include "history/recorder.hpp"
#include "lineage/cluster/allocations.hpp"
#include "lineage/cluster/commit_gate.hpp"
#include "lineage/cluster/owner_links.hpp"
#include "lineage/records/event_store.hpp"
#include "protocol/portable.hpp"

namespace troupe::lineage {

/// What the tracker needs done outside itself, besides sending records to nodes.
class effects {
public:
  /// Must lead to `output_printed` on that link.
  virtual void print(link_id node, protocol::output&& text) = 0;
  virtual void node_opened(link_id node) = 0;
  virtual void warn(const std::string& text) = 0;
  /// Their orders come back later, as records from the driver's own node.
  virtual void tell_supervisors(protocol::outbox<protocol::to_supervisors>& news) = 0;
  virtual void tell_head(link_id head, protocol::outbox<protocol::to_head>& news) = 0;
  virtual void tell_registry(link_id head, protocol::outbox<protocol::to_registry>& news) = 0;
  virtual void tell_owner(link_id node, protocol::outbox<protocol::to_owner>& news) = 0;
  /// For a job with no cluster. Must lead to `registry_reached` or `registry_refused`.
  virtual void open_own_state() = 0;
  /// The job is over, and the tracker takes nothing further.
  virtual void job_stopped(const std::string& why) = 0;

protected:
  ~effects() = default;
};

struct object_record;
struct record_image;

/// What the tracker of a resumable job is given.
struct resumption {
  std::string name;
  /// What earlier runs have stored, which it takes apart.
  std::shared_ptr<record_image> image;
  /// Must lead to `record_stored`.
  std::function<void(storage::record_commit)> commit;
  /// Up to this many bytes, what is out of date is left in the record.
  std::uint64_t small_record = limits::mib;
  bool is_submitted = false;
};

struct tracker_settings {
  std::vector<protocol::node_description> configured{};
  /// How much it may keep only to rebuild lost objects.
  std::uint64_t lineage_bytes = limits::lineage_bytes;
  std::uint64_t journal_bytes = limits::journal_bytes;
  spill_store disk{};
  bool has_head = false;
  /// The bytes of an object, if the driver's own node has them.
  std::function<std::optional<detail::pinned_bytes>(object_id)> read_own{};
  history::recorder::settings history{};
  /// For the simulator's referee, since work that nobody holds can fail and be freed in one event.
  std::function<void(const object_record&)> before_free{};
  object_id job{};
  std::optional<resumption> resumes{};
};

/// The tracker's lowest layer: the time, the nodes, the head, and where messages for people go.
/// Each further layer derives from the one below it, and gives its own parts only that.
class job_context {
public:
  job_context(tracker_settings chosen, effects& outside)
      : settings(std::move(chosen)), outside(outside) {}
  job_context(const job_context&) = delete;
  job_context& operator=(const job_context&) = delete;

  const tracker_settings settings;
  effects& outside;
  instant now{};
  protocol::wall_time wall = 0;
  /// The tracker takes no further record.
  bool stopped = false;
  node_table nodes{settings.configured};
  head_link head;
  owner_links owners{nodes};
  protocol::code_cache code;
  allocations slots{nodes, head, now};
  history::recorder history{settings.history};
  commit_gate gate{settings.resumes.has_value()};
  /// What clients leave for each other.
  event_store events;
  std::vector<protocol::start_step> start_steps;

  /// Ends the job, whose `main` is given an error with that text.
  void stop(const std::string& why) {
    stopped = true;
    history.logged({}, level::warn, why);
    history.publish();
    outside.job_stopped(why);
  }

  /// `how` continues a sentence about `main`.
  void refuse_to_resume(const std::string& how) {
    const auto& name = settings.resumes.value().name;
    stop("cannot resume job " + name + ": main " + how +
         ". The record is left as it is. Put what may differ between runs in troupe::once, or "
         "start afresh after `troupe discard " +
         name + '`');
  }

  object_id fresh_id() { return own_ids_.next(); }

  void warn(const std::string& text) {
    // Its workers are being killed, and that counts for nothing.
    if (gate.is_shut)
      return;
    history.logged(nodes.all().empty() ? "" : nodes.name_of(0), level::warn, text);
    outside.warn(text);
  }

  /// Keeps a flood of one trouble from burying the log.
  void warn_sparingly(const std::string& text) {
    constexpr int most_in_a_period = 20;
    if (now - warnings_since_ > std::chrono::seconds(10)) {
      warnings_since_ = now;
      warnings_ = 0;
    }
    if (++warnings_ <= most_in_a_period)
      warn(text);
    else if (warnings_ == most_in_a_period + 1)
      warn("more warnings follow, and are left out for up to 10 s");
  }

private:
  id_source own_ids_{random_id()};
  instant warnings_since_{};
  int warnings_ = 0;
};

} // namespace troupe::lineage
