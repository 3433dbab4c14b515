#pragma once

#include <optional>
#include <vector>

#include "arena/bradley_terry.h"
#include "arena/tally.h"

namespace slipway {

inline constexpr double mean_rating = 1000;

/// On the Elo scale, with a 95% interval.
struct Rating {
  double value = 0;
  double low = 0;
  double high = 0;
  std::size_t group = 0;  ///< Models that battles link, directly or through others. 0 is the largest.
};

/// Without the digits that depend on the order of a sum.
double shown_rating(double rating);

/// A model whose rating is given.
struct Anchor {
  std::size_t model = 0;
  double rating = mean_rating;
};

/// The ratings of a tally's models, by their numbers there. Each group is fitted by itself.
class Ratings {
 public:
  explicit Ratings(const Tally& tally);

  std::size_t models() const { return places_.size(); }
  std::size_t groups() const { return fits_.size(); }
  std::uint64_t battles() const { return battles_; }

  /// Relative to the anchor if that is in the model's group, and otherwise to the group's mean.
  Rating rating(std::size_t model, const std::optional<Anchor>& anchor = std::nullopt) const;

  /// By how much one more battle would shrink the variance of the distance between the two. A number beyond models()
  /// stands for a model without battles.
  double worth_of_battle(std::size_t model, std::size_t other) const;

 private:
  struct Place {
    std::size_t group = 0;
    std::size_t member = 0;
  };

  std::vector<Place> places_;
  std::vector<BradleyTerry> fits_;
  std::uint64_t battles_;
};

}  // namespace slipway
