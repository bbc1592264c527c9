#include "lineage/cluster/head_link.hpp"

namespace troupe::lineage {

using namespace protocol;

void head_link::reached(link_id link, std::string trouble, instant now) {
  if (answers())
    silent_since_ = now;
  trouble_ = std::move(trouble);
  if (std::exchange(link_, link) != link) {
    out = {};
    last_sent_ = bytes_sent_ = 0;
  }
  send_more();
}

void head_link::lost(instant now) {
  if (answers())
    silent_since_ = now;
  link_.reset();
  trouble_.clear();
}

void head_link::send(request asked, instant now) {
  std::uint64_t bytes = sizeof asked;
  for (const auto& each : asked.call.arguments)
    bytes += each.size();
  numbers_[asked.id] = ++last_number_;
  requests_.emplace(last_number_, pending{std::move(asked), bytes, now});
  send_more();
}

void head_link::send_more() {
  // The head holds unanswered requests in memory. The window has room beside the largest one.
  constexpr std::uint64_t window = limits::detached_value_bytes + 8 * limits::mib;
  for (auto next = requests_.upper_bound(last_sent_);
       link_ && next != requests_.end() && bytes_sent_ < window; ++next) {
    out.add(next->second.asked);
    next->second.asked.resent = true;
    bytes_sent_ += next->second.bytes;
    last_sent_ = next->first;
  }
}

bool head_link::finish(task_id id) {
  const auto number = numbers_.find(id);
  if (number == numbers_.end())
    return false;
  const auto ended = requests_.extract(number->second);
  numbers_.erase(number);
  if (ended.key() <= last_sent_)
    bytes_sent_ -= ended.mapped().bytes;
  if (ended.mapped().asked.resent)
    unconfirmed_.push_back(id);
  if (answers())
    send_more();
  return true;
}

void head_link::confirm() {
  for (; link_ && !unconfirmed_.empty(); unconfirmed_.pop_back())
    out.add(protocol::confirm{unconfirmed_.back()});
}

std::vector<task_id> head_link::expire(instant now) {
  std::vector<task_id> expired;
  while (!answers() && !idle() &&
         now - std::max(silent_since_, requests_.begin()->second.since) >= limits::placement_wait)
    finish(expired.emplace_back(requests_.begin()->second.asked.id));
  return expired;
}

} // namespace troupe::lineage
