#include "sim/head.hpp"

namespace sim {

using namespace protocol;

head::head(station& here) : here_(here) {
  here.serve<to_head>(queue_, [this](const batch<to_head>& message) {
    to_head::read(message.records,
                  [&](auto record) { state_.on(message.link, std::move(record)); });
    state_.flush();
  });
  here.on_link_lost(queue_, [this](link_id link) {
    state_.link_lost(link);
    state_.flush();
  });
}

void write_on(station& here, const action& write,
              const std::function<void(const std::string&)>& done) {
  const auto slowest = here.machine.disk_slow > 0 ? 4s : 5ms;
  here.after(world::luck().spread(50us, slowest), [&here, write, done] {
    const std::string problem = here.is_fenced ? "another head has taken the database over"
                                : here.machine.disk_full > 0
                                    ? "the head cannot write its state: the disk is full"
                                    : "";
    if (problem.empty())
      write();
    world::trace("{} a commit", problem.empty() ? "stores" : "cannot store");
    here.after(world::luck().spread(50us, 5ms), [done, problem] { done(problem); });
  });
}

std::string refusal_on(const host& machine) {
  return machine.disk_full > 0 && world::luck().percent(50) ? "the disk is full" : "";
}

} // namespace sim
