#include "data/recipe.hpp"

#include <algorithm>
#include <filesystem>

#include "core/functions.hpp"
#include "core/text.hpp"

namespace troupe::data {
namespace {

struct known_code {
  const std::type_info* type;
  std::uint64_t layout;
  detail::code_loader load;

  bool is_named(const code_name& name) const {
    return layout == name.layout && type->name() == name.type;
  }
};

/// Made on first use, and never destroyed, as the table of functions is.
std::vector<known_code>& known_codes() {
  static auto* const all = new std::vector<known_code>;
  return *all;
}

std::uint64_t at_least(std::int64_t least, std::int64_t count, std::string_view what) {
  if (count < least)
    refuse(code::invalid_argument, "{} is {}; it must be {} or more", what, count, least);
  return static_cast<std::uint64_t>(count);
}

detail::recipe_ptr only(step source) {
  return std::make_shared<const recipe>(recipe{.steps = {std::move(source)}});
}

step step_from(const detail::new_step& next) {
  step made{next.kind, next.name};
  if (next.function != nullptr)
    made.label += '<' + name_in_label(next.function) + '>';
  if (next.kind != step_kind::repeat && next.kind != step_kind::take &&
      next.kind != step_kind::shard)
    made.code = name_of(next.code);
  if (next.arguments != nullptr && !next.arguments->handles.empty())
    refuse(code::invalid_argument, "the arguments of {} hold a ref or a handle; give it values",
           made.label);
  if (next.arguments != nullptr)
    made.arguments = std::make_shared<const std::string>(std::move(next.arguments->own));
  const bool may_be_zero = next.kind == step_kind::repeat || next.kind == step_kind::take;
  if (next.count)
    made.count = at_least(may_be_zero ? 0 : 1, *next.count, "the count of " + made.label);
  made.index = static_cast<std::uint64_t>(next.index);
  if (next.kind == step_kind::shard && made.count && made.index >= *made.count)
    refuse(code::invalid_argument, "there is no shard {}, as they are 0 to {}", next.index,
           *made.count - 1);
  return made;
}

std::string call_of(const step& each) {
  if (reads_files(each))
    return fmt::format("{}({}{})", each.label, quoted_text(each.patterns.at(0).text),
                       each.patterns.size() > 1 ? ", ..." : "");
  const auto count = each.count.value_or(0);
  if (each.kind == step_kind::range && each.index != 0)
    return fmt::format("range({}, {})", static_cast<std::int64_t>(each.index),
                       static_cast<std::int64_t>(each.index + count));
  if (each.kind == step_kind::shard && each.count)
    return fmt::format("shard({}, {})", count, each.index);
  return each.label + (each.count ? fmt::format("({})", count) : "()");
}

void keep_files(step& source, std::size_t shards, std::size_t shard) {
  if (source.files.size() < shards)
    refuse(code::invalid_argument, "{} has {} for {}, so it cannot be sharded by file",
           call_of(source), counted(std::ssize(source.files), "file"),
           counted(static_cast<std::int64_t>(shards), "worker"));
  std::size_t position = 0;
  std::erase_if(source.files, [&](const listed_file&) { return position++ % shards != shard; });
}

} // namespace

detail::code_id detail::register_code(const std::type_info& type, std::uint64_t layout,
                                      code_loader load) noexcept {
  if (functions_sealed())
    return {};
  known_codes().push_back({&type, layout, load});
  return static_cast<code_id>(known_codes().size());
}

code_name name_of(detail::code_id id) {
  if (id == detail::code_id{})
    refuse(code::failed_precondition, "a dataset must be made in main or below, and not by a "
                                      "library that was opened with dlopen");
  const auto own = known_codes().begin() + (static_cast<std::ptrdiff_t>(id) - 1);
  code_name name{own->type->name(), own->layout};
  name.twin = static_cast<std::uint32_t>(std::count_if(
      known_codes().begin(), own, [&](const known_code& each) { return each.is_named(name); }));
  return name;
}

detail::code_loader loader_of(const code_name& name) {
  for (std::uint32_t twin = 0; const auto& each : known_codes())
    if (each.is_named(name) && twin++ == name.twin)
      return each.load;
  return nullptr;
}

detail::recipe_ptr detail::range_of(std::int64_t first, std::int64_t end,
                                    const source_options& options) {
  const auto from = static_cast<std::uint64_t>(first);
  return only({.kind = step_kind::range,
               .label = "range",
               .count = end > first ? static_cast<std::uint64_t>(end) - from : 0,
               .index = from,
               .split_size = at_least(0, options.split_size, "split_size")});
}

detail::recipe_ptr detail::files_of(step_kind kind, std::vector<std::string> patterns,
                                    std::int64_t record_bytes, const source_options& options) {
  step made{.kind = kind,
            .label = kind == step_kind::lines ? "lines" : "records",
            .count = at_least(1, record_bytes, "the size of a record"),
            .split_size = at_least(0, options.split_size, "split_size")};
  if (made.count > limits::element_bytes)
    refuse(code::invalid_argument, "a record is over the limit of {}",
           format_size(limits::element_bytes));
  if (patterns.empty())
    refuse(code::invalid_argument, "{} needs at least one file", made.label);
  for (auto& text : patterns) {
    if (text.empty() || text.find('\0') != std::string::npos)
      refuse(code::invalid_argument, "{} is no path", quoted_name(text));
    auto folder = text.starts_with('/') ? "" : (std::filesystem::current_path() / "").string();
    made.patterns.push_back({std::move(folder), std::move(text)});
  }
  return only(std::move(made));
}

detail::recipe_ptr detail::published_as(std::string id) {
  return only({step_kind::published, std::move(id)});
}

detail::recipe_ptr detail::extend(const recipe_ptr& input, const new_step& next,
                                  const recipe_ptr& other) {
  if (!input || (next.kind == step_kind::zip && !other))
    refuse(code::invalid_argument, "the dataset has been moved from");
  auto made = *input;
  if (other)
    made.steps.insert(made.steps.end(), other->steps.begin(), other->steps.end());
  for (const auto& each : made.steps)
    if (each.kind == step_kind::published)
      refuse(code::invalid_argument, "dataset {} is published, so it cannot go through {}",
             quoted_name(each.label), next.name);
  if (made.steps.size() >= limits::pipeline_steps)
    refuse(code::invalid_argument, "a pipeline is over the limit of {} steps",
           limits::pipeline_steps);
  made.steps.push_back(step_from(next));
  return std::make_shared<const recipe>(std::move(made));
}

recipe with_output(const detail::typed_recipe& what) {
  return *detail::extend(what.steps,
                         {.kind = step_kind::output, .name = "this call", .code = what.output});
}

recipe recipe_in(std::string_view definition) {
  if (const auto version = codec::decode<std::uint32_t>(definition); version != recipe_version)
    refuse(code::failed_precondition, "a dataset has format {}, and this program reads only {}",
           version, recipe_version);
  return codec::decode<recipe>(definition);
}

std::string describe(const recipe& whole) {
  std::vector<std::string> open;
  for (const auto& each : whole.steps) {
    if (each.kind == step_kind::range || reads_files(each)) {
      open.push_back(call_of(each));
    } else if (each.label.starts_with("from_")) {
      open.back() = call_of(each);
    } else if (each.kind == step_kind::zip) {
      const auto second = std::move(open.back());
      open.pop_back();
      open.back() += ".zip(" + second + ')';
    } else if (each.kind != step_kind::output) {
      open.back() += '.' + call_of(each);
    }
  }
  return open.back().substr(0, limits::description_bytes);
}

recipe shard_of(recipe whole, sharding mode, int shards, int shard) {
  auto& steps = whole.steps;
  const auto count = static_cast<std::uint64_t>(shards);
  const auto index = static_cast<std::uint64_t>(shard);
  const bool all_files =
      std::ranges::none_of(steps, [](const step& each) { return each.kind == step_kind::range; });
  if (mode == sharding::file && !all_files)
    refuse(code::not_found, "{} has a source without files, so it cannot be sharded by file",
           describe(whole));
  if (mode == sharding::file_or_data)
    mode = all_files ? sharding::file : sharding::data;
  if (mode == sharding::data)
    steps.insert(steps.end() - 1,
                 {.kind = step_kind::shard, .label = "shard", .count = count, .index = index});
  for (auto& each : steps) {
    if (mode == sharding::file && reads_files(each))
      keep_files(each, count, index);
    if (mode == sharding::hint && each.kind == step_kind::shard && !each.count) {
      each.count = count;
      each.index = index;
    }
  }
  return whole;
}

} // namespace troupe::data
