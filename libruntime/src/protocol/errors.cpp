#include "protocol/errors.hpp"

#include <troupe/errors.hpp>

#include "core/exceptions.hpp"
#include "core/invariant.hpp"

namespace troupe {

remote_error::remote_error(std::shared_ptr<const protocol::failure> cause)
    : error(describe(*cause)), cause_(std::move(cause)) {}

std::string remote_error::function() const {
  return cause_->name.empty() ? function_name(cause_->function) : cause_->name;
}

const std::string& remote_error::node() const { return cause_->node; }
const std::string& task_failed::type() const { return cause().exception_type; }
const std::string& task_failed::text() const { return cause().text; }
int worker_crashed::signal() const { return cause().signal; }
const std::string& worker_crashed::stack() const { return cause().stack; }

void protocol::raise(failure cause) {
  const auto shared = std::make_shared<const failure>(std::move(cause));
  switch (shared->kind) {
  case failure_kind::task_failed:
    throw_as_both(task_failed(shared), shared->exception);
  case failure_kind::worker_crashed:
  case failure_kind::driver_lost:
    throw worker_crashed(shared);
  case failure_kind::actor_died:
    throw actor_died(shared);
  case failure_kind::object_lost:
  case failure_kind::diverged:
    throw object_lost(shared);
  case failure_kind::cancelled:
    throw cancelled(shared);
  case failure_kind::timed_out:
    throw timed_out(shared);
  case failure_kind::unschedulable:
    throw unschedulable(shared);
  case failure_kind::cluster_unreachable:
    throw cluster_unreachable(shared);
  case failure_kind::deadlock:
    throw deadlock(shared);
  case failure_kind::outcome_unknown:
    throw outcome_unknown(shared);
  case failure_kind::broken_promise:
    throw broken_promise(shared);
  case failure_kind::refused:
    throw remote_error(shared);
  }
  broken_invariant("every failure has a kind");
}

} // namespace troupe
