// A process in which one of the runtime's own actors throws.
#include <thread>

#include "head/head_actor.hpp"

namespace {

struct thrower final : troupe::head::observer {
  void on(troupe::protocol::join_refused) override {}
  void on(troupe::protocol::members) override { throw std::runtime_error("out of luck"); }
  void link_lost(troupe::link_id) override {}
};

} // namespace

int main() {
  thrower listener;
  troupe::net::network net;
  troupe::head::start_member(net, listener);
  net.send_one<troupe::protocol::from_head>(troupe::link_id::self, troupe::protocol::members{});
  std::this_thread::sleep_for(std::chrono::seconds(30));
}
