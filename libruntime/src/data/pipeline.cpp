#include "data/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/files.hpp"
#include "protocol/errors.hpp"
#include "worker/invocation.hpp"

namespace troupe::data {
namespace {

using detail::cursor_ptr;
using std::uint64_t;

uint64_t mixed(uint64_t a, uint64_t b) {
  auto bits = a * 0x9e3779b97f4a7c15U + b + 1;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

uint64_t divided_up(uint64_t count, uint64_t size) {
  return count / size + (count % size != 0 ? 1 : 0);
}

uint64_t product_up_to(uint64_t most, uint64_t a, uint64_t b) {
  return b != 0 && a > most / b ? most : a * b;
}

/// Where `index` goes in a seeded order of `count` things.
uint64_t permuted(uint64_t index, uint64_t count, uint64_t seed) {
  auto stride = mixed(seed, 1) % count;
  while (std::gcd(stride, count) != 1)
    ++stride;
  __extension__ using wide = unsigned __int128;
  return static_cast<uint64_t>((wide{index} * stride + mixed(seed, 2)) % count);
}

template <class Next> cursor_ptr cursor_of(Next next) {
  class calling final : public detail::cursor {
  public:
    explicit calling(Next next) : next_(std::move(next)) {}
    bool next(void* into) override { return next_(into); }

  private:
    Next next_;
  };
  return std::make_unique<calling>(std::move(next));
}

cursor_ptr taking(cursor_ptr input, uint64_t left) {
  return cursor_of([input = std::move(input), left](void* into) mutable {
    return left-- > 0 && input->next(into);
  });
}

cursor_ptr striding(cursor_ptr input, uint64_t stride, uint64_t skip) {
  return cursor_of([input = std::move(input), stride, skip](void* into) mutable {
    for (auto left = std::exchange(skip, stride - 1); left > 0; --left)
      if (!input->next(into))
        return false;
    return input->next(into);
  });
}

template <class Open> cursor_ptr repeating(Open open, std::optional<uint64_t> times) {
  return cursor_of([open, times, begun = uint64_t{0}, input = cursor_ptr()](void* into) mutable {
    if (input && input->next(into))
      return true;
    // A pass without elements ends it, or it might spin for ever.
    return begun != times && (input = open(begun++))->next(into);
  });
}

} // namespace

uint64_t detail::draw(uint64_t& state, uint64_t bound) { return mixed(state++, 0) % bound; }

uint64_t pipeline::shape::splits() const { return divided_up(units, grain); }

pipeline::shape pipeline::shape_of_source(const step& source) {
  shape made{.units = source.count.value_or(0), .exact = source.kind != step_kind::lines};
  if (reads_files(source))
    made.units = std::accumulate(source.files.begin(), source.files.end(), uint64_t{0},
                                 [](uint64_t sum, auto& file) { return sum + file.size; }) /
                 source.count.value_or(1);
  // Each split costs the head a commit, and few splits leave workers idle.
  const auto root = static_cast<uint64_t>(std::sqrt(static_cast<double>(made.units)));
  made.grain = source.split_size != 0 ? source.split_size
               : made.exact
                   ? std::max<uint64_t>(std::min(divided_up(made.units, 8), 8 * root), 1)
                   : std::clamp<uint64_t>(made.units / 64, 64 * limits::kib, 64 * limits::mib);
  return made;
}

pipeline::shape pipeline::shape_after(const step& next, shape made, const shape& other) {
  const auto count = next.count.value_or(0);
  const auto undivided = [](bool endless) {
    return shape{.units = 1, .endless = endless, .undivided = true};
  };
  made.undivided = false;
  switch (next.kind) {
  case step_kind::filter:
  case step_kind::flat_map:
    made.exact = false;
    return made;
  case step_kind::batch:
    if (made.exact) {
      made.units = divided_up(made.units, count);
      made.grain = divided_up(made.grain, count);
    }
    return made;
  case step_kind::shuffle:
    made.shuffled = true;
    made.seed = mixed(made.seed, next.index);
    return made;
  case step_kind::repeat:
    if (next.count == 0U || made.units == 0)
      return {};
    made.passes = product_up_to(UINT64_MAX, made.passes, count);
    made.endless = made.endless || !next.count;
    return made;
  case step_kind::take:
    made.units = std::min(made.units, count);
    return made.has_positions() ? made : undivided(false);
  case step_kind::shard:
    if (!next.count)
      return made;
    made.units = made.units > next.index ? divided_up(made.units - next.index, count) : 0;
    made.grain = divided_up(made.grain, count);
    return made.has_positions() ? made : undivided(made.endless);
  case step_kind::zip:
    made.units = std::min(made.units, other.units);
    made.grain = std::min(made.grain, other.grain);
    return made.has_positions() && other.has_positions() ? made
                                                         : undivided(made.endless && other.endless);
  default:
    return made;
  }
}

std::vector<pipeline::shape> pipeline::shapes_of(const recipe& whole) {
  std::vector<shape> all;
  std::vector<std::size_t> unused;
  const auto take_input = [&] {
    if (unused.empty())
      throw codec::malformed();
    const auto last = unused.back();
    unused.pop_back();
    return last;
  };
  for (const auto& each : whole.steps) {
    if (each.kind == step_kind::range || reads_files(each)) {
      all.push_back(shape_of_source(each));
    } else {
      const auto other = take_input();
      const auto input = each.kind == step_kind::zip ? take_input() : other;
      auto made = shape_after(each, all[input], all[other]);
      made.input = input;
      made.other = other;
      all.push_back(made);
    }
    unused.push_back(all.size() - 1);
  }
  take_input();
  return all;
}

dataset_metadata pipeline::metadata_of(const recipe& whole) {
  const auto last = shapes_of(whole).back();
  return {describe(whole), 0, {last.splits()}, last.passes, last.endless};
}

pipeline::pipeline(recipe whole, std::string node)
    : whole_(std::move(whole)), node_(std::move(node)), shapes_(shapes_of(whole_)),
      codes_(whole_.steps.size()) {
  for (std::size_t place = 0; place < codes_.size(); ++place) {
    const auto& each = whole_.steps[place];
    if (each.code.type.empty())
      continue;
    const auto load = loader_of(each.code);
    if (load == nullptr)
      refuse(code::failed_precondition, "the data workers' executable lacks a step of {}: {}",
             describe(whole_), each.label);
    detail::reader arguments(each.arguments ? std::string_view(*each.arguments) : "");
    codes_[place] = load(arguments);
  }
}

cursor_ptr pipeline::open(uint64_t epoch, const std::atomic<bool>& stop) const {
  return open(shapes_.size() - 1, portion{epoch, &stop});
}

cursor_ptr pipeline::open(uint64_t epoch, const std::atomic<bool>& stop, split_id split) const {
  const auto& last = shapes_.back();
  if (split.index >= last.splits())
    refuse(code::invalid_argument, "{} has no split {}", describe(whole_), split.index);
  const auto index = last.shuffled ? permuted(split.index, last.splits(),
                                              mixed(mixed(last.seed, epoch), split.repetition))
                                   : split.index;
  const auto from = index * last.grain;
  return open(shapes_.size() - 1, portion{epoch, &stop, false, split.repetition, from,
                                          from + std::min(last.grain, last.units - from)});
}

cursor_ptr pipeline::open(std::size_t place, portion part) const {
  const auto& own = whole_.steps[place];
  const auto input = shapes_[place].input;
  const auto count = own.count.value_or(1);
  if (shapes_[place].undivided)
    part = {part.salt, part.stop};
  if (own.kind == step_kind::range || reads_files(own))
    return open_source(place, part);
  if (own.kind == step_kind::take)
    return taking(open(input, part), count);
  if (own.kind == step_kind::shard) {
    const auto skip = part.whole ? own.index : 0;
    if (!part.whole) {
      part.from = part.from * count + own.index;
      part.to = (part.to - 1) * count + own.index + 1;
    }
    return striding(open(input, part), count, skip);
  }
  if (own.kind != step_kind::repeat)
    return open_code(place, part);
  const auto open_pass = [this, input, part](uint64_t repetition) {
    auto inner = part;
    inner.salt = mixed(part.salt, repetition);
    return open(input, inner);
  };
  if (part.whole)
    return repeating(open_pass, own.count);
  const auto passes = shapes_[input].passes;
  if (passes == 0)
    return open_pass(0);
  part.salt = mixed(part.salt, part.pass / passes);
  part.pass %= passes;
  return open(input, part);
}

cursor_ptr pipeline::open_source(std::size_t place, const portion& part) const {
  const auto& own = whole_.steps[place];
  const auto from = part.whole ? 0 : part.from;
  const auto to = part.whole ? shapes_[place].units : part.to;
  const auto check_stop = [stop = part.stop] {
    if (stop->load(std::memory_order_relaxed))
      throw failed(code::cancelled, "its elements are no longer wanted");
  };
  if (own.kind == step_kind::range)
    return cursor_of([=, at = own.index + from, end = own.index + to](void* into) mutable {
      check_stop();
      *static_cast<std::int64_t*>(into) = static_cast<std::int64_t>(at);
      return at++ != end;
    });
  const auto unit = own.count.value_or(1);
  return cursor_of([=, files = open_files(own, from * unit, to * unit)](void* into) {
    check_stop();
    return files->next(into);
  });
}

cursor_ptr pipeline::open_code(std::size_t place, const portion& part) const {
  const auto& own = whole_.steps[place];
  const auto& before = shapes_[shapes_[place].input];
  const auto count = own.count.value_or(1);
  auto inner = part;
  if (own.kind == step_kind::batch && before.exact) {
    inner.from = product_up_to(before.units, part.from, count);
    inner.to = product_up_to(before.units, part.to, count);
  }
  auto typed =
      codes_[place]->open({open(shapes_[place].input, inner),
                           own.kind == step_kind::zip ? open(shapes_[place].other, inner) : nullptr,
                           count, mixed(mixed(mixed(own.index, part.salt), part.pass), part.from)});
  if (own.kind != step_kind::map && own.kind != step_kind::filter &&
      own.kind != step_kind::flat_map && own.kind != step_kind::output)
    return typed;
  return cursor_of([this, &own, typed = std::move(typed)](void* into) {
    try {
      return typed->next(into);
    } catch (const failed&) {
      throw;
    } catch (...) {
      auto cause = worker::thrown_by({}, node_, true);
      if (cause.name.empty() && cause.function == no_function)
        cause.name = own.kind == step_kind::output ? "serialize" : own.label;
      protocol::raise(std::move(cause));
    }
  });
}

} // namespace troupe::data
