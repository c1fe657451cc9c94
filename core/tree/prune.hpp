// Cost-complexity pruning. In every tree here, a child's number is above its parent's.
#pragma once

#include "tree/problem.hpp"

namespace masame::tree {

struct WeakestLinks {
    // Per node: the least penalty per leaf at which it no longer splits. 0 for a leaf.
    std::vector<double> alpha;
    // Per node: the risk added when it is the weakest link, or -1 if an ancestor goes first.
    std::vector<double> added_risk;
};

// `risk` is each node's share of the weight times its impurity.
WeakestLinks weakest_links(std::span<const std::int32_t> left, std::span<const std::int32_t> right,
                           std::span<const double> risk);

struct HeldOut {
    std::span<const std::int64_t> parent, leaf;  // per node, and per held-out row
    std::span<const double> value, target;       // node × width, and row × outputs
    std::span<const double> weight;              // per row
    std::vector<int> class_counts;
    Impurity impurity;
};

// Per node, over the held-out rows that pass through it: Σ w × loss and Σ w × loss², where the
// loss is that of stopping there. For classes it is the Brier score.
std::vector<double> held_out_losses(const HeldOut& rows);

}  // namespace masame::tree
