#include "coordination/outflow.hpp"

namespace troupe::coordinator {
namespace {

constexpr std::size_t queue_bytes = 256 * limits::kib;
constexpr std::size_t all_queues_bytes = 128 * limits::mib;

bool is_large(const outflow::item& next) {
  const auto* answer = std::get_if<reply>(&next);
  if (answer == nullptr)
    return false;
  std::size_t bytes = answer->value ? answer->value->size() : 0;
  for (const auto& [key, value] : answer->entries)
    bytes += key.size() + (value ? value->size() : 0);
  return bytes > queue_bytes;
}

} // namespace

void outflow::add(link_id link, item next) {
  auto& queued = queues_[link].queued;
  if (queued.empty())
    ready_.insert(link);
  queued.push_back(std::move(next));
}

void outflow::settle(send_queue& each) {
  if (std::exchange(each.paused, false))
    unread_ -= std::exchange(each.unread, 0);
}

void outflow::resumed(link_id link) {
  if (const auto found = queues_.find(link); found != queues_.end()) {
    settle(found->second);
    ready_.insert(link);
  }
}

void outflow::drop(link_id link) {
  if (auto gone = queues_.extract(link))
    settle(gone.mapped());
  ready_.erase(link);
  std::erase(crowded_, link);
}

void outflow::flush(const sender& send) {
  const auto serve = [&](link_id link) {
    auto& each = queues_.at(link);
    outbox<from_service> news;
    for (; !each.paused && !each.queued.empty(); each.queued.pop_front()) {
      if (unread_ >= all_queues_bytes && is_large(each.queued.front())) {
        crowded_.push_back(link);
        break;
      }
      const auto before = news.size();
      std::visit([&](const auto& record) { news.add(record); }, each.queued.front());
      each.unread += news.size() - before;
      if (each.unread > queue_bytes) {
        news.add(pause{});
        each.paused = true;
        unread_ += each.unread;
      }
    }
    if (!news.empty())
      send(link, news);
  };
  for (; unread_ < all_queues_bytes && !crowded_.empty(); crowded_.pop_front())
    serve(crowded_.front());
  for (const auto link : std::exchange(ready_, {}))
    serve(link);
}

} // namespace troupe::coordinator
