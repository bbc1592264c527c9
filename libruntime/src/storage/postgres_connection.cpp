#include "storage/postgres_connection.hpp"

#include <array>
#include <thread>

#include <boost/endian/buffers.hpp>
#include <boost/endian/conversion.hpp>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include "core/text.hpp"
#include "storage/table.hpp"

namespace troupe::storage {
namespace {

using namespace std::chrono_literals;
using protocol::storage_fault;

constexpr auto longest_statement = 10s;
/// The slowest that a server may take in a large one.
constexpr std::size_t bytes_a_second = 4 * limits::mib;
constexpr int binary = 1;

using parsed_url = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

parsed_url parse(const std::string& url) {
  return {PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree};
}

template <class Number> void append_number(std::string& bytes, Number number) {
  const boost::endian::endian_buffer<boost::endian::order::big, Number, 8 * sizeof number> big(
      number);
  bytes.append(reinterpret_cast<const char*>(big.data()), sizeof number);
}

/// One dimension, no nulls, the elements' type, their number, and the first index.
std::string array_header(std::int32_t type, std::size_t count) {
  std::string bytes;
  for (const std::int32_t each : {1, 0, type, static_cast<std::int32_t>(count), 1})
    append_number(bytes, each);
  return bytes;
}

std::string first_line(std::string_view text) { return printable(text.substr(0, text.find('\n'))); }

/// The URL comes last, so that its own settings win.
template <class Use> auto with_settings(const std::string& url, Use use) {
  const std::array names{"connect_timeout",  "keepalives_idle",
                         "tcp_user_timeout", "fallback_application_name",
                         "dbname",           static_cast<const char*>(nullptr)};
  const std::array values{"5",      "5",         "10000",
                          "troupe", url.c_str(), static_cast<const char*>(nullptr)};
  return use(names.data(), values.data(), 1);
}

} // namespace

void check_database_url(const std::string& url) {
  // With an unescaped '@' or '/', libpq would take a part of the password for the host, and show
  // it.
  const auto last_at = url.rfind('@');
  const bool is_ambiguous =
      last_at != std::string::npos && url.find_first_of("@/", url.find("//") + 2) < last_at;
  if (is_ambiguous || url.find('\0') != std::string::npos || !parse(url))
    throw error(R"(database must be a URL such as "postgresql://user:password@host/name", with )"
                R"(any other '@' as %40, and a '/' or '%' in the password as %2F or %25)");
}

std::string describe_database(const std::string& url) {
  std::map<std::string, std::string> parts;
  const auto parsed = parse(url);
  for (const auto* each = parsed.get(); each != nullptr && each->keyword != nullptr; ++each)
    if (each->val != nullptr)
      parts[each->keyword] = printable(each->val);
  const auto with = [&](const char* before, const char* part) {
    return parts.contains(part) ? before + parts[part] : "";
  };
  return "PostgreSQL database" + with(" ", "dbname") + with(" on ", "host") + with(":", "port");
}

sql_parameters& sql_parameters::add(std::string_view bytes) {
  all_.emplace_back(bytes);
  return *this;
}

sql_parameters& sql_parameters::add(std::int64_t number) {
  append_number(all_.emplace_back(), number);
  return *this;
}

sql_parameters& sql_parameters::add(const std::vector<std::string_view>& list) {
  constexpr std::int32_t bytea = 17;
  auto& bytes = all_.emplace_back(array_header(bytea, list.size()));
  for (const auto each : list) {
    append_number(bytes, static_cast<std::int32_t>(each.size()));
    bytes += each;
  }
  return *this;
}

sql_parameters& sql_parameters::add(const std::vector<std::int64_t>& list) {
  constexpr std::int32_t bigint = 20;
  auto& bytes = all_.emplace_back(array_header(bigint, list.size()));
  for (const auto each : list) {
    append_number(bytes, std::int32_t{sizeof each});
    append_number(bytes, each);
  }
  return *this;
}

sql_result::sql_result(pg_result* owned) : result_(owned, &PQclear) {}

int sql_result::size() const { return PQntuples(result_.get()); }

std::string_view sql_result::bytes(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<std::size_t>(PQgetlength(result_.get(), row, column))};
}

std::int64_t sql_result::number(int row, int column) const {
  return boost::endian::load_big_s64(
      reinterpret_cast<const unsigned char*>(PQgetvalue(result_.get(), row, column)));
}

postgres_connection::postgres_connection(std::string url)
    : url_(std::move(url)), shown_(describe_database(url_)), connection_(nullptr, &PQfinish) {}

void postgres_connection::await_server() const {
  for (const auto deadline = steady_clock::now() + 5s;
       steady_clock::now() < deadline && with_settings(url_, &PQpingParams) != PQPING_OK;)
    std::this_thread::sleep_for(100ms);
}

void postgres_connection::connect() {
  // A server that has closed it since has said so.
  for (pollfd news{PQsocket(connection_.get()), POLLIN, 0}; connection_ && ::poll(&news, 1, 0) > 0;)
    if (PQconsumeInput(connection_.get()) == 0)
      connection_.reset();
  if (connection_)
    return;
  if (is_pinned_)
    lose("the connection was lost");
  prepared_.clear();
  connection_.reset(with_settings(url_, &PQconnectdbParams));
  auto* const server = connection_.get();
  if (PQstatus(server) != CONNECTION_OK || PQsetnonblocking(server, 1) != 0)
    lose(PQerrorMessage(server));
  PQsetNoticeProcessor(
      server, [](void*, const char*) {}, nullptr);
  // Each statement goes by the index, whatever the planner has seen of a table that is still small.
  // The server must soon notice a head that has vanished in the middle of a backup.
  await_result(PQsendQuery(server, "SET enable_seqscan = off; SET jit = off; "
                                   "SET plan_cache_mode = force_generic_plan; "
                                   "SET default_transaction_isolation = 'read committed'; "
                                   "SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; "
                                   "SET tcp_keepalives_count = 2; "
                                   "SET idle_in_transaction_session_timeout = '5s'; "
                                   "SELECT set_config('synchronous_commit', 'on', false) "
                                   "WHERE current_setting('synchronous_commit') = 'off'"),
               0);
}

void postgres_connection::lose(const std::string& why) {
  const auto text = fmt::format("cannot use {}: {}", shown_, first_line(why));
  connection_.reset();
  throw table_error(storage_fault::unavailable, text);
}

sql_result postgres_connection::await_result(int was_sent, std::size_t bytes) {
  auto* const server = connection_.get();
  const auto patience = longest_statement + std::chrono::seconds(bytes / bytes_a_second);
  pg_result* last = nullptr;
  for (sql_result kept(nullptr);;) {
    const int unsent = was_sent != 0 ? PQflush(server) : -1;
    if (unsent == 0 && PQisBusy(server) == 0) {
      if (auto* const next = PQgetResult(server)) {
        kept = sql_result(last = next);
        continue;
      }
      if (PQresultStatus(last) != PGRES_FATAL_ERROR)
        return kept;
      const char* code = PQresultErrorField(last, PG_DIAG_SQLSTATE);
      if (code == nullptr || PQstatus(server) != CONNECTION_OK)
        lose(PQresultErrorMessage(last));
      constexpr std::string_view disk_full = "53100";
      throw table_error(code == disk_full ? storage_fault::full : storage_fault::unavailable,
                        fmt::format("cannot use {}: {}", shown_,
                                    first_line(PQresultErrorField(last, PG_DIAG_MESSAGE_PRIMARY))));
    }
    pollfd ready{PQsocket(server), static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0)), 0};
    if (unsent >= 0 && ::poll(&ready, 1, static_cast<int>(patience / 1ms)) == 0)
      lose(fmt::format("it has not answered for {} s", patience / 1s));
    if (unsent < 0 || PQconsumeInput(server) == 0)
      lose(PQerrorMessage(server));
  }
}

sql_result postgres_connection::run(const std::string& statements) {
  connect();
  return await_result(PQsendQuery(connection_.get(), statements.c_str()), 0);
}

sql_result postgres_connection::run(const std::string& statement, const sql_parameters& given) {
  connect();
  if (!prepared_.contains(statement)) {
    const auto name = std::to_string(prepared_.size());
    await_result(PQsendPrepare(connection_.get(), name.c_str(), statement.c_str(), 0, nullptr), 0);
    prepared_[statement] = name;
  }
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::size_t bytes = 0;
  for (const auto& each : given.all()) {
    values.push_back(each.data());
    lengths.push_back(static_cast<int>(each.size()));
    bytes += each.size();
  }
  const std::vector formats(values.size(), binary);
  return await_result(PQsendQueryPrepared(connection_.get(), prepared_[statement].c_str(),
                                          static_cast<int>(values.size()), values.data(),
                                          lengths.data(), formats.data(), binary),
                      bytes);
}

} // namespace troupe::storage
