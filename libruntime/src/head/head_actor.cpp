#include "head/head_actor.hpp"

#include "core/thread_pool.hpp"
#include "head/home_processes.hpp"
#include "head/office.hpp"
#include "net/service.hpp"

namespace troupe::head {
namespace {

using namespace protocol;

class head_shell final : public net::service<head_actor>, effects {
public:
  head_shell(caf::actor_config& settings, net::network& owner, head_parts parts,
             head_access& way_in)
      : service(settings, owner), parts_(std::move(parts)),
        state_(parts_.folder.take_loaded(), clock_.now(), *this, parts_.node_order),
        ticker_(make_ticker()) {
    homes_.emplace(owner, parts_.homes,
                   [this](actor_id id, std::uint64_t run, const std::string& how) {
                     step([&] { state_.home_exited(id, run, how); });
                   });
    way_in.status = [this] {
      auto all = state_.status();
      for (auto& each : all.detached)
        each.pid = homes_->pid_of(each.id);
      return all;
    };
    way_in.carry_out = [this](const order& wish, auto done) {
      step([&] { state_.carry_out(wish, std::move(done)); });
    };
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_head>& message) {
              step([&] {
                read(message,
                     [&](auto record) { state_.receive(message.link, std::move(record)); });
              });
            },
            [this](link_lost lost) { step([&] { state_.link_lost(lost.link); }); },
            [this](tick) { step([&] { state_.tick(); }); }};
  }

  void on_exit() override {
    writer_.stop();
    ticker_.reset();
    homes_.reset();
  }

private:
  template <class Event> void step(Event event) {
    state_.set_time(clock_.now());
    event();
    state_.flush();
    ticker_->set_period(std::chrono::milliseconds(state_.needs_ticks() ? 500 : 0));
  }

  void tell(link_id link, outbox<from_head>& news) override { net.send(link, news); }
  void tell(link_id link, outbox<to_home>& news) override { net.send(link, news); }
  void close_link(link_id link) override { net.close(link); }

  void commit(const std::vector<change>& changes) override {
    writer_.run([this, &changes] {
      const auto problem = problem_in([&] { parts_.folder.commit(changes); });
      net.post([this, problem] { step([&] { state_.committed(problem); }); });
    });
  }

  void start_home(const home_order& order) override {
    homes_->start(order, parts_.folder.path_of(order.executable));
  }
  void kill_home(const home_order& order) override { homes_->kill(order.run); }
  std::string keep_executable(const std::string& hash) override {
    return parts_.folder.keep(parts_.executable(hash));
  }
  void keep_only(const std::set<std::string>& executables) override {
    parts_.folder.keep_only(executables);
  }

  head_parts parts_;
  waking_clock clock_;
  office state_;
  std::unique_ptr<net::timer> ticker_;
  std::optional<home_processes> homes_;
  thread_pool writer_{{.most_threads = 1, .resident = true}};
};

class member_shell final : public net::service<member_actor> {
public:
  member_shell(caf::actor_config& settings, net::network& owner, observer& target)
      : service(settings, owner), target_(target) {}

  behavior_type make_behavior() override {
    return {[this](const batch<from_head>& message) {
              read(message, [this](auto news) { target_.on(std::move(news)); });
            },
            [this](link_lost lost) { target_.link_lost(lost.link); }};
  }

private:
  observer& target_;
};

} // namespace

head_access start_head(net::network& net, head_parts parts) {
  head_access way_in;
  net::start_service<head_shell, to_head>(net, "the head", std::move(parts), way_in);
  return way_in;
}

void start_member(net::network& net, observer& target) {
  net::start_service<member_shell, from_head>(net, "the head's listener", target);
}

} // namespace troupe::head
