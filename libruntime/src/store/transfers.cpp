#include "store/transfers.hpp"

#include <algorithm>

#include <poll.h>

#include "core/limits.hpp"

namespace troupe::store {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t chunk_bytes = limits::transfer_chunk;

/// A pooled connection is never sent anything unasked, so one that is readable has been closed.
bool is_closed(const net::stream& idle) {
  pollfd watched{idle.socket(), POLLIN, 0};
  return ::poll(&watched, 1, 0) != 0;
}

void drop_closed(std::vector<std::unique_ptr<net::stream>>& idle) {
  std::erase_if(idle, [](const auto& each) { return is_closed(*each); });
}

} // namespace

void transfers::pull(object_id job, const protocol::located& where, completion done) {
  const auto object = std::make_shared<arrival>(where);
  {
    const std::lock_guard lock(mutex_);
    arrivals_[where.id] = object;
    pull_begun_.notify_all();
  }
  threads_.run([this, job, object, done = std::move(done)] {
    result got{.problem = "its holder no longer has it"};
    try {
      got.written =
          object->where.source.empty() ? pull_from_driver(job, *object) : pull_from_node(*object);
    } catch (const net::link_error& thrown) {
      got.problem = thrown.what();
    } catch (const std::exception& thrown) {
      got = {nullptr, thrown.what(), true};
    }
    object->end();
    {
      const std::lock_guard lock(mutex_);
      if (const auto own = arrivals_.find(object->where.id);
          own != arrivals_.end() && own->second == object)
        arrivals_.erase(own);
    }
    done(std::move(got));
  });
}

block_ptr transfers::pull_from_node(arrival& object) {
  const auto& source = object.where.source;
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
  auto written = receive(*connection, object);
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

block_ptr transfers::pull_from_driver(object_id job, arrival& object) {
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
    auto written = receive(*connection, object);
    give_back();
    return written;
  } catch (...) {
    connection.reset(); // The driver sees it close, and offers another.
    give_back();
    throw;
  }
}

block_ptr transfers::receive(net::stream& from, arrival& object) {
  const auto& where = object.where;
  const auto size = where.size;
  const auto& bytes = *store_.bytes();
  auto target = store_.objects().allocate(size, false);
  if (target && !bytes.commit(*target))
    target = store_.objects().allocate(size, true);
  if (!target)
    throw error("the store and its spill file are full");
  from.send(request{where.id, where.is_relayed ? std::optional(where.digest) : std::nullopt});
  if (from.receive<std::optional<std::uint64_t>>() != size)
    return nullptr;
  char* const memory = bytes.memory_of(*target);
  std::string buffer(memory != nullptr ? 0 : chunk_bytes, '\0');
  for (std::uint64_t at = 0; at < size; at += chunk_bytes) {
    const auto count = std::min(chunk_bytes, size - at);
    from.read(memory != nullptr ? memory + at : buffer.data(), count);
    if (memory == nullptr)
      bytes.write(*target, at, {buffer.data(), count});
    object.advance(target, at + count);
  }
  return target;
}

/// The wait is bounded, as two nodes may each have all their threads on pulls from the other.
std::pair<block_ptr, std::shared_ptr<arrival>> transfers::await_object(const request& asked) {
  const auto& [id, digest] = asked;
  auto& objects = store_.objects();
  if (!digest)
    return {objects.find(id), nullptr};
  const auto deadline = steady_clock::now() + limits::first_chunk_wait;
  std::unique_lock lock(mutex_);
  for (;;) {
    if (auto whole = objects.find(id, *digest))
      return {std::move(whole), nullptr};
    if (const auto coming = arrivals_.find(id);
        coming != arrivals_.end() && coming->second->where.digest == digest) {
      const auto progress = coming->second;
      lock.unlock();
      return {progress->await_start(deadline), progress};
    }
    if (steady_clock::now() >= deadline)
      return {};
    // One that has just come is in neither place until the scheduler has filed it.
    pull_begun_.wait_for(lock, 2ms);
  }
}

void transfers::serve(net::stream& puller) {
  for (;;) {
    puller.patience = 24h * 365;
    const auto asked = puller.receive<request>();
    puller.patience = limits::driver_silence;
    const auto [found, progress] = await_object(asked);
    puller.send(found ? std::optional(found->size) : std::nullopt);
    if (!found)
      continue;
    const auto bytes = store_.bytes()->read(*found);
    for (std::uint64_t at = 0; at < found->size; at += chunk_bytes) {
      const auto count = std::min(chunk_bytes, found->size - at);
      if (progress && !progress->await_bytes(at + count))
        throw net::link_error("the copy that it was passing on has broken off");
      puller.write({bytes.get() + at, count});
    }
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
