// The data service, beside one plain loop. Rates are GiB of text a second.
#include <filesystem>
#include <fstream>

#include <troupe/data.hpp>

#include "cases.hpp"
#include "core/machine.hpp"

namespace bench {
namespace {

constexpr std::int64_t batch_lines = 1024;

std::string in_capitals(std::string line) {
  for (auto& letter : line)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return line;
}

struct text_seen {
  std::uint64_t bytes = 0;
  std::uint64_t first_letters = 0;

  void add(const std::vector<std::string>& batch) {
    for (const auto& line : batch) {
      bytes += line.size() + 1;
      first_letters += static_cast<unsigned char>(line.c_str()[0]);
    }
  }
  bool operator==(const text_seen&) const = default;
};

text_seen by_plain_loop(const std::filesystem::path& folder) {
  text_seen seen;
  std::vector<std::string> batch(batch_lines);
  std::size_t filled = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::ifstream in(file.path());
    while (std::getline(in, batch[filled])) {
      batch[filled] = in_capitals(std::move(batch[filled]));
      filled = (filled + 1) % batch.size();
      if (filled == 0)
        seen.add(batch);
    }
  }
  batch.resize(filled);
  seen.add(batch);
  return seen;
}

text_seen by_data_service(const std::filesystem::path& folder) {
  text_seen seen;
  for (const auto& batch :
       troupe::data::read(troupe::data::lines(folder / "*").map<in_capitals>().batch(batch_lines)))
    seen.add(batch);
  return seen;
}

} // namespace

void corpus_lines() {
  const auto folder = troupe::environment("CORPUS");
  if (!folder)
    throw std::invalid_argument("CORPUS must name a folder of text files");
  const auto expected = by_plain_loop(*folder);
  measure(static_cast<double>(expected.bytes) / (1U << 30U),
          {{"lines", [&] { require(by_data_service(*folder) == expected); }},
           {"lines_loop", [&] { require(by_plain_loop(*folder) == expected); }}},
          5);
}

} // namespace bench
