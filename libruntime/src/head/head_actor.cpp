#include "head/head_actor.hpp"

#include "head/commit_writer.hpp"
#include "head/driver_processes.hpp"
#include "head/head_service.hpp"
#include "net/service.hpp"

namespace troupe::head {
namespace {

using namespace protocol;

using net::local;
using net::local_call;

class head_shell final
    : public net::service<head_actor, commit_ended<to_head>, local_call<get_head_status>,
                          local_call<remove_detached>, local_call<upgrade_detached>,
                          local_call<save_detached>>,
      effects {
public:
  head_shell(caf::actor_config& settings, net::network& owner, head_parts parts)
      : service(settings, owner), parts_(std::move(parts)),
        state_(parts_.folder.take_loaded(), clock_.now(), *this, parts_.node_order),
        ticker_(make_ticker()) {
    drivers_.emplace(owner, parts_.drivers,
                     [this](actor_id id, std::uint64_t run, const driver_exit& how) {
                       step([&] { state_.driver_exited(id, run, how); });
                     });
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_head>& message) {
              step([&] {
                read(message,
                     [&](auto record) { state_.receive(message.link, std::move(record)); });
              });
            },
            [this](link_lost lost) { step([&] { state_.link_lost(lost.link); }); },
            [this](tick) { step([&] { state_.tick(); }); },
            [this](local<commit_ended<to_head>>& ended) {
              step([&] { state_.committed(ended.content.problem); });
            },
            [this](local<local_call<get_head_status>>& call) {
              auto all = state_.status();
              for (auto& each : all.detached)
                each.pid = drivers_->pid_of(each.id);
              call.content.reply->set_value(std::move(all));
            },
            [this](local<local_call<remove_detached>>& message) { carry_out(message.content); },
            [this](local<local_call<save_detached>>& message) { carry_out(message.content); },
            [this](local<local_call<upgrade_detached>>& message) {
              const auto& call = message.content;
              step([&] {
                state_.carry_out(call.request, [call](upgrade_outcome outcome) {
                  call.reply->set_value(std::move(outcome));
                });
              });
            }};
  }

  void on_exit() override {
    writer_.stop();
    ticker_.reset();
    drivers_.reset();
  }

private:
  template <class Event> void step(Event event) {
    state_.set_time(clock_.now());
    event();
    state_.flush();
    ticker_->set_period(std::chrono::milliseconds(state_.needs_ticks() ? 500 : 0));
  }

  template <class Order> void carry_out(const local_call<Order>& call) {
    step([&] {
      state_.carry_out(call.request, [call](const std::string& problem) { call.finish(problem); });
    });
  }

  void tell(link_id link, outbox<from_head>& news) override { net.send(link, news); }
  void tell(link_id link, outbox<to_tracker>& news) override { net.send(link, news); }
  void commit(const std::vector<change>& changes) override {
    writer_.write(net, parts_.folder, changes);
  }

  std::string refusal(std::uint64_t bytes) override { return parts_.folder.refusal(bytes); }

  void start_driver(const driver_order& order) override {
    drivers_->start(order, parts_.folder.path_of(order.executable));
  }
  void kill_driver(const driver_order& order) override { drivers_->kill(order.run); }
  std::string keep_executable(const std::string& hash) override {
    return parts_.folder.keep(parts_.executable(hash));
  }
  void keep_only(const std::set<std::string>& executables) override {
    writer_.run(parts_.folder,
                [&folder = parts_.folder, executables] { folder.keep_only(executables); });
  }

  head_parts parts_;
  waking_clock clock_;
  head_service state_;
  std::unique_ptr<net::timer> ticker_;
  std::optional<driver_processes> drivers_;
  commit_writer<to_head> writer_;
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

void start_head(net::network& net, head_parts parts) {
  net::start_service<head_shell, to_head>(net, "the head", std::move(parts));
}

void start_member(net::network& net, observer& target) {
  net::start_service<member_shell, from_head>(net, "the head's listener", target);
}

} // namespace troupe::head
