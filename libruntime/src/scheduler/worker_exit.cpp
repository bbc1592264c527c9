#include "scheduler/worker_exit.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>
#include <sys/wait.h>

#include "core/text.hpp"
#include "observe/stack.hpp"

namespace troupe::scheduler {

using protocol::blame_page;

worker_exit examine(const blame_page& page, std::optional<int> status) {
  worker_exit report{.started = page.started != 0,
                     .excused = page.excused != 0,
                     .culprit = page.culprit,
                     .stack = observe::readable_stack(
                         {page.stack.data(), ::strnlen(page.stack.data(), page.stack.size())})};
  report.signal = page.signal != 0                 ? page.signal
                  : status && WIFSIGNALED(*status) ? WTERMSIG(*status)
                                                   : 0;
  report.how = report.signal != 0 ? "was killed by " + signal_name(report.signal)
               : status           ? fmt::format("exited with status {}", WEXITSTATUS(*status))
                                  : "exited";
  if (page.shortage.front() != '\0')
    report.how = report.shortage =
        printable({page.shortage.data(), ::strnlen(page.shortage.data(), page.shortage.size())});
  for (std::size_t i = 0; i < std::min<std::size_t>(page.slots_used, page.slots.size()); ++i) {
    if (const auto& slot = page.slots.at(i); slot.actor != actor_id{})
      report.actors.push_back({slot.actor, slot.id, slot.doing, slot.is_direct != 0});
    else if (slot.doing != blame_page::activity::none)
      report.tasks.push_back({slot.id, slot.doing == blame_page::activity::blocked});
  }
  return report;
}

} // namespace troupe::scheduler
