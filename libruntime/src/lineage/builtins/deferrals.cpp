#include "lineage/builtins/deferrals.hpp"

namespace troupe::lineage {

using namespace protocol;

void deferrals::set_alarm(task_id id, instant due) {
  invariant(places_.emplace(id, alarms_.emplace(due, id)).second, "work has one alarm at a time");
}

void deferrals::start_clock(const object_record& object) {
  if (const auto delay = object.task->spec.terms->delay_ns)
    set_alarm(object.id, job_.now + std::chrono::nanoseconds(*delay));
}

void deferrals::clear_alarm(task_id id) {
  if (const auto place = places_.find(id); place != places_.end()) {
    alarms_.erase(place->second);
    places_.erase(place);
  }
}

std::optional<instant> deferrals::alarm_of(task_id id) const {
  const auto place = places_.find(id);
  return place != places_.end() ? std::optional(place->second->first) : std::nullopt;
}

std::optional<instant> deferrals::next_alarm() const {
  return alarms_.empty() ? std::nullopt : std::optional(alarms_.begin()->first);
}

object_record* deferrals::take_due() {
  if (alarms_.empty() || alarms_.begin()->first > job_.now)
    return nullptr;
  const auto id = alarms_.begin()->second;
  clear_alarm(id);
  return &job_.objects.at(id);
}

void deferrals::wait_for(const object_record& waiting, object_record& other) {
  // A stream's reads, or a loop of deadlines, would otherwise pile up on one object.
  auto& all = other.dependants;
  if (!all.empty() && all.back() == waiting.id)
    return;
  if (all.size() == all.capacity()) {
    std::erase_if(all, [&](task_id each) { return !job_.objects.find_unfinished(each); });
    all.reserve(2 * all.size());
  }
  all.push_back(waiting.id);
}

void deferrals::end(object_record& object, value_ptr outcome) {
  clear_alarm(object.id);
  job_.tasks.end(object, std::move(outcome));
}

void deferrals::fail(object_record& object, failure_kind kind, std::string text) {
  end(object, failed_value(failure_of(object.task->spec, kind, std::move(text))));
}

} // namespace troupe::lineage
