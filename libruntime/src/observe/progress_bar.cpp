#include "observe/progress_bar.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::observe {
namespace {

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds + 0.5, 1e9));
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

} // namespace

progress_bar::progress_bar(std::string_view label, std::size_t total)
    : label_(label.empty() ? "" : printable(label) + ' '), total_(total) {}

std::string progress_bar::line(std::size_t ready, std::size_t failed, instant now,
                               std::size_t columns, double begun) {
  const auto total = static_cast<double>(total_);
  const double done = static_cast<double>(ready) + begun;
  const auto first = *(first_ = first_.value_or(sample{now, done}));
  if (recent_.empty() || recent_.back().done != done)
    recent_.push_back({now, done});
  while (recent_.size() > 2 && now - recent_[1].time > std::chrono::seconds(10))
    recent_.pop_front();
  const auto& from = ready == total_ ? first : recent_.front();
  const double seconds = duration(now - from.time).count();
  const double rate = seconds > 0 ? (done - from.done) / seconds : 0;

  auto figures = fmt::format("{}% {}/{}", static_cast<int>(done * 100 / total), ready, total_);
  if (failed > 0)
    figures += fmt::format(", {} failed", failed);
  if (rate > 0)
    figures += rate < 100 ? fmt::format(", {:.3g}/s", rate) : fmt::format(", {:.0f}/s", rate);
  if (ready == total_)
    figures += ", took " + clock_time(seconds);
  else if (rate > 0)
    figures += ", " + clock_time((total - done) / rate) + " left";

  constexpr std::size_t widest = 30;
  constexpr std::size_t narrowest = 5;
  const auto taken = label_.size() + figures.size() + sizeof "[] ";
  if (columns < taken + narrowest)
    return figures.substr(0, columns - 1);
  const auto width = std::min(widest, columns - taken);
  const auto full = static_cast<std::size_t>(static_cast<double>(width) * done / total);
  return fmt::format("{}[{}{}] {}", label_, std::string(full, '#'), std::string(width - full, '-'),
                     figures);
}

} // namespace troupe::observe
