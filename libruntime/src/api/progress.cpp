#include <cstdio>

#include <sys/ioctl.h>
#include <unistd.h>

#include <troupe/progress.hpp>

#include "api/entries.hpp"
#include "observe/progress_bar.hpp"
#include "worker/arrivals.hpp"

namespace troupe::detail {

class arrival_order::state : public worker::arrivals {
public:
  using arrivals::arrivals;
};

arrival_order::arrival_order(const std::vector<const handle*>& targets)
    : state_(targets.empty() ? nullptr : std::make_shared<state>(entries_of(targets))) {}

std::vector<std::uint64_t> arrival_order::next() { return state_->next(); }

void arrival_order::add(const handle& target) {
  const auto one = entries_of({&target});
  if (state_)
    state_->add(one.front());
  else
    state_ = std::make_shared<state>(one);
}

namespace {

/// Takes a line of the terminal while it lives.
class terminal_bar {
public:
  terminal_bar(std::string_view label, std::size_t total) : bar_(label, total) {}
  terminal_bar(const terminal_bar&) = delete;
  terminal_bar& operator=(const terminal_bar&) = delete;
  ~terminal_bar() { std::fputc('\n', stderr); }

  void draw(std::size_t ready, std::size_t failed, double begun) {
    winsize size{};
    ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    // The cursor goes back to the start, so that whatever else is printed covers the bar.
    std::fprintf(
        stderr, "\r%s\033[K\r",
        bar_.line(ready, failed, steady_clock::now(), size.ws_col > 0 ? size.ws_col : 80, begun)
            .c_str());
  }

private:
  observe::progress_bar bar_;
};

double fractions_done(worker::client& owner, const std::vector<entry*>& pending) {
  id_map<double> fractions;
  for (const auto& each : owner.link.ask(protocol::q::task_progress{}))
    fractions[each.id] = static_cast<double>(each.done) / static_cast<double>(each.total);
  double sum = 0;
  if (!fractions.empty())
    for (const auto* each : pending)
      if (const auto found = fractions.find(each->id); found != fractions.end())
        sum += found->second;
  return sum;
}

void draw_until_ready(const std::vector<const handle*>& targets, std::string_view label) {
  const worker::unrecorded_main by_the_clock;
  auto pending = entries_of(targets);
  const auto owner = pending.front()->owner;
  owner->prefetch(pending);
  terminal_bar bar(label, targets.size());
  for (std::size_t failed = 0;;) {
    std::erase_if(pending, [&](const entry* each) {
      const bool ready = each->ready.load(std::memory_order_acquire);
      failed += ready && is_failure(each->contents) ? 1 : 0;
      return ready;
    });
    bar.draw(targets.size() - pending.size(), failed, fractions_done(*owner, pending));
    if (pending.empty())
      return;
    // One at a time, which spares marking them all for each frame.
    const auto next_frame = steady_clock::now() + std::chrono::milliseconds(100);
    for (auto* each : pending)
      if (!owner->wait({each}, 1, next_frame - steady_clock::now()).front())
        break;
  }
}

} // namespace

void show_progress(const std::vector<const handle*>& targets, std::string_view label) {
  if (!targets.empty() && worker::current_context == nullptr && ::isatty(STDERR_FILENO) != 0)
    draw_until_ready(targets, label);
  wait(targets, targets.size(), std::nullopt);
}

} // namespace troupe::detail
