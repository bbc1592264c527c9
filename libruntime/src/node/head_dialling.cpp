#include "node/head_dialling.hpp"

#include <condition_variable>
#include <thread>

#include <fmt/core.h>

#include "config/secret.hpp"
#include "node/description.hpp"
#include "node/survey.hpp"
#include "protocol/errors.hpp"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;

/// Its threads may outlast the search, as the lookup of a name cannot be cut short.
class head_search : public std::enable_shared_from_this<head_search> {
public:
  explicit head_search(const config::cluster& cluster)
      : dialler_(load_secret(cluster)), places_(head_addresses(cluster)),
        problems_(places_.size()) {}

  present_head run(const net::interrupter& stop, instant deadline) try {
    start();
    for (std::unique_lock lock(mutex_);; changed_.wait_for(lock, 50ms)) {
      if (found_) {
        end(lock);
        return *found_;
      }
      stop.wait(-1, 0, {});
      const bool all_have_failed =
          std::ranges::all_of(problems_, [](const auto& each) { return each.has_value(); });
      if (all_have_failed || steady_clock::now() > deadline)
        throw all_have_failed
            ? telling_problem()
            : net::link_error("none of its nodes has become the head; see their logs");
    }
  } catch (const error&) {
    std::unique_lock lock(mutex_);
    end(lock);
    throw;
  }

private:
  /// Not a `link_error`, whose copies share their text by a count that ThreadSanitizer cannot see.
  struct silence {
    std::string cause;
    bool not_listening = false;
  };

  void start() try {
    const signals_blocked quiet;
    const std::lock_guard lock(mutex_);
    for (std::size_t place = 0; place < places_.size(); ++place, ++asking_)
      std::thread(&head_search::keep_asking, shared_from_this(), place).detach();
  } catch (const std::system_error& problem) {
    throw net::link_error(problem.what());
  }

  void end(std::unique_lock<std::mutex>& lock) {
    is_over_ = true;
    dialler_.stop()->fire();
    changed_.notify_all();
    changed_.wait_for(lock, 50ms, [this] { return asking_ == 0; });
  }

  net::link_error telling_problem() const {
    const auto other =
        std::ranges::find_if(problems_, [](const auto& each) { return !each->not_listening; });
    const auto& told = (other != problems_.end() ? *other : problems_.front()).value();
    return net::link_error(told.cause, told.not_listening);
  }

  void keep_asking(std::size_t place) {
    std::unique_lock lock(mutex_);
    for (; !is_over_; changed_.wait_for(lock, 100ms, [this] { return is_over_; })) {
      lock.unlock();
      std::string name;
      std::optional<silence> problem;
      try {
        name = call(dialler_, {.address = places_[place]}, name_if_head{});
      } catch (const net::link_error& failure) {
        problem = silence{failure.what(), failure.not_listening};
      } catch (const std::exception& failure) {
        problem = silence{failure.what()};
      }
      lock.lock();
      problems_[place] = problem;
      if (!name.empty() && !found_)
        found_ = {name, place, places_[place]};
      changed_.notify_all();
    }
    --asking_;
    changed_.notify_all();
  }

  const net::dialler dialler_;
  const std::vector<config::address> places_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// Why each has not answered the last time.
  std::vector<std::optional<silence>> problems_;
  std::optional<present_head> found_;
  int asking_ = 0;
  bool is_over_ = false;
};

} // namespace

present_head find_head(const net::dialler& dialler, const config::cluster& cluster) {
  const auto places = head_addresses(cluster);
  if (places.size() > 1)
    return std::make_shared<head_search>(cluster)->run(
        *dialler.stop(), steady_clock::now() + cluster.node_timeout + 4s);
  auto name = call(dialler, {.address = places.at(0)}, name_if_head{});
  if (name.empty())
    throw net::link_error(not_the_head);
  return {std::move(name), 0, places.front()};
}

std::unique_ptr<net::stream> dial_head(const net::dialler& dialler, const config::cluster& cluster,
                                       net::purpose why) {
  const auto places = head_addresses(cluster);
  return dialler.dial(places.size() == 1 ? places.front() : find_head(dialler, cluster).address,
                      why);
}

config::cluster at_present_head(config::cluster cluster) try {
  if (head_addresses(cluster).size() == 1 || !has_secret(cluster))
    return cluster;
  return with_head(cluster, find_head(net::dialler(load_secret(cluster)), cluster).place);
} catch (const net::link_error&) {
  return cluster;
}

void head_unreachable(const config::cluster& cluster, const std::string& cause) {
  protocol::raise({.kind = protocol::failure_kind::cluster_unreachable,
                   .text = fmt::format("cannot reach {}: {}", describe_head(cluster), cause),
                   .node = cluster.head});
}

void reach_head(const config::cluster& cluster, const std::function<void()>& dial) {
  for (const auto deadline = steady_clock::now() + limits::node_silence;;
       std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      return dial();
    } catch (const net::link_error& problem) {
      if (!problem.not_listening)
        head_unreachable(cluster, problem.what());
      if (steady_clock::now() > deadline)
        head_unreachable(cluster, std::string(problem.what()) + "; start it with `troupe up`");
    }
  }
}

} // namespace troupe::node
