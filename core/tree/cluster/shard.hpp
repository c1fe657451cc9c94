// A worker's part: the sums over one partition's rows, for several nodes at once.
#pragma once

#include "tree/cluster/brief.hpp"
#include "tree/cluster/groups.hpp"
#include "tree/histogram.hpp"

namespace masame::tree {

class Shard {
public:
    // `rows` has the partition's target and weights. `slots` gives each row's node, or -1.
    Shard(const Brief& brief, const AnyDense& x, Problem rows, std::span<const std::int32_t> slots,
          std::size_t count);

    std::size_t size() const { return starts_.size() - 1; }
    const Brief& brief() const { return brief_; }

    std::vector<double> statistics() const;

    // For the first nodes, one for each of `centers`, from the partition's rows × bins.
    Buffer<double> histograms(const std::uint8_t* bins, std::size_t columns,
                              std::span<const double> centers, const Crew& crew) const;

    // The groups of every category, and of each column that has windows.
    Groups groups(std::size_t slot, Statistics node, std::span<const Window> windows,
                  Opening opening) const;

private:
    Consecutive rows_of(std::size_t slot) const { return {starts_[slot], starts_[slot + 1]}; }
    void add_moments(Consecutive rows, double* statistics) const;
    void add_classes(Consecutive rows, double* statistics) const;

    const Brief brief_;
    const AnyDense x_;
    std::vector<std::size_t> starts_;
    Sample sample_;
};

}  // namespace masame::tree
