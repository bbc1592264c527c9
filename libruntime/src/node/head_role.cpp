#include "node/head_role.hpp"

#include <boost/hana/functional/overload.hpp>
#include <fmt/format.h>

#include "coordination/coordination_actor.hpp"
#include "node/inquirer.hpp"

namespace troupe::node {

using namespace protocol;

head_role::head_role(config::cluster cluster, const head_seat& seat, const net::dialler& dialler,
                     executable_cache& programs, net::network& net)
    : cluster_(std::move(cluster)), seat_(seat), programs_(programs), net_(net),
      services_(cluster_, seat) {
  submissions_.emplace(submissions::surroundings{cluster_, dialler, *services_.files.jobs,
                                                 services_.records, programs,
                                                 [&net] { return net.ask(get_members{}).get(); }});
}

void head_role::start(const config::address& own, const std::string& secret) {
  history_.emplace(cluster_, seat_.folder(), own, secret, inquirer_for(net_));
  services_.start(net_, [this](const std::string& hash) { return programs_.path_of(hash); });
  submissions_.value().start();
}

void head_role::stop() {
  submissions_.reset();
  history_.reset();
}

head_status head_role::status() {
  auto troubles = services_.troubles();
  troubles.push_back(history_.value().trouble());
  std::erase(troubles, "");
  troubles.erase(std::unique(troubles.begin(), troubles.end()), troubles.end());
  return {.members = net_.ask(get_members{}).get(),
          .durable = net_.ask(get_durable_status{}).get(),
          .database = services_.files.database(),
          .trouble = fmt::format("{}", fmt::join(troubles, "; ")),
          .data = net_.ask(coordinator::get_overview<data::dispatch>{}).get(),
          .dashboard = history_.value().dashboard()};
}

void head_role::serve_jobs(net::stream& caller) {
  auto& records = services_.records;
  auto& submitted = submissions_.value();
  record_server::session session(records);
  const auto handler = boost::hana::overload(
      [&](const claim_record& wish) {
        const auto refusal = submitted.refusal_of(wish);
        return refusal.empty() ? session.claim(wish) : refusal;
      },
      [&](const record_round& round) { return session.run(round); },
      [&](release_record) {
        session.release();
        return accepted{};
      },
      [&](list_jobs) {
        auto all = records.list();
        submitted.describe(all);
        return all;
      },
      [&](const discard_job& wish) {
        const bool was_submitted = submitted.discard(wish.name);
        records.require_idle(wish.name);
        return records.close(wish.name, true) || was_submitted;
      },
      [&](const submit_job& order) {
        submitted.submit(order);
        return accepted{};
      },
      [&](const stop_job& order) {
        submitted.stop(order.name);
        return accepted{};
      },
      [&](const read_output& wanted) { return submitted.read(wanted); },
      [&](const driver_report& report) { return submitted.take(report); });
  for (caller.patience = limits::driver_silence;;)
    net::serve_call<job_calls>(caller, handler);
}

} // namespace troupe::node
