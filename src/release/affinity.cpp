#include "release/affinity.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

namespace slipway {
namespace {

constexpr std::size_t max_message_marks = 64;
constexpr std::size_t least_mark_bytes = 32;
constexpr std::size_t marks_per_generation = 50'000;

std::uint64_t extend_mark(std::uint64_t mark, std::string_view text) {
  return (mark ^ std::hash<std::string_view>{}(text)) * 0x9E3779B97F4A7C15 + 1;
}

std::string member_text(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) return "";
  return found->is_string() ? found->get<std::string>() : dump_json(*found);
}

PrefixMarks chat_marks(const Json& request, const Json& messages) {
  PrefixMarks marks;
  std::uint64_t mark = 0;
  for (const char* key : {"bot_name", "user_name", "memory", "prompt"})
    mark = extend_mark(mark, member_text(request, key));
  for (const Json& message : messages) {
    const std::string role = member_text(message, "role");
    mark = extend_mark(extend_mark(mark, role), member_text(message, "content"));
    if (role == "user" || !marks.empty()) marks.push_back(mark);
    if (marks.size() == max_message_marks) break;
  }
  return marks;
}

/// The steps grow, so that the longest prompt has about a hundred.
PrefixMarks text_marks(std::string_view text) {
  PrefixMarks marks;
  std::uint64_t mark = 0;
  for (std::size_t done = 0, step = least_mark_bytes; done + step <= text.size();) {
    mark = extend_mark(mark, text.substr(done, step));
    marks.push_back(mark);
    done += step;
    step = std::max(least_mark_bytes, done / 8);
  }
  return marks;
}

}  // namespace

PrefixMarks prefix_marks(const Json& request) {
  const auto messages = request.find("messages");
  if (messages != request.end() && messages->is_array()) return chat_marks(request, *messages);
  return text_marks(member_text(request, "prompt"));
}

void SeenPrefixes::add(const PrefixMarks& marks) {
  if (newer_.size() >= marks_per_generation) older_ = std::exchange(newer_, {});
  newer_.insert(marks.begin(), marks.end());
}

std::size_t SeenPrefixes::match(const PrefixMarks& marks) const {
  const auto is_seen = [this](std::uint64_t mark) { return newer_.contains(mark) || older_.contains(mark); };
  return std::ranges::find_if_not(marks, is_seen) - marks.begin();
}

std::size_t choose_replica(std::span<const ReplicaStanding> replicas) {
  std::size_t total = 1;
  for (const ReplicaStanding& replica : replicas) total += replica.load;
  const std::size_t bound = (5 * total + 4 * replicas.size() - 1) / (4 * replicas.size());
  const auto rank = [bound](const ReplicaStanding& replica) {
    return std::tuple{replica.load >= bound, SIZE_MAX - replica.match, replica.load, replica.last_turn};
  };
  return std::ranges::min_element(replicas, {}, rank) - replicas.begin();
}

}  // namespace slipway
