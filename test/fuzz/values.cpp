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
  bool flag = true;
  std::vector<std::uint64_t> numbers{1, 2, 3};
  std::vector<bool> bits{true, false};
  std::vector<nothing> blanks{{}, {}};
  std::array<std::string, 2> pair{"one", "two"};
  std::tuple<char, std::chrono::seconds> tuple{'x', 5};
  std::optional<std::string> maybe{"some"};
  std::shared_ptr<int> pointer = std::make_shared<int>(4);
  std::variant<int, std::string, std::deque<int>> choice{std::deque{1, 2}};
  std::filesystem::path path{"a/b"};
  std::map<std::string, std::set<int>> sorted{{"key", {1, 2}}};
  std::unordered_map<int, std::string> hashed{{1, "x"}, {2, "y"}};
  std::forward_list<short> list{1, 2};
  std::queue<int> queue{{1, 2}};
  by_hand own{"text", {1}, true};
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

const auto constructor = detail::register_function(
    {.label = "[X = everything]",
     .save = [](const void* self,
                detail::writer& out) { detail::write(out, *static_cast<const everything*>(self)); },
     .load = [](detail::reader& in) -> void* {
       return new everything(detail::read<everything>(in));
     }});

/// The input is a checkpoint without its checksum, which no mutation would get past.
bool check(std::string_view bytes) {
  detail::writer sealed;
  sealed.copy(bytes.data(), bytes.size());
  sealed.number(worker::digest_of(bytes));
  std::unique_ptr<everything> loaded;
  try {
    loaded.reset(static_cast<everything*>(worker::read_checkpoint(constructor, sealed.own)));
  } catch (const error&) {
    return false;
  }
  const auto written = bytes_of(*loaded);
  detail::reader again(written);
  require(bytes_of(detail::read<everything>(again)) == written, "a value survives a round trip");
  return true;
}

std::vector<std::string> samples() {
  const everything value;
  detail::writer out;
  worker::write_checkpoint(constructor, &value, out);
  return {joined(out).substr(0, out.size() - sizeof(std::uint64_t))};
}

} // namespace

const target values{"values", check, samples};

} // namespace fuzz
