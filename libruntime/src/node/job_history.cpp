#include "node/job_history.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "config/secret.hpp"
#include "history/file.hpp"
#include "node/head_dialling.hpp"
#include "node/status_json.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace std::chrono_literals;

job_history::job_history(const protocol::open_job& job, settings chosen)
    : settings_(std::move(chosen)), event_log_(std::make_shared<history::event_log>(
                                        history::job_entry{.id = job.job,
                                                           .program = job.name,
                                                           .started = history::now(),
                                                           .budget = settings_.bytes})) {
  if (settings_.file.empty())
    return;
  // The program may change its directory.
  std::error_code ignored;
  settings_.file = std::filesystem::absolute(settings_.file, ignored);
  history::save(event_log_->since({}), settings_.file);
  threads_.run([this] { keep_file(); });
}

job_history::~job_history() {
  dashboard_.reset();
  listener_.reset();
  finish();
}

void job_history::finish(const std::string& problem) {
  event_log_->close(problem.empty() ? history::job_state::ended : history::job_state::failed,
                    problem.substr(0, 4 * limits::kib));
  until_end_.stop();
  if (sent_.valid())
    sent_.wait_for(2s);
  if (dialler_)
    dialler_->stop()->fire();
  threads_.stop();
  if (settings_.file.empty())
    return;
  try {
    history::save(event_log_->since({}), settings_.file);
  } catch (const error& trouble) {
    observe::write_log(level::warn, trouble.what());
  }
}

void job_history::keep_file() {
  // So that a driver which is killed leaves most of its history. Each save is of all of it, and
  // saving takes at most a twentieth of the time.
  instant rested{};
  for (std::uint64_t saved = 0; until_end_.pause(history::file_heartbeat);) {
    ::utimensat(AT_FDCWD, settings_.file.c_str(), nullptr, 0);
    const auto start = steady_clock::now();
    if (const auto edition = event_log_->edition();
        start < rested || std::exchange(saved, edition) == edition)
      continue;
    try {
      history::save(event_log_->since({}), settings_.file);
      rested = start + 20 * (steady_clock::now() - start);
    } catch (const error& problem) {
      observe::write_log(level::debug, problem.what()); // The last save reports it.
    }
  }
}

void job_history::send_to(const config::cluster& cluster) {
  dialler_ = std::make_unique<net::dialler>(load_secret(cluster));
  const auto sent = std::make_shared<std::promise<void>>();
  sent_ = sent->get_future();
  threads_.run([this, sent, cluster] {
    bool complete = false;
    const auto attempt = [&] {
      send_until_end(cluster);
      complete = true;
      return false;
    };
    const auto failed = [](const std::exception& problem) {
      observe::log(level::debug, "cannot send the job's history: {}", problem.what());
    };
    until_end_.keep(attempt, failed);
    try {
      // The job has ended between two attempts, or during one.
      if (!complete)
        attempt();
    } catch (const std::exception& problem) {
      failed(problem);
    }
    sent->set_value();
  });
}

void job_history::send_until_end(const config::cluster& cluster) {
  constexpr auto heartbeat = 10s;
  const auto connection = dial_head(*dialler_, cluster, net::purpose::history);
  history::cursor sent{};
  std::uint64_t edition_sent = 0;
  for (auto sent_at = steady_clock::now();; until_end_.pause(500ms)) {
    const auto edition = event_log_->edition();
    if (edition == edition_sent && steady_clock::now() - sent_at < heartbeat)
      continue;
    const auto news = event_log_->since(sent);
    send_excerpt(*connection, news);
    // The receipt shows a head that has gone, and lets a reader follow this program at once.
    connection->receive<bool>();
    if (news.about.job.state != history::job_state::running)
      return;
    news.move_past(sent);
    edition_sent = edition;
    sent_at = steady_clock::now();
  }
}

void job_history::serve(history::inquirer ask, std::function<protocol::node_status()> status) {
  ask_ = std::move(ask);
  try {
    listener_.emplace(std::string(job_socket_prefix) + to_string(event_log_->job().id),
                      [this](auto caller) { history::serve(*this, *caller); });
  } catch (const error& problem) {
    observe::write_log(level::debug, problem.what());
  }
  if (!settings_.dashboard.on)
    return;
  const auto secret = to_string(random_id());
  const auto& shown =
      dashboard_.emplace(settings_.dashboard, secret, static_cast<history::source&>(*this),
                         [status = std::move(status), name = event_log_->job().program] {
                           auto own = status();
                           own.cluster = name;
                           auto all =
                               status_json({}, {{.node = {.name = own.name}, .status = own}});
                           all["nodes"][0]["address"] = nullptr;
                           return all;
                         });
  observe::log(level::info, "the dashboard is at {}",
               dashboard::url_for(shown.address(), nearby(shown.address()).host, secret));
}

} // namespace troupe::node
