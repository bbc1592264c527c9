#include "node/record_server.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "storage/job_record.hpp"
#include "storage/prefixed_table.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

std::string key_of_claim(const std::string& name) { return 'C' + name; }
std::string prefix_of_record(const std::string& name) { return 'R' + name + '\0'; }

std::string taken_over(const std::string& name) {
  return fmt::format("job {} has been taken over by another driver, or stopped", printable(name));
}

} // namespace

named_job describe_record(const std::string& name, const std::string* header) try {
  const auto stored = codec::decode<storage::job_header>(header != nullptr ? *header : "");
  return {name, stored.job, stored.summary.bytes, stored.summary.finished, stored.program.name};
} catch (const codec::malformed&) {
  return {.name = name, .is_damaged = true};
}

std::vector<change> erasure_of_records(const std::string& name) {
  return {{prefix_of_record(name), std::nullopt, true}, {'R' + name + '#', std::nullopt, true}};
}

std::string runs_already(const std::string& name, const std::string& who) {
  return fmt::format("job {} is running already, as {}; wait for that, or stop it", printable(name),
                     printable(who));
}

record_server::session::~session() {
  const std::lock_guard lock(server_.mutex_);
  if (is_current())
    server_.holders_.at(claim_.name).heard.reset();
  server_.changed_.notify_all();
}

bool record_server::session::is_current() const {
  const auto found = server_.holders_.find(claim_.name);
  return claim_.dial != 0 && found != server_.holders_.end() &&
         found->second.driver == claim_.driver && found->second.dial == claim_.dial;
}

std::string record_server::session::claim(const claim_record& wish) {
  const auto& name = wish.name;
  server_.load(name);
  const auto present = [&] {
    const std::lock_guard lock(server_.mutex_);
    return server_.holders_[name];
  };
  const auto seen = present().driver;
  if (seen != wish.driver && !wish.is_renewal && wish.attempt == 0)
    if (auto refusal = server_.await_holder(name); !refusal.empty())
      return refusal;
  const std::lock_guard writing(server_.writing_);
  if (const auto last = present(); last.driver == wish.driver) {
    if (last.dial > wish.dial)
      throw error("this connection has been replaced");
  } else if (wish.is_renewal || last.attempt > wish.attempt) {
    return taken_over(name);
  } else if (last.driver != seen && wish.attempt == 0) {
    return runs_already(name, last.who);
  } else {
    server_.rows_.commit_in_turn({{key_of_claim(name), codec::encode(wish.driver)}});
  }
  const std::lock_guard lock(server_.mutex_);
  auto& own = server_.holders_[name];
  own = {wish.driver, wish.dial, wish.attempt, wish.who, steady_clock::now(), own.calls + 1};
  claim_ = wish;
  server_.changed_.notify_all();
  return {};
}

round_done record_server::session::run(record_round round) {
  const auto hear = [this](int more_under_way) {
    const std::lock_guard lock(server_.mutex_);
    if (!is_current())
      return false;
    auto& own = server_.holders_.at(claim_.name);
    own.heard = steady_clock::now();
    ++own.calls;
    own.calls_under_way += more_under_way;
    server_.changed_.notify_all();
    return true;
  };
  hear(1);
  const std::lock_guard writing(server_.writing_);
  // Its next claim says whether it has lost the record, or only this connection has.
  if (!hear(0))
    throw error("this connection has been replaced");
  for (auto& each : round.reads)
    each.may_be_damaged = true;
  auto done = storage::prefixed_table(server_.rows_, prefix_of_record(claim_.name))
                  .run({epoch::head, std::move(round.changes), std::move(round.reads)});
  hear(-1);
  return done;
}

void record_server::session::release() {
  const std::lock_guard writing(server_.writing_);
  if (const std::lock_guard lock(server_.mutex_); !is_current())
    return;
  server_.rows_.commit_in_turn({{key_of_claim(claim_.name)}});
  const std::lock_guard lock(server_.mutex_);
  server_.holders_.erase(claim_.name);
  server_.changed_.notify_all();
}

void record_server::load(const std::string& name) {
  const std::scoped_lock locks(writing_, rows_.in_use);
  const auto claim = rows_.get(key_of_claim(name));
  if (const std::lock_guard lock(mutex_); claim && !holders_.contains(name))
    holders_[name] = {.driver = codec::decode<object_id>(*claim), .heard = started_};
}

bool record_server::is_alive(const holder& any) const {
  return any.heard && (any.calls_under_way > 0 || steady_clock::now() - *any.heard < patience_);
}

std::string record_server::await_holder(const std::string& name) {
  std::unique_lock lock(mutex_);
  // A call that was on its way as the driver died shows nothing.
  constexpr std::uint64_t calls_in_a_round = 3;
  const auto first = holders_.find(name);
  const auto enough = (first != holders_.end() ? first->second.calls : 0) + 2 * calls_in_a_round;
  for (;; changed_.wait_for(lock, std::chrono::milliseconds(100))) {
    const auto found = holders_.find(name);
    if (found == holders_.end() || !is_alive(found->second))
      return {};
    if (found->second.calls > enough)
      return runs_already(name, found->second.who);
  }
}

void record_server::require_idle(const std::string& name) {
  load(name);
  if (const auto refusal = await_holder(name); !refusal.empty())
    throw error(refusal);
}

bool record_server::close(const std::string& name, bool erases) {
  const std::scoped_lock locks(writing_, rows_.in_use);
  const auto further = name + '#';
  auto changes = erasure_of_records(name);
  bool has_any = true;
  try {
    has_any = rows_.has_prefix(changes[0].key) || rows_.has_prefix(changes[1].key);
  } catch (const storage::table_error&) {
    throw;
  } catch (const error&) {
    // A damaged one can be removed too.
  }
  if (!erases)
    changes.clear();
  changes.insert(changes.end(),
                 {{key_of_claim(name)}, {key_of_claim(further), std::nullopt, true}});
  rows_.commit(epoch::head, changes);
  const std::lock_guard lock(mutex_);
  std::erase_if(holders_, [&](const auto& each) {
    return each.first == name || each.first.starts_with(further);
  });
  return has_any;
}

std::vector<named_job> record_server::list() {
  std::vector<named_job> all;
  for (range next{.prefix = "R", .most_rows = 1};;) {
    std::unique_lock in_use(rows_.in_use);
    const auto found = std::move(rows_.scan({&next, 1}).front());
    in_use.unlock();
    if (found.empty())
      return all;
    // The header is a record's first row.
    const auto& [key, value] = found.front();
    const auto name = key.substr(1, key.find('\0') - 1);
    auto& added = all.emplace_back(describe_record(
        name, key == prefix_of_record(name) + storage::job_record::header_key ? &value : nullptr));
    next.after = prefix_of_record(name) + '\xff';
    const std::lock_guard lock(mutex_);
    added.is_running = holders_.contains(name) && is_alive(holders_.at(name));
  }
}

} // namespace troupe::node
