#include "lineage/tracker_actor.hpp"

#include "lineage/tracker.hpp"
#include "net/service.hpp"

namespace troupe::lineage {
namespace {

using namespace protocol;

class tracker_shell final : public net::service<tracker_actor>, effects {
public:
  tracker_shell(caf::actor_config& settings, net::network& owner, tracker_settings chosen,
                observe::printer& out, job_observer observer)
      : service(settings, owner),
        state_(std::make_unique<tracker>(std::move(chosen), static_cast<effects&>(*this))),
        out_(out), observer_(std::move(observer)), ticker_(make_ticker()), alarm_(make_ticker()) {
    ticker_->set_period(tracker::tick_period);
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_tracker>& message) {
              step([&] {
                read(message, [&](auto&& record) {
                  state_->receive(message.link, std::forward<decltype(record)>(record));
                });
              });
            },
            [this](link_lost lost) { step([&] { state_->link_lost(lost.link); }); },
            [this](tick) { step([&] { tick_if_due(); }); }};
  }

  void on_exit() override {
    ticker_.reset();
    alarm_.reset();
    state_.reset();
  }

private:
  template <class Event> void step(Event event) {
    state_->set_time(clock_.now(), wall_clock_ns());
    event();
    state_->flush([this](link_id link, outbox<from_tracker>& news) { net.send(link, news); });
    alarm_->set_period(state_->alarm_period());
  }

  /// The alarm's ticks may come every millisecond.
  void tick_if_due() {
    if (clock_.real() - last_tick_ < tracker::tick_period / 2)
      return;
    last_tick_ = clock_.real();
    state_->tick();
  }

  void print(link_id node, output&& text) override {
    const auto bytes = text.text.size();
    out_.print(text.stream, std::move(text.text),
               [&owner = net, node, bytes, stream = text.stream](bool closed) {
                 owner.send_one<from_tracker>(node, output_printed{bytes, closed ? stream : 0});
               });
  }

  void node_opened(link_id node) override { observer_.opened(node); }
  void job_stopped(const std::string& why) override { observer_.stopped(why); }
  void tell_head(link_id head, outbox<to_head>& news) override { net.send(head, news); }
  void tell_registry(link_id head, outbox<to_registry>& news) override { net.send(head, news); }
  void tell_owner(link_id node, outbox<to_owner>& news) override { net.send(node, news); }
  void open_own_state() override { observer_.needs_state(); }
  void warn(const std::string& text) override { observe::write_log(level::warn, text); }

  void tell_supervisors(outbox<to_supervisors>& news) override { net.send(link_id::self, news); }

  std::unique_ptr<tracker> state_;
  waking_clock clock_;
  observe::printer& out_;
  job_observer observer_;
  std::unique_ptr<net::timer> ticker_;
  std::unique_ptr<net::timer> alarm_;
  instant last_tick_{};
};

} // namespace

void start_tracker(net::network& net, tracker_settings chosen, observe::printer& out,
                   job_observer observer) {
  net::start_service<tracker_shell, to_tracker>(net, "the lineage tracker", std::move(chosen), out,
                                                std::move(observer));
}

} // namespace troupe::lineage
