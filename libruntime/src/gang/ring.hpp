#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "core/descriptor.hpp"
#include "core/limits.hpp"

namespace troupe::gangs {

/// Bytes on their way from one process to another, in memory that the two share. Each has one end.
///
/// A piece takes one cell, and a short one is inside that, so it costs its reader one cache miss.
/// Neither end waits here. One that is going to sleep says so, and the other must then wake it.
class ring {
public:
  /// Throws `error`.
  static descriptor make_file();
  explicit ring(int file);

  // The writer's end.
  /// Gives how many of the bytes had room.
  std::size_t write(std::string_view bytes);
  bool has_room();
  bool must_wake_reader() { return shared_.reader.must_wake(); }
  bool reader_has_left() const { return shared_.has_no_reader; }
  void set_writer_asleep(bool sleeps) { shared_.writer.set(sleeps); }

  // The reader's end.
  bool has_piece() const { return next_cell().stamp.load(std::memory_order_acquire) == cells_ + 1; }
  /// It must have one, which stays until `pop`.
  std::string_view piece() const;
  void pop();
  bool must_wake_writer() { return shared_.writer.must_wake(); }
  void set_reader_asleep(bool sleeps) { shared_.reader.set(sleeps); }
  void leave() { shared_.has_no_reader = true; }

private:
  static constexpr std::uint32_t cache_line = 64;
  static constexpr std::uint32_t cell_count = 512;
  static constexpr std::uint32_t bulk_bytes = 512 * limits::kib;

  struct alignas(cache_line) cell {
    /// The number of its piece, from 1.
    std::atomic<std::uint32_t> stamp;
    std::uint32_t size;
    std::array<char, cache_line - 8> bytes;
  };

  /// With the fences, either a sleeper sees what the other end has done, or that one sees this.
  struct alignas(cache_line) sleeper {
    std::atomic<bool> sleeps;

    void set(bool now) {
      sleeps.store(now, std::memory_order_relaxed);
      std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    bool must_wake() {
      std::atomic_thread_fence(std::memory_order_seq_cst);
      return sleeps.load(std::memory_order_relaxed) && sleeps.exchange(false);
    }
  };

  /// It starts as zeros. All counts wrap round.
  struct layout {
    std::atomic<std::uint32_t> cells_read;
    std::atomic<std::uint32_t> bulk_read;
    sleeper reader;
    sleeper writer;
    std::atomic<bool> has_no_reader;
    std::array<cell, cell_count> cells;
    /// For the pieces that fit no cell.
    std::array<char, bulk_bytes> bulk;
  };

  /// The room that a long piece takes.
  static std::uint32_t lines_for(std::uint32_t size) {
    return (size + cache_line - 1) / cache_line * cache_line;
  }
  cell& next_cell() const { return shared_.cells[cells_ % cell_count]; }

  mapping memory_;
  layout& shared_;
  /// What this end has written or read.
  std::uint32_t cells_ = 0;
  std::uint32_t bulk_ = 0;
  /// What the writer last saw of the reader's counts, which it looks at only when it must.
  std::uint32_t cells_read_ = 0;
  std::uint32_t bulk_read_ = 0;
};

} // namespace troupe::gangs
