#include "sim/program.hpp"

#include <algorithm>
#include <csignal>

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/outside.hpp"
#include "sim/threads.hpp"
#include "sim/worker.hpp"

namespace sim {
namespace {

using troupe::actor;
using troupe::ref;

struct ledger;
struct cargo;

std::vector<referee*> referees;

struct holdings {
  std::map<number, ref<cargo>> objects;
  std::map<number, actor<ledger>> actors;
  std::map<number, troupe::supervisor> supervisors;
};

/// Every argument and result.
struct cargo {
  int job = 0;
  number of = nothing;
  std::uint64_t value = 0;
  /// Mixes all that could have been otherwise, such as what a `wait` chose. The reference cannot
  /// know it, but a rerun must come to the same.
  std::uint64_t chance = 0;
  /// All that its maker has learned: each object's `chance`, and each actor's history.
  std::map<number, std::vector<std::uint64_t>> seen;
  holdings held;
  std::vector<std::uint64_t> padding;
};

constexpr std::uint64_t entry_for(number call, std::uint64_t chance) {
  return chance << 16U | static_cast<unsigned>(call);
}
constexpr number call_in(std::uint64_t entry) { return static_cast<number>(entry & 0xffffU); }

struct ledger {
  ledger() = default;
  ledger(const cargo& given, const cargo& first, const cargo& second);
  template <class Archive> void serialize(Archive& archive) {
    archive(own, history, shelf, trouble);
  }

  cargo serve(const cargo& given, const cargo& first, const cargo& second);
  cargo audit() const { return {.job = own.job, .seen = {{own.of, history}}}; }

  cargo own;
  std::vector<std::uint64_t> history;
  std::map<number, ref<cargo>> shelf;
  /// An error that its constructor got. Throwing it there would rightly repeat that code's calls.
  std::string trouble;
};

struct saboteur {
  void crash() const { worker::crash(SIGABRT); }
};

cargo run_task(const cargo& given, const cargo& first, const cargo& second);

/// Carries out one part's steps.
class player {
public:
  player(int job, number self, ledger* state = nullptr)
      : judge_(*referees.at(static_cast<std::size_t>(job))), code_(judge_.program[self]),
        state_(state), mine_{.job = job, .of = self, .value = static_cast<std::uint64_t>(self)} {}

  cargo run(const cargo& given, const cargo& first, const cargo& second) try {
    judge_.started(mine_.of);
    if (state_ != nullptr)
      take_turn(given.chance);
    learn(given);
    for (const auto* input : {&first, &second})
      if (input->of != nothing)
        absorb(*input);
    for (const auto& each : code_.steps)
      play(each);
    return end();
  } catch (const troupe::error& problem) {
    // A run that has been cut off or cancelled may see anything, so only the driver can object.
    judge_.excuse(mine_.of, problem.what());
    throw;
  }

  void play(const step& next) {
    auto& held = mine_.held;
    switch (next.does) {
    case verb::make:
      return make(next.target, judge_.program[next.target]);
    case verb::get:
      if (const auto got = read(next.target, held.objects.at(next.target)))
        return absorb(*got);
      mine_.value =
          mix(mine_.value, static_cast<std::uint64_t>(judge_.program[next.target].origin));
      return;
    case verb::peek:
      return peek(next);
    case verb::gamble:
      return gamble(next.target);
    case verb::wait:
      return wait(next);
    case verb::drop:
      held.objects.erase(next.target), held.actors.erase(next.target),
          held.supervisors.erase(next.target);
      return;
    case verb::cancel:
      return cancel(next);
    case verb::reconstruct:
      return notice(troupe::reconstruct(held.objects.at(next.target)));
    case verb::find:
      held.actors[next.target] = troupe::find<ledger>(judge_.program[next.target].actor.name);
      return;
    case verb::stop:
      if (const auto gone = noted(held.actors.at(next.target).stop()); next.count > 0)
        gone.get();
      return;
    case verb::compute:
      return thread::spend(next.time.value_or(0s));
    case verb::sabotage:
      return sabotage(held.supervisors.at(next.target));
    case verb::shelve:
      return shelve(next.target);
    case verb::touch:
      judge_.had_effect(mine_.of);
      return leave_mark(touch_outside());
    case verb::stamp:
      return leave_mark(read_clock());
    case verb::stumble:
      if (judge_.first_stumble(mine_.of))
        worker::crash(SIGSEGV);
    }
  }

  /// Fails if it contradicts anything seen before: a result that was seen is never undone.
  void learn(const cargo& news) {
    check_padding(news);
    notice(news.chance);
    for (const auto& [about, told] : news.seen) {
      auto& known = mine_.seen[about];
      if (!std::equal(known.begin(), known.begin() + std::min(std::ssize(known), std::ssize(told)),
                      told.begin()))
        world::violation(fmt::format("{} has seen two versions of {}", judge_.name(mine_.of),
                                     judge_.name(about)));
      if (told.size() > known.size())
        known = told;
      if (mine_.of == 0 && judge_.program[about].is == role::actor)
        for (const auto entry : told)
          judge_.seen(call_in(entry));
    }
    take(news.held);
  }

  cargo& mine() { return mine_; }

  /// Tells the referee of the id that a step has taken.
  template <class Handle> Handle noted(Handle handle, number which = nothing) const {
    // A run that is muted is given a stand-in, and has made nothing.
    if (const auto* running = troupe::worker::current_context; !running || !running->muted)
      judge_.made(which, handle.id());
    return handle;
  }

private:
  void notice(std::uint64_t fact) { mine_.chance = mix(mine_.chance, fact); }

  void leave_mark(std::uint64_t mark) { state_->history.back() = entry_for(mine_.of, mark); }

  void take(const holdings& more) {
    mine_.held.objects.insert(more.objects.begin(), more.objects.end());
    mine_.held.actors.insert(more.actors.begin(), more.actors.end());
    mine_.held.supervisors.insert(more.supervisors.begin(), more.supervisors.end());
  }

  void check_padding(const cargo& got) const {
    if (std::any_of(got.padding.begin(), got.padding.end(),
                    [&](auto word) { return word != got.value; }))
      world::violation("the bytes of " + judge_.name(got.of) + " were overwritten");
  }

  void take_turn(std::uint64_t chance) {
    std::vector<number> before(state_->history.size());
    std::transform(state_->history.begin(), state_->history.end(), before.begin(), call_in);
    judge_.check_turn(mine_.of, before);
    // What it sends on stands even if it crashes, so that must not claim that it has run.
    mine_.seen[code_.owner] = state_->history;
    state_->history.push_back(entry_for(mine_.of, chance));
    check_padding(state_->own);
    take(state_->own.held);
  }

  void absorb(const cargo& got) {
    judge_.check_value(got.of, got.value);
    learn(got);
    mine_.value = mix(mine_.value, got.value);
  }

  cargo pack(number of, std::uint64_t value, const load& contents) const {
    cargo made{mine_.job,
               of,
               value,
               mine_.chance,
               mine_.seen,
               {},
               std::vector(contents.padding / sizeof value, value)};
    for (const auto each : contents.parts) {
      if (const auto& kind = judge_.program[each]; kind.is_object())
        made.held.objects[each] = mine_.held.objects.at(each);
      else if (kind.is == role::actor)
        made.held.actors[each] = mine_.held.actors.at(each);
      else
        made.held.supervisors[each] = mine_.held.supervisors.at(each);
    }
    return made;
  }

  cargo end() {
    if (code_.ends == finish::hangs)
      thread::hang();
    if (code_.ends == finish::throws_once && judge_.first_throw(mine_.of))
      throw std::runtime_error("a passing fault");
    judge_.finished(mine_.of);
    if (code_.ends == finish::crashes)
      worker::crash(SIGABRT);
    if (code_.ends == finish::throws)
      throw std::runtime_error(fmt::format("planned for #{}", mine_.of));
    if (code_.ends == finish::exits)
      troupe::exit_actor();
    if (state_ != nullptr)
      mine_.seen[code_.owner] = state_->history;
    if (code_.is != role::actor)
      mine_.seen[mine_.of] = {mine_.chance};
    return pack(mine_.of, mine_.value, code_.returned);
  }

  /// Calls `send` with the part's arguments, as refs where it awaits any.
  template <class Send> auto with_arguments(number which, const part& callee, Send send) const {
    const auto given = pack(which, 0, callee.given);
    const auto input = [&](std::size_t position) {
      return mine_.held.objects.at(callee.awaited[position]);
    };
    return callee.awaited.empty()       ? send(given, cargo(), cargo())
           : callee.awaited.size() == 1 ? send(given, input(0), cargo())
                                        : send(given, input(0), input(1));
  }

  void make(number which, const part& made) {
    auto& held = mine_.held;
    const auto keep = [&](auto& all, const auto& handle) {
      all[which] = noted(handle, which);
      label(handle.id(), which);
    };
    if (made.is == role::task)
      keep(held.objects, with_arguments(which, made, [&](const auto&... all) {
             return troupe::submit<run_task>(made.task, all...);
           }));
    else if (made.is == role::call)
      keep(held.objects, with_arguments(which, made, [&](const auto&... all) {
             return troupe::call<&ledger::serve>(held.actors.at(made.owner), all...);
           }));
    else if (made.is == role::actor)
      keep(held.actors, with_arguments(which, made, [&](const auto&... all) {
             return made.owner == nothing
                        ? troupe::spawn<ledger>(made.actor, all...)
                        : held.supervisors.at(made.owner).spawn<ledger>(made.actor, all...);
           }));
    else if (made.is == role::put)
      keep(held.objects,
           troupe::put(
               pack(which, mix(static_cast<std::uint64_t>(which), mine_.value), made.returned)));
    else
      keep(held.supervisors, made.owner == nothing
                                 ? troupe::supervise(made.supervisor)
                                 : held.supervisors.at(made.owner).supervise(made.supervisor));
  }

  /// Gives nothing for the error that the reference has, and throws any other.
  std::optional<cargo> read(number which, const ref<cargo>& source) const {
    const auto& wanted = judge_.program[which];
    try {
      auto got = source.get();
      judge_.check_value(which, got.value);
      return got;
    } catch (const troupe::task_failed& problem) {
      if (wanted.expected != result::task_failed ||
          problem.text() != fmt::format("planned for #{}", wanted.origin))
        throw;
    } catch (const troupe::worker_crashed& problem) {
      if (wanted.expected != result::worker_crashed)
        throw;
    } catch (const troupe::timed_out&) {
      if (wanted.expected != result::timed_out)
        throw;
    } catch (const troupe::actor_died&) {
      if (wanted.expected != result::actor_died)
        throw;
    }
    return std::nullopt;
  }

  void peek(const step& next) {
    const auto& source = mine_.held.objects.at(next.target);
    if (judge_.program[next.target].expected != result::value)
      return;
    try {
      learn(source.get(next.time.value_or(0s)));
    } catch (const troupe::timed_out&) {
      notice(1);
    }
  }

  void gamble(number source) try {
    if (source == nothing)
      troupe::put(pack(mine_.of, 0, {{}, troupe::limits::inline_bytes}));
    else
      read(source, mine_.held.objects.at(source));
  } catch (const troupe::object_lost& problem) {
    // A ref may hold this error, in which case its own task may never have run.
    if (!(source == nothing ? judge_.allows(problem.what())
                            : judge_.excuse(source, problem.what())))
      throw;
    notice(2);
  }

  void wait(const step& next) {
    std::vector<ref<cargo>> all(next.targets.size());
    std::transform(next.targets.begin(), next.targets.end(), all.begin(),
                   [&](number each) { return mine_.held.objects.at(each); });
    const auto ready = troupe::wait(all, static_cast<std::size_t>(next.count), next.time).ready;
    if (std::ssize(ready) > next.count || (std::ssize(ready) < next.count && !next.time) ||
        !troupe::wait(ready, ready.size(), 0s).pending.empty())
      world::violation("a wait of " + judge_.name(mine_.of) +
                       " gave refs that are not ready, or too few");
    for (const auto& each : ready)
      notice(each.id().low);
  }

  void cancel(const step& next) {
    const auto victim = mine_.held.objects.extract(next.target).mapped();
    thread::spend(next.time.value_or(0s));
    const bool in_time = troupe::cancel(victim);
    notice(in_time ? 1 : 0);
    try {
      read(next.target, victim);
    } catch (const troupe::cancelled&) {
      if (in_time)
        return;
      throw;
    }
    if (in_time)
      world::violation(judge_.name(next.target) + " was cancelled, yet has another outcome");
  }

  void sabotage(const troupe::supervisor& victim) const try {
    const auto doomed = noted(victim.spawn<saboteur>({.recover = troupe::recover::fresh}));
    noted(doomed.call<&saboteur::crash>()).get();
    world::violation("a call that crashes gave a result");
  } catch (const troupe::worker_crashed&) {
  } catch (const troupe::actor_died&) {
  }

  void shelve(number which) {
    auto& shelf = state_->shelf;
    for (const auto& [earlier, source] : shelf)
      learn(read(earlier, source).value());
    if (shelf.size() > 1)
      shelf.erase(shelf.begin());
    shelf[which] = mine_.held.objects.at(which);
  }

  referee& judge_;
  const part& code_;
  ledger* state_;
  cargo mine_;
};

cargo run_task(const cargo& given, const cargo& first, const cargo& second) {
  return player(given.job, given.of).run(given, first, second);
}

ledger::ledger(const cargo& given, const cargo& first, const cargo& second)
    : own{.job = given.job, .of = given.of} {
  try {
    own = run_task(given, first, second);
  } catch (const troupe::error& problem) {
    trouble = problem.what();
  }
}

cargo ledger::serve(const cargo& given, const cargo& first, const cargo& second) {
  if (!trouble.empty())
    throw troupe::error(trouble);
  return player(given.job, given.of, this).run(given, first, second);
}

/// A call that must be in an actor's history and is not, or nothing.
std::string missing_call(const referee& judge, number owner,
                         const std::vector<std::uint64_t>& history) {
  for (number call = 0; call < std::ssize(judge.program); ++call) {
    const auto& code = judge.program[call];
    if (code.is == role::call && code.owner == owner && code.certain &&
        code.ends != finish::crashes && !judge.is_excused(call) &&
        std::none_of(history.begin(), history.end(),
                     [&](auto entry) { return call_in(entry) == call; }))
      return fmt::format("{} never changed {}", judge.name(call), judge.name(owner));
  }
  return {};
}

void pause_longer(span& pause) { thread::spend(pause = std::min<span>(2 * pause, 1s)); }

/// Waits for each actor that the driver holds to have all of its calls.
void audit(referee& judge, player& main, std::string& awaiting) {
  span pause = 1ms;
  for (const auto& [which, each] : std::map(main.mine().held.actors)) {
    try {
      for (; judge.stoppers_of(which).empty(); pause_longer(pause)) {
        awaiting = judge.name(which) + " never answered the audit";
        main.learn(main.noted(each.call<&ledger::audit>()).get());
        if ((awaiting = missing_call(judge, which, main.mine().seen[which])).empty())
          break;
      }
    } catch (const troupe::error& problem) {
      if (!judge.excuse(which, problem.what()))
        world::violation(fmt::format("{}, but got: {}", awaiting, problem.what()));
    }
  }
}

} // namespace

void run_program(referee& judge, hindsight& earlier, std::string& awaiting) {
  const auto job = std::ranges::find(referees, &judge) - referees.begin();
  if (job == std::ssize(referees))
    referees.push_back(&judge);
  player main(static_cast<int>(job), 0);
  std::size_t place = 0;
  holdings to_stop;
  try {
    for (const auto& each : judge.program.front().steps) {
      awaiting = "the driver never got past " +
                 (each.target != nothing ? judge.name(each.target) : "a wait");
      main.play(each);
      if (each.does == verb::gamble && judge.faults_may_lose_objects())
        earlier.forget_from(place);
      earlier.compare(place++, main.mine().chance);
      if (each.does != verb::make)
        continue;
      if (const auto& made = judge.program[each.target];
          made.is == role::supervisor && made.owner == nothing)
        to_stop.supervisors[each.target] = main.mine().held.supervisors.at(each.target);
      else if (!made.actor.name.empty())
        to_stop.actors[each.target] = main.mine().held.actors.at(each.target);
    }
  } catch (const troupe::error& problem) {
    if (!judge.excuse(0, problem.what()))
      world::violation(fmt::format("{}, but got: {}", awaiting, problem.what()));
    if (std::string_view(problem.what()).starts_with("the job stops"))
      throw;
  }
  // What follows depends on the referee, and so could not be run again.
  earlier.is_over = true;
  // Even what nobody waits for.
  for (span pause = 1ms; !(awaiting = judge.unfinished()).empty();)
    pause_longer(pause);
  audit(judge, main, awaiting);
  judge.wind_up();
  for (const auto& [which, each] : to_stop.actors)
    awaiting = judge.name(which) + " never stopped", each.stop().get();
  for (const auto& [which, each] : to_stop.supervisors)
    awaiting = judge.name(which) + " never stopped", each.stop().get();
}

} // namespace sim
