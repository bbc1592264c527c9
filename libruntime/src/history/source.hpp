#pragma once

#include <functional>

#include "history/records.hpp"
#include "net/stream.hpp"
#include "protocol/inquiry.hpp"

namespace troupe::history {

/// Where jobs' histories are read: a head, a driver or a file. Thread-safe. All throw `error`.
class source {
public:
  virtual ~source() = default;

  /// Newest first.
  virtual std::vector<job_entry> jobs() = 0;
  virtual excerpt read(object_id job, const cursor& from) = 0;
  /// Only a running job can answer.
  virtual protocol::wait_report inquire(object_id job, const protocol::inquiry& about) = 0;
};

using inquirer = std::function<protocol::wait_report(object_id job, const protocol::inquiry&)>;
using dial = std::function<std::unique_ptr<net::stream>()>;

/// A source in another process, which gives each connection to `serve`.
std::unique_ptr<source> remote_source(dial connect);
/// Answers one request.
void serve(source& own, net::stream& caller);

/// Both throw `link_error`.
void send_excerpt(net::stream& to, const excerpt& news);
excerpt receive_excerpt(net::stream& from);

} // namespace troupe::history
