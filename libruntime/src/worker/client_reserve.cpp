// The driver's flood of plain tasks. The job needs only so many at a time, and the rest would
// queue behind those anyway, so they wait here until others finish or something names them.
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

void client::send_oldest(session& held) {
  const auto spec = reserve_.pop();
  entries_.at(spec.id).flood = flood_stage::sent;
  ++in_window_;
  out_.add_fields<protocol::submit>(spec, route::any);
  flush(held, haste::paced);
  for (const auto id : spec.inputs)
    drop_count(held, entries_.at(id));
  if (reserve_.empty())
    window_ = settings_.window;
}

void client::fill_window(session& held) {
  while (!reserve_.empty() && in_window_ < window_)
    send_oldest(held);
}

void client::make_known(session& held, const std::vector<object_id>& ids) {
  for (auto next = ids.begin(); next != ids.end() && !reserve_.empty(); ++next)
    while (entries_.at(*next).flood == flood_stage::held_back)
      send_oldest(held);
}

void client::check_window(session& held) {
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
