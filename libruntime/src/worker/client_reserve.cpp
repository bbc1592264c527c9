// The driver's flood of plain tasks. The job needs only so many at a time, and the rest would
// queue behind those anyway, so they wait here until others finish or something names them.
// Their small results come back here likewise: the job forgets each, until something names it.
#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

bool client::hold_back(const task_spec& spec, entry& result, const std::vector<entry*>& inputs) {
  if (host_ != nullptr || spec.kind != task_kind::function || spec.settings ||
      !spec.contains.empty() ||
      !std::all_of(inputs.begin(), inputs.end(), [](const entry* each) { return each->contents; }))
    return false;
  if (reserve_.empty() && in_window_ < window_) {
    result.flood = flood_stage::sent;
    ++in_window_;
    return false;
  }
  reserve_.push(spec);
  result.flood = flood_stage::held_back;
  for (auto* each : inputs)
    ++each->count;
  return true;
}

std::vector<std::uint64_t> client::held_back() {
  const session held(*this);
  return reserve_.counts();
}

void client::fit_window(const members& cluster) {
  constexpr std::size_t cpus_served = 512;
  std::size_t cpus = 0;
  for (const auto& each : cluster.nodes)
    cpus += static_cast<std::size_t>(each.total.cpus);
  const session held(*this);
  usual_window_ = std::max(settings_.window, settings_.window * cpus / cpus_served);
  window_ = std::max(window_, usual_window_);
}

void client::send_oldest(session& held) {
  const auto spec = reserve_.pop();
  entries_.at(spec.id).flood = flood_stage::sent;
  ++in_window_;
  make_known(held, spec.inputs);
  out_.add_fields<protocol::submit>(spec, route::any);
  flush(held, haste::paced);
  for (const auto id : spec.inputs)
    drop_count(held, entries_.at(id));
  if (reserve_.empty())
    window_ = usual_window_;
}

void client::fill_window(session& held) {
  while (!reserve_.empty() && in_window_ < window_)
    send_oldest(held);
}

void client::leave_window(session& held, entry& result) {
  // The records of a larger value are the lesser part of it, and it would cost more to send again.
  constexpr std::size_t small = 256;
  const auto& made = *result.contents;
  const bool plain =
      made.kind == value_kind::carried && made.contains.empty() && made.bytes.size() <= small;
  const bool forgets = plain && entries_.size() > settings_.window;
  result.flood = forgets ? flood_stage::only_here : flood_stage::none;
  if (forgets)
    send(held, protocol::release{result.id}, haste::none);
  // Many at once, or on a large cluster each would have a message to itself.
  if (--in_window_ < window_ - window_ / 4)
    fill_window(held);
}

void client::make_known(session& held, const std::vector<object_id>& ids) {
  if (host_ != nullptr)
    return;
  for (const auto id : ids) {
    auto& named = entries_.at(id);
    while (named.flood == flood_stage::held_back)
      send_oldest(held);
    if (named.flood == flood_stage::only_here) {
      named.flood = flood_stage::none;
      out_.add(protocol::put{id, named.contents, 0, {}});
    }
  }
}

void client::check_window(session& held) {
  fill_window(held);
  if (!reserve_.empty() && !std::exchange(checking_window_, true))
    send(held, query{.token = window_token, .about = question::stalled}, haste::paced);
}

void client::window_checked(session& held, bool stalled) {
  checking_window_ = false;
  if (!stalled || reserve_.empty())
    return;
  window_ = 2 * std::max(window_, in_window_);
  fill_window(held);
}

} // namespace troupe::worker
