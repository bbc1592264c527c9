#pragma once

#include <list>
#include <set>

#include "coordination/session.hpp"
#include "data/dispatch.hpp"
#include "support/checks.hpp"
#include "support/fake_disk.hpp"

namespace test {

namespace data = troupe::data;
namespace ds = troupe::protocol::ds;

/// The dispatcher with a disk, and a client through which anyone can call.
struct dispatch_rig : troupe::coordinator::effects {
  using reply = troupe::protocol::co::reply;

  data::service_config rules{.deployment = data::deployment::cluster};
  fake_disk disk;
  /// While these are set, commits wait, commits fail, and replies are lost.
  bool slow_disk = false;
  bool full_disk = false;
  bool deaf = false;
  /// Those who send heartbeats while time passes.
  std::set<std::string> beating;
  std::set<data::client_id> reading;

  dispatch_rig() { restart(); }

  /// Empty until the reply comes.
  template <class What> const std::optional<reply>& begin(What what) {
    auto& outcome = replies_.emplace_back();
    client_.carry_out(troupe::coordinator::session_call<ds::to_dispatcher>(
        {}, std::move(what), {}, [&outcome](const reply& answer) { outcome = answer; }));
    settle();
    return outcome;
  }

  template <class What> auto ask(const What& what) {
    return ds::result_of<What>(begin(what).value());
  }

  /// Such as "ok", or "not_found: there is no dataset 'x'".
  template <class What> std::string outcome(const What& what) {
    const auto& got = begin(what).value().outcome;
    return to_string(got.code) + (got.ok() ? "" : ": " + got.message);
  }

  static ds::register_dataset definition(std::string text, data::dataset_metadata metadata = {},
                                         std::string id = {}) {
    return {std::make_shared<const std::string>(std::move(text)), std::move(metadata),
            std::move(id)};
  }

  /// With a dataset of its own.
  data::job_id new_job(data::job_options options,
                       data::dataset_metadata metadata = {.splits = {2}}) {
    options.dataset = ask(definition(std::to_string(replies_.size()), std::move(metadata)));
    return ask(ds::get_or_create_job{options});
  }

  data::client_id join(data::job_id job, int consumer = 0) {
    const auto id = ask(ds::get_or_create_iteration{{job, 0, consumer}}).client;
    reading.insert(id);
    return id;
  }

  data::worker_news beat(const std::string& worker, std::vector<data::task_id> held = {}) {
    beating.insert(worker);
    return ask(ds::worker_heartbeat{{.name = worker, .listener = "door"}, std::move(held)});
  }

  /// That of the only job.
  data::task_id task_of(const std::string& worker) { return beat(worker).new_tasks.at(0).id; }
  data::client_news news(data::client_id client) { return ask(ds::client_heartbeat{{client}}); }

  /// Such as "0.1+5", for repetition 0, split 1, from position 5. Or else "end".
  std::string split(const data::split_request& request) {
    const auto granted = ask(ds::get_split{request}).granted;
    return !granted
               ? "end"
               : fmt::format("{}.{}{}", granted->split.repetition, granted->split.index,
                             granted->position > 0 ? fmt::format("+{}", granted->position) : "");
  }

  void pass(std::chrono::milliseconds time) {
    for (const auto end = now_ + time; now_ < end;) {
      now_ += 500ms;
      client_.set_time(now_);
      state_->set_time(now_);
      // It is woken only when it has asked to be.
      if (state_->next_deadline() <= now_)
        settle();
      for (const auto& each : beating)
        begin(ds::worker_heartbeat{{.name = each, .listener = "door"}});
      for (const auto each : reading)
        begin(ds::client_heartbeat{{each}});
    }
  }

  void restart() {
    writing_ = nullptr;
    state_.emplace(rules);
    for (const auto& [key, value] : disk)
      state_->load(key, value);
    state_->start(now_, *this);
    deaf = slow_disk = false;
    link_ = troupe::link_id{static_cast<std::uint32_t>(link_) + 1};
    client_.carry_out(troupe::coordinator::linked{link_});
    settle();
  }

  void sweep() {
    state_->sweep();
    settle();
  }
  bool is_idle() const { return state_->next_deadline() == troupe::instant::max(); }

  void settle() {
    for (bool busy = true; std::exchange(busy, false);) {
      client_.flush();
      for (const auto& records : std::exchange(up_, {}))
        state_->receive(link_, records);
      state_->flush();
      if (writing_ != nullptr && !slow_disk) {
        const auto* changes = std::exchange(writing_, nullptr);
        if (!full_disk)
          commit_to(disk, *changes);
        state_->committed(full_disk ? "the disk is full" : "");
        busy = true;
      }
      for (const auto& records : std::exchange(down_, {})) {
        client_.receive(link_, records);
        busy = true;
      }
    }
  }

private:
  void tell(troupe::link_id,
            troupe::protocol::outbox<troupe::protocol::co::from_service>& news) override {
    news.drain([&](const auto& piece) { deaf ? void() : down_.push_back(piece.records); });
  }
  void commit(const std::vector<troupe::storage::change>& changes) override { writing_ = &changes; }
  std::uint64_t new_incarnation() override { return 1; }

  troupe::instant now_{};
  troupe::coordinator::basic_session<ds::to_dispatcher> client_{
      {1, 1}, now_, [this](troupe::link_id, auto& out) {
        out.drain([&](const auto& piece) { up_.push_back(piece.records); });
      }};
  std::optional<data::dispatch> state_;
  const std::vector<troupe::storage::change>* writing_ = nullptr;
  troupe::link_id link_{};
  std::vector<std::string> up_;
  std::vector<std::string> down_;
  std::list<std::optional<reply>> replies_;
};

} // namespace test
