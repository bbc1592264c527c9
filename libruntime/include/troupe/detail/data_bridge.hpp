/// The untyped calls from <troupe/data.hpp> into the runtime.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <troupe/data_options.hpp>
#include <troupe/detail/buffer.hpp>

namespace troupe::data::detail {

using troupe::detail::reader;
using troupe::detail::writer;

/// Goes through some elements once.
class cursor {
public:
  virtual ~cursor() = default;
  /// Assigns the next to `into`, which is of the elements' type. False at the end, after which it
  /// is not called again.
  virtual bool next(void* into) = 0;
};

using cursor_ptr = std::unique_ptr<cursor>;

struct opening {
  cursor_ptr input{};
  /// The second of `zip`.
  cursor_ptr other{};
  /// The step's own, such as the size of a batch.
  std::uint64_t count = 0;
  std::uint64_t seed = 0;
};

/// A step's typed part, with its arguments. It outlives its cursors, which may run side by side.
class step_code {
public:
  virtual ~step_code() = default;
  virtual cursor_ptr open(opening from) const = 0;
};

using code_loader = std::unique_ptr<step_code> (*)(reader& arguments);
enum class code_id : std::uint32_t {};

code_id register_code(const std::type_info& type, std::uint64_t layout, code_loader load) noexcept;

/// Stored, so new kinds go at the end.
enum class step_kind : std::uint8_t {
  range,
  lines,
  records,
  byte_records,
  /// It stands for a dataset that the dispatcher has.
  published,
  map,
  filter,
  flat_map,
  batch,
  shuffle,
  repeat,
  take,
  zip,
  shard,
  /// The last of each pipeline. It serialises elements into a `writer`.
  output,
};

/// A pipeline's steps, which never change.
struct recipe;
using recipe_ptr = std::shared_ptr<const recipe>;

struct new_step {
  step_kind kind;
  /// As a user would write it, without `function`.
  const char* name = nullptr;
  /// As `troupe::detail::label` gives it.
  const char* function = nullptr;
  code_id code{};
  writer* arguments = nullptr;
  std::optional<std::int64_t> count{};
  /// A shard's number, or a seed.
  std::int64_t index = 0;
};

// These throw `failed` for a bad argument.
recipe_ptr range_of(std::int64_t first, std::int64_t end, const source_options& options);
recipe_ptr files_of(step_kind kind, std::vector<std::string> patterns, std::int64_t record_bytes,
                    const source_options& options);
recipe_ptr published_as(std::string id);
recipe_ptr extend(const recipe_ptr& input, const new_step& next, const recipe_ptr& other = nullptr);

/// A recipe, and how its elements travel.
struct typed_recipe {
  recipe_ptr steps;
  code_id output;
  std::uint64_t layout;
};

/// Serialised elements, of which the first `skip` have been read before.
struct delivery {
  std::string_view bytes{};
  std::uint64_t count = 0;
  std::uint64_t skip = 0;
};

class inflow {
public:
  virtual ~inflow() = default;
  /// Waits for more, and takes all of the last as read. False at the end.
  virtual bool next(delivery& into) = 0;
  /// `unread` elements of the last delivery were not handed out.
  virtual void close(std::uint64_t unread) noexcept = 0;
};

std::unique_ptr<inflow> open(const typed_recipe& what, const read_options& options);
std::unique_ptr<inflow> open_here(const typed_recipe& what, std::uint64_t epoch);
void publish(const typed_recipe& what, std::string id);

/// The next of a seeded sequence, below `bound`. It is the same with every standard library.
std::uint64_t draw(std::uint64_t& state, std::uint64_t bound);

} // namespace troupe::data::detail
