/// A history on disk: the line "troupe-history-1", in which the number is the format's version, and
/// then frames, each a size of four bytes, an XXH3 of eight, and a record. The first record is a
/// `cover`, and the rest are pages.
#pragma once

#include <filesystem>

#include "history/records.hpp"

namespace troupe::history {

struct cover {
  summary about{};
  std::uint64_t pages = 0;
};

std::string to_bytes(const excerpt& whole);
/// Throws `error`, whose text continues a sentence about the file.
excerpt from_bytes(std::string_view bytes, const cursor& from = {});

/// Replaces the file in one step, and gives its size. Only its owner may read it. Throws `error`.
std::uint64_t save(const excerpt& whole, const std::filesystem::path& file);
/// A running job's driver saves or touches its file this often.
constexpr std::chrono::seconds file_heartbeat{2};
/// A job that is running, in a file that has long been left alone, is given as lost. Throws
/// `error`.
excerpt load(const std::filesystem::path& file, const cursor& from = {});

} // namespace troupe::history
