#include <thread>

#include <troupe/testing.hpp>

#include "api/entries.hpp"

namespace troupe {

using namespace protocol;

bool detail::kill_worker_of(const handle& target, const char* what) {
  const auto& found = entry_of(target, what);
  if (is_durable(found.id))
    throw error("a durable actor has no one process; use kill_workers, or kill its node");
  found.owner->make_known(found);
  for (;;) {
    const auto result = found.owner->link.ask(q::kill_workers{found.id});
    if (!result.too_early)
      return result.count > 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

int testing::kill_workers() { return worker::client::current()->link.ask(q::kill_workers{}).count; }

} // namespace troupe
