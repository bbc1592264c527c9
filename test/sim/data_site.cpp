#include "sim/data_site.hpp"

#include "net/stream.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

using protocol::ds::chunk;
using protocol::ds::fetch;

/// What the two ends of a connection share. A message that meets a partition is never delivered.
struct wire {
  station& reader;
  station& worker;
  std::optional<fetch> asked{};
  std::optional<chunk> answered{};
  bool closed = false;
};

class wire_end final : public troupe::data::connection {
public:
  explicit wire_end(wire& shared) : wire_(shared) {}
  wire_end(const wire_end&) = delete;
  wire_end& operator=(const wire_end&) = delete;
  ~wire_end() override { close(); }

  chunk exchange(const fetch& wish) override {
    world::trace("fetches {} of lane {}, round {}", wish.number, wish.lane, wish.round);
    transmit(wire_.asked, wish, wire_.reader, wire_.worker);
    return await(wire_.answered, wire_.worker, world::now() + troupe::limits::connection_silence);
  }
  fetch await_fetch() override { return await(wire_.asked, wire_.reader, instant::max()); }
  void answer(const chunk& reply) override {
    const auto& about = reply.about;
    const auto held = about.lease.value_or(troupe::data::lease{});
    world::trace("answers {}: {} from {}, of split {}.{} by lease {}", static_cast<int>(about.kind),
                 about.count, about.first, held.split.repetition, held.split.index, held.serial);
    transmit(wire_.answered, reply, wire_.worker, wire_.reader);
  }

  void close() override {
    wire_.closed = true;
    thread::wake(&wire_.asked);
    thread::wake(&wire_.answered);
  }

private:
  template <class T>
  static void transmit(std::optional<T>& slot, const T& message, station& from, station& to) {
    station::on_message();
    if (from.machine.reaches(to.machine))
      to.after(latency(from.machine, to.machine), [&slot, message] {
        slot = message;
        thread::wake(&slot);
      });
  }

  template <class T> T await(std::optional<T>& slot, const station& peer, instant deadline) {
    for (; !slot || wire_.closed; thread::sleep(&slot, world::now() + 300ms))
      if (wire_.closed || !peer.alive() || world::now() > deadline)
        throw troupe::net::link_error("the line is lost");
    return std::exchange(slot, std::nullopt).value();
  }

  wire& wire_;
};

} // namespace

std::unique_ptr<troupe::data::connection> data_site::dial(const troupe::data::worker_info& worker,
                                                          bool, const std::atomic<bool>&) {
  auto& other = *workers_.at(std::stoul(worker.listener));
  thread::spend(latency(here.machine, other.here.machine));
  if (!here.can_dial(other.here))
    throw troupe::net::link_error("it cannot be reached");
  auto& shared = make<wire>(wire{here, other.here});
  other.here.after(world::jitter(), [&] { other.shop->admit(std::make_shared<wire_end>(shared)); });
  return std::make_unique<wire_end>(shared);
}

} // namespace sim
