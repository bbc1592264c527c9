#include "sim/worker.hpp"

#include <csignal>

#include <sys/mman.h>

#include "sim/threads.hpp"
#include "worker/executor.hpp"

namespace sim {

using namespace protocol;
using troupe::worker::client_lock;

namespace {

/// Like a CAF actor, it takes one message at a time, on whichever thread.
troupe::worker::actor_mailbox spawn_actor(troupe::thread_pool& threads, std::function<void()> run) {
  struct actor {
    std::function<void()> run;
    int mail = 0;
  };
  return [&threads, self = std::make_shared<actor>(actor{std::move(run)})](auto) {
    if (++self->mail == 1)
      threads.run([self] {
        for (; self->mail > 0; --self->mail)
          self->run();
      });
  };
}

blame_page& new_page() {
  return *static_cast<blame_page*>(::mmap(nullptr, sizeof(blame_page), PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

} // namespace

template <class Event> void client_carrier::step(Event event) {
  client_lock held(here_.client->link);
  event(held);
  const bool watchful = tasks_ != nullptr && tasks_->any_cancelled();
  auto news = held.take_flush() ? here_.client->collect(held) : outbox<from_client>();
  held.unlock();
  here_.send(node_, news);
  ticker_.set_period(watchful ? 50ms : 500ms);
}

client_carrier::client_carrier(station& here, link_id node, std::string node_name,
                               std::vector<int> gpus, std::shared_ptr<troupe::store::backing> store)
    : here_(here), node_(node) {
  troupe::worker::client_settings chosen{
      std::move(node_name), std::move(gpus), std::move(store),
      [this] { here_.after(world::jitter(), [this] { flush(); }); }, nullptr};
  if (!world::calm() && world::luck().percent(10))
    chosen.backlog_bytes = 20'000;
  if (!world::calm() && world::luck().percent(10))
    chosen.unconfirmed_bytes = 2000;
  if (!world::calm() && world::luck().percent(30))
    chosen.window = 1;
  here.client = std::make_shared<troupe::worker::client>(std::move(chosen));
  here.serve<to_client>(queue_, [this](const batch<to_client>& message) {
    step([&](client_lock& held) {
      to_client::read(message.records, [&](auto record) {
        if constexpr (requires { here_.client->on(held, std::move(record)); })
          here_.client->on(held, std::move(record));
        else if (tasks_ != nullptr)
          tasks_->on(held, std::move(record));
      });
      if (tasks_ != nullptr)
        tasks_->end_batch(held);
    });
  });
  ticker_.set_period(500ms);
}

void client_carrier::run_tasks(blame_page& page) {
  page_ = &page;
  tasks_ = &make<troupe::worker::executor>(
      here_.client, page, [](troupe::thread_pool& threads) -> troupe::worker::actor_spawner {
        return [&threads](auto run) { return spawn_actor(threads, std::move(run)); };
      });
  here_.on_link_lost(queue_, [this](link_id) { here_.kill(); });
  step([this](client_lock& held) { tasks_->take_work(held); });
}

void client_carrier::tick() {
  step([this](client_lock& held) {
    here_.client->flush_stragglers(held);
    if (tasks_ != nullptr)
      tasks_->look_after_coroutines(held);
    if (tasks_ != nullptr && tasks_->must_die(world::now())) {
      world::trace("ends itself, to be rid of work that will not stop");
      page_->excused = 1;
      here_.kill();
    }
  });
}

void client_carrier::flush() {
  client_lock held(here_.client->link);
  auto news = here_.client->collect(held);
  held.unlock();
  here_.send(node_, news);
}

worker::worker(std::string name, station& node, const std::string& node_name,
               const std::vector<int>& gpus, const std::shared_ptr<troupe::store::backing>& store)
    : station(std::move(name), node.machine), page_(new_page()) {
  const auto [there, here] = node.connect(*this);
  link = there;
  pause(world::luck().spread(100us, 20ms));
  after(0s, [=, this, to_node = here] {
    make<client_carrier>(*this, to_node, node_name, gpus, store).run_tasks(page_);
  });
}

troupe::scheduler::worker_exit worker::report() const {
  return troupe::scheduler::examine(page_, SIGKILL);
}

void worker::crash(int signal) {
  auto& self = dynamic_cast<worker&>(*world::current());
  world::trace("crashes");
  if (!self.page_.claimed.exchange(true)) {
    self.page_.signal = signal;
    self.page_.culprit = troupe::worker::current_context->children.parent();
    // The other threads go on while its stack is written.
    thread::spend(world::jitter());
    self.kill();
  }
  thread::hang();
}

} // namespace sim
