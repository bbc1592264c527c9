// Starting a gang's ranks, and starting them again when one fails.
#include <algorithm>
#include <map>

#include <fmt/core.h>

#include <troupe/context.hpp>
#include <troupe/detail/gang_bridge.hpp>

#include "api/allocation.hpp"
#include "api/options.hpp"
#include "config/address.hpp"
#include "core/text.hpp"
#include "gang/rank.hpp"
#include "worker/pieces.hpp"

namespace troupe::detail {

using namespace protocol;
using worker::client;

namespace {

/// One run of all ranks. Those that have not ended when it goes are cancelled.
class generation {
public:
  generation(const gang_options& options, std::string name, rank_setup setup)
      : options_(options), name_(std::move(name)), setup_(std::move(setup)) {}
  generation(const generation&) = delete;
  generation& operator=(const generation&) = delete;

  ~generation() {
    try {
      for (const auto each : running_)
        cancel(results_[each].source);
      setup_.slots.release();
    } catch (const std::exception&) {
      // The job has ended, and its ranks with it.
    }
  }

  /// If a rank fails, gives the gang board's news, which names the failure that counts.
  std::optional<gang_news> run(const rank_starter& start) {
    for (std::size_t each = 0, size = setup_.slots.nodes().size(); each < size; ++each) {
      setup_.rank = static_cast<int>(each);
      results_.push_back({start({.name = task_name(each),
                                 .cpus = options_.cpus,
                                 .gpus = options_.gpus,
                                 .resources = options_.resources,
                                 .retries = 0,
                                 .slot = setup_.slots[setup_.rank]},
                                setup_),
                          {}});
      running_.push_back(each);
    }
    while (!running_.empty())
      if (auto failure = collect(wait(handles(), 1, std::nullopt)))
        return wind_up(std::move(*failure));
    return std::nullopt;
  }

  /// Whether it has failed as the job was resumed.
  bool lost_driver() const { return lost_driver_; }

  std::vector<rank_result> take_results() { return std::move(results_); }

private:
  std::string task_name(std::size_t rank) const {
    return fmt::format("rank {} of {}", rank, name_).substr(0, limits::name_bytes);
  }

  std::vector<const handle*> handles() const {
    std::vector<const handle*> all(running_.size());
    std::transform(running_.begin(), running_.end(), all.begin(),
                   [&](std::size_t each) { return &results_[each].source; });
    return all;
  }

  /// Reads the results of those that are ready, at once, as a rank cannot be rerun to rebuild one.
  std::optional<rank_failure> collect(const std::vector<bool>& ready) {
    std::optional<rank_failure> first;
    std::vector<std::size_t> still;
    for (std::size_t place = 0; place < ready.size(); ++place) {
      const auto each = running_[place];
      try {
        if (ready[place])
          results_[each].bytes = open(results_[each].source, std::nullopt);
        else
          still.push_back(each);
      } catch (const remote_error& problem) {
        lost_driver_ = lost_driver_ || problem.cause().kind == failure_kind::driver_lost;
        first = first ? first : explain(each, problem.cause());
      }
    }
    running_ = std::move(still);
    return first;
  }

  rank_failure explain(std::size_t rank, failure cause) const {
    const auto number = static_cast<int>(rank);
    if (cause.name != task_name(rank))
      return {number, "lacks an argument or its result: " + describe(cause),
              cause.kind == failure_kind::object_lost};
    cause.name.clear();
    cause.function = no_function;
    if (cause.kind == failure_kind::worker_crashed)
      cause.text.resize(std::min(cause.text.size(), cause.text.rfind(", and has no retries left")));
    return {number, describe(cause),
            cause.kind == failure_kind::task_failed
                ? options_.retry_exceptions
                : cause.kind != failure_kind::unschedulable || !cause.node.empty()};
  }

  gang_news wind_up(rank_failure failure) {
    auto news = client::current()->steps.observe(q::gang_board{
        setup_.first.id(),
        {.verb = gang_verb::fail, .generation = setup_.generation, .failure = std::move(failure)}});
    collect(wait(handles(), running_.size(), options_.grace));
    for (const auto each : running_)
      cancel(results_[each].source);
    // Their errors all follow from the first, and need not be logged as unread.
    collect(std::vector(running_.size(), true));
    return news;
  }

  const gang_options& options_;
  std::string name_;
  rank_setup setup_;
  std::vector<rank_result> results_;
  std::vector<std::size_t> running_;
  bool lost_driver_ = false;
};

constexpr std::int64_t brief_runs_for_each_restart = 10;

bool has_lasted(instant since) {
  return client::current()->steps.observe<bool>(worker::observation::question, 1, [&] {
    return steady_clock::now() - since >= std::chrono::minutes(1);
  });
}

std::string make_secret() {
  // It is an argument of the ranks, so a rerun of the caller must have the same.
  return client::current()->steps.observe<std::string>(worker::observation::question, 0,
                                                       random_secret);
}

} // namespace

std::vector<rank_result> supervise_gang(const gang_options& options, const char* label,
                                        const rank_starter& start) {
  api::check_name("a gang's name", options.name);
  api::check_count("max_restarts", options.max_restarts);
  api::checked_duration("grace", options.grace);
  auto wish = api::wish_from(options);
  const auto name = options.name.empty() ? name_in_label(label) : printable(options.name);
  const auto subject = "gang " + name;
  rank_setup setup{.first = api::allocate(wish, subject), .secret = make_secret()};
  setup.slots = setup.first;
  wish.slots = setup.first.size();
  // Its own slots take a moment to come free, and a node that was lost may come back.
  if (!std::exchange(wish.wait, true))
    wish.timeout_ns = std::chrono::nanoseconds(limits::placement_wait).count();
  std::uint64_t saves = 0;
  std::int64_t brief_runs = 0;
  for (int in_a_row = 0;; ++setup.generation, ++in_a_row) {
    const auto began = steady_clock::now();
    std::optional<generation> ranks(std::in_place, options, name, setup);
    const auto news = ranks->run(start);
    if (!news)
      return ranks->take_results();
    const bool is_resumed = ranks->lost_driver();
    ranks.reset();
    if (is_resumed) {
      in_a_row = -1;
      setup.slots = api::allocate(wish, subject);
      continue;
    }
    const auto cause = news->failure.value();
    const auto what = fmt::format("in {}, {}", subject, gangs::describe(cause));
    const auto headline = what.substr(0, what.find('\n'));
    // A new save is progress, but a state may change though the work never gets further.
    brief_runs = has_lasted(began) ? 0 : brief_runs + 1;
    if (std::exchange(saves, news->saves) != news->saves &&
        brief_runs <= brief_runs_for_each_restart * options.max_restarts)
      in_a_row = 0;
    if (!cause.by_chance || options.max_restarts == 0)
      throw rank_failed(cause.rank, what);
    if (in_a_row == options.max_restarts)
      throw rank_failed(cause.rank,
                        fmt::format("{}, and it has no restarts left (max_restarts = {}){}",
                                    headline, in_a_row, what.substr(headline.size())));
    log(level::warn,
        fmt::format("{}; restart {} of {}", headline, in_a_row + 1, options.max_restarts));
    setup.slots = api::allocate(wish, fmt::format("{}; its restart", headline));
  }
}

handle submit_rank(request& call, const task_options& options) {
  auto settings = *api::settings_from(options);
  settings.slot.strict = true;
  api::require_registered(call);
  return client::current()->submit(
      {.settings = std::make_shared<task_settings>(std::move(settings))}, call);
}

std::unique_ptr<rank_port> open_rank(const rank_setup& setup) {
  const auto gang = setup.first.id();
  {
    const worker::client_lock held(client::current()->link);
    worker::current_context->gang = gang;
    worker::current_context->generation = setup.generation;
  }
  std::map<std::string, std::string> hosts;
  for (const auto& each : nodes())
    hosts[each.name] = config::parse_address(each.address).value_or(config::address{}).host;
  const auto placed = setup.slots.nodes();
  std::vector<peer> peers;
  peers.reserve(placed.size());
  for (const auto& node : placed)
    peers.push_back({static_cast<int>(peers.size()), node, hosts[node]});
  const gangs::board_client board(setup.first.id(), setup.generation,
                                  static_cast<int>(peers.size()), setup.rank);
  return gangs::open_rank(board, std::move(peers), setup.secret);
}

std::string bare_bytes(writer& value) {
  if (!value.handles.empty())
    throw error("a ref or a handle cannot be sent between ranks; pass it to run_gang, or send its "
                "value");
  return worker::take_bytes(value);
}

void throw_unequal_lengths(std::size_t one, std::size_t other) {
  throw error(fmt::format("all_reduce needs vectors of one length, and has {} and {}", one, other));
}

} // namespace troupe::detail
