// Which bins can hold a node's best cut.
//
// The gain at any bin edge is a floor on the best gain. A run of bins has a cap on the gain of
// every cut in it, edges included. A run whose cap is below the floor is ruled out whole, and any
// other is halved, so most of a column costs a few evaluations.
#pragma once

#include <bitset>

#include "tree/histogram.hpp"

namespace masame::tree {

struct Survivors {
    std::size_t column;
    std::bitset<kBins + 1> bins;
    double rows_to_sort = 0;  // in surviving bins that hold several values
};

// For squared error, Gini or entropy. `floor` is a gain known to be reached, or negative.
// Categorical columns are passed over. Every cut within the tolerance of the best survives.
std::vector<Survivors> surviving_bins(const Histogram& histogram, std::span<const Binner> binners,
                                      const Settings& settings, const Summary& node, double floor);

}  // namespace masame::tree
