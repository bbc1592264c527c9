#include "store/transfers.hpp"

#include <algorithm>

#include <poll.h>

#include "core/limits.hpp"

namespace troupe::store {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t chunk_bytes = limits::mib;

/// A pooled connection is never sent anything unasked, so one that is readable has been closed.
bool is_closed(const net::stream& idle) {
  pollfd watched{idle.socket(), POLLIN, 0};
  return ::poll(&watched, 1, 0) != 0;
}

void drop_closed(std::vector<std::unique_ptr<net::stream>>& idle) {
  std::erase_if(idle, [](const auto& each) { return is_closed(*each); });
}

} // namespace

void transfers::pull(const std::string& source, object_id job, object_id id, std::uint64_t size,
                     completion done) {
  threads_.run([this, source, job, id, size, done = std::move(done)] {
    result got{.problem = "its holder no longer has it"};
    try {
      got.written =
          source.empty() ? pull_from_driver(job, id, size) : pull_from_node(source, id, size);
    } catch (const net::link_error& thrown) {
      got.problem = thrown.what();
    } catch (const std::exception& thrown) {
      got = {nullptr, thrown.what(), true};
    }
    done(std::move(got));
  });
}

block_ptr transfers::pull_from_node(const std::string& source, object_id id, std::uint64_t size) {
  std::unique_ptr<net::stream> connection;
  auto where = config::parse_address(source).value();
  {
    const std::lock_guard lock(mutex_);
    where = nodes_[source].actual.value_or(where);
    auto& idle = nodes_[source].idle;
    drop_closed(idle);
    if (!idle.empty()) {
      connection = std::move(idle.back());
      idle.pop_back();
    }
  }
  if (!connection)
    connection = dialler_.dial(where, net::purpose::pull);
  auto written = receive(*connection, id, size);
  const std::lock_guard lock(mutex_);
  nodes_[source].idle.push_back(std::move(connection));
  return written;
}

std::unique_ptr<net::stream> transfers::borrow_offer(object_id job) {
  std::unique_lock lock(mutex_);
  for (bool patient = true;;) {
    const auto found = drivers_.find(job);
    if (found != drivers_.end() && !found->second.busy && !found->second.idle.empty()) {
      found->second.busy = true;
      return std::move(std::exchange(found->second.idle, {}).back());
    }
    if (!patient && (found == drivers_.end() || !found->second.busy))
      throw net::link_error("the driver has no connection to this node");
    patient = offered_.wait_for(lock, limits::node_silence) == std::cv_status::no_timeout;
  }
}

block_ptr transfers::pull_from_driver(object_id job, object_id id, std::uint64_t size) {
  auto connection = borrow_offer(job);
  const auto give_back = [&] {
    const std::lock_guard lock(mutex_);
    if (const auto found = drivers_.find(job); found != drivers_.end()) {
      found->second.busy = false;
      if (connection)
        found->second.idle.push_back(std::move(connection));
    }
    offered_.notify_all();
  };
  try {
    auto written = receive(*connection, id, size);
    give_back();
    return written;
  } catch (...) {
    connection.reset(); // The driver sees it close, and offers another.
    give_back();
    throw;
  }
}

block_ptr transfers::receive(net::stream& from, object_id id, std::uint64_t size) {
  const auto& bytes = *store_.bytes();
  auto target = store_.objects().allocate(size, false);
  if (target && !bytes.commit(*target))
    target = store_.objects().allocate(size, true);
  if (!target)
    throw error("the store and its spill file are full");
  from.send(id);
  if (from.receive<std::optional<std::uint64_t>>() != size)
    return nullptr;
  if (char* memory = bytes.memory_of(*target)) {
    from.read(memory, size);
    return target;
  }
  std::string chunk;
  for (std::uint64_t at = 0; at < size; at += chunk.size()) {
    chunk.resize(std::min(chunk_bytes, size - at));
    from.read(chunk.data(), chunk.size());
    bytes.write(*target, at, chunk);
  }
  return target;
}

void transfers::serve(net::stream& puller) {
  for (;;) {
    puller.patience = 24h * 365;
    const auto id = puller.receive<object_id>();
    puller.patience = limits::driver_silence;
    const auto found = store_.objects().find(id);
    puller.send(found ? std::optional(found->size) : std::nullopt);
    if (!found)
      continue;
    const auto bytes = store_.bytes()->read(*found);
    for (std::uint64_t at = 0; at < found->size; at += chunk_bytes)
      puller.write({bytes.get() + at, std::min(chunk_bytes, found->size - at)});
  }
}

void transfers::accept_offer(object_id job, std::unique_ptr<net::stream> driver) {
  driver->patience = limits::driver_silence;
  const std::lock_guard lock(mutex_);
  // Drivers that ended before they opened their job are never forgotten by name.
  std::erase_if(drivers_, [](const auto& item) {
    const auto& idle = item.second.idle;
    return !item.second.busy && (idle.empty() || is_closed(*idle.back()));
  });
  drivers_[job].idle.push_back(std::move(driver));
  offered_.notify_all();
}

void transfers::alias(const std::string& source, const config::address& actual) {
  const std::lock_guard lock(mutex_);
  nodes_[source].actual = actual;
}

void transfers::forget_job(object_id job) {
  const std::lock_guard lock(mutex_);
  drivers_.erase(job);
  // Nothing is pulled again from a node that has left for good.
  for (auto& [source, each] : nodes_)
    drop_closed(each.idle);
  std::erase_if(nodes_,
                [](const auto& item) { return item.second.idle.empty() && !item.second.actual; });
}

} // namespace troupe::store
