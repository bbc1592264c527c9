#pragma once

#include "durable/owner.hpp"
#include "durable/registry.hpp"
#include "support/fake_disk.hpp"
#include "unit/transcript.hpp"

namespace test {

/// A registry and one owner, which share a process and a table. The test is their caller, and the
/// host of one detached actor. Rounds end when it says so.
struct shard_rig : troupe::durable::registry_effects, troupe::durable::owner_effects {
  using link_id = troupe::link_id;
  template <class Channel> using outbox = troupe::protocol::outbox<Channel>;
  using to_owner = troupe::protocol::to_owner;
  using to_registry = troupe::protocol::to_registry;

  static constexpr link_id caller{1};
  const troupe::actor_id kept = troupe::detached_id(id(1));
  const troupe::protocol::group_id group = troupe::protocol::group_of(kept);

  fake_table table;
  transcript sent;
  troupe::instant now{};
  std::optional<troupe::durable::registry> registry;
  std::optional<troupe::durable::owner> owner;
  std::vector<troupe::durable::host_order> hosts;
  /// The present host's link, and what it was last told to adopt.
  link_id host{1};
  troupe::protocol::adopt adopted;
  troupe::protocol::grant_id grant{};
  /// While it is set, each round fails so.
  troupe::protocol::storage_fault fault{};
  std::optional<troupe::protocol::storage_round> round;
  std::optional<troupe::protocol::upgrade_outcome> outcome;

  shard_rig() {
    using namespace troupe::protocol;
    restart();
    to_head(detach{id(1), kept, {}});
    find_shard();
    start_host();
    report({.checkpoint = carried(), .serving = true});
    store();
    sent = {};
  }

  // An owner kills its hosts as it ends, which needs the rig's other members.
  ~shard_rig() { owner.reset(); }

  void restart() {
    using namespace troupe::protocol;
    owner.reset();
    pending_.clear();
    round.reset();
    sent = {};
    table.admit_only({});
    registry.emplace(table.rows_in({"G"}), troupe::durable::shard_assigner::settings{"database"},
                     now, static_cast<registry_effects&>(*this));
    owner.emplace("a", static_cast<owner_effects&>(*this));
    registry->on(link_id::self, owner_joined{{"a"}});
    to_head(open_directory{{"caller", "hash"}});
    if (!table.disk.empty())
      find_shard();
  }

  void find_shard() {
    to_head(troupe::protocol::find_shards{group, false, {}});
    store();
    grant = sent.take<troupe::protocol::shard_map>(caller).back().shards.at(0).grant;
  }

  void start_host() {
    host = link_id{static_cast<std::uint32_t>(host) + 1};
    from(host, troupe::protocol::host_ready{hosts.back().run});
    store();
    for (auto& each : sent.take<troupe::protocol::adopt>(host))
      adopted = std::move(each);
  }

  void end_host(const std::string& how = "was killed") {
    owner->host_exited(hosts.back().run, {how});
    store();
  }

  template <class Record> void to_head(Record record) {
    registry->on(caller, std::move(record));
    settle();
  }

  template <class Record> void from(link_id link, Record record) {
    owner->on(link, std::move(record));
    settle();
  }

  troupe::protocol::request request_for(int number, std::uint64_t digest = 0) const {
    return {.group = group,
            .grant = grant,
            .asked = {id(number), id(100), "", digest},
            .call = troupe::codec::encode(troupe::protocol::portable_call{})};
  }

  void call(int number, std::uint64_t digest = 0) { from(caller, request_for(number, digest)); }

  void report(troupe::protocol::progress news) {
    news.stay = adopted.stay;
    from(host, std::move(news));
  }

  /// Has a call finish with no checkpoint behind it.
  void log_a_call() {
    call(2);
    report({.results = {{id(2), carried(), {}, 7}}});
    store();
    sent = {};
  }

  void upgrade(bool replay = false) {
    outcome.reset();
    registry->carry_out(troupe::protocol::upgrade_group{group, {"new", "new"}, false, replay},
                        [this](auto ended) { outcome = std::move(ended); });
    store();
  }

  void settle() {
    do {
      for (const auto& each : std::exchange(pending_, {}))
        each();
      registry->flush();
      owner->flush();
    } while (!pending_.empty());
  }

  void store() {
    using namespace troupe::protocol;
    for (settle(); round; settle()) {
      const auto work = std::exchange(round, std::nullopt).value();
      owner->on({}, fault == storage_fault::none
                        ? table.run(work)
                        : round_done{fault, "the disk is full", {}, work.writer});
    }
  }

  void pass(std::chrono::seconds time) {
    now += time;
    registry->set_time(now);
    owner->set_time(now, std::chrono::nanoseconds(now.time_since_epoch()).count());
    registry->tick();
    owner->tick();
    store();
  }

  std::string error() {
    return failure_in(*sent.take<troupe::protocol::answered>(caller).at(0).result).text;
  }

  void tell(link_id link, outbox<troupe::protocol::to_tracker>& news) override { sent(link, news); }
  void tell(link_id, outbox<to_owner>& news) override {
    news.drain([this](const auto& piece) {
      pending_.emplace_back([this, piece] {
        to_owner::read(piece.records,
                       [this](auto each) { owner->on(link_id::self, std::move(each)); });
      });
    });
  }
  void tell(link_id, outbox<to_registry>& news) override {
    news.drain([this](const auto& piece) {
      pending_.emplace_back([this, piece] {
        to_registry::read(piece.records, [this]<class Record>(const Record& each) {
          if constexpr (!std::is_same_v<Record, troupe::protocol::storage_round>)
            registry->on(link_id::self, Record(each));
        });
      });
    });
  }
  void commit(const std::vector<troupe::protocol::change>& changes) override {
    table.commit(troupe::protocol::epoch::head, changes);
    pending_.emplace_back([this] { registry->committed({}); });
  }
  void admit_only(const std::set<troupe::protocol::epoch>& writers) override {
    table.admit_only(writers);
  }
  std::string keep_executable(const std::string&) override { return {}; }
  void keep_only(const std::set<std::string>&) override {}
  void run_in(const std::string&, troupe::protocol::storage_round work) override {
    round = std::move(work);
  }
  void hang_up(link_id) override {}
  void start_host(const troupe::durable::host_order& order) override { hosts.push_back(order); }
  void kill_host(std::uint64_t run) override {
    pending_.emplace_back([this, run] { owner->host_exited(run, {"was killed"}); });
  }
  int pid_of(std::uint64_t) override { return 0; }

private:
  std::vector<std::function<void()>> pending_;
};

} // namespace test
