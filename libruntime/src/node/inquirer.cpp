#include "node/inquirer.hpp"

namespace troupe::node {

history::inquirer inquirer_for(net::network& net) {
  return [&net](object_id job, const protocol::inquiry& about) {
    auto result = net.ask(protocol::inquire_job{job, about});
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
