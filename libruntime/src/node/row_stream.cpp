#include "node/row_stream.hpp"

#include "core/limits.hpp"

namespace troupe::node {
namespace {

/// Followed by the `value_bytes` of a last row, whose own value is empty, unless that is zero.
struct page {
  protocol::rows rows{};
  std::uint64_t value_bytes = 0;
  bool is_last = false;
  std::string problem{};
};

} // namespace

void send_rows(net::stream& to, const storage::row_source& rows) {
  to.patience = limits::driver_silence;
  page next;
  std::size_t bytes = 0;
  try {
    rows([&](std::string_view key, std::string_view value) {
      const bool is_long = value.size() > limits::mib;
      next.rows.push_back({std::string(key), is_long ? "" : std::string(value)});
      if ((bytes += key.size() + value.size()) < limits::mib)
        return;
      next.value_bytes = is_long ? value.size() : 0;
      to.send(std::exchange(next, {}));
      bytes = 0;
      if (is_long)
        to.write(value);
    });
  } catch (const net::link_error&) {
    throw;
  } catch (const error& problem) {
    next.problem = problem.what();
  }
  next.is_last = true;
  to.send(next);
}

void receive_rows(net::stream& from, const storage::table::visitor& visit) {
  for (page next; !next.is_last;) {
    next = from.receive<page>();
    if (!next.problem.empty())
      throw error(next.problem);
    if (next.value_bytes > 0 && !next.rows.empty()) {
      next.rows.back().value.resize(next.value_bytes);
      from.read(next.rows.back().value.data(), next.value_bytes);
    }
    for (const auto& [key, value] : next.rows)
      visit(key, value);
  }
}

} // namespace troupe::node
