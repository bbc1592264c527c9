#include "head/head_actor.hpp"

#include "head/membership.hpp"
#include "net/service.hpp"

namespace troupe::head {
namespace {

using namespace protocol;

class head_shell final : public net::service<head_actor> {
public:
  using service::service;

  behavior_type make_behavior() override {
    return {[this](const batch<to_head>& message) {
              read(message, [&](auto record) { members_.on(message.link, std::move(record)); });
              publish();
            },
            [this](link_lost lost) {
              members_.link_lost(lost.link);
              publish();
            }};
  }

private:
  void publish() {
    members_.flush(
        [this](link_id link, const members& news) { net.send_one<from_head>(link, news); });
  }

  membership members_;
};

class member_shell final : public net::service<member_actor> {
public:
  member_shell(caf::actor_config& settings, net::network& owner, observer& target)
      : service(settings, owner), target_(target) {}

  behavior_type make_behavior() override {
    return {[this](const batch<from_head>& message) {
              read(message, [this](members news) { target_.members_changed(std::move(news)); });
            },
            [this](link_lost lost) { target_.link_lost(lost.link); }};
  }

private:
  observer& target_;
};

} // namespace

void start_head(net::network& net) { net::start_service<head_shell, to_head>(net, "the head"); }

void start_member(net::network& net, observer& target) {
  net::start_service<member_shell, from_head>(net, "the head's listener", target);
}

} // namespace troupe::head
