#pragma once

#include <functional>

#include "core/time.hpp"
#include "durable/formats.hpp"
#include "protocol/batch.hpp"

namespace troupe::durable {

/// What is to be stored and read in one round, and what follows from that.
struct round_part {
  using reader = std::function<void(std::span<protocol::rows> found)>;

  std::vector<protocol::change> changes;
  std::vector<protocol::range> ranges;
  /// Each takes that many of the ranges' rows.
  std::vector<std::pair<std::size_t, reader>> readers;
  std::vector<std::function<void()>> actions;
  /// The requests whose results may then be sent.
  std::vector<task_id> answers;

  bool empty() const {
    return changes.empty() && ranges.empty() && actions.empty() && answers.empty();
  }
  void read(std::initializer_list<protocol::range> wanted, reader use) {
    ranges.insert(ranges.end(), wanted);
    readers.emplace_back(wanted.size(), std::move(use));
  }
  template <class Record> void put(std::string key, const Record& record) {
    changes.push_back({std::move(key), codec::encode(record)});
  }
  void erase(std::string key) { changes.push_back({std::move(key)}); }
};

/// What all of an owner's parts share: the time, and the jobs that call it.
class owner_context {
public:
  explicit owner_context(instant::duration absence) : absence_(absence) {}

  instant now{};
  wall_time wall = 0;
  /// This node's name.
  std::string node;
  /// Why nothing can be stored, if so.
  std::string trouble;
  std::uint64_t last_stay = 0;
  std::map<link_id, protocol::outbox<protocol::to_tracker>> to_trackers;
  protocol::outbox<protocol::to_registry> to_registry;

  /// Call with each request.
  void note_caller(link_id link, object_id job);
  void link_lost(link_id link);
  bool is_present(object_id job) const;
  /// Whether that job has been away for too long, counted from `since` at the earliest.
  bool has_vanished(object_id job, instant since) const;
  /// How long a caller that has gone may yet send a request again.
  instant::duration absence() const { return absence_; }
  void forget_vanished();

  /// It is dropped unless the job is present, which then sends the request again.
  void answer(object_id job, const protocol::answered& reply);
  /// Logs the result of a call whose job has ended, if that is an error other than the last.
  void note_unread(const protocol::value_ptr& result);
  template <class Record> void tell_callers(const Record& record) {
    for (const auto& [job, each] : callers_)
      if (each.link)
        to_trackers[*each.link].add(record);
  }

private:
  struct caller {
    std::optional<link_id> link;
    instant absent_since{};
  };

  instant::duration absence_;
  std::string last_unread_;
  std::map<object_id, caller> callers_;
};

} // namespace troupe::durable
