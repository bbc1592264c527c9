#include "head/head_actor.hpp"

#include "head/head_service.hpp"
#include "net/service.hpp"
#include "protocol/status.hpp"

namespace troupe::head {
namespace {

using namespace protocol;

using net::local;
using net::local_call;

class head_shell final : public net::service<head_actor, local_call<get_members>>, effects {
public:
  head_shell(caf::actor_config& settings, net::network& owner, std::vector<std::string> node_order)
      : service(settings, owner), state_(*this, std::move(node_order)) {}

  behavior_type make_behavior() override {
    return {[this](const batch<to_head>& message) {
              read(message, [&](auto record) { state_.on(message.link, std::move(record)); });
              state_.flush();
            },
            [this](link_lost lost) {
              state_.link_lost(lost.link);
              state_.flush();
            },
            [this](local<local_call<get_members>>& call) {
              call.content.reply->set_value(state_.nodes());
            }};
  }

private:
  void tell(link_id link, outbox<from_head>& news) override { net.send(link, news); }
  void tell(link_id link, outbox<to_tracker>& news) override { net.send(link, news); }

  head_service state_;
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

void start_head(net::network& net, std::vector<std::string> node_order) {
  net::start_service<head_shell, to_head>(net, "the head", std::move(node_order));
}

void start_member(net::network& net, observer& target) {
  net::start_service<member_shell, from_head>(net, "the head's listener", target);
}

} // namespace troupe::head
