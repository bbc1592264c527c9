#include "node/inquirer.hpp"

#include "net/await.hpp"
#include "scheduler/scheduler.hpp"

namespace troupe::node {

using protocol::account;

history::inquirer inquirer_for(net::network& net, scheduler::access own) {
  return [&net, own = std::move(own)](object_id job, const protocol::inquiry& about) {
    auto result = net::await(net, [&] {
      // If the scheduler drops it unanswered, the promise is broken.
      const auto answer = std::make_shared<std::promise<account>>();
      own([&](auto& state) {
        state.inquire(job, about, [answer](account said) { answer->set_value(std::move(said)); });
      });
      return answer->get_future();
    });
    if (result.wait_for(limits::node_silence) != std::future_status::ready)
      throw error("its driver does not answer, and may be stopped in a debugger");
    try {
      return result.get();
    } catch (const std::future_error&) {
      throw error("the job has ended");
    }
  };
}

} // namespace troupe::node
