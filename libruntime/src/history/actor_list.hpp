#pragma once

#include <deque>

#include "history/records.hpp"

namespace troupe::history {

/// The actors and supervisors that a job's summary lists. A job may have millions, so it takes only
/// so many, with a quota of their own for those that are named, supervised or have been restarted.
class actor_list {
public:
  static constexpr std::size_t most_plain = 200;
  static constexpr std::size_t most_notable = 1000;
  static constexpr std::size_t most_ended = 200;

  /// Null if it is not listed.
  member* find(actor_id id);
  /// Lists the actor or supervisor that `origin` makes, if there is room. Otherwise gives null.
  member* admit(const protocol::task_spec& origin, bool restarted);
  void end(actor_id id);

  std::vector<member> list() const;

private:
  struct place {
    member shown;
    std::uint64_t number;
    bool notable;
  };

  id_map<place> places_;
  std::deque<actor_id> ended_;
  std::uint64_t admitted_ = 0;
  /// How many of the live entries are plain, and how many are notable.
  std::array<std::size_t, 2> live_{};
};

} // namespace troupe::history
