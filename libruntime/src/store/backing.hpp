#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/descriptor.hpp"
#include "store/catalog.hpp"

namespace troupe::store {

/// The bytes behind a node's catalog, which every process of the node shares. Neither file has a
/// name, so the kernel frees both when the last of those processes ends. Thread-safe.
class backing : public std::enable_shared_from_this<backing> {
public:
  /// A spill directory that cannot be used is reported only when something must spill.
  static std::shared_ptr<backing> create(std::uint64_t memory_bytes,
                                         const std::filesystem::path& spill_directory);

  /// For a worker. `spill_note` is the node's `spill_note()`.
  backing(descriptor memory, descriptor spill, std::string spill_note);

  int memory_file() const { return memory_.get(); }
  /// Negative if there is none.
  int spill_file() const { return spill_.get(); }
  /// Where the spill file is, and why there is none if so.
  const std::string& spill_note() const { return spill_note_; }
  std::uint64_t memory_bytes() const { return arena_.size(); }

  /// Has the kernel supply a block's memory now, so that writing it cannot raise SIGBUS. False if
  /// it will not, and the object should spill.
  bool commit(const block& range) const;

  /// A block's bytes, for writing after `commit`. Null if it is on disk.
  char* memory_of(const block& range) const;

  /// Writes part of a block in either tier. Throws `error` if the disk is full.
  void write(const block& range, std::uint64_t at, std::string_view bytes) const;

  /// A block's bytes, mapped for as long as the pointer lives. Throws `error`.
  std::shared_ptr<const char> read(const block& range) const;

  void erase(const block& range) const;

private:
  descriptor memory_;
  descriptor spill_;
  std::string spill_note_;
  mapping arena_;
  /// The stretches of memory that this process has committed, as asking again would cost half as
  /// much as the copy. Only the node erases memory, and only while it has no workers.
  mutable std::mutex mutex_;
  mutable std::vector<bool> committed_;
};

} // namespace troupe::store
