#include "durable/registry_actor.hpp"

#include <boost/hana/functional/overload.hpp>

#include "durable/registry.hpp"
#include "net/service.hpp"
#include "storage/commit_writer.hpp"

namespace troupe::durable {
namespace {

using namespace protocol;
using net::local;
using net::local_call;
using commit_ended = storage::commit_ended<to_registry>;

class registry_shell final
    : public net::service<registry_actor, commit_ended, local_call<get_durable_status>,
                          local_call<remove_group>, local_call<remove_entity>,
                          local_call<upgrade_group>, local_call<save_durable>>,
      registry_effects {
public:
  registry_shell(caf::actor_config& settings, net::network& network, registry_parts parts,
                 const rows& groups)
      : service(settings, network), parts_(std::move(parts)),
        state_(groups, parts_.shards, clock_.now(), *this), ticker_(make_ticker()) {}

  behavior_type make_behavior() override {
    return {[this](const batch<to_registry>& message) {
              step([&] {
                read(message, boost::hana::overload(
                                  [&](storage_round&& work) { run(message.link, std::move(work)); },
                                  [&](auto&& record) {
                                    state_.on(message.link, std::forward<decltype(record)>(record));
                                  }));
              });
            },
            [this](link_lost lost) { step([&] { state_.link_lost(lost.link); }); },
            [this](tick) { step([&] { state_.tick(); }); },
            [this](local<commit_ended>& ended) {
              step([&] { state_.committed(ended.content.problem); });
            },
            [this](local<local_call<get_durable_status>>& call) {
              call.content.reply->set_value(state_.status());
            },
            [this](local<local_call<remove_group>>& message) { carry_out(message.content); },
            [this](local<local_call<save_durable>>& message) { carry_out(message.content); },
            [this](local<local_call<remove_entity>>& message) {
              step([&, call = message.content] {
                state_.carry_out(call.request, [call](const std::string& problem, bool existed) {
                  problem.empty() ? call.reply->set_value(existed) : call.finish(problem);
                });
              });
            },
            [this](local<local_call<upgrade_group>>& message) {
              step([&, call = message.content] {
                state_.carry_out(call.request, [call](upgrade_outcome outcome) {
                  call.reply->set_value(std::move(outcome));
                });
              });
            }};
  }

  void on_exit() override {
    rounds_.stop();
    writer_.stop();
    ticker_.reset();
  }

private:
  template <class Event> void step(const Event& event) {
    state_.set_time(clock_.now());
    event();
    state_.flush();
    ticker_->set_period(state_.needs_ticks() ? registry::tick_period : std::chrono::milliseconds());
  }

  template <class Order> void carry_out(const local_call<Order>& call) {
    step([&] {
      state_.carry_out(call.request, [call](const std::string& problem) { call.finish(problem); });
    });
  }

  void run(link_id owner, storage_round work) {
    rounds_.run([this, owner, work = std::move(work)] {
      net.send_one<to_owner>(owner, parts_.state.run(work));
    });
  }

  void tell(link_id link, outbox<to_tracker>& news) override { net.send(link, news); }
  void tell(link_id link, outbox<to_owner>& news) override { net.send(link, news); }
  void admit_only(const std::set<epoch>& writers) override { writers_ = writers; }
  std::string refusal(std::uint64_t bytes) override { return parts_.state.refusal(bytes); }

  void commit(const std::vector<change>& changes) override {
    writer_.write(net, [this, &changes, writers = writers_] {
      if (parts_.programs != nullptr)
        parts_.programs->store();
      const std::lock_guard lock(parts_.state.in_use);
      parts_.state.admit_only(writers);
      parts_.state.commit(epoch::head, changes);
    });
  }

  std::string keep_executable(const std::string& hash) override {
    return parts_.programs != nullptr ? parts_.programs->keep(parts_.executable(hash)) : "";
  }

  void keep_only(const std::set<std::string>& executables) override {
    if (parts_.programs != nullptr)
      writer_.run([this, executables] {
        // No backup is then half way.
        const std::lock_guard lock(parts_.state.in_use);
        parts_.programs->keep_only(executables);
      });
  }

  registry_parts parts_;
  waking_clock clock_;
  registry state_;
  std::set<epoch> writers_;
  std::unique_ptr<net::timer> ticker_;
  storage::commit_writer<to_registry> writer_;
  thread_pool rounds_{{.most_threads = 1}};
};

} // namespace

void start_registry(net::network& net, registry_parts parts) {
  rows groups;
  parts.state.read_all(
      [&](std::string_view key, std::string_view value) {
        codec::decode<stored_group>(value);
        groups.push_back({std::string(key), std::string(value)});
      },
      {static_cast<char>(row_kind::group)});
  net::start_service<registry_shell, to_registry>(net, "the registry of durable actors",
                                                  std::move(parts), groups);
}

} // namespace troupe::durable
