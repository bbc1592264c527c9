/// A random program, with what it gives when it is run one step at a time and nothing fails.
///
/// Tasks, calls, actors, puts and supervisors are all parts, numbered in one series. The program
/// cannot wait in a cycle: each actor has a rank, and code that it runs or starts waits only for
/// actors of higher rank.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <troupe/options.hpp>

#include "sim/dice.hpp"

namespace sim {

using number = int;
constexpr number nothing = -1;

enum class role { driver, task, call, actor, put, supervisor };

enum class verb {
  /// Submits, calls, spawns or puts the target.
  make,
  get,
  /// A `get` that may time out.
  peek,
  /// Reads the target, or with none puts something large, and carries on after `object_lost`.
  gamble,
  wait,
  drop,
  cancel,
  reconstruct,
  find,
  stop,
  compute,
  /// Gives a supervisor a child that crashes.
  sabotage,
  /// Keeps a put in the actor's state, and reads those that it has kept before.
  shelve,
  /// Crashes, if this part has never come this far.
  stumble,
  /// Has an effect outside, and leaves a mark in its actor's state that no other run would.
  touch,
  /// Leaves such a mark that comes from the clock.
  stamp,
};

struct step {
  verb does;
  number target = nothing;
  std::vector<number> targets{};
  int count = 0;
  std::optional<span> time{};
};

enum class finish { returns, throws, throws_once, crashes, hangs, exits };
enum class result { value, task_failed, worker_crashed, timed_out, actor_died };

/// What a part sends or gives, besides a number.
struct load {
  /// Refs and handles.
  std::vector<number> parts;
  std::size_t padding = 0;
};

struct part {
  role is = role::task;
  number parent = nothing;
  /// For a call, its actor. For an actor or a supervisor, its supervisor.
  number owner = nothing;
  std::vector<number> awaited;
  load given;
  std::vector<step> steps;
  finish ends = finish::returns;
  /// For an actor, its state.
  load returned;

  troupe::task_options task;
  troupe::actor_options actor;
  troupe::supervisor_options supervisor;

  // The reference.
  result expected = result::value;
  std::uint64_t value = 0;
  /// Where an expected error starts.
  number origin = nothing;
  /// It must run to its end at least once. Otherwise a cancel or a crash may come first.
  bool certain = true;
  /// The last certain call that its parent sent to the same actor before it.
  number follows = nothing;

  bool is_object() const { return is == role::task || is == role::call || is == role::put; }
};

/// What a program may ask of its cluster.
struct means {
  std::vector<std::string> nodes;
  bool ssd = false;
  /// How many GPUs it can count on.
  int gpus = 0;
  bool two_cpus = false;
};

/// The driver is part 0.
using plan = std::deque<part>;

plan make_plan(dice& choice, const means& cluster);

/// The name of what is never rerun or restored, and so may fail for any fault.
constexpr const char* fragile = "fragile";

} // namespace sim
