#include "worker/runner.hpp"

#include "core/machine.hpp"
#include "worker/worker_actor.hpp"

namespace troupe::worker {

using namespace protocol;

runner::runner(const worker_setup& setup, std::shared_ptr<store::backing> store, blame_page& page)
    : page_(page), client_(std::make_shared<client>(settings_for(setup, std::move(store)))),
      tasks_(client_, page,
             [this](thread_pool& threads) { return make_actor_spawner(net_, threads); }) {}

client_settings runner::settings_for(const worker_setup& setup,
                                     std::shared_ptr<store::backing> store) {
  const auto flush = [this] { flush_client(net_, node_, *client_); };
  return {.node = setup.node,
          .gpus = setup.gpus,
          .store = std::move(store),
          .post_flush = [this, flush] { net_.post(flush); },
          .printer = nullptr,
          .dispatcher = setup.dispatcher,
          .flush_here = [this, flush] { net_.post_and_serve(flush); },
          .poll = [this](const auto& done) { net_.serve_until(done); },
          .epoch = std::chrono::system_clock::now().time_since_epoch() -
                   steady_clock::now().time_since_epoch(),
          .job = setup.job,
          .threads = setup.threads,
          .cores = static_cast<std::uint32_t>(usable_cores()),
          .yields_before_sleep = 500};
}

void runner::connect(descriptor node, std::function<bool()> node_lives,
                     const std::function<void()>& end) {
  // The service must be there before the first batch is.
  start_worker_actor(net_, node_, client_,
                     worker_role{tasks_, std::move(node_lives), end, [this, end] {
                                   page_.excused = 1;
                                   end();
                                 }});
  net_.adopt_local<to_client>(node_, std::move(node));
}

void runner::take_work() {
  client_lock held(client_->link);
  tasks_.take_work(held);
}

bool runner::halt(const std::function<void()>& inspect) {
  // First, so that no `cancelled` can pass for a task's result.
  net_.stop();
  client_lock held(client_->link);
  const bool busy = tasks_.halt(held);
  inspect();
  held.unlock();
  client_->close("the worker that this belongs to has ended");
  return busy;
}

} // namespace troupe::worker
