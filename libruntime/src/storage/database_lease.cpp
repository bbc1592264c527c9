#include "storage/database_lease.hpp"

#include <condition_variable>

#include <fmt/core.h>

#include "core/ids.hpp"
#include "core/thread_pool.hpp"
#include "observe/log.hpp"
#include "storage/table.hpp"

namespace troupe::storage {
namespace {

using namespace std::chrono_literals;

/// Two that make one table at the same moment would clash.
constexpr const char* make_tables = R"(
SELECT pg_advisory_xact_lock(hashtext('troupe'), hashtext(current_schema()));
CREATE TABLE IF NOT EXISTS troupe_formats(name text PRIMARY KEY, version int NOT NULL);
CREATE TABLE IF NOT EXISTS troupe_epochs(epoch bigint PRIMARY KEY, holder text NOT NULL,
                                         serial bigint NOT NULL);
CREATE TABLE IF NOT EXISTS troupe_lease(holder bytea NOT NULL, term bigint NOT NULL,
                                        expires timestamptz NOT NULL);
INSERT INTO troupe_lease SELECT '', 0, '-infinity' WHERE NOT EXISTS (SELECT FROM troupe_lease))";

constexpr const char* take_statement = R"(
WITH taken AS (
  UPDATE troupe_lease SET holder = $1::bytea, term = $2::bigint,
                          expires = clock_timestamp() + $3::bigint * interval '1 ms'
  WHERE expires < clock_timestamp() OR holder = $1 RETURNING 1),
closed AS (DELETE FROM troupe_epochs WHERE EXISTS (SELECT FROM taken))
SELECT FROM taken)";

constexpr const char* renew_statement = R"(
UPDATE troupe_lease SET expires = clock_timestamp() + $2::bigint * interval '1 ms'
WHERE term = $1::bigint RETURNING 1)";

} // namespace

database_lease::database_lease(const std::string& url, std::string holder,
                               std::chrono::seconds length)
    : server_(url), holder_(holder.empty() ? random_secret() : std::move(holder)), length_(length) {
}

bool database_lease::extend(const char* statement, sql_parameters more) {
  // Its holder is to see that it has run out before anybody else can.
  constexpr auto margin = 200ms;
  const auto asked_at = steady_clock::now();
  if (server_.run(statement, more.add(term_.load()).add(length_.count())).size() == 0)
    return false;
  held_until_ = asked_at + length_ - margin;
  return true;
}

bool database_lease::try_take(bool may_be_first) {
  if (!has_table_) {
    if (!may_be_first &&
        server_.run("SELECT to_regclass('troupe_state') IS NULL").bytes(0, 0) == "t")
      return false;
    server_.run(make_tables);
    has_table_ = true;
  }
  term_ = static_cast<std::int64_t>(random_id().high >> 1U);
  if (!extend(take_statement, sql_parameters().add(holder_)))
    return false;
  is_taken_over_ = false;
  const signals_blocked quiet;
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
  return true;
}

void database_lease::take() {
  server_.await_server();
  for (const auto deadline = steady_clock::now() + length_ + 1s; !try_take(true);
       std::this_thread::sleep_for(50ms))
    if (steady_clock::now() > deadline)
      throw error("a head is using " + server_.shown() + "; stop it first, as with `troupe down`");
}

void database_lease::keep(const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock held(unshared);
  while (!is_taken_over_ && !std::condition_variable_any().wait_for(
                                held, stop, 250ms, [&] { return stop.stop_requested(); })) {
    try {
      is_taken_over_ = !extend(renew_statement, {});
    } catch (const error&) {
      continue; // Its tables say so too.
    }
  }
  held_until_ = instant();
}

void database_lease::release() try {
  if (!keeper_.joinable())
    return;
  keeper_ = {};
  server_.run("UPDATE troupe_lease SET expires = '-infinity' WHERE term = $1::bigint",
              sql_parameters().add(term_.load()));
} catch (const error& problem) {
  observe::log(level::debug, "the head's lease is left to run out: {}", problem.what());
}

std::string database_lease::guard() const {
  return fmt::format(
      "DO $$ BEGIN PERFORM FROM troupe_lease WHERE term = {} FOR SHARE; IF NOT FOUND "
      "THEN RAISE 'another head has taken it over'; END IF; END $$;",
      term_.load());
}

} // namespace troupe::storage
