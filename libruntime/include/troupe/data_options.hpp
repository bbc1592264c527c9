#pragma once

#include <cstdint>
#include <string>

#include <troupe/data_types.hpp>
#include <troupe/options.hpp>

namespace troupe::data {

struct source_options {
  /// How much a worker takes at a time under dynamic sharding: elements, or for `lines` bytes. Zero
  /// leaves it to Troupe.
  std::int64_t split_size = 0;
};

struct read_options {
  data::sharding sharding = data::sharding::dynamic;
  /// Readers that name the same job and epoch divide its elements, in whatever program they are.
  std::string job{};
  /// Each has all elements anew, and shuffles them in its own way.
  std::int64_t epoch = 0;
  data::target_workers targets = data::target_workers::any;
  /// If not zero, that many readers of a named job take one element each in every round, and this
  /// is number `consumer` of them.
  int consumers = 0;
  int consumer = 0;
  /// If not zero, each worker keeps that many bytes of a named job, and every `trainer` reads them.
  std::uint64_t cache = 0;
  std::string trainer{};
  /// Under dynamic sharding, it ends only when the job's other readers have ended too, and takes
  /// over from any that dies.
  bool stay = false;
  /// After so much silence of its process, its splits go to other readers. Zero for the cluster's
  /// `reader_timeout`.
  duration timeout{};
  /// How many threads of each worker produce for it under dynamic sharding. Zero for as many as the
  /// node has CPUs, but no more than 64 on all nodes together.
  int threads = 0;
  /// How many chunks of each such thread it fetches ahead. One has about 256 KiB, or one element.
  int prefetch = 4;
  /// Whether it may reach workers of its own host by shared memory, in place of TLS.
  bool shared_memory = true;
};

} // namespace troupe::data
