#include "sim/reading.hpp"

#include <troupe/data.hpp>

#include "data/pipeline.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

namespace data = troupe::data;
using numbers = std::vector<std::int64_t>;

constexpr auto reader_timeout = 20s;

std::int64_t dawdle(std::int64_t number) {
  thread::spend(world::luck().spread(100us, 40ms));
  return number;
}

/// None, one or two.
numbers branch(std::int64_t number) {
  const numbers both{number, number + 1000};
  return {both.begin(), both.begin() + number % 3};
}

} // namespace

data::service_config reading::rules_for(dice& choice, int nodes) {
  data::service_config rules{.worker_timeout_ms = choice.pick({2000, 10'000})};
  for (int i = 0; i < nodes; ++i)
    rules.workers.emplace_back(1, static_cast<char>('a' + i));
  return rules;
}

reading::reading(dice choice, cluster& around, const allowance& faults)
    : choice_(choice), around_(around), faults_(faults) {
  plan();
  tend_workers();
  for (int number = 0; number < readers_; ++number)
    world::after(choice_.spread(1ms, 300ms), [this, number] { start_reader(number); });
  for (int kills = choice_.between(0, 4); kills > 0; --kills)
    world::after(choice_.spread(20ms, 2s), [this] { choice_.pick(workers_)->here.kill(); });
  for (int resets = choice_.between(0, 3); resets > 0; --resets)
    world::after(choice_.spread(20ms, 2s), [this] { choice_.pick(workers_)->here.drop_link(); });
}

void reading::plan() {
  const int size = manner_ == manner::rounds ? 6 * choice_.between(1, 5) : choice_.between(0, 50);
  const int repetitions = choice_.between(1, 3);
  const bool branches = manner_ != manner::rounds && choice_.percent(50);
  auto steps = data::range(0, size, {.split_size = choice_.between(1, 25)}).map<dawdle>();
  if (branches)
    steps = steps.flat_map<branch>();
  if (manner_ != manner::rounds && choice_.percent(30))
    steps = steps.shuffle(5, choice_.bits());
  const auto whole = manner_ == manner::rounds
                         ? steps.batch(1).repeat()
                         : steps.batch(choice_.between(1, 3)).repeat(repetitions);
  recipe_ = data::with_output(whole.typed());
  for (std::int64_t number = 0; number < size; ++number)
    for (const auto each : branches ? branch(number) : numbers{number})
      owed_[each] = repetitions;
  world::trace("{} readers of {}, in manner {}", readers_, data::describe(recipe_),
               static_cast<int>(manner_));
}

/// Does as a worker pool and its supervisor would.
void reading::tend_workers() {
  if (playing_ == 0)
    return;
  for (std::size_t node = 0; node < around_.members.size(); ++node) {
    const auto is_up = [this](std::size_t which) {
      return around_.members[which].running->alive();
    };
    const auto [worker, runs_on] = serving_[node];
    if (is_up(node))
      last_alive_[node] = world::now();
    if (worker != nullptr && worker->here.alive() && !is_up(runs_on))
      worker->here.kill();
    if (worker != nullptr && worker->here.alive())
      continue;
    if (is_up(node))
      start_worker(node, node);
    else if (manner_ != manner::dynamic && is_up(0) && world::now() > last_alive_[node] + 3s)
      start_worker(node, 0);
  }
  world::after(choice_.spread(20ms, 500ms), [this] { tend_workers(); });
}

void reading::start_worker(std::size_t node, std::size_t runs_on) {
  any_restarted_ = any_restarted_ || serving_[node].first != nullptr;
  auto& place = around_.members[runs_on];
  const data::worker_info self{.name = around_.members[node].about.name,
                               .node = place.about.name,
                               .machine = "all",
                               .listener = std::to_string(workers_.size()),
                               .threads = place.about.total.cpus,
                               .started = std::ssize(workers_)};
  auto& made =
      make<data_site>("data" + self.name + self.listener, place.machine, around_, workers_);
  made.here.as_itself([&] { made.shop = &make<data::data_worker>(made, self); });
  workers_.push_back(&made);
  serving_[node] = {&made, runs_on};
}

void reading::start_reader(int number) {
  auto& own = make<data_site>(fmt::format("reader{}", number),
                              choice_.pick(around_.drivers)->machine, around_, workers_);
  sites_.push_back(&own);
  thread::start(own.here, [this, &own, number] {
    try {
      read(own, number);
    } catch (const data::failed& problem) {
      // A consumer that is silent for its timeout has left, and the others may learn so first.
      const bool lacks_a_consumer = problem.code() == data::code::aborted &&
                                    manner_ == manner::rounds && readers_ > 1 &&
                                    faults_.outage >= reader_timeout;
      const bool may_fail =
          problem.code() == data::code::unavailable || problem.code() == data::code::not_found ||
          lacks_a_consumer || excused_ ||
          (faults_.full_disk && std::string_view(problem.what()).ends_with("the disk is full"));
      if (!may_fail || !(faults_.outage >= 10s || faults_.full_disk))
        world::violation(fmt::format("reader {} got: {}", number, problem.what()));
      world::tally().excused = excused_ = true;
    }
    if (playing_ > 0 && (--playing_ == 0 || excused_))
      conclude();
  });
}

data::element_reader& reading::open(data_site& own, int number) {
  const bool in_rounds = manner_ == manner::rounds;
  data::job_options job{.name = "job",
                        .sharding = in_rounds                    ? data::sharding::off
                                    : manner_ == manner::dynamic ? data::sharding::dynamic
                                                                 : data::sharding::data,
                        .consumers = in_rounds ? readers_ : 0};
  job.dataset = own.ask(protocol::ds::register_dataset{protocol::co::pack(recipe_),
                                                       data::pipeline::metadata_of(recipe_)});
  const auto id = own.ask(protocol::ds::get_or_create_job{job});
  return make<data::element_reader>(
      std::shared_ptr<data::site>(&own, [](data::site*) {}),
      data::element_reader::settings{{.consumer = in_rounds ? number : 0,
                                      .stay = number == 0,
                                      .timeout = reader_timeout,
                                      .prefetch = choice_.between(2, 4)},
                                     job,
                                     id,
                                     "",
                                     "all",
                                     [](const std::atomic<bool>&) {},
                                     [] {}});
}

void reading::read(data_site& own, int number) {
  auto& from = open(own, number);
  const bool is_doomed = mishap_ != mishap::none && number == readers_ - 1;
  int batches = 0;
  for (data::detail::delivery got; from.next(got);) {
    troupe::detail::reader in(got.bytes);
    for (std::uint64_t place = 0; place < got.count; ++place) {
      const auto batch = troupe::detail::read<numbers>(in);
      if (place < got.skip)
        continue;
      take(number, batch);
      thread::spend(world::luck().spread(10us, 20ms));
      // It stays a client, as the others have yet to get their elements of its last round.
      if (manner_ == manner::rounds && consumed_[number].size() == rounds_)
        return;
      if (is_doomed && ++batches == fatal_batch_)
        return mishap_ == mishap::leaving ? from.close(got.count - place - 1) : own.here.kill();
    }
  }
  if (manner_ == manner::rounds)
    world::violation("coordinated reads have ended");
  from.close(0);
}

void reading::take(int reader, const numbers& batch) {
  for (const auto each : batch) {
    world::trace("reads {}", each);
    // So that kills fall in the middle of splits.
    if (kills_on_reading_ > 0 && choice_.percent(10)) {
      --kills_on_reading_;
      world::after(0s, [this] {
        for (auto* each : workers_)
          if (choice_.percent(70))
            each->here.kill();
      });
    }
    auto& own = consumed_[reader];
    own.push_back(each);
    if (manner_ == manner::rounds) {
      if (each % readers_ != reader)
        world::violation(fmt::format("consumer {} got element {}", reader, each));
      for (const auto& [other, theirs] : consumed_)
        if (!any_restarted_ && theirs.size() >= own.size() &&
            theirs[own.size() - 1] - other != each - reader)
          world::violation(fmt::format("consumers {} and {} are out of step", reader, other));
      continue;
    }
    // A reader that cannot take its leave, or is given up, counts as dead.
    const bool may_be_lost = faults_.outage >= 10s || faults_.full_disk;
    if (mishap_ == mishap::death && reader == readers_ - 1)
      ++spare_[each];
    if (!owed_.contains(each) ||
        (--owed_[each] + spare_[each] < 0 && !(may_be_lost && readers_ > 1)))
      world::violation(fmt::format("element {} came once too often", each));
  }
}

void reading::conclude() {
  playing_ = 0;
  for (const auto& [number, times] : owed_)
    if (times > 0 && manner_ != manner::rounds && !excused_)
      world::violation(fmt::format("element {} was lost", number));
  world::after(0s, [this] {
    for (const auto* all : {&workers_, &sites_})
      for (auto* each : *all)
        each->here.kill();
  });
}

std::string reading::unfinished() const {
  return playing_ == 0 ? "" : "a data reader never finished";
}

} // namespace sim
