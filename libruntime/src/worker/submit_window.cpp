#include "worker/submit_window.hpp"

namespace troupe::worker {

using namespace protocol;

bool submit_window::hold_back(const task_spec& spec, entry& result,
                              const std::vector<entry*>& inputs) {
  if (spec.kind != task_kind::function || spec.settings || !spec.contains.empty() ||
      !std::ranges::all_of(inputs, [](const entry* each) { return each->contents != nullptr; }))
    return false;
  if (queue_.empty() && sent_ < size_) {
    result.stage = submit_stage::sent;
    ++sent_;
    return false;
  }
  queue_.push(spec);
  result.stage = submit_stage::held_back;
  for (auto* each : inputs)
    ++each->count;
  return true;
}

void submit_window::fit(const members& cluster) {
  constexpr std::size_t cpus_served = 512;
  std::size_t cpus = 0;
  for (const auto& each : cluster.nodes)
    cpus += static_cast<std::size_t>(each.total.cpus);
  usual_size_ = std::max(least_, least_ * cpus / cpus_served);
  size_ = std::max(size_, usual_size_);
}

void submit_window::send_oldest(client_lock& held) {
  const auto spec = queue_.pop();
  entries_.at(spec.id).stage = submit_stage::sent;
  ++sent_;
  make_known(held, spec.inputs);
  link_.out(held).add_fields<protocol::submit>(spec, route::any);
  link_.flush(held, flush_priority::paced);
  for (const auto id : spec.inputs)
    entries_.drop_count(held, entries_.at(id));
  if (queue_.empty())
    size_ = usual_size_;
}

void submit_window::fill(client_lock& held) {
  while (!queue_.empty() && sent_ < size_)
    send_oldest(held);
}

void submit_window::finished(client_lock& held, entry& result) {
  // The records of a larger value are the lesser part of it, and it would cost more to send again.
  constexpr auto small = limits::unread_result_bytes;
  const auto& made = *result.contents;
  const bool plain =
      made.kind == value_kind::carried && made.contains.empty() && made.bytes.size() <= small;
  const bool forgets = plain && entries_.size() > least_;
  result.stage = forgets ? submit_stage::only_here : submit_stage::none;
  if (forgets)
    link_.send(held, protocol::release{result.id}, flush_priority::none);
  // Many at once, or on a large cluster each would have a message to itself.
  if (--sent_ < size_ - size_ / 4)
    fill(held);
}

void submit_window::make_known(client_lock& held, const std::vector<object_id>& ids) {
  for (const auto id : ids) {
    auto& named = entries_.at(id);
    while (named.stage == submit_stage::held_back)
      send_oldest(held);
    if (named.stage == submit_stage::unsent)
      link_.end_commit(held);
    if (named.stage == submit_stage::only_here) {
      named.stage = submit_stage::none;
      link_.out(held).add(protocol::put{id, named.contents, 0, {.digest = named.digest}});
    }
  }
}

void submit_window::drop_queue(client_lock& held) {
  while (!queue_.empty())
    for (const auto id : queue_.pop().inputs)
      entries_.drop_count(held, entries_.at(id));
}

void submit_window::check(client_lock& held) {
  fill(held);
  if (!queue_.empty() && !std::exchange(checking_, true))
    link_.send(held, question<q::is_stalled>{.token = token}, flush_priority::paced);
}

void submit_window::checked(client_lock& held, bool stalled) {
  checking_ = false;
  if (!stalled || queue_.empty())
    return;
  size_ = 2 * std::max(size_, sent_);
  fill(held);
}

} // namespace troupe::worker
