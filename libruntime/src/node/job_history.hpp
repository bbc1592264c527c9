#pragma once

#include <filesystem>

#include "config/cluster.hpp"
#include "core/pacer.hpp"
#include "dashboard/server.hpp"
#include "history/event_log.hpp"
#include "history/source.hpp"
#include "net/network.hpp"
#include "net/peer_listener.hpp"
#include "protocol/status.hpp"

namespace troupe::node {

/// With a job's id, it names the Unix socket of a driver that has no cluster.
constexpr std::string_view job_socket_prefix = "troupe-job-";

/// A driver's history, and all the ways by which it is seen. Each has a thread of its own, so none
/// can hold the job up.
class job_history final : history::source {
public:
  struct settings {
    std::uint64_t bytes = limits::history_bytes;
    /// Empty for none.
    std::filesystem::path file{};
    config::dashboard dashboard{.on = false};
  };

  /// Throws `error` if the file cannot be written.
  job_history(const protocol::open_job& job, settings chosen);
  ~job_history() override;

  /// Marks the job as ended, or with a `problem` as failed, unless it is over already. Saves the
  /// file, and gives the head a moment to hear.
  void finish(const std::string& problem = {});

  const std::shared_ptr<history::event_log>& event_log() const { return event_log_; }

  /// Call one of these two. The second throws `error` if the dashboard's address cannot be had.
  void send_to(const config::cluster& cluster);
  void serve(history::inquirer ask, std::function<protocol::node_status()> status);

private:
  std::vector<history::job_entry> jobs() override { return {event_log_->job()}; }
  history::excerpt read(object_id, const history::cursor& from) override {
    return event_log_->since(from);
  }
  protocol::wait_report inquire(object_id job, const protocol::inquiry& about) override {
    return ask_(job, about);
  }

  void keep_file();
  void send_until_end(const config::cluster& cluster);

  settings settings_;
  std::shared_ptr<history::event_log> event_log_;
  history::inquirer ask_;
  std::optional<net::local_listener> listener_;
  std::optional<dashboard::server> dashboard_;
  std::unique_ptr<net::dialler> dialler_;

  /// Paces the attempts to reach the head, and the saves. Stopping it ends every pause.
  pacer until_end_;
  std::future<void> sent_;
  thread_pool threads_;
};

} // namespace troupe::node
