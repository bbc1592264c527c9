#include "store/catalog.hpp"

#include <algorithm>

namespace troupe::store {
namespace {

/// The largest file that ext4 allows.
constexpr std::uint64_t disk_capacity = (std::uint64_t{16} << 40U) - page_alignment;

} // namespace

block_ptr trimmed(block_ptr room, std::uint64_t size) {
  if (room->size == size)
    return room;
  const block used{room->address, size};
  const auto both = std::make_shared<std::pair<block, block_ptr>>(used, std::move(room));
  return {both, &both->first};
}

catalog::catalog(std::uint64_t memory_bytes, eraser erase)
    : memory_bytes_(memory_bytes / page_alignment * page_alignment),
      space_(new space{{}, extents(memory_bytes_), extents(disk_capacity), 0, std::move(erase)}) {}

block_ptr catalog::take_memory(std::uint64_t size) {
  const auto room = padded(size, memory_alignment);
  const auto offset = space_->memory.take(room);
  if (!offset)
    return nullptr;
  space_->warm = std::max(space_->warm, padded(*offset + room, page_alignment));
  return {new block{*offset, size}, [owner = space_, room](const block* freed) {
            const std::unique_ptr<const block> owned(freed);
            const std::lock_guard relock(owner->mutex);
            owner->memory.give_back(freed->address, room);
          }};
}

block_ptr catalog::allocate_if_roomy(std::uint64_t size) {
  const std::lock_guard lock(space_->mutex);
  const auto half = memory_bytes_ / 2;
  return size <= half && space_->memory.used() <= half - size ? take_memory(size) : nullptr;
}

block_ptr catalog::allocate(std::uint64_t size, bool on_disk) {
  if (size > disk_capacity)
    return nullptr;
  const std::lock_guard lock(space_->mutex);
  if (auto in_memory = on_disk ? nullptr : take_memory(size))
    return in_memory;
  const auto room = padded(size, page_alignment);
  const auto offset = space_->disk.take(room);
  if (!offset)
    return nullptr;
  return {new block{*offset | on_disk_bit, size}, [owner = space_, room](const block* freed) {
            const std::unique_ptr<const block> owned(freed);
            owner->erase({freed->address, room}, [owner, start = offset_of(freed->address), room] {
              const std::lock_guard relock(owner->mutex);
              owner->disk.give_back(start, room);
            });
          }};
}

protocol::copy_serial catalog::publish(link_id job, object_id id, block_ptr written,
                                       std::uint64_t digest) {
  const std::lock_guard lock(mutex_);
  auto& filed = copies_[id];
  if (!filed.where) {
    filed.where = std::move(written);
    filed.digest = digest;
  }
  filed.job = job;
  return filed.serial = ++last_serial_;
}

block_ptr catalog::find(object_id id) const {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(id);
  return found == copies_.end() ? nullptr : found->second.where;
}

block_ptr catalog::find(object_id id, std::uint64_t digest) const {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(id);
  return found == copies_.end() || found->second.digest != digest ? nullptr : found->second.where;
}

bool catalog::note_read(object_id id) {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(id);
  return found != copies_.end() && !std::exchange(found->second.read, true);
}

std::uint64_t catalog::digest_of(object_id id) const {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(id);
  return found == copies_.end() ? 0 : found->second.digest;
}

void catalog::drop(object_id id, protocol::copy_serial serial) {
  const std::lock_guard lock(mutex_);
  if (const auto found = copies_.find(id); found != copies_.end() && found->second.serial == serial)
    copies_.erase(found);
}

void catalog::drop_job(link_id job) {
  const std::lock_guard lock(mutex_);
  boost::unordered::erase_if(copies_, [&](const auto& item) { return item.second.job == job; });
}

void catalog::cool() {
  std::unique_lock lock(space_->mutex);
  if (space_->warm == 0 || space_->memory.used() != 0)
    return;
  // Held as a block meanwhile, so that nothing is written there and then erased.
  const auto size = std::exchange(space_->warm, 0);
  const auto offset = space_->memory.take(size).value_or(0);
  lock.unlock();
  space_->erase({offset, size}, [owner = space_, offset, size] {
    const std::lock_guard relock(owner->mutex);
    owner->memory.give_back(offset, size);
  });
}

catalog::usage catalog::used() const {
  const std::lock_guard lock(mutex_);
  const std::lock_guard space_lock(space_->mutex);
  return {copies_.size(), space_->memory.used(), space_->disk.used()};
}

} // namespace troupe::store
