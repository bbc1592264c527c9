#include "launched_rank.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <optional>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/codec.hpp"
#include "core/descriptor.hpp"
#include "core/limits.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "core/time.hpp"
#include "launch_input.hpp"

namespace troupe::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto news_period = 100ms;

int unread_in(int pipe) {
  int count = 0;
  return ::ioctl(pipe, FIONREAD, &count) == 0 ? count : 0;
}

/// Passes one of the program's streams on to this worker's own, with a tag before each line. The
/// node reads that pipe whole, so a write that fits in it is never mixed with another rank's.
class tagger {
public:
  tagger(int rank, int target) : tag_(fmt::format("[{}] ", rank)), target_(target) {
    std::tie(source_, inlet) = make_pipe();
  }

  /// For the program.
  descriptor inlet;

  int source() const { return source_.get(); }

  void read_some(std::size_t most = longest_line) {
    std::array<char, longest_line> buffer; // Not cleared, as this is hot.
    const auto count = ::read(source(), buffer.data(), std::min(most, buffer.size()));
    if (count == 0)
      source_ = {};
    for (std::string_view text(buffer.data(),
                               static_cast<std::size_t>(std::max(count, ssize_t{0})));
         !text.empty();) {
      const auto piece = text.substr(0, std::min(text.find('\n'), longest_line - line_.size()));
      line_ += piece;
      text.remove_prefix(piece.size());
      if (!text.empty())
        end_line();
      text.remove_prefix(text.starts_with('\n') ? 1 : 0);
    }
    flush();
  }

  /// Takes only what is there now, as the program may have left a process that writes for ever.
  void finish() {
    for (auto left = static_cast<std::size_t>(unread_in(source())); left > 0;
         left -= std::min(left, longest_line))
      read_some(left);
    if (!line_.empty())
      end_line();
    flush();
    await_node();
  }

private:
  static constexpr std::size_t longest_line = 60 * limits::kib;

  void end_line() {
    if (lines_.size() + tag_.size() + line_.size() >= PIPE_BUF)
      flush();
    lines_ += tag_ + std::exchange(line_, {}) + '\n';
  }

  void flush() {
    if (lines_.size() > PIPE_BUF)
      await_node();
    for (std::string_view rest = lines_; !rest.empty();) {
      const auto count = ::write(target_, rest.data(), rest.size());
      if (count < 0 && errno != EINTR)
        break;
      rest.remove_prefix(static_cast<std::size_t>(std::max(count, ssize_t{0})));
    }
    lines_.clear();
  }

  void await_node() const {
    while (unread_in(target_) > 0)
      std::this_thread::sleep_for(200us);
  }

  std::string tag_;
  int target_;
  descriptor source_;
  std::string line_;
  std::string lines_;
};

variable_map variables_for(const gang& ranks, const launch_plan& plan) {
  auto all = plan.variables;
  all.merge(own_environment());
  const auto& peers = ranks.peers();
  const auto self = peers.begin() + ranks.rank();
  const auto is_local = [&](const peer& each) { return each.node == self->node; };
  all["TROUPE_RANK"] = std::to_string(ranks.rank());
  all["TROUPE_SIZE"] = std::to_string(ranks.size());
  all["TROUPE_NODE"] = self->node;
  all["TROUPE_LOCAL_RANK"] = std::to_string(std::count_if(peers.begin(), self, is_local));
  all["TROUPE_LOCAL_SIZE"] = std::to_string(std::count_if(peers.begin(), peers.end(), is_local));
  all["TROUPE_GENERATION"] = std::to_string(plan.generation);
  all["TROUPE_GROUP"] = plan.group;
  // `start_process` looks for the program in this process's own PATH.
  if (const auto path = all.find("PATH"); path != all.end())
    ::setenv("PATH", path->second.c_str(), 1);
  return all;
}

/// The program shares this worker's process group, so whatever ends the worker ends all of it.
class rank_process {
public:
  rank_process(gang& ranks, const launch_plan& plan)
      : ranks_(ranks), plan_(plan), streams_{tagger(ranks.rank(), STDOUT_FILENO),
                                             tagger(ranks.rank(), STDERR_FILENO)} {
    for (const int signal : forwarded_signals())
      std::signal(signal, SIG_IGN);
  }

  bool asked_to_end() const { return asked_to_end_; }
  bool told_of_failure() const { return told_of_failure_; }

  rank_exit run() {
    const auto where = "on node " + this_task::node();
    std::error_code ignored;
    const bool has_folder = std::filesystem::is_directory(plan_.folder, ignored);
    process_plan program{
        plan_.words.front(),
        plan_.words,
        {{streams_[0].inlet.get(), STDOUT_FILENO}, {streams_[1].inlet.get(), STDERR_FILENO}},
        variables_for(ranks_, plan_),
        process_plan::apart::nothing,
        has_folder ? plan_.folder : ""};
    std::optional<input_pipe> input;
    if (ranks_.rank() == 0 && !plan_.input.empty())
      program.inherited.emplace(program.inherited.begin(), input.emplace(plan_.input).outlet(),
                                STDIN_FILENO);
    int pid = 0;
    try {
      pid = start_process(std::move(program), "cannot start its program");
    } catch (const error& problem) {
      const bool missing = std::string_view(problem.what()).ends_with(errno_text(ENOENT));
      return {
          ranks_.rank(), missing ? 127 : 126,
          fmt::format("{} {}{}", where, problem.what(),
                      has_folder ? "" : "; that node has no folder " + printable(plan_.folder))};
    }
    const int status = attend(pid);
    if (const auto problem = input ? input->finish() : ""; !problem.empty())
      return {ranks_.rank(), 1, where + " lost its input: " + problem};
    return {ranks_.rank(), WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
            where + ' ' + describe_exit(status)};
  }

private:
  int attend(int pid) {
    const descriptor ended(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
    for (auto& each : streams_)
      each.inlet = {};
    int status = 0;
    for (instant next_news{}; ::waitpid(pid, &status, WNOHANG) != pid;) {
      std::array<pollfd, 3> watched{{{streams_[0].source(), POLLIN, 0},
                                     {streams_[1].source(), POLLIN, 0},
                                     {ended.get(), POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), news_period.count());
      for (std::size_t i = 0; i < streams_.size(); ++i)
        if (watched.at(i).revents != 0)
          streams_.at(i).read_some();
      if (steady_clock::now() >= next_news) {
        pass_on_news();
        next_news = steady_clock::now() + news_period;
      }
    }
    for (auto& each : streams_)
      each.finish();
    return status;
  }

  void pass_on_news() {
    for (const auto signals = events(signals_key); passed_on_ < signals.size(); ++passed_on_) {
      const int signal = std::stoi(signals[passed_on_].value);
      asked_to_end_ = asked_to_end_ || asks_to_end(signal);
      if (passed_on_ >= before_start_ || asks_to_end(signal))
        ::kill(0, signal);
      // A stopped process would never see the signal.
      if (asks_to_end(signal))
        ::kill(0, SIGCONT);
    }
    try {
      ranks_.check();
    } catch (const rank_failed&) {
      if (!std::exchange(told_of_failure_, true))
        ::kill(0, SIGTERM);
    }
  }

  gang& ranks_;
  const launch_plan& plan_;
  std::array<tagger, 2> streams_;
  /// Signals that came before the program count only if they ask it to end.
  std::size_t before_start_ = events(signals_key).size();
  std::size_t passed_on_ = 0;
  bool asked_to_end_ = false;
  bool told_of_failure_ = false;
};

} // namespace

bool asks_to_end(int signal) { return signal != SIGUSR1 && signal != SIGUSR2; }

const std::vector<int>& forwarded_signals() {
  static const std::vector all{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  return all;
}

rank_exit run_rank(gang& ranks, const launch_plan& plan) {
  // Retiring the worker ends whatever the program leaves running.
  this_task::retire_worker();
  rank_process program(ranks, plan);
  log_event(plan.group, std::to_string(ranks.size()));
  auto result = program.run();
  if (result.status == 0)
    log_event(successes_key(plan.group), std::to_string(ranks.rank()));
  if (result.status == 0 || program.asked_to_end() || program.told_of_failure())
    return result;
  log_event(exits_key(plan), codec::encode(result));
  throw error(result.how);
}

} // namespace troupe::cli
