#include "sim/coordinator.hpp"

namespace sim {

using protocol::co::to_service;

template <class Event> void coordinator::step(Event event) {
  const auto now = clock_.now();
  state_.set_time(now);
  event();
  state_.flush();
  alarm_.set(now, state_.next_deadline());
}

coordinator::coordinator(station& here, disk& stored)
    : here_(here), stored_(stored), alarm_(here, [this] { step([] {}); }) {
  for (const auto& [key, value] : stored)
    state_.load(key, value);
  step([this] { state_.start(clock_.now(), *this); });
  here.serve<to_service>(queue_, [this](const protocol::batch<to_service>& message) {
    step([&] { state_.receive(message.link, message.records); });
  });
  here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
}

void coordinator::commit(const std::vector<troupe::head::change>& changes) {
  write_to(stored_, here_, changes,
           [this](const std::string& problem) { step([&] { state_.committed(problem); }); });
}

} // namespace sim
