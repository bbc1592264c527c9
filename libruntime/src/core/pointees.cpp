// The objects that the shared pointers of one value lead to.
#include <map>
#include <unordered_map>

#include <fmt/core.h>

#include <troupe/detail/buffer.hpp>
#include <troupe/errors.hpp>

#include "core/text.hpp"

namespace troupe::detail {

struct writer::pointees {
  struct object {
    std::size_t size;
    const std::type_info* type;
    std::uint32_t id;
    bool owned;
  };

  std::map<const char*, object> by_address;
  /// A `save` may write temporaries, whose addresses must not come round again.
  std::vector<std::shared_ptr<const void>> kept;
  bool next_owns = true;
};

void writer::note_pointer(std::shared_ptr<const void> object, bool owns) {
  if (!object)
    return;
  if (!pointees_)
    pointees_ = std::make_shared<pointees>();
  pointees_->kept.push_back(std::move(object));
  pointees_->next_owns = owns;
}

std::uint32_t writer::identify(std::shared_ptr<const void> object, std::size_t size,
                               const std::type_info& type) {
  if (!object)
    return 0;
  if (!pointees_)
    pointees_ = std::make_shared<pointees>();
  const bool owns = std::exchange(pointees_->next_owns, true);
  auto& all = pointees_->by_address;
  const auto* start = static_cast<const char*>(object.get());
  const auto past = all.lower_bound(start + size);
  if (past != all.begin()) {
    auto& [address, last] = *std::prev(past);
    if (address == start && *last.type == type) {
      last.owned = last.owned || owns;
      return last.id;
    }
    if (std::less()(start, address + last.size))
      throw error(fmt::format("a value has pointers to a {} and to a {} that are parts of one "
                              "object, and would arrive as two; point to the whole object in both",
                              demangle(last.type->name()), demangle(type.name())));
  }
  const auto id = static_cast<std::uint32_t>(all.size() + 1);
  all.emplace_hint(past, start, pointees::object{size, &type, id, owns});
  pointees_->kept.push_back(std::move(object));
  return id | first_meeting;
}

writer::frame writer::open_frame() {
  number(std::uint32_t{0});
  return {own.size() - sizeof(std::uint32_t), size(),
          pointees_ ? static_cast<std::uint32_t>(pointees_->by_address.size()) : 0};
}

void writer::close_frame(const frame& opened) {
  const auto met =
      pointees_ ? static_cast<std::uint32_t>(pointees_->by_address.size()) - opened.objects : 0;
  const auto length =
      static_cast<std::uint32_t>(size() - opened.start) | (met > 0 ? first_meeting : 0);
  std::memcpy(own.data() + opened.at, &length, sizeof length);
  if (met > 0)
    number(met);
}

void writer::forget_pointees() {
  const auto ended = std::move(pointees_);
  for (const auto& [address, each] : ended->by_address)
    if (!each.owned)
      throw error(
          fmt::format("a value has a weak_ptr to a {} that nothing in the value owns, so it "
                      "would arrive expired; send its owner too, or reset it",
                      demangle(each.type->name())));
}

struct reader::pointees {
  struct object {
    std::shared_ptr<void> made;
    const std::type_info* type;
  };

  std::unordered_map<std::uint32_t, object> by_id;
  std::uint32_t count = 0;
  bool has_passed_any = false;
  std::vector<std::function<void()>> postponed;
};

void reader::remember(std::shared_ptr<void> made, std::uint32_t id, const std::type_info& type) {
  if (!pointees_)
    pointees_ = std::make_shared<pointees>();
  ++pointees_->count;
  pointees_->by_id[id != 0 ? id & ~first_meeting : pointees_->count] = {std::move(made), &type};
}

void reader::pass_objects(std::uint32_t count) {
  if (count == 0)
    return;
  if (!pointees_)
    pointees_ = std::make_shared<pointees>();
  pointees_->count += count;
  pointees_->has_passed_any = true;
}

std::shared_ptr<void> reader::recall(std::uint32_t id, const std::type_info* type) {
  if (id == 0)
    return nullptr;
  if (!pointees_)
    mismatch();
  const auto found = pointees_->by_id.find(id);
  if (found == pointees_->by_id.end() && pointees_->has_passed_any)
    throw error("a field that stays shares an object with one that is dropped; give the class "
                "that had that a migrate");
  if (found == pointees_->by_id.end() || (type != nullptr && *found->second.type != *type))
    mismatch();
  ++recalls;
  return found->second.made;
}

void reader::postpone(std::function<void()> step) {
  pointees_->postponed.push_back(std::move(step));
}

std::shared_ptr<void> reader::forget_pointees() {
  for (const auto& step : std::exchange(pointees_->postponed, {}))
    step();
  std::erase_if(pointees_->by_id,
                [](const auto& each) { return each.second.made.use_count() > 1; });
  return std::move(pointees_);
}

void reader::overrun() {
  throw error("a value was read past its end; its type's save and load must match");
}

void reader::mismatch() {
  throw error("a value was read as something else; its type's save and load must match");
}

void throw_sliced(const std::type_info& actual, const std::type_info& sent_as) {
  throw error(fmt::format("a {} would be sliced, as it is known here only as a {}; send it as its "
                          "own type, or by a smart pointer with CEREAL_REGISTER_TYPE",
                          demangle(actual.name()), demangle(sent_as.name())));
}

void throw_outgrown(const std::type_info& type) {
  throw error(fmt::format("a {} would lose the fields that it adds to its base class; give it a "
                          "serialize of its own",
                          demangle(type.name())));
}

void throw_misordered(const std::type_info& container) {
  throw error(fmt::format("a {} would lose its order or its elements; in the serialize that names "
                          "it, its comparator must be sendable or the default constructor's, and "
                          "the fields that it compares must come first",
                          demangle(container.name())));
}

void throw_merged_keys(const std::type_info& container) {
  throw error(fmt::format("a {} would lose elements, as keys that were stored apart are now equal; "
                          "give the class that has it a migrate",
                          demangle(container.name())));
}

void throw_from_cereal(std::string_view problem) {
  const bool unregistered = problem.find("unregistered polymorphic type") != std::string::npos;
  throw error(unregistered ? fmt::format("{} Its CEREAL_REGISTER_TYPE must be in a file that "
                                         "includes <troupe/troupe.hpp>",
                                         problem.substr(0, problem.find('\n')))
                           : std::string(problem));
}

} // namespace troupe::detail
