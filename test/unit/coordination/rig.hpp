#pragma once

#include <deque>
#include <list>

#include "coordination/service.hpp"
#include "coordination/session.hpp"
#include "support/checks.hpp"
#include "support/fake_disk.hpp"

namespace test {

namespace co = troupe::protocol::co;

/// What a call has been answered, if anything.
struct pending_call {
  std::uint64_t number = 0;
  std::vector<co::reply> replies;

  std::string outcome() const {
    return replies.empty()      ? "waiting"
           : replies.size() > 1 ? "twice"
                                : to_string(replies[0].outcome.code);
  }
  std::string message() const { return replies.at(0).outcome.message; }
  template <class T> T value() const { return co::unpack<T>(replies.at(0)); }
};

/// The service with a disk, and one client, through which any member can call. Its group "g" has
/// chief/0, spare/0, which is recoverable, and worker/0 and 1.
struct coordination_rig : troupe::coordinator::effects {
  std::map<std::string, std::string> disk;
  /// While this is set, commits wait and replies are lost.
  bool slow_disk = false;
  bool deaf = false;
  /// The failures that each incarnation has heard of.
  std::map<std::uint64_t, std::vector<co::status>> heard;
  troupe::instant now{};
  troupe::coordinator::session client{
      {1, 1}, now, [this](troupe::link_id, auto& out) {
        out.drain([&](const auto& piece) { up_.push_back(piece.records); });
      }};
  co::create_group rules{{{"worker", 2}, {"chief", 1}, {"spare", 1, true}}, 10'000};
  co::caller chief = incarnate("chief", 0);
  co::caller spare = incarnate("spare", 0);
  co::caller first = incarnate("worker", 0);
  co::caller second = incarnate("worker", 1);

  coordination_rig() {
    restart();
    remake();
  }

  co::caller incarnate(const char* job, int index) {
    co::caller who{"g", 0, {job, index}, heard.size() + 1};
    client.carry_out(troupe::coordinator::add_member{
        who, [&own = heard[who.incarnation]](const co::status& cause) {
          cause.ok() ? own.clear() : own.push_back(cause);
        }});
    return who;
  }

  std::vector<co::caller> everyone() const { return {second, first, spare, chief}; }

  /// With the present `rules`.
  void remake() {
    ask({"g"}, co::remove_group{});
    BOOST_REQUIRE_EQUAL(ask({"g"}, rules).outcome(), "ok");
  }

  void join_all() {
    for (const auto& each : everyone())
      BOOST_REQUIRE_EQUAL(ask(each, co::join_group{}).outcome(), "ok");
  }

  template <class What>
  const pending_call& ask(const co::caller& who, What what,
                          std::chrono::milliseconds timeout = {}) {
    auto& call = calls_.emplace_back();
    troupe::coordinator::session_call<co::to_service> asked(
        who, std::move(what), timeout,
        [&call](const co::reply& answer) { call.replies.push_back(answer); });
    call.number = asked.number = calls_.size();
    client.carry_out(std::move(asked));
    settle();
    return call;
  }

  /// Such as "ccf-", for connected, failed and disconnected, by job name and index.
  std::string states() {
    std::string letters;
    for (const auto& each :
         ask({"g"}, co::report_group{}).value<std::vector<troupe::coordination::member_report>>())
      letters += "-cf"[static_cast<int>(each.state)];
    return letters;
  }

  int waiting_calls() {
    return ask({}, co::list_groups{})
        .value<std::vector<troupe::coordination::group_summary>>()
        .at(0)
        .waiting;
  }

  /// Both sides are woken only when they have asked to be.
  void pass(std::chrono::milliseconds time) {
    for (const auto end = now + time; now < end;) {
      now = std::clamp(std::min(client.next_deadline(), service_->next_deadline()), now + 1ms, end);
      client.set_time(now);
      service_->set_time(now);
      settle();
    }
  }

  void sweep(std::chrono::minutes time) {
    for (auto left = time; left > 0min && service_->needs_sweeps(); left -= 1min)
      service_->sweep();
    settle();
  }

  void restart() {
    writing_ = nullptr;
    service_.emplace();
    for (const auto& [key, value] : disk)
      service_->load(key, value);
    service_->start(now, *this);
    deaf = slow_disk = false;
    link_ = troupe::link_id{static_cast<std::uint32_t>(link_) + 1};
    client.carry_out(troupe::coordinator::linked{link_});
    settle();
  }

  template <class Record> void tell_client(const Record& record) {
    troupe::protocol::outbox<co::from_service> one;
    one.add(record);
    tell(link_, one);
    settle();
  }

  void settle() {
    for (bool busy = true; std::exchange(busy, false);) {
      client.flush();
      for (const auto& records : std::exchange(up_, {}))
        service_->receive(link_, records);
      service_->flush();
      if (writing_ != nullptr && !slow_disk) {
        commit_to(disk, *std::exchange(writing_, nullptr));
        service_->committed({});
        busy = true;
      }
      for (const auto& records : std::exchange(down_, {})) {
        client.receive(link_, records);
        busy = true;
      }
    }
  }

private:
  void tell(troupe::link_id, troupe::protocol::outbox<co::from_service>& news) override {
    news.drain([&](const auto& piece) { deaf ? void() : down_.push_back(piece.records); });
  }
  void commit(const std::vector<troupe::storage::change>& changes) override { writing_ = &changes; }
  std::uint64_t new_incarnation() override { return ++incarnations_; }

  std::optional<troupe::coordinator::service> service_;
  const std::vector<troupe::storage::change>* writing_ = nullptr;
  troupe::link_id link_{};
  std::uint64_t incarnations_ = 700;
  std::vector<std::string> up_;
  std::vector<std::string> down_;
  std::list<pending_call> calls_;
};

inline co::put_key insertion(std::string key, std::string value = "v", bool replace = false) {
  return {std::move(key), std::make_shared<const std::string>(std::move(value)), replace};
}

} // namespace test
