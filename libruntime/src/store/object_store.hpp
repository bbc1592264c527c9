#pragma once

#include <filesystem>
#include <memory>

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

  /// A copy of an object's bytes, if it is here.
  std::optional<std::string> bytes_of(object_id id) {
    const auto block = objects().find(id);
    return block ? std::optional(std::string(bytes()->read(*block).get(), block->size))
                 : std::nullopt;
  }

private:
  std::shared_ptr<backing> bytes_;
  thread_pool eraser_{{.most_threads = 1}};
  catalog objects_;
};

} // namespace troupe::store
