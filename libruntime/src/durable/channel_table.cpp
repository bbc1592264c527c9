#include "durable/channel_table.hpp"

#include <fmt/core.h>

#include "observe/log.hpp"

namespace troupe::durable {

using namespace protocol;

namespace {

wall_time expiry_of(const stored_channel& channel) {
  return channel.dropped == never
             ? never
             : channel.dropped + std::chrono::nanoseconds(limits::dropped_channel).count();
}

} // namespace

std::string channel_table::element_key(std::uint64_t channel,
                                       std::optional<std::uint64_t> position) const {
  auto key = elements_;
  append_to_key(key, channel);
  if (position)
    append_to_key(key, *position);
  return key;
}

wall_time channel_table::next_expiry() const {
  auto first = never;
  for (const auto& [number, each] : channels_)
    first = std::min(first, expiry_of(each));
  return first;
}

void channel_table::write(const channel_write& sent, round_part& next) {
  auto& channel = channels_[sent.channel];
  if (channel.is_closed && sent.element)
    return observe::write_log(level::warn,
                              "an element was sent to a channel that is closed, and is dropped");
  changed_.insert(sent.channel);
  channel.is_closed = !sent.element;
  if (!sent.element)
    return;
  next.changes.push_back({element_key(sent.channel, channel.size++), sent.element});
  if (channel.size - channel.first > limits::durable_channel_elements)
    next.erase(element_key(sent.channel, channel.first++));
}

void channel_table::set_held(const std::vector<object_id>& named) {
  std::set<std::uint64_t> held;
  for (const auto id : named)
    if (is_channel_key(id) && held.insert(id.high).second && channels_.try_emplace(id.high).second)
      changed_.insert(id.high);
  for (auto& [number, each] : channels_) {
    if (held.contains(number) == (each.dropped == never))
      continue;
    each.dropped = held.contains(number) ? never : node_.wall;
    changed_.insert(number);
  }
}

void channel_table::store(round_part& next) {
  for (const auto number : std::exchange(changed_, {}))
    next.put(parts_ + key_of(owner_part::channel, number), channels_.at(number));
  std::erase_if(channels_, [&](const auto& item) {
    if (expiry_of(item.second) > node_.wall)
      return false;
    next.erase(parts_ + key_of(owner_part::channel, item.first));
    next.changes.push_back({element_key(item.first), std::nullopt, true});
    return true;
  });
}

void channel_table::add_read(const ticket& asked, channel_read wish) {
  reads_[asked.id] = {asked.job, wish};
}

value_ptr channel_table::outcome_of(const channel_read& wish, bool may_be_new) const {
  const auto found = channels_.find(wish.channel);
  if (wish.position == channel_read::size)
    return carried_value(codec::encode(found != channels_.end() ? found->second.size : 0));
  if (found == channels_.end())
    return may_be_new ? nullptr
                      : failed_value({failure_kind::object_lost,
                                      "a channel is no longer kept, as its durable actor has "
                                      "dropped it or been stopped"});
  const auto& channel = found->second;
  if (wish.position < channel.first)
    return failed_value(
        {failure_kind::object_lost,
         fmt::format("a channel no longer has the element at position {}, and its oldest is at {}",
                     wish.position, channel.first)});
  if (channel.is_closed)
    return carried_value(codec::encode(std::vector<std::string>()));
  return channel.dropped == never
             ? nullptr
             : failed_value({failure_kind::broken_promise,
                             "a channel was never closed, and its durable actor has dropped it or "
                             "been stopped"});
}

void channel_table::serve(round_part& next, bool may_be_new) {
  std::erase_if(reads_, [&](const auto& item) {
    const auto& [job, wish] = item.second;
    const auto answer = [&node = node_, job = job, id = item.first](const value_ptr& outcome) {
      node.answer(job, {id, outcome});
    };
    const auto found = channels_.find(wish.channel);
    if (found == channels_.end() || wish.position < found->second.first ||
        wish.position >= found->second.size) {
      const auto outcome = outcome_of(wish, may_be_new);
      if (outcome)
        next.actions.emplace_back([=] { answer(outcome); });
      return outcome || !node_.is_present(job);
    }
    const auto first = element_key(wish.channel, wish.position);
    const range slice{element_key(wish.channel),
                      wish.position > 0 ? element_key(wish.channel, wish.position - 1) : "",
                      limits::stream_window, limits::stream_window_bytes};
    next.read({slice}, [=](std::span<rows> stored) {
      std::vector<std::string> elements;
      for (auto& each : stored.front())
        elements.push_back(std::move(each.value));
      // It may have been pushed out within the round.
      answer(!elements.empty() && stored.front().front().key == first
                 ? carried_value(codec::encode(elements))
                 : failed_value({failure_kind::object_lost,
                                 "a channel no longer has the element that was to be read next"}));
    });
    return true;
  });
}

} // namespace troupe::durable
