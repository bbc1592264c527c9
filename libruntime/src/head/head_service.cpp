#include "head/head_service.hpp"

namespace troupe::head {

using namespace protocol;

namespace {

template <class Channel, class Record>
void send_one(effects& outside, link_id link, const Record& record) {
  outbox<Channel> one;
  one.add(record);
  outside.tell(link, one);
}

} // namespace

void head_service::on(link_id from, join&& record) {
  if (auto reason = members_.join(from, std::move(record.node)))
    return send_one<from_head>(outside_, from, join_refused{std::move(*reason)});
  slots_.follow(members_.current().nodes);
}

void head_service::on(link_id from, subscribe&&) {
  trackers_.insert(from);
  send_one<to_tracker>(outside_, from, head_reached{});
  members_.subscribe(from);
}

void head_service::link_lost(link_id link) {
  members_.link_lost(link);
  if (trackers_.erase(link) > 0)
    slots_.release(link);
  else
    slots_.follow(members_.current().nodes);
}

void head_service::flush() {
  members_.flush(
      [this](link_id link, const members& news) { send_one<from_head>(outside_, link, news); });
  for (const auto& [link, answer] : slots_.serve())
    send_one<to_tracker>(outside_, link, answer);
}

} // namespace troupe::head
