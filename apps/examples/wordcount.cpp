// Map, shuffle and reduce over a folder of text. A word is a run of bytes without white space, and
// links are not followed. The output is that of:
//
//   export LC_ALL=C
//   find FOLDER -type f -exec awk 1 {} + | tr -s '[:space:]' '\n' | grep -av '^$' | sort | uniq -c
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <string_view>
#include <unordered_map>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

namespace fs = std::filesystem;

/// In order of word.
using counts = std::vector<std::pair<std::string, long>>;

struct mapped {
  std::string node;
  /// One for each reducer. They stay on this node until a reducer elsewhere needs them.
  std::vector<troupe::ref<counts>> partitions;
};

struct reduced {
  std::string node;
  /// Apart from the node's name, as a large value must come out the same if it is rebuilt
  /// elsewhere.
  troupe::ref<counts> words;
};

mapped count_words(std::string_view text, std::size_t reducers) {
  const auto is_space = [](char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
  };
  std::unordered_map<std::string_view, long> seen;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = std::find_if_not(at, text.end(), is_space);
    at = std::find_if(start, text.end(), is_space);
    if (start != at)
      ++seen[{start, at}];
  }
  std::vector<counts> parts(reducers);
  for (const auto& [word, count] : seen)
    parts[std::hash<std::string_view>()(word) % reducers].emplace_back(word, count);
  mapped result{troupe::this_task::node(), {}};
  for (auto& part : parts) {
    std::sort(part.begin(), part.end()); // So that a rerun stores the same bytes.
    result.partitions.push_back(troupe::put(part));
  }
  return result;
}

void merge_into(counts& total, counts more) {
  const auto middle = total.insert(total.end(), std::make_move_iterator(more.begin()),
                                   std::make_move_iterator(more.end()));
  std::inplace_merge(total.begin(), middle, total.end());
}

reduced add_up(const std::vector<troupe::ref<counts>>& partitions) {
  std::unordered_map<std::string, long> total;
  for (const auto& each : partitions)
    for (const auto& [word, count] : each.get())
      total[word] += count;
  counts words(total.begin(), total.end());
  std::sort(words.begin(), words.end());
  return {troupe::this_task::node(), troupe::put(words)};
}

/// The driver reads the files, so the nodes need not have them.
std::vector<troupe::ref<mapped>> map_folder(const fs::path& folder, std::size_t reducers) {
  constexpr std::size_t chunk_bytes = 8 << 20;
  std::vector<troupe::ref<mapped>> maps;
  std::string text;
  for (const auto& file : fs::recursive_directory_iterator(folder)) {
    if (file.is_symlink() || !file.is_regular_file())
      continue;
    const auto start = text.size();
    text.resize(start + file.file_size(), '\n');
    if (!std::ifstream(file.path())
             .read(&text[start], static_cast<std::streamsize>(text.size() - start)))
      throw std::runtime_error("cannot read " + file.path().string());
    text += '\n';
    if (text.size() >= chunk_bytes)
      maps.push_back(troupe::submit<count_words>(std::exchange(text, {}), reducers));
  }
  maps.push_back(troupe::submit<count_words>(text, reducers));
  return maps;
}

void run(const example::arguments& given) {
  if (given.size() != 1 || !fs::is_directory(given[0]))
    throw std::invalid_argument("usage: wordcount FOLDER");
  const troupe::runtime runtime;
  constexpr std::size_t reducers = 8;
  example::work_by_node work;

  std::vector<std::vector<troupe::ref<counts>>> shuffled(reducers);
  for (const auto& map : troupe::get(map_folder(given[0], reducers))) {
    ++work[map.node];
    for (std::size_t i = 0; i < reducers; ++i)
      shuffled[i].push_back(map.partitions[i]);
  }
  std::vector<troupe::ref<reduced>> reduces;
  reduces.reserve(reducers);
  for (const auto& partitions : shuffled)
    reduces.push_back(troupe::submit<add_up>(partitions));
  counts all;
  for (const auto& part : troupe::get(reduces)) {
    ++work[part.node];
    merge_into(all, part.words.get());
  }
  for (const auto& [word, count] : all)
    std::cout << std::setw(7) << count << ' ' << word << '\n';
  example::print(work);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
