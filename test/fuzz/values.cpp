// Users' values and checkpoints. A reader meets arbitrary bytes when a type's `load` and `save`
// disagree.
#include <bitset>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <map>
#include <queue>
#include <set>
#include <unordered_map>

#include <troupe/troupe.hpp>

#include "fuzz/targets.hpp"
#include "worker/checkpoint.hpp"
#include "worker/pieces.hpp"

namespace fuzz {
namespace {

using namespace troupe;

struct by_hand {
  std::string text;
  std::vector<short> numbers;
  bool flag = false;

  template <class Archive> void serialize(Archive& archive) { archive(text, numbers, flag); }
};

struct nothing {};

/// One of each way in which a type is read.
struct everything {
  bool flag;
  std::vector<std::uint64_t> numbers;
  std::vector<bool> bits;
  std::vector<nothing> blanks;
  std::vector<std::array<std::string, 2>> pairs;
  std::tuple<char, std::chrono::seconds> tuple;
  std::optional<std::string> maybe;
  std::shared_ptr<int> pointer;
  std::variant<int, std::string, std::deque<int>> choice;
  std::filesystem::path path;
  std::map<std::string, std::set<int>> sorted;
  std::unordered_map<int, std::string> hashed;
  std::forward_list<short> list;
  std::queue<int> queue;
  by_hand own;
  std::weak_ptr<int> weak{};
};

std::string joined(const detail::writer& out) {
  std::string bytes;
  worker::for_each_piece(out, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string bytes_of(const everything& value) {
  detail::writer out;
  detail::write(out, value);
  return joined(out);
}

function_id constructor() { return detail::constructor<everything>::id; }

/// The input is a checkpoint without its checksum, which no mutation would get past.
bool check_values(std::string_view bytes) {
  detail::writer sealed;
  sealed.copy(bytes.data(), bytes.size());
  sealed.number(worker::digest_of(bytes));
  std::unique_ptr<everything> loaded;
  try {
    loaded.reset(static_cast<everything*>(worker::read_checkpoint(constructor(), sealed.own)));
  } catch (const error&) {
    return false;
  }
  if (loaded->weak.lock() != loaded->pointer)
    loaded->weak.reset();
  const auto written = bytes_of(*loaded);
  detail::reader again(written);
  require(bytes_of(detail::read<everything>(again)) == written, "a value survives a round trip");
  return true;
}

std::vector<std::string> sample_values() {
  everything value{true,
                   {1, 2, 3},
                   {true, false},
                   {{}, {}},
                   {{"one", "two"}},
                   {'x', std::chrono::seconds(5)},
                   "some",
                   std::make_shared<int>(4),
                   std::deque{1, 2},
                   "a/b",
                   {{"key", {1, 2}}},
                   {{1, "x"}, {2, "y"}},
                   {1, 2},
                   std::queue(std::deque{1, 2}),
                   {"text", {1}, true}};
  value.weak = value.pointer;
  std::vector<std::string> all;
  for (const bool portable : {false, true}) {
    detail::writer out;
    worker::write_checkpoint(constructor(), &value, out, portable);
    all.push_back(joined(out).substr(0, out.size() - sizeof(std::uint64_t)));
  }
  return all;
}

} // namespace

const target values{"values", check_values, sample_values};

} // namespace fuzz
