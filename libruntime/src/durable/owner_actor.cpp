#include "durable/owner_actor.hpp"

#include "durable/owner.hpp"
#include "net/service.hpp"

namespace troupe::durable {
namespace {

using namespace protocol;
using net::local;
using net::local_call;

class owner_shell final
    : public net::service<owner_actor, round_done, host_exited, local_call<get_owner_status>>,
      owner_effects {
public:
  owner_shell(caf::actor_config& settings, net::network& network, owner_parts parts)
      : service(settings, network), join_database_(std::move(parts.join_database)),
        hosts_(parts.hosts ? std::make_unique<host_pool>(network, *parts.hosts) : nullptr),
        ticker_(make_ticker()) {
    // No job of an earlier run of a lone program comes back.
    state_.emplace(parts.node, static_cast<owner_effects&>(*this),
                   hosts_ ? limits::absent_caller : std::chrono::hours(0));
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_owner>& message) {
              step([&] {
                read(message, [&](auto record) { state_->on(message.link, std::move(record)); });
              });
            },
            [this](link_lost lost) { step([&] { state_->link_lost(lost.link); }); },
            [this](tick) { step([&] { state_->tick(); }); },
            [this](local<round_done>& ended) {
              step([&] { state_->on({}, std::move(ended.content)); });
            },
            [this](local<host_exited>& news) {
              step([&] { state_->host_exited(news.content.run, news.content.how); });
            },
            [this](local<local_call<get_owner_status>>& call) {
              call.content.reply->set_value(state_->status());
            }};
  }

  void on_exit() override {
    is_ending_ = true;
    writer_.stop();
    ticker_.reset();
    state_.reset();
    hosts_.reset();
  }

private:
  template <class Event> void step(Event event) {
    state_->set_time(clock_.now(), wall_clock_ns());
    event();
    state_->flush();
    ticker_->set_period(state_->needs_ticks() ? owner::tick_period : std::chrono::milliseconds());
  }

  void tell(link_id link, outbox<to_tracker>& news) override { net.send(link, news); }
  void tell(link_id link, outbox<to_registry>& news) override { net.send(link, news); }

  void hang_up(link_id registry) override {
    if (registry != link_id::self)
      net.close(registry);
  }

  void run_in(const std::string& database, storage_round work) override {
    writer_.run([this, database, work = std::move(work)] {
      if (std::exchange(database_, database) != database)
        table_ = join_database_(database);
      net.tell(table_->run(work));
    });
  }

  void start_host(const host_order& order) override {
    hosts_ ? hosts_->start_host(order)
           : net.send_one<to_owner>(link_id::self, host_ready{order.run});
  }

  void kill_host(std::uint64_t run) override {
    if (!is_ending_)
      hosts_ ? hosts_->kill_host(run) : net.tell(host_exited{run, {}});
  }

  int pid_of(std::uint64_t run) override { return hosts_ ? hosts_->pid_of(run) : 0; }

  std::function<std::unique_ptr<storage::table>(const std::string&)> join_database_;
  std::unique_ptr<host_pool> hosts_;
  waking_clock clock_;
  std::optional<owner> state_;
  std::unique_ptr<net::timer> ticker_;
  bool is_ending_ = false;
  // These two belong to that thread.
  std::string database_;
  std::unique_ptr<storage::table> table_;
  thread_pool writer_{{.most_threads = 1}};
};

} // namespace

void start_owner(net::network& net, owner_parts parts) {
  net::start_service<owner_shell, to_owner>(net, "the owner of shards", std::move(parts));
}

} // namespace troupe::durable
