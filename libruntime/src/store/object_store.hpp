#pragma once

#include <filesystem>
#include <memory>

#include <troupe/detail/bridge.hpp>
#include <troupe/errors.hpp>

#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "store/backing.hpp"
#include "store/catalog.hpp"

namespace troupe::store {

/// A node's store: its catalog, and the bytes behind it.
class object_store {
public:
  object_store(std::uint64_t memory_bytes, const std::filesystem::path& spill_directory)
      : bytes_(backing::create(memory_bytes, spill_directory)),
        objects_(memory_bytes, [this](block range, std::function<void()> done) {
          eraser_.run([bytes = bytes_, range, done = std::move(done)] {
            bytes->erase(range);
            done();
          });
        }) {}

  /// From now on no byte is erased, so that views can outlive their runtime.
  void freeze() { eraser_.stop(); }

  const std::shared_ptr<backing>& bytes() const { return bytes_; }
  catalog& objects() { return objects_; }

  /// An object's bytes, if it is here.
  std::optional<detail::pinned_bytes> bytes_of(object_id id) {
    auto block = objects().find(id);
    if (!block)
      return std::nullopt;
    auto mapped = bytes()->read(*block);
    const std::string_view view(mapped.get(), block->size);
    return detail::pinned_bytes{view,
                                std::make_shared<std::pair<block_ptr, std::shared_ptr<const char>>>(
                                    std::move(block), std::move(mapped))};
  }

  /// Room for an object that this process writes. Throws `error`.
  block_ptr make_room(std::uint64_t size) {
    auto block = objects().allocate(size, false);
    if (block && !bytes()->commit(*block))
      block = objects().allocate(size, true);
    return block ? block : throw error("there is no room for an object of " + format_size(size));
  }

private:
  std::shared_ptr<backing> bytes_;
  thread_pool eraser_{{.most_threads = 1}};
  catalog objects_;
};

} // namespace troupe::store
