#include "durable/host_pool.hpp"

namespace troupe::durable {

using namespace protocol;

object_id job_of_host(group_id group, bool is_entity, const std::string& node) {
  auto id = detached_actor_of(group);
  id.high ^= is_entity ? digest_of(node) : 0;
  return id;
}

void host_pool::start_host(const host_order& order) {
  hosts_[order.run];
  fetchers_.run([this, order, pool = std::weak_ptr(is_alive_)] {
    std::shared_ptr<const std::filesystem::path> program;
    std::string problem;
    try {
      program = source_.program(order.program.executable);
    } catch (const std::exception& thrown) {
      problem = std::string("could not be given its program: ") + thrown.what();
    }
    net_.post([=, this] {
      if (!pool.expired() && hosts_.contains(order.run))
        program ? start_process(order, program) : end(order.run, {problem});
    });
  });
}

void host_pool::start_process(const host_order& order,
                              std::shared_ptr<const std::filesystem::path> program) try {
  auto setup = source_.common;
  setup.job = job_of_host(order.group, order.origin.is_entity, setup.node);
  setup.run = order.run;
  setup.preferred_node = order.origin.settings.node;
  auto& started = hosts_.at(order.run);
  started.program = std::move(program);
  descriptor lifeline;
  started.process.emplace(setup, order.program.name, *started.program, lifeline);
  started.lifeline = net_.watch_readable(std::move(lifeline), [this, run = order.run, &started] {
    end(run, started.process->reap(started.lifeline->source()));
  });
} catch (const error& problem) {
  end(order.run, {problem.what()});
}

void host_pool::end(std::uint64_t run, host_exit how) {
  net_.tell(host_exited{run, std::move(how)});
  hosts_.erase(run);
}

void host_pool::kill_host(std::uint64_t run) {
  if (const auto found = hosts_.find(run); found != hosts_.end())
    found->second.process ? found->second.process->kill() : end(run, {"was not started"});
}

int host_pool::pid_of(std::uint64_t run) {
  const auto found = hosts_.find(run);
  return found != hosts_.end() && found->second.process ? found->second.process->pid() : 0;
}

} // namespace troupe::durable
