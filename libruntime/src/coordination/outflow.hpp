#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <variant>

#include "coordination/words.hpp"

namespace troupe::coordinator {

/// Sends what is ready for clients no faster than they read it. Replies share their values until
/// they are sent, so a thousand clients that wait for a large one cost the head a few copies.
class outflow {
public:
  using item = std::variant<reply, barrier_terms, alarm>;
  using sender = std::function<void(link_id, outbox<from_service>&)>;

  void add(link_id link, item next);
  void resumed(link_id link);
  void drop(link_id link);
  void flush(const sender& send);

private:
  struct send_queue {
    std::deque<item> queued;
    /// Sent since the last `resume`.
    std::size_t unread = 0;
    bool paused = false;
  };

  void settle(send_queue& each);

  std::map<link_id, send_queue> queues_;
  std::set<link_id> ready_;
  /// Those whose next item is large, and waits for others to be read. Oldest first.
  std::deque<link_id> crowded_;
  /// The unread bytes of all paused queues.
  std::size_t unread_ = 0;
};

} // namespace troupe::coordinator
