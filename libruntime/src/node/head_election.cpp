#include "node/head_election.hpp"

#include <troupe/errors.hpp>

#include "observe/log.hpp"

namespace troupe::node {

using namespace std::chrono_literals;

void head_election::start(storage::database_lease& lease, rules given) {
  thread_.run([this, &lease, given = std::move(given)] {
    while (given.promote && !stand(lease, given))
      if (!until_end_.pause(problem().empty() ? 100ms : 500ms))
        return;
    while (until_end_.pause(given.has_rivals ? 50ms : 1s))
      if (given.has_rivals ? !lease.is_held() : lease.is_taken_over())
        given.step_down();
  });
}

void head_election::stop() {
  until_end_.stop();
  thread_.stop();
}

bool head_election::stand(storage::database_lease& lease, const rules& given) {
  std::string trouble;
  bool has_won = false;
  try {
    has_won = lease.try_take(given.may_be_first);
    if (has_won)
      given.promote();
  } catch (const error& problem) {
    has_won = false;
    lease.release();
    trouble = problem.what();
  }
  const std::lock_guard lock(mutex_);
  if (std::exchange(problem_, trouble) != trouble && !trouble.empty())
    observe::log(level::warn, "this node cannot be the head for now: {}", trouble);
  return has_won;
}

std::string head_election::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

} // namespace troupe::node
