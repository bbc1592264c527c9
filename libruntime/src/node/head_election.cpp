#include "node/head_election.hpp"

#include <troupe/errors.hpp>

#include "observe/log.hpp"

namespace troupe::node {

using namespace std::chrono_literals;

head_election::head_election(storage::database_lease& lease, rules given)
    : lease_(lease), rules_(std::move(given)) {
  thread_.run([this] {
    while (rules_.promote && !stand())
      if (!until_end_.pause(problem().empty() ? 100ms : 500ms))
        return;
    while (until_end_.pause(rules_.has_rivals ? 50ms : 1s))
      if (rules_.has_rivals ? !lease_.is_held() : lease_.is_taken_over())
        rules_.step_down();
  });
}

head_election::~head_election() {
  until_end_.stop();
  thread_.stop();
}

bool head_election::stand() {
  std::string trouble;
  bool has_won = false;
  try {
    has_won = lease_.try_take(rules_.may_be_first);
    if (has_won)
      rules_.promote();
  } catch (const error& problem) {
    has_won = false;
    lease_.release();
    trouble = problem.what();
  }
  const std::lock_guard lock(mutex_);
  if (std::exchange(problem_, trouble) != trouble && !trouble.empty())
    observe::log(level::warn, "this node cannot be the head for now: {}", trouble);
  return has_won;
}

std::string head_election::problem() {
  const std::lock_guard lock(mutex_);
  return problem_;
}

} // namespace troupe::node
