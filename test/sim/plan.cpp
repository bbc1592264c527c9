#include "sim/plan.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "core/limits.hpp"

namespace sim {
namespace {

using namespace std::chrono_literals;

constexpr int top_rank = 6;
constexpr int deepest = 5;

/// Each program has its own mix, and leaves many things out, which lets the rest go further.
struct taste {
  explicit taste(dice& choice)
      : large(choice.pick({0, 10, 40, 90})), options(choice.pick({0, 15, 60})),
        errors(choice.pick({0, 0, 5, 15})), crashes(choice.pick({0, 0, 0, 4, 12})),
        fragile(choice.pick({0, 0, 0, 0, 0, 15})), handing(choice.pick({10, 30, 70})),
        touching(choice.pick({0, 15, 60})),
        longest(choice.pick<span>({100us, 5ms, 100ms, 1500ms})) {}

  int large;
  int options;
  int errors;
  int crashes;
  int fragile;
  int handing;
  int touching;
  span longest;
};

/// One part's code while it is being made up.
struct scope {
  number self;
  /// It waits only for actors above this rank.
  int floor = 0;
  int depth = 0;
  /// The refs and handles that it has.
  std::vector<number> held{};
  /// Whether it never waits for any actor, even by way of others.
  bool pure = true;
  /// Its actors that nobody else has, and whether each has been stopped.
  std::map<number, bool> own{};
  std::map<number, number> last_call{};
};

class author {
public:
  author(dice& choice, const means& cluster)
      : choice_(choice), cluster_(cluster), taste_(choice),
        budget_(static_cast<int>(choice.spread(8, 128))) {
    const std::array<std::pair<move, std::size_t>, 16> usual{{{&author::submit, 8},
                                                              {&author::call, 10},
                                                              {&author::get, 8},
                                                              {&author::put, 3},
                                                              {&author::spawn, 3},
                                                              {&author::drop, 4},
                                                              {&author::compute, 3},
                                                              {&author::wait, 2},
                                                              {&author::cancel, 1},
                                                              {&author::supervise, 2},
                                                              {&author::sabotage, 1},
                                                              {&author::stop, 1},
                                                              {&author::find, 1},
                                                              {&author::shelve, 2},
                                                              {&author::reconstruct, 1},
                                                              {&author::gamble, 2}}};
    moves_ = {&author::submit, &author::get};
    for (const auto& [each, weight] : usual)
      moves_.insert(moves_.end(), weight * choice.pick<std::size_t>({0, 1, 1, 3}), each);
  }

  plan write() && {
    scope main{add(role::driver, nothing)};
    for (int left = 4 * budget_; left > 0 && budget_ > 0; --left)
      (this->*choice_.pick(moves_))(main);
    for (const auto each : std::vector(main.held))
      if (parts_[each].is_object())
        read(main, each);
    return std::move(parts_);
  }

private:
  using move = void (author::*)(scope&);

  number add(role is, number parent) {
    --budget_;
    const auto made = static_cast<number>(parts_.size());
    parts_.push_back({.is = is,
                      .parent = parent,
                      .value = static_cast<std::uint64_t>(made),
                      .origin = made,
                      .certain = parent == nothing || (parts_[parent].certain &&
                                                       parts_[parent].ends != finish::crashes &&
                                                       !is_orphaned(is, parent))});
    ceilings_.push_back(top_rank);
    return made;
  }

  /// Whether a task above it throws, which cancels the tasks below that nobody holds.
  bool is_orphaned(role is, number parent) const {
    return is == role::task && parts_[parent].is == role::task &&
           parts_[parent].ends == finish::throws;
  }

  template <class Suits> number any_of(const scope& in, Suits suits) {
    std::vector<number> found;
    std::copy_if(in.held.begin(), in.held.end(), std::back_inserter(found),
                 [&](number each) { return suits(each, parts_[each]); });
    return found.empty() ? nothing : choice_.percent(40) ? found.back() : choice_.pick(found);
  }
  number any_object(const scope& in) {
    return any_of(in, [](number, const part& each) { return each.is_object(); });
  }
  number any(const scope& in, role is) {
    return any_of(in, [is](number, const part& each) { return each.is == is; });
  }

  void take(scope& in, const std::vector<number>& offered) {
    for (const auto each : offered) {
      if (ceilings_[each] >= in.floor &&
          std::find(in.held.begin(), in.held.end(), each) == in.held.end()) {
        in.held.push_back(each);
        in.pure = in.pure && ceilings_[each] == top_rank;
      }
    }
  }

  std::size_t padding() {
    return choice_.percent(taste_.large) ? troupe::limits::inline_bytes
           : choice_.percent(15)         ? 5000
                                         : 0;
  }

  load some_of(const scope& in, std::size_t padding) {
    load chosen{{}, padding};
    for (const auto each : in.held)
      if (!in.own.contains(each) && chosen.parts.size() < 5 &&
          choice_.percent(parts_[each].is_object() ? taste_.handing : 70))
        chosen.parts.push_back(each);
    return chosen;
  }

  void absorb(scope& in, number source) {
    auto& value = parts_[in.self].value;
    const auto& got = parts_[source];
    value = mix(value,
                got.expected == result::value ? got.value : static_cast<std::uint64_t>(got.origin));
    if (got.expected == result::value)
      take(in, got.returned.parts);
  }

  void choose_inputs(const scope& in, number made) {
    auto& callee = parts_[made];
    callee.given = some_of(in, choice_.percent(20) ? padding() : 0);
    for (int left = choice_.pick({0, 0, 1, 1, 2}); left > 0; --left) {
      const auto input = any_object(in);
      if (input == nothing)
        return;
      const auto& source = parts_[input];
      if (callee.is == role::actor &&
          (ceilings_[input] != top_rank || source.expected != result::value))
        continue;
      if (source.expected != result::value) {
        if (callee.expected != result::value)
          continue; // Either error could come first.
        callee.expected = source.expected;
        callee.origin = source.origin;
        callee.certain = false;
      }
      callee.awaited.push_back(input);
    }
  }

  void choose_finish(part& made) {
    if (made.expected != result::value || made.task.retries == 0)
      return;
    if (choice_.percent(taste_.errors)) {
      made.task.retry_exceptions = made.is == role::task && choice_.percent(30);
      made.ends =
          made.task.retry_exceptions && choice_.percent(70) ? finish::throws_once : finish::throws;
      made.expected = made.ends == finish::throws ? result::task_failed : result::value;
    } else if (may_crash(made) && choice_.percent(taste_.crashes / 2)) {
      made.ends = finish::crashes;
      made.expected = result::worker_crashed;
    }
  }

  bool may_crash(const part& code) const {
    return code.is == role::call ? parts_[code.owner].actor.name != fragile
                                 : code.task.name != fragile && code.actor.name != fragile;
  }

  /// Makes up a part's code, and says whether that is pure.
  bool compose(const scope& outer, number made, int floor, bool is_leaf = false) {
    auto& code = parts_[made];
    scope in{made, floor, outer.depth + 1};
    if (code.origin != made || code.expected == result::actor_died)
      return outer.pure;
    if (code.is == role::call)
      take(in, parts_[code.owner].returned.parts);
    take(in, code.given.parts);
    for (const auto input : code.awaited) {
      in.pure = in.pure && ceilings_[input] == top_rank;
      absorb(in, input);
    }
    const bool stumbles =
        code.ends != finish::crashes && may_crash(code) && choice_.percent(taste_.crashes);
    for (int left = is_leaf || in.depth > deepest ? 0 : choice_.pick({0, 0, 1, 2, 3, 5, 9});
         left > 0; --left)
      (this->*(budget_ > 0 ? choice_.pick(moves_) : &author::get))(in);
    if (choice_.percent(taste_.touching))
      touch(in);
    if (choice_.percent(40))
      compute(in);
    if (stumbles)
      code.steps.insert(code.steps.begin() +
                            choice_.between(0, static_cast<int>(code.steps.size())),
                        {verb::stumble});
    code.returned = some_of(in, padding());
    return in.pure;
  }

  void announce(scope& in, number made, bool pure) {
    ceilings_[made] = pure ? top_rank : std::min(in.floor, top_rank - 1);
    parts_[in.self].steps.push_back({verb::make, made});
    take(in, {made});
  }

  std::string preferred_node() {
    return !cluster_.nodes.empty() && choice_.percent(40) ? choice_.pick(cluster_.nodes) : "";
  }

  number new_task(scope& in, bool certain) {
    const auto made = add(role::task, in.self);
    auto& task = parts_[made];
    task.certain = task.certain && certain;
    choose_inputs(in, made);
    if (choice_.percent(taste_.fragile)) {
      task.task = {.name = fragile, .retries = 0};
    } else if (choice_.percent(taste_.options)) {
      task.task = {.cpus = choice_.pick({1, 1, 0, cluster_.two_cpus ? 2 : 1}),
                   .node = preferred_node()};
      if (cluster_.ssd && choice_.percent(20))
        task.task = {.resources = {{"ssd", 1}}, .node = task.task.node};
      else if (cluster_.gpus > 1 && choice_.percent(20))
        task.task = {.gpus = 1};
    }
    choose_finish(task);
    if (task.expected == result::value && task.ends == finish::returns &&
        choice_.percent(taste_.errors / 3)) {
      task.task.timeout = 50ms;
      task.ends = finish::hangs;
      task.expected = result::timed_out;
      task.certain = false;
    }
    const bool is_leaf =
        task.task.gpus > 0 || !task.task.resources.empty() || task.ends == finish::hangs;
    announce(in, made, compose(in, made, in.floor, is_leaf));
    return made;
  }

  void submit(scope& in) { new_task(in, true); }

  void cancel(scope& in) {
    const auto callee = choice_.percent(30) ? any(in, role::actor) : nothing;
    const auto victim = callee != nothing ? new_call(in, callee, false) : new_task(in, false);
    if (parts_[victim].is == role::task && choice_.percent(30))
      parts_[victim].steps.push_back({.does = verb::compute, .time = 2s});
    parts_[in.self].steps.push_back(
        {.does = verb::cancel, .target = victim, .time = choice_.spread(1us, 50ms)});
    std::erase(in.held, victim);
  }

  number new_call(scope& in, number callee, bool certain) {
    const auto made = add(role::call, in.self);
    auto& call = parts_[made];
    call.owner = callee;
    call.certain = call.certain && certain;
    const auto own = in.own.find(callee);
    if (own != in.own.end() && own->second) {
      call.expected = result::actor_died;
      call.certain = false;
    } else {
      choose_inputs(in, made);
      choose_finish(call);
    }
    if (own != in.own.end() && call.certain && call.expected == result::value &&
        choice_.percent(10)) {
      call.ends = finish::exits;
      own->second = true;
    }
    auto& last = in.last_call.emplace(callee, nothing).first->second;
    call.follows = last;
    if (certain && call.origin == made && call.expected != result::actor_died &&
        call.ends != finish::crashes)
      last = made;
    compose(in, made, ceilings_[callee] + 1);
    announce(in, made, false);
    return made;
  }

  void call(scope& in) {
    if (const auto callee = any(in, role::actor); callee != nothing)
      for (int left = choice_.pick({1, 1, 2, 5}); left > 0; --left)
        new_call(in, callee, true);
  }

  void spawn(scope& in) {
    if (in.floor >= top_rank - 1)
      return;
    const auto made = add(role::actor, in.self);
    auto& actor = parts_[made];
    auto& options = actor.actor;
    if (choice_.percent(taste_.fragile) && in.self == 0 &&
        std::none_of(parts_.begin(), parts_.end(),
                     [](const part& each) { return each.actor.name == fragile; })) {
      options = {.name = fragile, .recover = troupe::recover::none};
    } else {
      actor.owner = choice_.percent(70) ? any(in, role::supervisor) : nothing;
      options.checkpoint_every =
          choice_.pick<std::optional<int>>({std::nullopt, std::nullopt, 1, 2, 5, 1000});
      if (choice_.percent(taste_.options))
        options.isolated = choice_.percent(30), options.cpus = choice_.pick({0, 0, 1}),
        options.node = preferred_node();
      if (cluster_.gpus > 0 && choice_.percent(taste_.options) && !std::exchange(gpu_taken_, true))
        options.gpus = 1;
      if (in.self == 0 && choice_.percent(20))
        options.name = "actor " + std::to_string(made);
    }
    choose_inputs(in, made);
    const int rank = choice_.between(in.floor + 1, std::min(in.floor + 3, top_rank - 1));
    // A constructor that throws starts over, so this one does nothing that must happen once.
    if (options.name != fragile && choice_.percent(taste_.errors))
      actor.ends = finish::throws_once;
    compose(in, made, rank, actor.ends == finish::throws_once);
    parts_[in.self].steps.push_back({verb::make, made});
    ceilings_[made] = rank - 1;
    take(in, {made});
    if (options.name.empty() && choice_.percent(25))
      in.own[made] = false;
    else if (!options.name.empty() && options.name != fragile)
      named_.push_back(made);
  }

  void stop(scope& in) {
    if (in.own.empty())
      return;
    const auto chosen = choice_.pick(in.own).first;
    if (std::find(in.held.begin(), in.held.end(), chosen) == in.held.end())
      return;
    in.own[chosen] = true;
    parts_[in.self].steps.push_back(
        {.does = verb::stop, .target = chosen, .count = choice_.between(0, 1)});
  }

  void find(scope& in) {
    if (const auto chosen = named_.empty() ? nothing : choice_.pick(named_);
        chosen != nothing && ceilings_[chosen] >= in.floor) {
      parts_[in.self].steps.push_back({verb::find, chosen});
      take(in, {chosen});
    }
  }

  /// Only the driver makes the top of a tree, which it can stop, and which never gives up.
  void supervise(scope& in) {
    const auto above = choice_.percent(60) ? any(in, role::supervisor) : nothing;
    if (above == nothing && in.self != 0)
      return;
    const auto made = add(role::supervisor, in.self);
    parts_[made].owner = above;
    parts_[made].supervisor = {.strategy = static_cast<troupe::strategy>(choice_.between(0, 2)),
                               .max_restarts = above == nothing ? 1000 : choice_.pick({0, 1, 3}),
                               .backoff = choice_.pick<span>({0ms, 20ms})};
    // A child that cannot be rebuilt spends every budget above it, and must do so within a run.
    if (starts_under(made) > 16)
      parts_[made].supervisor.max_restarts = 0;
    announce(in, made, true);
  }

  /// How often a failing child of that supervisor starts before the top of its tree restarts it.
  int starts_under(number supervisor) const {
    const auto& own = parts_[supervisor];
    return own.owner == nothing ? 1 : (own.supervisor.max_restarts + 1) * starts_under(own.owner);
  }

  void sabotage(scope& in) {
    if (const auto victim = any(in, role::supervisor); victim != nothing) {
      --budget_;
      in.pure = false;
      parts_[in.self].steps.push_back({verb::sabotage, victim});
    }
  }

  void put(scope& in) {
    const auto made = add(role::put, in.self);
    parts_[made].certain = false;
    parts_[made].value = mix(parts_[made].value, parts_[in.self].value);
    parts_[made].returned = some_of(in, padding());
    announce(in, made, true);
  }

  void shelve(scope& in) {
    if (parts_[in.self].is != role::call)
      return;
    put(in);
    parts_.back().returned.parts.clear(); // A handle in there could keep its own actor alive.
    parts_[in.self].steps.push_back({verb::shelve, in.held.back()});
  }

  void read(scope& in, number source) {
    parts_[in.self].steps.push_back({verb::get, source});
    absorb(in, source);
  }

  void get(scope& in) {
    if (const auto source = any_object(in); source != nothing)
      read(in, source);
  }

  void wait(scope& in) {
    std::set<number> some;
    for (int left = choice_.between(1, 4); left > 0; --left)
      some.insert(any_object(in));
    if (some.contains(nothing))
      return;
    const auto time = choice_.spread(1us, 20ms);
    parts_[in.self].steps.push_back(
        choice_.percent(30) ? step{.does = verb::peek, .target = *some.begin(), .time = time}
                            : step{verb::wait,
                                   nothing,
                                   {some.begin(), some.end()},
                                   choice_.between(1, static_cast<int>(some.size())),
                                   choice_.percent(50) ? std::optional(time) : std::nullopt});
  }

  void drop(scope& in) {
    if (in.held.empty())
      return;
    const auto dropped = choice_.pick(in.held);
    std::erase(in.held, dropped);
    parts_[in.self].steps.push_back({verb::drop, dropped});
  }

  void reconstruct(scope& in) {
    if (const auto source = any_object(in); source != nothing)
      parts_[in.self].steps.push_back({verb::reconstruct, source});
  }

  void gamble(scope& in) {
    parts_[in.self].steps.push_back({verb::gamble, choice_.percent(50) ? any_object(in) : nothing});
  }

  void touch(scope& in) {
    if (auto& code = parts_[in.self]; code.is == role::call &&
                                      !parts_[code.owner].actor.checkpoint_every &&
                                      parts_[code.owner].actor.name != fragile)
      code.steps.insert(code.steps.begin() +
                            choice_.between(0, static_cast<int>(code.steps.size())),
                        {choice_.percent(60) ? verb::touch : verb::stamp});
  }

  void compute(scope& in) {
    parts_[in.self].steps.push_back(
        {.does = verb::compute, .time = choice_.spread(10us, taste_.longest)});
  }

  dice& choice_;
  const means& cluster_;
  taste taste_;
  int budget_;
  std::vector<move> moves_;
  plan parts_;
  /// For each part, the highest floor from which it is safe to wait for it.
  std::vector<int> ceilings_;
  std::vector<number> named_;
  bool gpu_taken_ = false;
};

} // namespace

plan make_plan(dice& choice, const means& cluster) { return author(choice, cluster).write(); }

} // namespace sim
