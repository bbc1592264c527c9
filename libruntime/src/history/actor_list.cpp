#include "history/actor_list.hpp"

#include <map>

namespace troupe::history {

member* actor_list::find(actor_id id) {
  const auto found = places_.find(id);
  return found == places_.end() ? nullptr : &found->second.shown;
}

member* actor_list::admit(const protocol::task_spec& origin, bool restarted) {
  if (auto* listed = find(origin.id))
    return listed;
  const auto& wishes = settings_of(origin);
  const bool notable = restarted || !wishes.name.empty() || wishes.plan.supervisor != actor_id{} ||
                       origin.kind == protocol::task_kind::supervise;
  auto& live = live_.at(notable ? 1 : 0);
  if (live >= (notable ? most_notable : most_plain))
    return nullptr;
  ++live;
  auto& added = places_[origin.id] = {
      {origin.id, wishes.plan.supervisor, protocol::subject_of(origin)}, ++admitted_, notable};
  return &added.shown;
}

void actor_list::end(actor_id id) {
  const auto found = places_.find(id);
  if (found == places_.end() ||
      std::exchange(found->second.shown.state, member_state::ended) == member_state::ended)
    return;
  --live_.at(found->second.notable ? 1 : 0);
  ended_.push_back(id);
  for (; ended_.size() > most_ended; ended_.pop_front())
    places_.erase(ended_.front());
}

std::vector<member> actor_list::list() const {
  std::map<std::uint64_t, const member*> in_order;
  for (const auto& [id, each] : places_)
    in_order[each.number] = &each.shown;
  std::vector<member> all;
  all.reserve(in_order.size());
  for (const auto& [number, each] : in_order)
    all.push_back(*each);
  return all;
}

} // namespace troupe::history
