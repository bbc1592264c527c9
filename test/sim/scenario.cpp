#include "sim/scenario.hpp"

#include "core/limits.hpp"
#include "sim/books.hpp"
#include "sim/chatter.hpp"
#include "sim/conversation.hpp"
#include "sim/errands.hpp"
#include "sim/faults.hpp"
#include "sim/job.hpp"
#include "sim/lattice.hpp"
#include "sim/leftovers.hpp"
#include "sim/market.hpp"
#include "sim/meeting.hpp"
#include "sim/program.hpp"
#include "sim/reading.hpp"
#include "sim/tenants.hpp"
#include "sim/unruly.hpp"

namespace sim {
namespace {

using namespace troupe::limits;

/// How long everything may take once the faults are over, besides the time that code computes.
constexpr span patience = 150s;

std::uint64_t store_size(dice& choice) {
  return choice.pick<std::uint64_t>({0, 512 * kib, gib, gib});
}

troupe::resources machine_size(dice& choice) {
  return {choice.between(1, 3), choice.between(0, 1),
          choice.percent(50) ? troupe::resource_map{{"ssd", 1}} : troupe::resource_map{}};
}

span computing_time(const plan& program) {
  span total{};
  for (const auto& code : program)
    for (const auto& each : code.steps)
      total += each.time.value_or(0s);
  return total;
}

class scenario {
public:
  scenario(std::uint64_t seed, int crowd) : choice_(mix(seed, 1)) {
    const int count = std::max(choice_.pick({0, 1, 2, 2, 3, 3, 3, 4, 5}), crowd > 0 ? 1 : 0);
    const auto lasting = static_cast<std::size_t>(choice_.between(std::min(count, 1), count));
    const protocol::node_description own{count > 0 ? "driver" : "local",
                                         {},
                                         count > 0 ? troupe::resources{} : machine_size(choice_),
                                         count == 0};
    offer(own.total);
    dice market_choice(mix(seed, 14));
    cluster_.durable_state.is_remote = market_choice.percent(50);
    // The head is then a node that may be lost for good.
    cluster_.has_standby =
        count > 1 && cluster_.durable_state.is_remote && dice(mix(seed, 18)).percent(60);
    dice data_choice(mix(seed, 5));
    cluster_.data_rules = reading::rules_for(data_choice, count);
    for (int i = 0; i < count; ++i) {
      const std::string name(1, static_cast<char>('a' + i));
      auto& added = cluster_.members.emplace_back(
          cluster::member{{name}, {name, name + ":1", machine_size(choice_)}, store_size(choice_)});
      added.configured = i == (cluster_.has_standby ? count - 1 : 0) ? rank::head
                         : i == 0                                    ? rank::standby
                                                                     : rank::member;
      cluster_.start(added);
      means_.nodes.push_back(name);
      tenancy_.cpus[name] = added.about.total.cpus;
      if (cluster_.members.size() <= lasting) {
        offer(added.about.total);
        tenancy_.lasting += added.about.total.cpus;
      }
    }
    const bool has_books = count > 0 && choice_.percent(25);
    if (has_books)
      start_extra("clerk", own, [this, luck = dice(mix(seed, 3))](std::string& awaiting) {
        keep_books(luck, allowed_, awaiting);
      });
    const bool has_market = count > 0 && crowd == 0 && market_choice.percent(25);
    if (has_market) {
      start_extra("merchant", own, [this, luck = dice(mix(seed, 15))](std::string& awaiting) {
        trade(luck, allowed_, awaiting);
      });
      for (const std::uint64_t number : {1U, 2U})
        start_extra(fmt::format("watcher{}", number), own,
                    [this, number, luck = dice(mix(seed, 15 + number))](std::string& awaiting) {
                      watch_market(luck, number == 1, allowed_, awaiting);
                    });
    }
    const bool is_unruly = count > 0 && crowd == 0 && dice(mix(seed, 6)).percent(30);
    if (is_unruly)
      start_extra("shopper", own, [this, luck = dice(mix(seed, 7))](std::string& awaiting) {
        run_unruly_code(luck, allowed_, awaiting);
      });
    const bool has_guest = count > 0 && crowd == 0 && dice(mix(seed, 8)).percent(25);
    if (has_guest)
      start_extra(
          "guest", own,
          [this, luck = dice(mix(seed, 9))](std::string& awaiting) {
            converse(luck, allowed_, awaiting);
          },
          [this](const std::string& line) { overhear_conversation(allowed_, line); });
    const bool has_gossip = crowd == 0 && dice(mix(seed, 10)).percent(count > 0 ? 20 : 70);
    if (has_gossip)
      start_extra(
          "gossip", own,
          [this, luck = dice(mix(seed, 11))](std::string& awaiting) {
            chatter(luck, allowed_, awaiting);
          },
          [this](const std::string& line) { overhear_chatter(allowed_, line); });
    const bool has_weaver = crowd == 0 && dice(mix(seed, 12)).percent(count > 0 ? 12 : 60);
    if (has_weaver)
      start_extra("weaver", own, [this, count, luck = dice(mix(seed, 13))](std::string& awaiting) {
        weave(luck, count == 0, allowed_, awaiting);
      });
    dice services(mix(seed, 4));
    const int tenants =
        crowd > 0 || (count > 0 && services.percent(15)) ? services.between(1, 3) : 0;
    for (int i = 1; i <= tenants; ++i)
      start_extra(fmt::format("tenant{}", i), own,
                  [this, luck = dice(services.bits()), slots = i == 1 ? crowd : 0](
                      std::string& awaiting) { rent_slots(luck, tenancy_, slots, awaiting); });
    dice resuming(mix(seed, 19));
    const bool has_errands = crowd == 0 && resuming.percent(count > 0 ? 15 : 40);
    if (has_errands) {
      auto& added =
          extras_.emplace_back(job{.settings = {own, gib, lineage_bytes, [](const auto&) {}}});
      added.settings.record = &make<job_disk>();
      added.awaiting = "the errands never started";
      added.main = [this, &added, count, luck = dice(resuming.bits())] {
        run_errands(luck, count > 0, allowed_, added.earlier, added.awaiting);
        added.awaiting.clear();
        added.earlier.is_over = true;
      };
      added.launch(cluster_, make<host>(host{"runner"}));
    }
    start_job("driver", own, resuming.percent(25));
    const int members = crowd > 0                           ? crowd
                        : count > 0 && services.percent(15) ? services.between(1, 12)
                                                            : 0;
    if (members > 0)
      meeting_ = &make<meeting>(dice(services.bits()), cluster_, members, allowed_);
    if (count > 0 && crowd == 0 && data_choice.percent(20))
      reading_ = &make<reading>(data_choice, cluster_, allowed_);
    if (count > 0 && choice_.percent(15)) {
      means_.gpus = 0;
      start_job("driver2", own, false);
    }
    faults_ = &make<faults>(
        dice(mix(seed, 2)), cluster_, lasting,
        10 * static_cast<int>(jobs_.front().judge->program.size()) + (has_books ? 400 : 20) +
            (has_market ? 1000 : 0) + (is_unruly ? 300 : 0) + (has_guest ? 500 : 0) +
            (has_gossip ? 200 : 0) + (has_weaver ? 100 : 0) + (has_errands ? 200 : 0) +
            100 * tenants + 20 * members + (reading_ != nullptr ? 200 : 0),
        allowed_);
    for (auto* all : {&extras_, &jobs_})
      for (auto& each : *all)
        if (each.can_resume())
          faults_->driver_killers.emplace_back(
              [this, &each](span away) { return each.interrupt(cluster_, away); });
    watch();
  }

private:
  void offer(const troupe::resources& more) {
    means_.gpus += more.gpus;
    means_.ssd = means_.ssd || !more.custom.empty();
    means_.two_cpus = means_.two_cpus || more.cpus > 1;
  }

  void start_job(const char* name, const protocol::node_description& own, bool can_resume) {
    auto& added = jobs_.emplace_back();
    added.judge = &make<referee>(make_plan(choice_, means_), allowed_);
    computing_ += computing_time(added.judge->program);
    added.settings = {own, store_size(choice_),
                      choice_.pick<std::uint64_t>({0, 100 * kib, lineage_bytes, lineage_bytes}),
                      [&added](const std::string& line) { added.judge->overhear(line); }};
    added.settings.record = can_resume ? &make<job_disk>() : nullptr;
    added.main = [&added] {
      run_program(*added.judge, added.earlier, added.awaiting);
      added.done = true;
    };
    added.launch(cluster_, make<host>(host{name}));
  }

  void start_extra(
      const std::string& name, const protocol::node_description& own,
      const std::function<void(std::string&)>& program,
      std::function<void(const std::string&)> overhear = [](const std::string&) {}) {
    auto& added =
        extras_.emplace_back(job{.settings = {own, gib, lineage_bytes, std::move(overhear)}});
    added.awaiting = name + " never started";
    added.main = [&added, program] { program(added.awaiting); };
    added.launch(cluster_, make<host>(host{name}));
  }

  /// What keeps the run from being over, or nothing.
  std::string outstanding() {
    for (const auto& each : jobs_)
      if (!each.done && (each.process->alive() || each.can_resume()))
        return each.awaiting.empty() ? "the driver never ended" : each.awaiting;
    for (const auto& each : extras_)
      if (!each.awaiting.empty())
        return each.awaiting;
    if (auto problem = meeting_ != nullptr ? meeting_->unfinished() : ""; !problem.empty())
      return problem;
    if (auto problem = reading_ != nullptr ? reading_->unfinished() : ""; !problem.empty())
      return problem;
    faults_->stop();
    if (auto problem = cluster_.members.empty() ? "" : durable_leftover(cluster_); !problem.empty())
      return problem;
    for (const auto* all : {&extras_, &jobs_})
      for (const auto& each : *all)
        // A resumable job keeps what its `main` has read.
        if (const auto kept = each.process->alive() && !each.can_resume()
                                  ? each.process->records->leftovers()
                                  : "";
            !kept.empty())
          return each.process->name + " still has records:" + kept;
    for (const auto* all : {&extras_, &jobs_})
      for (const auto& each : *all)
        if (each.can_resume())
          each.process->kill();
    for (auto* each : cluster_.nodes())
      if (auto problem = leftover_on(*each, drivers_ended_); !problem.empty())
        return problem;
    return {};
  }

  void watch() {
    auto problem = outstanding();
    if (problem.empty() && !std::exchange(drivers_ended_, true)) {
      for (const auto& each : jobs_) {
        if (each.done)
          each.judge->conclude();
        world::tally().excused = world::tally().excused || each.judge->any_excused();
        each.process->kill();
      }
      for (const auto& each : extras_)
        each.process->kill();
      problem = outstanding();
    }
    if (problem.empty())
      return world::end();
    // After an allowed error an actor may fail for ever, until its supervisor's large budget is
    // spent.
    const bool excused = std::any_of(jobs_.begin(), jobs_.end(),
                                     [](const job& each) { return each.judge->any_excused(); });
    if (world::now() > faults_->calm_at() + (excused ? 40 : 1) * patience + 20 * computing_)
      world::violation(problem);
    world::after(100ms, [this] { watch(); });
  }

  dice choice_;
  cluster cluster_;
  means means_;
  allowance allowed_;
  std::deque<job> jobs_;
  /// Programs that check themselves, and so have no judge.
  std::deque<job> extras_;
  tenancy tenancy_{allowed_};
  meeting* meeting_ = nullptr;
  reading* reading_ = nullptr;
  span computing_{};
  faults* faults_ = nullptr;
  bool drivers_ended_ = false;
};

} // namespace

outcome simulate(std::uint64_t seed, bool tracing, int crowd) {
  world::begin(seed, tracing);
  make<scenario>(seed, crowd);
  world::run();
  return world::tally();
}

} // namespace sim
