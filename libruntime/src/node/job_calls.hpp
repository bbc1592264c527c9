/// What drivers, nodes and verbs ask the head about jobs that have names.
#pragma once

#include "config/cluster.hpp"
#include "core/process.hpp"
#include "net/call.hpp"
#include "net/tcp.hpp"
#include "protocol/batch.hpp"
#include "protocol/status.hpp"

namespace troupe::node {

/// One start of a submitted job's driver. It is greater for each later one under that name.
using attempt_id = std::int64_t;

// From a driver. The last two are for the record that it has claimed by the same connection.

/// Answered by why it is refused, or by nothing.
struct claim_record {
  using answer = std::string;
  std::string name{};
  object_id driver{};
  /// Counts that driver's connections.
  std::uint64_t dial = 0;
  /// An earlier one has had the record, so it is not to be taken from any other.
  bool is_renewal = false;
  /// Zero unless the job is submitted.
  attempt_id attempt = 0;
  /// Such as "process 12 on host".
  std::string who{};
};
struct record_round {
  using answer = protocol::round_done;
  std::vector<protocol::change> changes{};
  std::vector<protocol::range> reads{};
};
struct release_record {
  using answer = protocol::accepted;
};

// From verbs.

/// A submitted job, or one that has a record.
struct named_job {
  std::string name{};
  /// Zero if it has no record, and so are the next two.
  object_id id{};
  std::uint64_t bytes = 0;
  std::uint64_t finished = 0;
  std::string program{};
  bool is_running = false;
  bool is_damaged = false;
  /// When it was submitted. Zero if it was not, and so are the rest.
  protocol::wall_time submitted = 0;
  protocol::wall_time ended = 0;
  std::string node{};
  int restarts = 0;
  int status = 0;
};
struct list_jobs {
  using answer = std::vector<named_job>;
};
/// Answered by whether there was one.
struct discard_job {
  using answer = bool;
  std::string name;
};

struct driver_plan {
  std::string name{};
  protocol::program_name program{};
  std::vector<std::string> arguments{};
  variable_map variables{};
  std::string directory{};
};
/// Its program must have been shipped to the head.
struct submit_job {
  using answer = protocol::accepted;
  driver_plan plan{};
  int most_restarts = 0;
  /// One that is sent again has the same.
  object_id token{};
};
struct stop_job {
  using answer = protocol::accepted;
  std::string name;
};

struct printed {
  protocol::wall_time time = 0;
  std::string node{};
  /// 1 or 2, or zero for the head's own word on a start or an end.
  int stream = 0;
  std::string text{};
};
struct job_output {
  /// False if no such job was submitted.
  bool is_known = false;
  std::vector<printed> parts{};
  /// Some that came before these is no longer kept.
  bool has_gap = false;
  std::uint64_t next = 0;
  /// Set once it has ended, and no output is left.
  std::optional<int> status{};
  /// Why it has ended, unless its program has by itself.
  std::string problem{};
};
struct read_output {
  using answer = job_output;
  std::string name;
  /// Zero, or an earlier `next`, or past the end for none.
  std::uint64_t from = 0;
};

// Between the head and the node that runs a submitted driver.

/// One of `node::calls`. Reports follow.
struct run_driver {
  using answer = protocol::accepted;
  driver_plan plan{};
  attempt_id attempt = 0;
};
/// Answered by whether that driver is still wanted.
struct driver_report {
  using answer = bool;
  std::string name{};
  attempt_id attempt = 0;
  /// From 1. One that is sent again has the same.
  std::uint64_t number = 1;
  std::vector<printed> output{};
  /// Set once it has ended, as a shell would give it.
  std::optional<int> status{};
  /// Set in place of that if it has been killed or could not start. Continues a sentence about it.
  std::string loss{};
  /// Its node is stopping, and has killed it. That uses no restart.
  bool is_handed_over = false;
};

using job_calls = protocol::channel<claim_record, record_round, release_record, list_jobs,
                                    discard_job, submit_job, stop_job, read_output, driver_report>;

/// A connection for those, which is made again with the present head after any error.
class job_line {
public:
  /// Both must outlive it.
  job_line(const net::dialler& dialler, const config::cluster& cluster)
      : dialler_(dialler), cluster_(cluster) {}

  bool is_open() const { return connection_ != nullptr; }
  void close() { connection_.reset(); }

  /// Throws `error`.
  template <class Request>
  typename Request::answer call(const Request& request,
                                std::chrono::nanoseconds patience = limits::driver_silence) try {
    open().patience = patience;
    return net::call<job_calls>(*connection_, request);
  } catch (const error&) {
    close();
    throw;
  }

private:
  net::stream& open();

  const net::dialler& dialler_;
  const config::cluster& cluster_;
  std::unique_ptr<net::stream> connection_;
};

} // namespace troupe::node
