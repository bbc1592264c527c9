#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "core/ids.hpp"
#include "protocol/records.hpp"
#include "store/extents.hpp"

namespace troupe::store {

using protocol::block_address;

constexpr block_address on_disk_bit = std::uint64_t{1} << 63U;
inline bool is_on_disk(block_address where) { return (where & on_disk_bit) != 0; }
inline std::uint64_t offset_of(block_address where) { return where & ~on_disk_bit; }

/// A multiple of every page size in use, so that a block on disk can be mapped and erased alone.
constexpr std::uint64_t page_alignment = std::uint64_t{64} << 10U;
constexpr std::uint64_t memory_alignment = std::uint64_t{4} << 10U;

/// The room that an object of that size takes.
inline std::uint64_t padded(std::uint64_t size, std::uint64_t alignment) {
  return std::max(alignment, (size + alignment - 1) / alignment * alignment);
}

/// Room for one object. It is reused once the last pointer to it is gone.
struct block {
  block_address address;
  std::uint64_t size;
};

using block_ptr = std::shared_ptr<const block>;

/// The same room, for an object that fills only its first `size` bytes.
block_ptr trimmed(block_ptr room, std::uint64_t size);

/// Which objects a node has, and where. Does no I/O. Thread-safe, for the sake of transfers.
///
/// There are two tiers: shared memory, and a spill file for what does not fit there. An object
/// stays in the tier that it was written to, and is never evicted.
class catalog {
public:
  /// Returns a block's pages to the system, and then calls `done`. It may take its time.
  using eraser = std::function<void(block range, std::function<void()> done)>;

  struct usage {
    std::uint64_t objects = 0;
    std::uint64_t memory_bytes = 0;
    std::uint64_t disk_bytes = 0;
  };

  catalog(std::uint64_t memory_bytes, eraser erase);

  /// Spills if memory is full, or if asked to. Null if even the spill file cannot address it.
  block_ptr allocate(std::uint64_t size, bool on_disk);

  /// For what a node can do without. Null unless half of the memory would stay free.
  block_ptr allocate_if_roomy(std::uint64_t size);

  /// Files a written block under `id`, unless there is a copy already.
  protocol::copy_serial publish(link_id job, object_id id, block_ptr written,
                                std::uint64_t digest = 0);

  block_ptr find(object_id id) const;
  /// Null too if its copy has another digest. That one is a rerun's, and only the tracker knows
  /// whether it stands.
  block_ptr find(object_id id, std::uint64_t digest) const;
  /// The digest that the copy was published with.
  std::uint64_t digest_of(object_id id) const;
  /// True the first time for each copy.
  bool note_read(object_id id);

  /// Does nothing if the object has been published again since `serial`.
  void drop(object_id id, protocol::copy_serial serial);
  void drop_job(link_id job);

  /// Returns all warm pages to the system, if no block is using memory.
  void cool();

  usage used() const;

private:
  struct copy {
    block_ptr where;
    link_id job{};
    protocol::copy_serial serial = 0;
    std::uint64_t digest = 0;
    bool read = false;
  };

  /// Shared with the blocks, which may outlive the catalog.
  struct space {
    std::mutex mutex;
    extents memory;
    extents disk;
    /// How far into memory blocks have reached since it was last cooled.
    std::uint64_t warm = 0;
    eraser erase;
  };

  /// Call it with the space's lock held.
  block_ptr take_memory(std::uint64_t size);

  std::uint64_t memory_bytes_;
  std::shared_ptr<space> space_;
  mutable std::mutex mutex_;
  id_map<copy> copies_;
  protocol::copy_serial last_serial_ = 0;
};

} // namespace troupe::store
