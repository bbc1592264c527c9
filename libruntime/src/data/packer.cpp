#include "data/packer.hpp"

#include "core/text.hpp"

namespace troupe::data {

bool packer::write_one(detail::writer& out, const chunk_limit& limit) {
  const auto before = out.own.size();
  if (!elements_->next(&out))
    return false;
  if (!out.handles.empty())
    refuse(code::invalid_argument, "an element holds a ref or a handle; give its value");
  if (const auto size = out.own.size() - before; size > limit.element_bytes)
    refuse(code::invalid_argument, "an element has {} bytes, and {} is {}", size,
           limit.element_bytes < limits::element_bytes ? "the cache" : "the limit",
           format_size(limit.element_bytes));
  ++position_;
  return true;
}

chunk packer::next(const chunk_limit& limit) {
  constexpr std::chrono::milliseconds longest_gathering{10};
  if (thrown_)
    std::rethrow_exception(thrown_);
  detail::writer out;
  out.borrows = false;
  for (; position_ < skip_; out.own.clear())
    if (!write_one(out, limit))
      refuse(code::data_loss,
             "a pipeline that was run again gave {} elements where it had given {}; its steps "
             "must be deterministic, and its files must not change",
             position_, skip_);
  out.own.reserve(last_bytes_ + last_bytes_ / 4);
  chunk_header about{.kind = chunk_kind::elements, .first = position_};
  const auto deadline = steady_clock::now() + longest_gathering;
  try {
    while (!(about.last = !write_one(out, limit))) {
      ++about.count;
      // Reading the clock costs as much as a small element.
      const bool looks = about.count < 64 || about.count % 64 == 0;
      if (out.own.size() >= limit.bytes || about.count >= limit.elements ||
          (looks && steady_clock::now() >= deadline))
        break;
    }
  } catch (...) {
    if (about.count == 0)
      throw;
    thrown_ = std::current_exception();
  }
  last_bytes_ = std::min(out.own.size(), 2 * limits::chunk_bytes);
  return {about, std::make_shared<const std::string>(std::move(out.own))};
}

} // namespace troupe::data
