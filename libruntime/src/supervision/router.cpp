#include "supervision/router.hpp"

namespace troupe::supervision {

using namespace protocol;

template <class Record> bool router::tell(actor_id supervisor, const Record& record) {
  if (!supervisors_.contains(supervisor))
    return false;
  outbox<to_supervisors> one;
  one.add(record);
  outside_.tell(supervisor, one);
  return true;
}

void router::ensure_proxy(actor_id id, child& each) {
  if (supervisors_.contains(each.supervisor) && !std::exchange(each.has_proxy, true))
    outside_.start_proxy(each.supervisor, id);
}

void router::on(const supervisor_made& record) {
  supervisors_.insert(record.who.child);
  outside_.start_supervisor(record);
  if (record.who.supervisor != actor_id{})
    on(child_added{record.who});
}

void router::on(const child_added& record) {
  if (!tell(record.who.supervisor, record))
    return end_orphan(record.who.child);
  families_.emplace(record.who.supervisor, record.who.child);
  ensure_proxy(record.who.child, children_[record.who.child] = {record.who.supervisor});
}

void router::on(const child_started& record) {
  if (record.who.supervisor == actor_id{})
    root_.on(record, now_);
  else
    tell(record.who.supervisor, record);
}

void router::on(const child_exited& record) {
  if (record.who.supervisor == actor_id{})
    return root_.on(record, now_);
  const auto found = children_.find(record.who.child);
  if (found == children_.end())
    return;
  if (std::exchange(found->second.has_proxy, false))
    outside_.end_proxy(record);
  else
    tell(record.who.supervisor, record);
  if (!record.gone)
    return;
  families_.erase({found->second.supervisor, found->first});
  children_.erase(found);
}

void router::on(const child_order& record) {
  const auto found = children_.find(record.child);
  if (found != children_.end() && (record.what == command::start || record.what == command::drain))
    ensure_proxy(record.child, found->second);
  if (!tell(record.child, record))
    to_tracker_.add(record);
}

void router::on(const supervisor_ended& record) {
  to_tracker_.add(record);
  if (supervisors_.erase(record.id) > 0)
    outside_.end_supervisor(record.id);
  // Children that were added as it ended.
  for (auto each = families_.lower_bound({record.id, {}});
       each != families_.end() && each->first == record.id; ++each)
    end_orphan(each->second);
}

void router::end_orphan(actor_id id) {
  const failure cause{failure_kind::actor_died, "was stopped, as its supervisor has ended"};
  on(child_order{id, command::end, cause});
}

} // namespace troupe::supervision
